//! The requirement that parameters and results be JSON, each reported once and in our words.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::ToolError;
use crate::output::Output;

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be a parameter of a tool",
    label = "cannot be read from JSON",
    note = "add `#[derive(serde::Deserialize, schemars::JsonSchema)]` to a type of your own",
    note = "pass shared state through `&self` in a `#[tools]` block, and spell the context `Context`"
)]
pub trait Parameter {}

#[diagnostic::do_not_recommend]
impl<T: DeserializeOwned + JsonSchema> Parameter for T {}

pub const fn is_parameter<T: Parameter>() -> bool {
    true
}

/// `T`, unless `PROOF` fails to compile. Then it is an error type, on which the derives stay silent.
pub type Checked<T, const PROOF: bool> = <T as Proven<PROOF>>::Itself;

pub trait Proven<const PROOF: bool> {
    type Itself;
}

impl<T> Proven<true> for T {
    type Itself = T;
}

#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the result of a tool",
    label = "cannot be written as JSON",
    note = "add `#[derive(serde::Serialize)]` to a type of your own, or return a `String`"
)]
pub trait Success: Serialize + 'static {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + 'static> Success for T {}

pub fn output<T: Success>(value: T) -> Result<Output, ToolError> {
    Output::new(value)
}
