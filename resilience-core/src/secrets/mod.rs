//! Finds credentials and registered secrets in text, and hides them.

mod credentials;
mod forms;
mod json;
mod named;
mod registry;
mod span;

pub(crate) use credentials::scrub_credentials;
pub use registry::{register_secret, scrub_secrets};
pub(crate) use span::REDACTED;
