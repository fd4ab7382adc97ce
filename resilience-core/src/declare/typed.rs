//! From Rust values back to the arguments that a model would send.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde::ser::Error as _;
use serde_json::value::RawValue;
use serde_json::{Error, Value};

use super::descriptor::Async;
use super::{Declared, ToolFn};
use crate::error::{Signal, ToolError};
use crate::tool::{Context, ToolBuilder};

/// A `#[tool]` function, seen as something that a workflow calls with Rust values.
///
/// `Args` is the tuple of its parameters without `self` and `Context`, or a bare value for one.
/// `Signature` is always inferred: it only tells functions of different arities apart.
#[diagnostic::on_unimplemented(
    message = "this is not a `#[tool]` function that takes `{Args}`",
    label = "cannot be invoked with these arguments",
    note = "pass the tool's parameters as a tuple, without `self` and `Context`, or a bare value for one",
    note = "each parameter's type must implement `Serialize`",
    note = "a plain `fn` must return a `Result`, or a type that implements `Default`"
)]
pub trait Typed<Args, Signature> {
    /// What a successful call returns.
    type Output;

    /// The tool's name.
    fn name(&self) -> &'static str;

    /// The arguments as a model would send them.
    fn encode(&self, args: Args) -> Result<String, Error>;
}

#[diagnostic::do_not_recommend]
impl<F, Args, Signature> Typed<Args, Async<Signature>> for F
where
    F: ToolFn<Async<Signature>, Descriptor: Takes<Args> + Encode<Args>>,
{
    type Output = F::Success;

    fn name(&self) -> &'static str {
        F::Descriptor::NAME
    }

    fn encode(&self, args: Args) -> Encoded {
        F::Descriptor::encode(args)
    }
}

/// The descriptor of a tool that declares `Args`. It has one impl, so literals infer their types.
pub trait Takes<Args> {}

pub trait Encode<Args> {
    fn encode(args: Args) -> Encoded;
}

pub type Encoded = Result<String, Error>;

/// A JSON object that is being written, or the first error in writing it.
pub struct Object(Result<Vec<String>, Error>);

impl Object {
    pub const EMPTY: Self = Self(Ok(Vec::new()));

    pub fn property(self, name: &str, value: &impl Serialize) -> Self {
        Self(self.0.and_then(|mut properties| {
            properties.push(format!("{}:{}", Value::from(name), serde_json::to_string(value)?));
            Ok(properties)
        }))
    }

    pub fn flatten(self, value: &impl Serialize) -> Self {
        match serde_json::to_value(value) {
            Ok(Value::Null) => self,
            Ok(Value::Object(properties)) => {
                properties.iter().fold(self, |object, (name, value)| object.property(name, value))
            }
            Ok(_) => Self(Err(Error::custom("only a struct or a map can be flattened"))),
            Err(error) => Self(Err(error)),
        }
    }

    pub fn finish(self) -> Encoded {
        Ok(format!("{{{}}}", self.0?.join(",")))
    }
}

/// [`ToolBuilder::correct`], for arguments that are read as `A` but amended as encoded parameters.
pub fn correct<A, Fut>(
    builder: ToolBuilder,
    amend: impl Fn(A, Context, ToolError) -> Fut + Send + Sync + 'static,
) -> ToolBuilder
where
    A: DeserializeOwned,
    Fut: Future<Output = Result<Option<Encoded>, ToolError>> + Send + 'static,
{
    let bug = |error: Error| ToolError::new(Signal::Bug, format_args!("in `correct`: {error}"));
    builder.correct(move |asked: Box<RawValue>, context, error| {
        let amended = serde_json::from_str(asked.get()).map(|asked| amend(asked, context, error));
        async move {
            let amended = amended.map_err(bug)?.await?;
            amended.map(|text| RawValue::from_string(text?)).transpose().map_err(bug)
        }
    })
}
