//! What a call tells the ledger about each attempt, and what `verify` adds to that.

use std::time::Duration;

use tokio::time::Instant;

use super::claim::Claim;
use super::entry::Unsaved;
use super::execute::{Doubt, Execution, Halt};
use super::mount::Mounted;
use super::{Effect, Hold, JournalError, Output, Verdict, Write, WriteState, verify};
use crate::error::{Signal, ToolError};
use crate::policy::Attempts;

impl Execution<'_, '_> {
    pub(super) async fn begin(
        &mut self,
        tool: &Mounted,
        attempts: &Attempts<'_>,
    ) -> Result<(), Unsaved> {
        let Some(claim) = self.claim.as_ref().filter(|_| tool.effect != Effect::Read) else {
            return Ok(());
        };
        let (limit, call) = (attempts.limit(Instant::now(), self.state), self.call);
        let take = |write: &mut Write| {
            write.holds.clone_from(&claim.holds);
            write.pass_to(call);
        };
        claim.open.begin(WriteState::Running, tool, limit, take).await
    }

    /// Stores how an attempt ended. If that fails, the ledger still says "running", which is a doubt.
    async fn record(&self, change: impl FnOnce(&mut Write, &[Hold])) {
        if let Some(claim) = &self.claim
            && let Err(unsaved) = claim.open.0.save(|write| change(write, &claim.holds)).await
        {
            tracing::error!(target: "resilience", "the outcome of a write was not stored: {}", JournalError::from(unsaved));
        }
    }

    pub(super) async fn finish(&mut self, tool: &Mounted, output: &Output) {
        self.doubt = None;
        self.record(|write, holds| {
            // A read that stood in for a write must not bind that write's key.
            let binds = tool.effect != Effect::Read || write.called == tool.name();
            write.holds = holds.iter().copied().filter(|hold| hold.is_key && binds).collect();
            write.state = WriteState::Done;
            write.pass_to(self.call);
            if !write.is_void() {
                write.conclude(Verdict::Happened(output.clone()));
            }
        })
        .await;
    }

    pub(super) async fn record_refusal(&mut self, tool: &Mounted, error: Option<&ToolError>) {
        if tool.effect == Effect::Read {
            return;
        }
        let in_doubt = self.doubt.is_some();
        // A gateway's 503 can lie, and a tool can be refused in its second step. So the hold stays,
        // as a reminder for `verify`.
        let suspect = tool.options.verify && error.is_some();
        self.claim.iter_mut().for_each(|claim| claim.was_refused = suspect);
        self.record(|write, _| {
            write.interrupt();
            write.error = error.cloned();
            if !in_doubt {
                (write.state, write.settling) = (WriteState::NotDone, Duration::ZERO);
                write.holds.retain(|_| suspect);
            }
        })
        .await;
    }

    /// `cut_off` says that the work may still be going on. `result` is one that failed `check`.
    pub(super) async fn record_doubt(
        &mut self,
        tool: &Mounted,
        error: &ToolError,
        cut_off: bool,
        result: Option<Output>,
    ) {
        if tool.effect == Effect::Read {
            return;
        }
        let was_in_doubt = self.doubt.is_some();
        self.doubt = Some(Doubt { write: self.key(), effect: tool.effect });
        self.record(|write, holds| {
            write.interrupt();
            (write.state, write.holds, write.error) =
                (WriteState::InDoubt, holds.to_vec(), Some(error.clone()));
            write.result = result.or(write.result.take());
            if !cut_off && !was_in_doubt {
                write.settling = Duration::ZERO;
            }
        })
        .await;
    }

    /// Whether there is a `verify`, and something for it to find out.
    pub(super) fn can_verify(&self, tool: &Mounted) -> bool {
        let open = |claim: &Claim<'_>| {
            (self.doubt.is_some() || claim.was_refused)
                && claim.open.0.read(|write| write.result.is_none())
        };
        tool.options.verify && self.claim.as_deref().is_some_and(open)
    }

    /// Asks `verify`, and takes the result that it finds.
    pub(super) async fn verify(
        &mut self,
        tool: &Mounted,
        patient: bool,
    ) -> Result<Option<Output>, Halt> {
        let Some(output) = self.look(tool, patient).await? else { return Ok(None) };
        Ok(Some(self.accept(tool, output).await?))
    }

    /// Asks `verify`, and lifts the doubt if the write did not happen.
    pub(super) async fn look(
        &mut self,
        tool: &Mounted,
        patient: bool,
    ) -> Result<Option<Output>, Halt> {
        let Some(claim) = &mut self.claim else { return Ok(None) };
        claim.was_refused = false;
        let write = claim.open.0.read(Write::clone);
        match verify::ask(tool, &write, self.call.caller, self.state, patient).await {
            Verdict::Happened(output) => {
                // After "already paid", what is found may be another's doing, which is not ours to undo.
                let was_rejected = write.error.is_some_and(|error| {
                    matches!(
                        error.signal(),
                        Signal::Rejected | Signal::InvalidInput | Signal::NotFound
                    )
                });
                if was_rejected && self.doubt.is_none() && write.snapshot.is_none() {
                    claim.open.0.save(|write| write.may_be_foreign = true).await?;
                }
                return Ok(Some(output));
            }
            Verdict::DidNotHappen if self.doubt.is_some() => {
                claim.open.0.save(|write| write.conclude(Verdict::DidNotHappen)).await?;
                self.doubt = None;
            }
            Verdict::DidNotHappen | Verdict::CannotTell => {}
        }
        Ok(None)
    }
}
