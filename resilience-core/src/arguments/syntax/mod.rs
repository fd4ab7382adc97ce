//! JSON text: the strict tokens that both readers share, and the lenient parser.

mod document;
mod embedded;
mod error;
mod lenient;
pub(super) mod number;
mod quoted;
pub(super) mod string;
mod tree;

pub(super) use document::{Document, strip_token};
pub(crate) use embedded::Embedded;
pub(super) use error::{Flaw, SyntaxError};
pub(super) use tree::{Json, Member, Text};
