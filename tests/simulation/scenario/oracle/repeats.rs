//! Each piece of work has one effect at most, except where the manual allows another.

use resilience::Hold;

use super::super::books::{Attempt, Call, Ending, Heard};
use super::super::plan::HOUR;
use super::{Findings, Oracle, Violation, made};

impl Oracle<'_> {
    /// A repeat counts once it is sent, whether or not it happens to land.
    pub(super) fn judge_repeats(&self, findings: &mut Findings) {
        for (receipt, first) in self.books.effects() {
            for (index, again) in self.books.attempts.iter().enumerate().skip(receipt + 1) {
                let (one, other) = (first.transit.run, again.transit.run);
                let is_repeat = first.item.work == again.item.work
                    && self.plan.share(one.conversation, other.conversation)
                    && again.repeats.is_none()
                    && !self.books.is_undone(receipt, again.transit.sent_at);
                if is_repeat {
                    let excuse = self.excuse(receipt, first, again);
                    findings.exercised.extend(excuse);
                    findings.require(excuse.is_some(), Violation::Doubled, || {
                        format!("attempt {index} repeats attempt {receipt}")
                    });
                }
            }
        }
    }

    fn excuse(&self, receipt: usize, first: &Attempt, again: &Attempt) -> Option<&'static str> {
        let shared: Vec<_> =
            self.path(first).filter(|&tool| self.path(again).any(|it| it == tool)).collect();
        if shared.iter().any(|&tool| self.plan.tools[tool].is_keyed) {
            return None;
        }
        let holds = |tool: &usize, hold| self.plan.tools[*tool].hold() == hold;
        // A fallback that was passed on the way is held for these arguments only.
        let is_at_an_end =
            |tool| [first, again].iter().all(|it| tool == it.called || tool == it.tool);
        let holds_tool = shared.iter().any(|tool| holds(tool, Hold::Tool) && is_at_an_end(*tool));
        let is_reworded = first.item.words != again.item.words;
        let is_stranger = first.transit.run.conversation != again.transit.run.conversation;
        let is_old = again.transit.sent_at.since(first.transit.sent_at) >= HOUR;
        let is_news = first.was_found || first.transit.ending == Ending::Succeeded;
        let excuses = [
            (shared.is_empty(), "again by an unrelated tool"),
            (shared.iter().all(|tool| holds(tool, Hold::None)), "again under hold = none"),
            (is_reworded && !holds_tool, "reworded under hold = call"),
            (is_reworded && first.transit.ending == Ending::Unclear, "reworded after unclear"),
            (self.was_told(receipt, again, is_stranger, is_reworded), "again after being told"),
            (is_reworded && self.was_overtaken(first, again), "reworded after another key's turn"),
            (is_stranger && is_old && (is_reworded || is_news), "again after an hour"),
        ];
        excuses.into_iter().find_map(|(applies, excuse)| applies.then_some(excuse))
    }

    /// Whether `verify` found `first`, and a call with another key then came through its fallback.
    fn was_overtaken(&self, first: &Attempt, again: &Attempt) -> bool {
        let overtakes = |other: &Attempt| {
            (other.called, other.tool) == (first.called, first.tool)
                && other.item.work != first.item.work
                && (first.transit.sent..again.transit.sent).contains(&other.transit.sent)
        };
        first.was_found
            && self.path(first).any(|tool| self.plan.tools[tool].is_keyed)
            && self.books.attempts.iter().any(overtakes)
    }

    /// The tools from the one that ran up to the one that was called.
    fn path(&self, attempt: &Attempt) -> impl Iterator<Item = usize> {
        self.plan.ancestry(attempt.tool).filter(|&tool| self.plan.leads_to(attempt.called, tool))
    }

    /// Whether a workflow made another call for the same work in parallel.
    fn has_company(&self, again: &Attempt) -> bool {
        let run = again.transit.run;
        let beside = |call: &&Call| {
            (call.run, call.batch, call.ask.item.work) == (run, again.batch, again.item.work)
        };
        !self.plan.conversations[run.conversation].is_agent
            && self.books.calls.iter().filter(beside).count() > 1
    }

    /// Whether an earlier call learned of the effect. What others learn never counts for the asker,
    /// and a refusal with the news never counts for the identical call.
    fn was_told(
        &self,
        receipt: usize,
        again: &Attempt,
        is_stranger: bool,
        is_reworded: bool,
    ) -> bool {
        let tells = |heard: &Heard| match heard.is_success {
            true => heard.receipt() == Some(receipt),
            false => {
                is_reworded
                    && heard.is_news()
                    && heard.tick > self.books.attempts[receipt].transit.sent
                    && heard.receipt().is_none_or(|told| told == receipt)
            }
        };
        self.hearings().any(|(call, heard)| {
            call.began < again.transit.sent
                && (!made(call, again) || self.has_company(again))
                && (is_stranger || call.run.conversation == again.transit.run.conversation)
                && tells(heard)
        })
    }
}
