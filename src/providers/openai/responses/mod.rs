//! The Responses API, with nothing stored on the server: each request carries the whole
//! conversation, and its reasoning in encrypted form.

mod item;
mod kept;
mod reply;
mod request;

pub(super) use reply::Reader;
pub(super) use request::body;
