//! Leads from a plain `fn` to its tool.
//!
//! Such a function returns its value as written, so no type of it can carry a descriptor. It is
//! looked up when the toolbox is built, and what the compiler checks of an `async fn` is checked then.

use std::any::{TypeId, type_name};
use std::cell::RefCell;
use std::marker::PhantomData;

use resilience_rules::{Effect, Promise};

use super::descriptor::{AnswersFor, same};
use super::{Declared, Description, Free, Keys, Reads, Signature, Split, Summary, ToolFn};
use crate::tool::Tool;

/// What `#[tool]` registers for a plain free function.
pub struct Registered {
    pub function: fn() -> TypeId,
    pub summary: Summary,
    pub tool: fn() -> Tool,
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
        build(registered::<F>())
    }

    fn tool_behind(primary: &Summary) -> Tool {
        let fallback = registered::<F>();
        assert!(
            same(primary.parameters, fallback.summary.parameters),
            "tool `{}`: a fallback gets its arguments, so give `{}` the same parameters",
            primary.name,
            fallback.summary.name
        );
        build(fallback)
    }
}

fn registered<F: 'static>() -> &'static Registered {
    let found =
        inventory::iter::<Registered>().find(|entry| (entry.function)() == TypeId::of::<F>());
    found.unwrap_or_else(|| {
        panic!(
            "`{}` is not a tool; mark a function `#[tool]`, and for a method list its instance",
            type_name::<F>()
        )
    })
}

/// A cycle of fallbacks would overflow the stack.
fn build(entry: &Registered) -> Tool {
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
    (entry.tool)()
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
