//! What callers, reports and the journal say is so, and they leave nothing out.

use resilience::Timestamp;
use resilience::journal::WriteState;

use super::super::books::Listed;
use super::super::plan::private_words;
use super::Violation::{Leaked, Unreported, Untrue, WronglyUndone};
use super::{Findings, Oracle};

impl Oracle<'_> {
    pub(super) fn judge_truth(&self, findings: &mut Findings) {
        self.judge_results(findings);
        self.judge_reports(findings);
        self.judge_undos(findings);
        self.judge_privacy(findings);
    }

    fn judge_results(&self, findings: &mut Findings) {
        let successes = self.hearings().filter(|(_, it)| it.is_success && !it.is_duplicate());
        for (call, heard) in successes {
            let is_real = self.books.effects().any(|(receipt, effect)| {
                heard.receipt() == Some(receipt)
                    && self.is_same_work(call, effect)
                    && effect.transit.has_landed(heard.at)
                    && !self.books.is_undone(receipt, call.began_at)
            });
            findings.require(is_real, Untrue, || format!("no such effect: {call:?}"));
            findings.require(call.has_run || heard.is_stored(), Untrue, || {
                format!("a stored result does not say so: {call:?}")
            });
        }
        for (receipt, effect) in self.books.effects() {
            let heard = || self.makers(effect).flat_map(|call| &call.heard);
            let is_denied = self.makers(effect).all(|call| !call.heard.is_empty())
                && heard().any(|heard| heard.tick > effect.transit.sent)
                && !heard().any(|heard| heard.is_success || heard.is_doubt())
                && self.books.undos_of(receipt).next().is_none();
            findings.require(!is_denied, Unreported, || {
                format!("the call that made attempt {receipt} heard of a plain failure")
            });
        }
    }

    fn judge_reports(&self, findings: &mut Findings) {
        let books = self.books;
        for (receipt, effect) in books.effects() {
            let lists = |writes: &[Listed]| writes.iter().any(|it| it.key == effect.transit.key);
            let is_reported = books.reports.iter().any(|report| lists(&report.writes));
            findings.require(is_reported && lists(&books.journal), Unreported, || {
                format!("attempt {receipt} is missing from the reports or the journal")
            });
        }
        for report in &books.reports {
            for write in &report.writes {
                findings.require(self.is_true(write, report.at), Untrue, || {
                    format!("{:?} reports {write:?}", report.run)
                });
            }
        }
        let end = books.saved.unwrap_or_else(Timestamp::now);
        for write in &books.journal {
            findings
                .require(self.is_true(write, end), Untrue, || format!("the journal has {write:?}"));
        }
    }

    fn is_true(&self, write: &Listed, at: Timestamp) -> bool {
        let effect = self.books.effect_of(&write.key).map(|(receipt, _)| receipt);
        match write.state {
            WriteState::Done => effect.is_some_and(|receipt| self.books.stands(receipt, at)),
            WriteState::Undone => effect.is_some_and(|receipt| self.books.is_undone(receipt, at)),
            WriteState::NotDone => effect.is_none(),
            _ => true,
        }
    }

    fn judge_undos(&self, findings: &mut Findings) {
        let is_rolled_back =
            |conversation: usize, turn| self.books.places[conversation].rolled_back.contains(&turn);
        for (index, undo) in self.books.undos.iter().enumerate() {
            let effect = self.books.effect_of(&undo.write);
            let Some((receipt, _)) = effect.filter(|(receipt, _)| undo.receipt == Some(*receipt))
            else {
                findings.require(false, WronglyUndone, || format!("undo {index} has no write"));
                continue;
            };
            let mut earlier = self.books.undos_of(receipt).filter(|it| it.sent < undo.transit.sent);
            findings.require(earlier.all(|it| it.lands.is_none()), WronglyUndone, || {
                format!("undo {index} undoes attempt {receipt} again")
            });
            let is_wanted = self.takers(receipt).any(|(call, heard)| {
                !is_rolled_back(call.run.conversation, call.run.turn)
                    && (undo.transit.lands.is_some() || heard.tick < undo.transit.sent)
            });
            findings.require(!is_wanted, WronglyUndone, || {
                format!("undo {index} undoes attempt {receipt}, whose result a run relies on")
            });
            let run = undo.transit.run;
            findings.exercised.push(match is_rolled_back(run.conversation, run.turn) {
                true => "undone by a rollback",
                false => "undone for an earlier rollback",
            });
        }
    }

    fn judge_privacy(&self, findings: &mut Findings) {
        for run in &self.books.leaks {
            findings.require(false, Leaked, || format!("{run:?} saw another's arguments"));
        }
        for (call, heard) in self.hearings() {
            let Some(effect) = heard.receipt().and_then(|at| self.books.attempts.get(at)) else {
                continue;
            };
            let maker = effect.transit.run.conversation;
            let is_private = effect.item.words == private_words(maker);
            findings.require(maker == call.run.conversation || !is_private, Leaked, || {
                format!("the result of another's private call: {call:?}")
            });
        }
    }
}
