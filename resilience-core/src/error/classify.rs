use std::borrow::Cow;
use std::convert::Infallible;
use std::error::Error;
use std::rc::Rc;
use std::sync::Arc;

use super::ToolError;

/// An error that knows what kind of failure it is. Usually derived.
#[diagnostic::on_unimplemented(
    message = "`{Self}` does not say what kind of failure it is",
    note = "add `#[derive(Classify)]` to it"
)]
pub trait Classify {
    /// The failure, with its signal and what the model may read.
    fn classify(&self) -> ToolError;
}

impl Classify for ToolError {
    fn classify(&self) -> ToolError {
        self.clone()
    }
}

impl Classify for Infallible {
    fn classify(&self) -> ToolError {
        match *self {}
    }
}

/// The signal is `unknown`, and the model reads the text.
impl Classify for str {
    fn classify(&self) -> ToolError {
        ToolError::from_string(self)
    }
}

macro_rules! classify_through_deref {
    ($({$($generics:tt)*} $pointer:ty,)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Classify for $pointer {
            fn classify(&self) -> ToolError {
                (**self).classify()
            }
        }
    )*};
}

classify_through_deref! {
    {T: Classify + ?Sized} &T,
    {T: Classify + ?Sized} Box<T>,
    {T: Classify + ?Sized} Arc<T>,
    {T: Classify + ?Sized} Rc<T>,
    {} String,
    {} Cow<'_, str>,
}

macro_rules! classify_by_chain {
    ($($error:ty),*) => {$(
        impl Classify for $error {
            fn classify(&self) -> ToolError {
                ToolError::from_error(self)
            }
        }
    )*};
}

macro_rules! convert_by_classifying {
    ($($error:ty),*) => {$(
        impl From<$error> for ToolError {
            fn from(error: $error) -> Self {
                Classify::classify(&error)
            }
        }
    )*};
}

macro_rules! accept {
    ($($error:ty),*) => {
        classify_by_chain!($($error),*);
        convert_by_classifying!($($error),*);
    };
}

classify_by_chain!(dyn Error, dyn Error + Send, dyn Error + Send + Sync);
convert_by_classifying!(Box<dyn Error>, Box<dyn Error + Send>, Box<dyn Error + Send + Sync>);
convert_by_classifying!(String, &str, Infallible);

accept!(std::io::Error, tokio::time::error::Elapsed, serde_json::Error);
#[cfg(feature = "reqwest")]
accept!(reqwest::Error);
#[cfg(feature = "sqlx")]
accept!(sqlx::Error);
