//! What the compiler knows about one tool.

use std::marker::PhantomData;

use resilience_rules::Promise;

use super::{Keys, Signature, Split, Tagged};
use crate::output::Verdict;
use crate::tool::{Before, Context, Tool, ToolBuilder, Undo};

/// The descriptor of a tool: a type that `#[tool]` declares beside the function.
///
/// It names none of the tool's types here, since they may be more private than the function.
pub trait Declared {
    /// Apart from the summary, so that a tool's body can list a tool that falls back to it.
    const NAME: &'static str;
    const KEYS: Keys;
    /// It holds the summaries of the fallbacks, so rustc refuses a cycle among them.
    const SUMMARY: Summary;
    /// The [`Shape`](super::Shape) of what the function returns.
    type Shape;
}

#[derive(Clone, Copy)]
pub struct Summary {
    pub name: &'static str,
    pub promise: Promise,
    /// The JSON name of each parameter, with the attributes that change how it is read.
    pub parameters: &'static str,
    pub fallbacks: &'static [Self],
}

impl Summary {
    /// The name of a plain function, which the compiler cannot follow to its options.
    pub(super) const UNKNOWN: &str = "";

    /// Why the fallback at `index` cannot answer for this tool.
    pub const fn refuses(&self, index: usize) -> Option<&'static str> {
        let fallback = &self.fallbacks[index];
        if same(fallback.name, Self::UNKNOWN) {
            None
        } else if !same(self.parameters, fallback.parameters) {
            Some(
                "a fallback gets this tool's arguments, so give its parameters the same names and \
                 `#[serde(..)]` attributes",
            )
        } else if fallback.reaches(self.name) {
            Some("a fallback has this tool's name; give it another with `#[tool(name = \"..\")]`")
        } else {
            self.promise.broken_by(fallback.promise)
        }
    }

    const fn reaches(&self, name: &str) -> bool {
        let mut rest = self.fallbacks;
        while let [fallback, others @ ..] = rest {
            if fallback.reaches(name) {
                return true;
            }
            rest = others;
        }
        same(self.name, name)
    }
}

/// `==`, which is not yet `const`.
pub(super) const fn same(left: &str, right: &str) -> bool {
    let mut pair = (left.as_bytes(), right.as_bytes());
    loop {
        match pair {
            ([a, left @ ..], [b, right @ ..]) if *a == *b => pair = (left, right),
            (left, right) => return left.is_empty() && right.is_empty(),
        }
    }
}

/// The descriptor of a tool that needs no instance.
#[diagnostic::on_unimplemented(
    message = "this tool is a method, so it needs an instance",
    label = "part of a `#[tools]` block",
    note = "list an instance of the type in `toolbox!`, which brings all of its tools"
)]
pub trait Free: Declared {
    fn tool() -> Tool;

    /// The tool as a fallback.
    fn tool_behind(_primary: &Summary) -> Tool {
        Self::tool()
    }
}

/// The descriptor of a tool whose parameters, once owned, are `Parameters`.
#[diagnostic::on_unimplemented(
    message = "this fallback does not take `{Parameters}`",
    label = "its parameters differ",
    note = "a fallback gets the tool's arguments, so give it the same parameters"
)]
pub trait Reads<Parameters> {}

#[diagnostic::on_unimplemented(
    message = "this fallback returns `{Self}`, but the tool returns `{T}`",
    label = "its result differs",
    note = "a fallback answers for the tool, so give it the same result type"
)]
pub trait AnswersFor<T> {}

#[diagnostic::do_not_recommend]
impl<T> AnswersFor<T> for T {}

#[diagnostic::on_unimplemented(
    message = "`verify` must answer with `Verdict<{T}>` or `Option<{T}>`, not `{Self}`",
    label = "its answer does not fit the tool's result"
)]
pub trait Finding<T>: Into<Verdict<T>> {}

#[diagnostic::do_not_recommend]
impl<T, F: Into<Verdict<T>>> Finding<T> for F {}

/// A function that is marked `#[tool]`. Its `Parameters` are always inferred.
#[diagnostic::on_unimplemented(
    message = "this is not a tool",
    label = "not a `#[tool]` function",
    note = "mark the function `#[tool]`"
)]
pub trait ToolFn<Parameters> {
    type Descriptor: Declared;
    /// What it returns, or the `Ok` of that.
    type Success;
}

pub struct Async<Parameters>(PhantomData<Parameters>);

#[diagnostic::do_not_recommend]
impl<Function, Parameters, D, F> ToolFn<Async<Parameters>> for Function
where
    Function: Signature<Parameters, Output = Tagged<D, F>>,
    D: Declared<Shape: Split<F::Output>>,
    F: Future,
{
    type Descriptor = D;
    type Success = <D::Shape as Split<F::Output>>::Success;
}

/// A tool with the descriptor `D` that succeeds with a `T`. Its methods tie other types to those.
pub struct Description<D, T>(PhantomData<fn() -> (D, T)>);

pub const fn describe<F: ToolFn<P>, P>(_: &F) -> Description<F::Descriptor, F::Success> {
    Description::NEW
}

impl<D, T> Clone for Description<D, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<D, T> Copy for Description<D, T> {}

impl<D, T> Description<D, T> {
    pub const NEW: Self = Self(PhantomData);

    pub const fn summary_reading<Parameters>(self) -> Summary
    where
        D: Declared + Reads<Parameters>,
    {
        D::SUMMARY
    }

    pub fn tool(self) -> Tool
    where
        D: Free,
    {
        D::tool()
    }

    pub fn tool_behind<Primary: Declared>(self) -> Tool
    where
        D: Free,
    {
        D::tool_behind(&Primary::SUMMARY)
    }

    /// Pairs the two results before they are compared, so that rustc infers neither from the other.
    pub fn behind<Primary, U>(self, _: Description<Primary, U>) -> Description<D, (T, U)> {
        Description::NEW
    }

    pub fn before(self, answer: Before<T>) -> Before<T> {
        answer
    }

    pub fn verdict(self, answer: impl Finding<T>) -> Verdict<T> {
        answer.into()
    }

    /// Gives `hook` the type of its parameter, which a closure must know before its body is read.
    pub fn checking<F: Fn(T) -> Fut, Fut>(self, hook: F) -> F {
        hook
    }

    pub fn undoing<F: Fn(A, Context, Undo<T>) -> Fut, A, Fut>(self, hook: F) -> F {
        hook
    }
}

impl<D, T, U> Description<D, (T, U)> {
    pub fn answering_alike(self) -> Self
    where
        T: AnswersFor<U>,
    {
        self
    }
}

impl Tool {
    /// The tool that a `#[tool]` function declares, to [`configure`](Self::configure) or to add to
    /// a toolbox at run time.
    ///
    /// # Panics
    ///
    /// If its schema is unusable in a way that the compiler cannot see, such as a bad `regex`,
    /// or if it is a plain `fn` that lacks `#[tool]`.
    pub fn of<F: ToolFn<Parameters, Descriptor: Free>, Parameters>(function: F) -> Self {
        describe(&function).tool()
    }
}

/// The compiler has checked the options, so only a mistake in the program can fail here.
pub fn build(builder: ToolBuilder) -> Tool {
    builder.build().unwrap_or_else(|error| panic!("{error}"))
}
