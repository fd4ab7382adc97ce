//! Sending and checking HTTP requests, so that an attempt at a write knows what it has done.

mod redirect;
mod request;
mod response;

pub use request::RequestExt;
pub use response::ResponseExt;
