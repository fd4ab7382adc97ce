//! Runs the hooks that judge a write: `verify`, `verify_compensation` and `check`.

use std::sync::Mutex;

use tokio::time::Instant;

use crate::error::ToolError;
use crate::event::EventKind;
use crate::output::{Output, Verdict};
use crate::policy::{Attempts, CallState, Judge, Score};
use crate::sync::lock;
use crate::tool::{Caller, Context};
use crate::toolbox::{Candidate, Toolbox};
use crate::write::{Finding, JournalError, Write, WriteState};

impl Toolbox {
    /// Asks `verify` about a write that was once taken not to have happened, and stores what is new.
    /// `false` says that it could not tell.
    pub(crate) async fn look_again(
        &self,
        write: &Write,
        caller: &Caller,
        state: &mut CallState<'_>,
    ) -> Result<bool, JournalError> {
        let Some(tool) = self.maker_of(write) else { return Ok(true) };
        let Some(finding) = look_up(tool, caller, write, state).await else { return Ok(true) };
        let can_tell = finding.verdict != Verdict::CannotTell;
        caller.ledger.reconcile(write, finding, tool.options.compensate_duplicates).await?;
        Ok(can_tell)
    }
}

/// Asks the tool that made `write` whether it happened, or its compensation if that is in doubt.
pub(super) async fn look_up(
    tool: &Candidate,
    caller: &Caller,
    write: &Write,
    state: &mut CallState<'_>,
) -> Option<Finding> {
    let (hooks, is_undo) = (&tool.spec().hooks, write.state == WriteState::UndoInDoubt);
    let (hook, key, role) = if is_undo {
        (
            hooks.verify_compensation.as_ref()?,
            Write::compensation_key(write.id),
            "verify_compensation",
        )
    } else {
        (hooks.verify.as_ref()?, write.id, "verify")
    };
    let (policies, name) = (tool.upkeep(), format!("{}.{role}", tool.name()));
    let (attempts, last_context) = (state.attempts, Mutex::default());
    let start = |number, limit| {
        let context = Context::new(caller, key, number, limit, None);
        *lock(&last_context) = context.clone();
        hook.call(&write.arguments, context, ())
    };
    let verdict = Attempts::new(&policies, &name).run(state, start).await;
    let verdict = verdict.unwrap_or(Verdict::CannotTell);
    state.attempts = attempts;
    let objection = match &verdict.clone().single() {
        Verdict::Happened(result) if !is_undo => check(tool, result, state).await.err(),
        _ => None,
    };
    let is_exact = lock::<Context>(&last_context).has_given_its_key();
    Some(Finding { verdict, is_exact, objection })
}

pub(super) async fn check(
    tool: &Candidate,
    result: &Output,
    state: &mut CallState<'_>,
) -> Result<(), ToolError> {
    let Some(check) = &tool.spec().hooks.check else { return Ok(()) };
    let limit = Attempts::new(&tool.policies, tool.name()).limit(Instant::now(), state);
    let checked = check.call("{}", Context::until(limit), result.clone()).await;
    if let Some((router, seat)) = &tool.seat {
        router.judge(*seat, Judge::Check, Score::of_check(checked.is_ok()));
    }
    checked.inspect_err(|error| state.emit(tool.name(), EventKind::Unfit { error: error.clone() }))
}
