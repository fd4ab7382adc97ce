//! Finds out whether a write, or its compensation, happened.

use super::mount::Mounted;
use super::{Caller, Context, Output, Verdict, Write, WriteState};
use crate::event::{EventKind, WaitReason};
use crate::id::Id;
use crate::policy::{Attempts, CallState};

/// The idempotency key of a write's compensation, which a service must not take for the write's.
pub(super) fn compensation_key(write: &Write) -> Id {
    write.id.and("compensation")
}

/// Asks the tool's own lookup. "Did not happen" counts only once the write has had time to land:
/// a `patient` caller waits for that and asks again.
pub(super) async fn ask(
    tool: &Mounted,
    write: &Write,
    caller: &Caller,
    state: &mut CallState<'_>,
    patient: bool,
) -> Verdict<Output> {
    let hooks = &tool.spec().hooks;
    let (hook, key, role) = match write.state {
        WriteState::UndoInDoubt => {
            (&hooks.verify_compensation, compensation_key(write), "verify_compensation")
        }
        _ => (&hooks.verify, write.id, "verify"),
    };
    let Some(hook) = hook else { return Verdict::CannotTell };
    let (policies, name, attempts) =
        (tool.upkeep(), format!("{}.{role}", tool.name()), state.attempts);
    let verdict = loop {
        // Read before the lookup: an answer that was already on its way proves nothing about the time since.
        let settled = write.unsettled_for().is_zero();
        let start = |number, limit| {
            hook.call(&write.arguments, Context::new(caller, key, number, limit, None), ())
        };
        let wait = match Attempts::new(&policies, &name).run(state, start).await {
            Ok(Verdict::DidNotHappen) if !settled => write.unsettled_for(),
            Ok(verdict) => break verdict,
            Err(_) => break Verdict::CannotTell,
        };
        if !patient || !state.has_time_after(wait) {
            break Verdict::CannotTell;
        }
        state.wait(tool.name(), wait, WaitReason::Settling).await;
    };
    state.attempts = attempts;
    let happened = match verdict {
        Verdict::Happened(_) => Some(true),
        Verdict::DidNotHappen => Some(false),
        Verdict::CannotTell => None,
    };
    state.emit(tool.name(), EventKind::Verified { happened });
    verdict
}
