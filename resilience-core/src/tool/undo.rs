//! The two steps of a rollback for one write: settle its doubt, and compensate it.

use std::sync::Mutex;
use std::time::Duration;

use tokio::time::Instant;

use super::entry::Open;
use super::mount::Mounted;
use super::{
    Caller, Context, Effect, JournalError, Toolbox, Undo, Verdict, Write, WriteState, verify,
};
use crate::error::{Signal, ToolError};
use crate::event::{EventKind, WaitReason};
use crate::id::Id;
use crate::policy::{Attempts, CallState};
use crate::sync::lock;

impl Toolbox {
    /// Asks `verify` about a write in doubt, and records the answer.
    pub(crate) async fn resolve(
        &self,
        id: Id,
        caller: &Caller,
        state: &mut CallState<'_>,
    ) -> Result<(), JournalError> {
        let Some(mut write) = caller.ledger.get(id).await?.filter(|write| !write.may_be_running())
        else {
            return Ok(());
        };
        write.interrupt();
        let verdict = match (write.state, &write.result, self.runner_of(&write)) {
            // Its result failed `check`, so it is known to have happened.
            (WriteState::InDoubt, Some(result), _) => Verdict::Happened(result.clone()),
            (WriteState::InDoubt | WriteState::UndoInDoubt, _, Some(tool)) => {
                verify::ask(tool, &write, caller, state, true).await
            }
            _ => return Ok(()),
        };
        Ok(Open::new(&caller.ledger, write).0.save(|write| write.conclude(verdict)).await?)
    }

    /// Compensates a write that is known to have changed something, and records how that went.
    pub(crate) async fn undo(
        &self,
        id: Id,
        caller: &Caller,
        state: &mut CallState<'_>,
    ) -> Result<(), JournalError> {
        let Some(write) = caller.ledger.get(id).await? else { return Ok(()) };
        let open = Open::new(&caller.ledger, write.clone());
        if write.effect == Effect::Read {
            return Ok(open.0.save(|write| write.holds.clear()).await?);
        }
        // Restoring a snapshot is right whether or not the write went through.
        let restorable = write.state == WriteState::InDoubt && write.snapshot.is_some();
        if write.may_be_foreign || !write.stands() && !restorable {
            return Ok(());
        }
        let Some(tool) = self.runner_of(&write).filter(|tool| tool.options.compensate) else {
            let missing = ToolError::new(
                Signal::Bug,
                format_args!("the toolbox has lost the compensation of `{}`", write.tool),
            );
            return if write.compensable {
                Ok(open.0.save(|write| write.error = Some(missing)).await?)
            } else {
                Ok(())
            };
        };
        if restorable && !write.unsettled_for().is_zero() {
            state.wait(tool.name(), write.unsettled_for(), WaitReason::Settling).await;
        }
        let error = compensate(tool, &open, caller, state).await?.err();
        state.emit(tool.name(), EventKind::Compensated { error });
        Ok(())
    }

    fn runner_of(&self, write: &Write) -> Option<&Mounted> {
        let called = self.0.tools.iter().find(|tool| tool.name() == write.called);
        called.into_iter().chain(&self.0.tools).find_map(|tool| tool.member(&write.tool))
    }
}

/// A compensation is a write too: it is repeated only when it is known not to have happened.
async fn compensate(
    tool: &Mounted,
    open: &Open,
    caller: &Caller,
    state: &mut CallState<'_>,
) -> Result<Result<(), ToolError>, JournalError> {
    let Some(hook) = &tool.spec().hooks.compensate else { return Ok(Ok(())) };
    let (policies, name, write) =
        (tool.upkeep(), format!("{}.compensate", tool.name()), open.0.read(Write::clone));
    let mut attempts = Attempts::new(&policies, &name);
    loop {
        let clearance = match attempts.clear(state).await {
            Ok(clearance) => clearance,
            Err(error) => return Ok(Err(error)),
        };
        open.begin(WriteState::Undoing, tool, attempts.limit(Instant::now(), state), |_| {})
            .await?;
        let used = Mutex::new(Context::default());
        let start = |number, limit| {
            let context =
                Context::new(caller, verify::compensation_key(&write), number, limit, None);
            *lock(&used) = context.clone();
            hook.call(&write.arguments, context, Undo::of(&write))
        };
        let Err(error) = attempts.make(clearance, state, start).await else {
            return Ok(Ok(open.0.save(Write::mark_undone).await?));
        };
        let refused = error.proves_refusal() && !lock(&used).has_committed();
        let failed = |write: &mut Write| {
            write.interrupt();
            write.error = Some(error.clone());
            if error.ending() != crate::error::Ending::Lost {
                write.settling = Duration::ZERO;
            }
            if refused {
                write.mark_not_undone();
            }
        };
        open.0.save(failed).await?;
        let can_repeat = refused || tool.spec().hooks.verify_compensation.is_some();
        let again = can_repeat && attempts.covers(&error) && attempts.back_off(&error, state).await;
        if can_repeat && !refused {
            let verdict = verify::ask(tool, &open.0.read(Write::clone), caller, state, true).await;
            open.0.save(|write| write.conclude(verdict)).await?;
        }
        match open.0.read(|write| write.state) {
            WriteState::Undone => return Ok(Ok(())),
            WriteState::UndoInDoubt => return Ok(Err(error)),
            _ if !again => return Ok(Err(error)),
            _ => {}
        }
    }
}
