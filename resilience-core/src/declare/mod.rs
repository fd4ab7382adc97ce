//! What the expansions of `#[tool]`, `#[tools]` and `toolbox!` call. None of it is for direct use.
//!
//! An async tool function returns a [`Tagged`] future, whose tag is a hidden type that implements
//! [`Declared`]. So the compiler can follow any path to a function on to that tool's policy.
#![allow(missing_docs, missing_debug_implementations, reason = "only generated code uses it")]

mod answer;
mod descriptor;
mod function;
mod json;
mod list;
mod offer;
mod plain;
mod returns;
mod schema;
mod typed;
mod values;

pub use answer::{Classification, Deferred, Immediate, PlainValue, Returned, Shape, Split};
pub use descriptor::{Declared, Description, Free, Reads, Summary, ToolFn, build, describe};
pub use function::{Signature, Tagged};
pub use json::{Checked, is_parameter, output};
pub use list::{Entry, Names, Tools, first_repeat, toolbox, type_of};
pub use offer::{Optional, Required, call};
pub use plain::{Registered, describe_as, type_id_of};
pub use returns::Schemaless;
pub use schema::{Literal, Note, parameters};
pub use typed::{Encode, Encoded, Object, Takes, Typed, correct};
pub use values::{Given, Values};

pub use resilience_rules::{
    Backoff, BreakerOptions, Effect, Hold, Promise, Rate, Routing, Secrets, Signal,
};
pub use serde_json::value::Serializer as ToValue;
pub use {inventory, schemars, serde};

pub use crate::arguments::Parameters;
pub use crate::error::ToolError;
pub use crate::output::Verdict;
pub use crate::tool::{
    Arguments, Context, Function, Keys, OnError, Tool, ToolBuilder, run_blocking,
};
