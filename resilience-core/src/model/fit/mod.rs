//! Fits a conversation into a model's context. The transcript stays whole.
//!
//! No tokenizer is needed: sizes are bytes, and the limit is the size that has overflowed.

mod bookmark;
mod gap;
mod plan;
mod shorten;
mod summary;

pub(crate) use bookmark::Bookmark;
pub(crate) use gap::{DOUBT, EDITED, IsWrite, MADE, UNDONE};
pub(super) use plan::Plan;
pub(crate) use plan::{Window, Windows};
pub(super) use shorten::size;
pub(super) use summary::Excerpt;
pub(crate) use summary::Summary;
