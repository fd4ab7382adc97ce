//! Leads from a plain `fn` to its tool.
//!
//! Such a function returns its value as written, so no type of it can carry a descriptor. It is
//! looked up when the toolbox is built, and what the compiler checks of an `async fn` is checked then.

use std::any::{TypeId, type_name};
use std::cell::RefCell;
use std::marker::PhantomData;

use resilience_rules::{Effect, Promise};
use serde::Serialize;
use serde::ser::Error as _;
use serde_json::Error;
use serde_json::value::RawValue;

use super::descriptor::{AnswersFor, same};
use super::{
    Declared, Description, Encoded, Free, Keys, Object, Reads, Shape, Signature, Split, Summary,
    ToolFn, Typed,
};
use crate::tool::Tool;

/// What `#[tool]` registers for a plain function.
pub struct Registered {
    pub function: fn() -> TypeId,
    pub summary: Summary,
    /// The names of its parameters, unless serde reads one in another way than it is written.
    pub keys: Option<Keys>,
    /// A method has none without its instance.
    pub tool: Option<fn() -> Tool>,
}

inventory::collect!(Registered);

/// Stands in for the descriptor of the plain function `F`.
pub struct Plain<F>(PhantomData<F>);

/// What a plain function returns: its success, or a `Result` of that.
pub struct Unsplit<R>(PhantomData<R>);

/// An `async fn` never returns something `Unpin`, which keeps the two kinds of function apart.
#[diagnostic::do_not_recommend]
impl<F: Signature<P, Output: Unpin>, P> ToolFn<Plain<P>> for F {
    type Descriptor = Plain<F>;
    type Success = Unsplit<F::Output>;
}

#[diagnostic::do_not_recommend]
impl<T> AnswersFor<T> for Unsplit<T> {}

#[diagnostic::do_not_recommend]
impl<T, E> AnswersFor<T> for Unsplit<Result<T, E>> {}

impl<F> Declared for Plain<F> {
    const NAME: &'static str = Summary::UNKNOWN;
    const KEYS: Keys = &[];
    const SUMMARY: Summary = Summary {
        name: Summary::UNKNOWN,
        promise: Promise { effect: Effect::Read, approval: false },
        parameters: "",
        fallbacks: &[],
    };
    type Shape = ();
}

#[diagnostic::do_not_recommend]
impl<F, Parameters> Reads<Parameters> for Plain<F> {}

impl<F: 'static> Free for Plain<F> {
    fn tool() -> Tool {
        build(free::<F>())
    }

    fn tool_behind(primary: &Summary) -> Tool {
        let (fallback, tool) = free::<F>();
        assert!(
            same(primary.parameters, fallback.summary.parameters),
            "tool `{}`: a fallback gets its arguments, so give `{}` the same parameters",
            primary.name,
            fallback.summary.name
        );
        build((fallback, tool))
    }
}

/// The types of the arguments are checked as a model's are, when the call is made.
#[diagnostic::do_not_recommend]
impl<F, Args: Serialize, P, Kind> Typed<Args, Plain<(P, Kind)>> for F
where
    F: Signature<P, Output: Returns<Kind>> + 'static,
{
    type Output = <F::Output as Returns<Kind>>::Success;

    fn name(&self) -> &'static str {
        registered::<F>().map_or(type_name::<F>(), |entry| entry.summary.name)
    }

    fn encode(&self, args: Args) -> Encoded {
        let unfit = |why: &str| Error::custom(format_args!("`{}` {why}", type_name::<F>()));
        let keys = registered::<F>().and_then(|entry| entry.keys);
        let keys = keys.ok_or_else(|| unfit("cannot be invoked; call it by its name"))?;
        let json = serde_json::value::to_raw_value(&args)?;
        let values: Vec<&RawValue> = match keys {
            [_] => vec![&json],
            _ => serde_json::from_str(json.get()).unwrap_or_default(),
        };
        if values.len() != keys.len() {
            return Err(unfit(&format!("takes a tuple of {} values", keys.len())));
        }
        keys.iter()
            .zip(values)
            .fold(Object::EMPTY, |object, (key, value)| object.property(key, &value))
            .finish()
    }
}

/// Splits what a plain function returns. No bound says "not a `Result`", but none is `Default`.
pub trait Returns<Kind> {
    type Success;
}

impl<T, E> Returns<Shape<true>> for Result<T, E> {
    type Success = T;
}

impl<T: Default> Returns<Shape<false>> for T {
    type Success = T;
}

fn registered<F: 'static>() -> Option<&'static Registered> {
    inventory::iter::<Registered>().find(|entry| (entry.function)() == TypeId::of::<F>())
}

fn free<F: 'static>() -> (&'static Registered, fn() -> Tool) {
    registered::<F>().and_then(|entry| Some((entry, entry.tool?))).unwrap_or_else(|| {
        panic!(
            "`{}` is not a tool; mark a function `#[tool]`, and for a method list its instance",
            type_name::<F>()
        )
    })
}

/// A cycle of fallbacks would overflow the stack.
fn build((entry, tool): (&Registered, fn() -> Tool)) -> Tool {
    thread_local!(static OPEN: RefCell<Vec<TypeId>> = const { RefCell::new(Vec::new()) });

    struct Close;

    impl Drop for Close {
        fn drop(&mut self) {
            OPEN.with_borrow_mut(Vec::pop);
        }
    }

    let function = (entry.function)();
    let is_open = OPEN.with_borrow(|open| open.contains(&function));
    assert!(!is_open, "tool `{}`: its fallbacks lead back to it", entry.summary.name);
    OPEN.with_borrow_mut(|open| open.push(function));
    let _close = Close;
    tool()
}

pub fn type_id_of<F: 'static>(_: &F) -> TypeId {
    TypeId::of::<F>()
}

/// [`describe`](super::describe) for a plain function, inside its own expansion.
pub const fn describe_as<D, F, P>(_: &F) -> Description<D, <D::Shape as Split<F::Output>>::Success>
where
    D: Declared<Shape: Split<F::Output>>,
    F: Signature<P>,
{
    Description::NEW
}
