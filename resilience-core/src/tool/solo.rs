//! The shortcut for a bare write that is alone, with no hold on record but keys.
//!
//! Nothing can hold such a call back, so its hold, which takes a second pass over the arguments to
//! compute, is needed only if another call comes along or this one ends in doubt.

use super::entry::Open;
use super::execute::{Doubt, Execution};
use super::mount::Mounted;
use super::turns::Turns;
use super::{Call, Effect, Write, WriteState};
use crate::id::Id;

/// A call on the shortcut. Dropped before its [`end`](Self::end), it leaves a doubt behind.
pub(super) struct Solo<'a> {
    turns: &'a Turns,
    call: &'a Call<'a>,
    tool: &'a Mounted,
    arguments: &'a str,
    key: Option<Id>,
    in_doubt: bool,
}

impl<'a> Solo<'a> {
    pub(super) fn begin<'e: 'a>(
        execution: &mut Execution<'e, '_>,
        tool: &'a Mounted,
        arguments: &'a str,
    ) -> Option<Self> {
        let (shared, call) = (&execution.toolbox.shared, execution.call);
        let starts_at_once =
            tool.can_go_solo && call.caller.run.is_none() && execution.state.waits.is_empty();
        if !starts_at_once
            || !shared.bare_turns.go_alone(call.caller.owner, &tool.tool, arguments, || {
                shared.bare_ledger.holds_only_keys()
            })
        {
            return None;
        }
        // A repeat of an idempotent call has to get the key that this one had.
        let key = (tool.effect == Effect::Idempotent).then(|| execution.key());
        Some(Self { turns: &shared.bare_turns, call, tool, arguments, key, in_doubt: true })
    }

    pub(super) fn end(mut self, doubt: Option<Doubt>) {
        (self.in_doubt, self.key) = (doubt.is_some(), doubt.map(|doubt| doubt.write));
    }

    #[cold]
    fn record_doubt(&self) {
        let Self { call, tool, .. } = *self;
        let canonical = tool.canonical(self.arguments);
        let hold = tool.hold(call.caller, &canonical);
        let blank = Write::blank(call, tool, Id::of(&[tool.name(), &canonical]), canonical);
        let open =
            Open::new(&call.caller.ledger, Write { id: self.key.unwrap_or(blank.id), ..blank });
        drop(open.0.submit(|write| (write.state, write.holds) = (WriteState::InDoubt, vec![hold])));
    }
}

impl Drop for Solo<'_> {
    fn drop(&mut self) {
        if self.in_doubt {
            self.record_doubt();
        }
        self.turns.leave_alone();
    }
}
