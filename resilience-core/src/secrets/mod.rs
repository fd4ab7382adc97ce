//! Finds credentials in text, hides them, and puts them back.
//!
//! There are three ways to find one: it was `registered`, it is `recognised` beyond reasonable doubt,
//! or it is merely `suspected`, which is enough in an error.

mod json;
mod placeholder;
mod recognised;
mod registered;
mod removed;
mod result;
mod scrub;
mod span;
mod suspected;
mod vault;

pub(crate) use json::json_spellings;
pub(crate) use placeholder::{Audience, Issuer, first_in_arguments, tag_marks};
pub(crate) use registered::registrations;
pub use registered::{register_secret, unregister_secret};
pub(crate) use removed::Removed;
pub(crate) use result::Findings;
pub use scrub::{hide_secrets, scrub_secrets};
pub(crate) use scrub::{holds_registered, scrub_credentials, scrub_values};
pub(crate) use span::REDACTED;
pub(crate) use vault::{Restored, restore};
