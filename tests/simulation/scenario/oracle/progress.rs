//! Honest work is not held back, and all of it gets done once the faults are over.

use resilience::journal::WriteState;
use resilience::{Effect, Hold, Timestamp};

use super::super::books::{Attempt, Call, Ending, Heard, Tick};
use super::super::plan::{HOUR, TIMEOUT};
use super::Violation::{Blocked, Unfinished};
use super::{Findings, Oracle, made};

impl Oracle<'_> {
    pub(super) fn judge_progress(&self, findings: &mut Findings) {
        for stop in &self.books.stops {
            findings.require(false, Unfinished, || stop.clone());
        }
        self.judge_clear_calls(findings);
        self.judge_remaining_work(findings);
        self.judge_rollbacks(findings);
    }

    fn judge_clear_calls(&self, findings: &mut Findings) {
        for call in &self.books.calls {
            let Some(heard) = call.heard.iter().find(|heard| !heard.is_cut_short()) else {
                continue;
            };
            let mut attempts = self.books.attempts.iter().enumerate();
            let is_clear = !heard.is_duplicate()
                && !self.may_meet_a_killed_call(call, heard)
                && !attempts.any(|(index, it)| self.is_in_the_way(index, it, call, heard));
            if is_clear {
                findings.exercised.push("call with nothing in its way");
                findings.require(call.has_run, Blocked, || format!("{call:?}"));
            }
        }
    }

    /// A kill between a write's record and its request leaves a doubt that the service never saw.
    fn may_meet_a_killed_call(&self, call: &Call, heard: &Heard) -> bool {
        let was_open = |other: &Call, kill: Tick| {
            other.began <= kill && !other.heard.iter().any(|it| it.is_success && it.tick <= kill)
        };
        self.books.kills.iter().filter(|&&kill| kill < heard.tick).any(|&kill| {
            self.books.calls.iter().any(|other| {
                was_open(other, kill)
                    && self.plan.share(other.run.conversation, call.run.conversation)
                    && self.plan.leads_to(other.ask.tool, call.ask.tool)
            })
        })
    }

    /// Whether the manual lets `attempt` hold `call` back, or answer it.
    fn is_in_the_way(&self, index: usize, attempt: &Attempt, call: &Call, heard: &Heard) -> bool {
        let (transit, spec) = (&attempt.transit, &self.plan.tools[call.ask.tool]);
        let was_over = |tick: Tick| tick < call.began;
        let ended = transit.ended.filter(|&(tick, _)| was_over(tick));
        let did_nothing = matches!(transit.ending, Ending::Refused | Ending::Answered)
            && !self.is_plain_message_under_a_key(attempt)
            && !self.repeats_a_doubt(index);
        if transit.sent > heard.tick
            || made(call, attempt)
            || !self.plan.share(transit.run.conversation, call.run.conversation)
            || !self.plan.leads_to(attempt.called, call.ask.tool)
            || ended.is_some() && did_nothing
            || attempt.dismissed.is_some_and(was_over)
        {
            return false;
        }
        let receipt = attempt.repeats.unwrap_or(index);
        let is_undone = self.books.undos_of(receipt).any(|undo| {
            undo.ending == Ending::Succeeded && undo.ended.is_some_and(|(tick, _)| was_over(tick))
        });
        // A kill may fall between a result and the record that it was delivered.
        let is_delivered = self.books.kills.is_empty()
            && self
                .takers(receipt)
                .any(|(taker, heard)| made(taker, attempt) && was_over(heard.tick));
        let is_same_work = attempt.item.work == call.ask.item.work;
        let is_identical = is_same_work && attempt.item.words == call.ask.item.words;
        let has_narrowed = transit.run.conversation != call.run.conversation
            && !attempt.was_found
            && self.is_only_attempt(attempt)
            && ended.is_some_and(|(_, at)| call.began_at.since(at) > HOUR + TIMEOUT);
        let was_unclear = ended.is_some()
            && transit.ending == Ending::Unclear
            && !self.is_spoiled(attempt)
            && !self.repeats_a_doubt(index);
        match spec.hold() {
            _ if is_undone => false,
            _ if spec.is_keyed => is_same_work,
            _ if is_delivered => false,
            Hold::Tool => is_identical || !(was_unclear || has_narrowed),
            Hold::Call => is_identical,
            _ => false,
        }
    }

    /// A fallback carries the keys of the tools that were tried before it.
    fn is_plain_message_under_a_key(&self, attempt: &Attempt) -> bool {
        let mut tools = self.plan.tools.iter().enumerate();
        attempt.transit.ending == Ending::Answered
            && attempt.tool != attempt.called
            && tools.any(|(tool, spec)| spec.is_keyed && self.plan.leads_to(attempt.called, tool))
    }

    /// An idempotent repeat that fails holds as much as a lost call, however its doubt began.
    fn repeats_a_doubt(&self, index: usize) -> bool {
        let attempt = &self.books.attempts[index];
        self.plan.tools[attempt.tool].effect == Some(Effect::Idempotent)
            && self.books.attempts[..index].iter().any(|earlier| {
                earlier.transit.key == attempt.transit.key
                    && earlier.transit.ending != Ending::Refused
            })
    }

    fn is_only_attempt(&self, attempt: &Attempt) -> bool {
        self.books.attempts.iter().filter(|it| it.transit.key == attempt.transit.key).count() == 1
    }

    /// Whether it can have been `check` or a policy that made it unclear, which takes a while.
    fn is_spoiled(&self, attempt: &Attempt) -> bool {
        let spec = &self.plan.tools[attempt.tool];
        spec.has_check || spec.has_policy
    }

    fn judge_remaining_work(&self, findings: &mut Findings) {
        let end = self.books.saved.unwrap_or_else(Timestamp::now);
        for (conversation, place) in self.books.places.iter().enumerate() {
            for work in place.unfinished.iter().flatten().map(|ask| ask.item.work) {
                let standing = self.books.effects().filter(|&(receipt, effect)| {
                    effect.item.work == work
                        && self.plan.share(effect.transit.run.conversation, conversation)
                        && self.books.stands(receipt, end)
                });
                let count = standing.count();
                let is_known = self.hearings().any(|(call, heard)| {
                    (call.run.conversation, call.ask.item.work) == (conversation, work)
                        && (heard.is_success || heard.is_used_key())
                });
                // Any further effect has had to pass the rule on repeats.
                findings
                    .exercised
                    .extend((count == 1).then_some("left over, and done exactly once"));
                findings.require(count > 0 && is_known, Unfinished, || {
                    format!("work {work} of conversation {conversation} is not done")
                });
            }
        }
        for write in &self.books.journal {
            let is_known =
                matches!(write.state, WriteState::Done | WriteState::NotDone | WriteState::Undone);
            findings.require(is_known, Unfinished, || format!("{write:?} cannot be settled"));
        }
    }

    /// Only what has no compensation, or what another run asked for too, outlasts a rollback.
    fn judge_rollbacks(&self, findings: &mut Findings) {
        for report in self.books.reports.iter().filter(|report| report.is_of_calm_rollback) {
            for write in report.writes.iter().filter(|write| write.state == WriteState::Done) {
                let Some((receipt, effect)) = self.books.effect_of(&write.key) else { continue };
                let mut others = self.books.calls.iter().filter(|call| call.run != report.run);
                let may_be_taken = others.any(|call| self.is_same_work(call, effect));
                if self.plan.tools[effect.tool].compensates {
                    findings.exercised.push("left standing for another run");
                    findings.require(may_be_taken, Unfinished, || {
                        format!("the rollback of {:?} leaves attempt {receipt}", report.run)
                    });
                }
            }
        }
    }
}
