//! Functions as values, whatever their number of parameters.

use std::marker::PhantomData;
use std::pin::Pin;
use std::task::{Context, Poll};

pin_project_lite::pin_project! {
    /// The future of a `#[tool]` function: `F` itself, with the tool's descriptor in its type.
    ///
    /// Expansions use the fields, since each method would be compiled once more for each tool.
    #[project(!Unpin)]
    #[must_use = "futures do nothing unless you `.await` or poll them"]
    pub struct Tagged<D, F> {
        #[pin]
        pub future: F,
        pub descriptor: PhantomData<D>,
    }
}

impl<D, F: Future> Future for Tagged<D, F> {
    type Output = F::Output;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<F::Output> {
        self.project().future.poll(context)
    }
}

/// A function whose parameters are the list `(A, (B, ()))`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a function", label = "name a function")]
pub trait Signature<Parameters> {
    type Output;

    fn apply(self, arguments: Parameters) -> Self::Output;
}

macro_rules! list {
    () => { () };
    ($head:ident $($tail:ident)*) => { ($head, list!($($tail)*)) };
}

macro_rules! signatures {
    (@one $($parameter:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<Function, Output, $($parameter),*> Signature<list!($($parameter)*)> for Function
        where
            Function: FnOnce($($parameter),*) -> Output,
        {
            type Output = Output;

            #[allow(non_snake_case)]
            fn apply(self, list!($($parameter)*): list!($($parameter)*)) -> Output {
                self($($parameter),*)
            }
        }
    };
    () => { signatures!(@one); };
    ($head:ident $($tail:ident)*) => {
        signatures!(@one $head $($tail)*);
        signatures!($($tail)*);
    };
}

// A tool has up to 24 parameters. Its hooks may take `self` and two more.
signatures!(A B C D E F G H I J K L M N O P Q R S T U V W X Y Z Z2);
