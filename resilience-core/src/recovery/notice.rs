//! What recovery tells the application.

use crate::journal::RunRecord;
use crate::write::Write;

/// Something that recovery did, or cannot do. `R` is what a resumed run returns.
#[derive(Debug)]
#[non_exhaustive]
pub enum Notice<R> {
    /// A run was resumed, and has ended or stopped again.
    Resumed {
        /// The run as it was found.
        run: RunRecord,
        /// What its first caller would have got.
        result: R,
    },
    /// A run has used up its tries, and is left to a person. The record is the one from before,
    /// with the reason of the last failure. Each recovery that starts later tells of it again, as it then is.
    GaveUp(RunRecord),
    /// An interrupted run does not name its agent, so no recovery resumes it.
    Unclaimed(RunRecord),
    /// `verify` has settled a doubt, or found that a write has landed late. The write's state says how.
    Settled(Write),
    /// A doubt needs a person, because its tool has no `verify` or that cannot tell.
    Doubt(Write),
    /// A write has taken effect twice, because an attempt landed after it had been repeated. This is
    /// the record of the [second](Write::duplicate_of) effect, and it needs a person if it [`stands`](Write::stands).
    Duplicate(Write),
}

impl<R> Notice<R> {
    pub(super) fn log(&self) {
        match self {
            Self::Resumed { run, .. } => {
                tracing::info!(target: "resilience", run = run.id, "recovery resumed a run");
            }
            Self::GaveUp(run) => {
                tracing::error!(target: "resilience", run = run.id, "recovery gave up on a run");
            }
            Self::Unclaimed(run) => {
                tracing::warn!(target: "resilience", run = run.id, "an interrupted run names no agent; resume or close it");
            }
            Self::Settled(Write { id, tool, run, state, .. }) => {
                tracing::info!(target: "resilience", run, tool, write = %id, ?state, "recovery settled a doubt");
            }
            Self::Duplicate(Write { id, tool, run, state, .. }) => {
                tracing::error!(target: "resilience", run, tool, write = %id, ?state, "a write took effect twice");
            }
            Self::Doubt(Write { id, tool, run, .. }) => {
                tracing::warn!(target: "resilience", run, tool, write = %id, "a doubt needs a person");
            }
        }
    }
}
