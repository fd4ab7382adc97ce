//! Conversations that the journal holds by id.
//!
//! A conversation has a head, which names its last part and queues the runs that have a message for
//! it. Only the first of those works, and it leaves the queue in the change that stores its turn. A
//! run that died stays queued, so whoever comes next finds it and finishes it.

mod head;
mod history;
mod queue;
mod seat;
mod stored;
mod story;

pub(super) use head::thread_of;
pub(super) use seat::note_rollback;
pub use stored::StoredConversation;
pub(super) use story::Stories;
