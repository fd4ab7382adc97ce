//! The one gate that every write passes, so that none happens twice.
//!
//! `decide` says what a caller may do, `apply` is the only change of a write's state, and
//! `admit` runs the two against a [`Ledger`]. `docs/architecture.md` has the decision table.

mod apply;
mod decide;
#[cfg(test)]
mod explore;
mod gate;
mod intent;
mod ledger;
mod memory;
mod overrun;
mod permit;
mod queue;
mod record;
mod verify;
mod watch;

pub(crate) use decide::Refusal;
pub(crate) use gate::{Applicant, Halt, admit};
pub(crate) use intent::{Intent, Purpose, Requester};
pub use ledger::{JournalError, Ledger, Stored};

pub use memory::MemoryLedger;
pub(crate) use overrun::Overrun;
pub use permit::Receipt;
pub(crate) use permit::{Entry, Permit};
pub(crate) use queue::Queue;
pub use record::{Claim, Step, Write, WriteState};
pub(crate) use verify::Finding;
