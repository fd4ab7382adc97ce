//! Moves a call on to a fallback or to corrected arguments, where other writes may be in its way.

use super::entry::Open;
use super::execute::{Execution, Halt};
use super::mount::Mounted;
use super::{Effect, Hold, Output, Write, WriteState};
use crate::error::{Signal, ToolError};

/// Whether the call may go on. A write that may be this very one ends it with [`Halt::HeldBack`] instead.
pub(super) enum Way {
    Clear,
    /// A write with another key is in the way, so the next alternative is safe to try.
    Blocked,
    /// It has been done.
    Answered(Output),
}

impl Execution<'_, '_> {
    pub(super) async fn switch_to(&mut self, tool: &Mounted, arguments: &str) -> Result<Way, Halt> {
        let Some(entry) = self.claim.as_ref().map(|claim| claim.entry()) else {
            return Ok(Way::Clear);
        };
        let (current, canonical) = (entry.read(Write::clone), tool.canonical(arguments));
        let hold = tool.hold(self.call.caller, &canonical);
        if self.doubt.is_some() {
            entry.save(|write| write.arguments.clone_from(&canonical)).await?;
        } else {
            let next = Write::blank(self.call, tool, current.asked, canonical.clone());
            self.replace_entry(Write { called: current.called.clone(), ..next }).await?;
        }
        if tool.effect == Effect::Read
            || self.claim.as_ref().is_some_and(|claim| claim.holds.contains(&hold))
        {
            return Ok(Way::Clear);
        }
        // A call waits only for a fallback of the tool whose turn it holds. Those form no cycle, so it cannot deadlock.
        if tool.name() != current.tool {
            self.claim.iter_mut().for_each(|claim| claim.fallback_turn = None);
            let turn = self.turn(hold).await?;
            if let Some(claim) = &mut self.claim {
                claim.fallback_turn = Some(turn);
            }
        }
        let way = match self.holder_at_rest(hold).await? {
            Some(earlier) => self.meet(earlier, hold, &current, &canonical).await?,
            None => Way::Clear,
        };
        if let Way::Clear = way {
            self.mind_keyless_call(tool, hold).await?;
            self.claim.iter_mut().for_each(|claim| claim.holds.push(hold));
        }
        Ok(way)
    }

    /// The doubt of a call that left out an optional key holds back calls with a key too.
    pub(super) async fn mind_keyless_call(
        &mut self,
        tool: &Mounted,
        hold: Hold,
    ) -> Result<(), Halt> {
        let applies = hold.is_key && tool.key_is_optional;
        let whole = tool.hold_on_tool(self.call.caller).filter(|_| applies);
        let (Some(whole), Some(claim)) = (whole, &self.claim) else { return Ok(()) };
        let current = claim.entry().read(Write::clone);
        match self.holder_at_rest(whole).await? {
            Some(earlier) if earlier.state != WriteState::NotDone => {
                self.meet(earlier, whole, &current, "").await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// Decides what `earlier`, which has `hold`, means for the call that wants to run with `canonical`.
    async fn meet(
        &mut self,
        earlier: Write,
        hold: Hold,
        current: &Write,
        canonical: &str,
    ) -> Result<Way, Halt> {
        let has_key = |holds: &[Hold]| holds.iter().any(|hold| hold.is_key);
        // Had it come through the same tool with the same key, the call would have met it at its start.
        let has_other_key = !hold.is_key
            && earlier.called == current.called
            && has_key(&earlier.holds)
            && self.claim.as_ref().is_some_and(|claim| has_key(&claim.holds));
        if earlier.is_in_doubt() {
            return if has_other_key { Ok(Way::Blocked) } else { Err(self.held_back(&earlier)) };
        }
        let is_done = earlier.state == WriteState::Done;
        if !(is_done && hold.is_key) {
            Open::new(&self.call.caller.ledger, earlier.clone()).0.save(Write::release).await?;
            if !is_done || has_other_key || !earlier.is_news_to(current) {
                return Ok(Way::Clear);
            }
        }
        let is_same = earlier.arguments == canonical && !self.call.caller.is_anonymous;
        if let Some(result) = earlier.result.as_ref().filter(|_| is_same) {
            self.credit(&earlier);
            return Ok(Way::Answered(result.clone()));
        }
        let why =
            format!("An earlier call of `{}` did happen, so this one was not run.", earlier.tool);
        Err(Halt::HeldBack(ToolError::new(Signal::Rejected, why)))
    }
}
