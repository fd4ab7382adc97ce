//! Judges a scenario by its books. The rules come from the manual, and use none of the library's code.

mod progress;
mod repeats;
mod truth;

use std::fmt::{Debug, Write};

use super::books::{Attempt, Books, Call, Heard};
use super::plan::Plan;
use super::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Violation {
    /// Work that had taken effect was sent again.
    Doubled,
    /// An effect that no caller, report or journal owns up to.
    Unreported,
    /// A result or a report that the books do not bear out.
    Untrue,
    /// A compensation of something that was undone, never done, or taken by another run.
    WronglyUndone,
    Leaked,
    /// A call with nothing in its way did not run.
    Blocked,
    /// Work, a doubt or a rollback that stayed open after the faults had ended.
    Unfinished,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) violations: Vec<(Violation, String)>,
    /// The rules that had something to judge.
    pub(crate) exercised: Vec<&'static str>,
}

struct Oracle<'a> {
    plan: &'a Plan,
    books: &'a Books,
}

pub(crate) fn audit(world: &World) -> Findings {
    world.read(|books| {
        let (oracle, mut findings) = (Oracle { plan: &world.plan, books }, Findings::default());
        oracle.judge_repeats(&mut findings);
        oracle.judge_truth(&mut findings);
        oracle.judge_progress(&mut findings);
        findings
    })
}

impl Findings {
    fn require(&mut self, holds: bool, violation: Violation, what: impl FnOnce() -> String) {
        if !holds {
            self.violations.push((violation, what()));
        }
    }

    /// The violations, with the whole scenario.
    pub(crate) fn describe(&self, world: &World) -> String {
        fn list(text: &mut String, name: &str, items: &[impl Debug]) {
            for (index, item) in items.iter().enumerate() {
                writeln!(text, "{name} {index}: {item:?}").unwrap();
            }
        }
        world.read(|books| {
            let mut text = format!("seed {}\n", books.seed);
            let kinds = world.plan.conversations.iter().map(|it| (it.is_agent, it.is_scoped));
            list(&mut text, "violation", &self.violations);
            list(&mut text, "tool", &world.plan.tools);
            list(&mut text, "conversation (agent, scoped)", &Vec::from_iter(kinds));
            list(&mut text, "place", &books.places);
            list(&mut text, "call", &books.calls);
            list(&mut text, "attempt", &books.attempts);
            list(&mut text, "undo", &books.undos);
            list(&mut text, "report", &books.reports);
            text + &format!("{:?}\nkills {:?}\n{:?}", books.journal, books.kills, books.marks)
        })
    }
}

impl Oracle<'_> {
    /// All that any caller was told.
    fn hearings(&self) -> impl Iterator<Item = (&Call, &Heard)> {
        self.books.calls.iter().flat_map(|call| call.heard.iter().map(move |heard| (call, heard)))
    }

    /// The calls that got the result of this effect.
    fn takers(&self, receipt: usize) -> impl Iterator<Item = (&Call, &Heard)> {
        self.hearings()
            .filter(move |(_, heard)| heard.is_success && heard.receipt() == Some(receipt))
    }

    fn is_same_work(&self, call: &Call, attempt: &Attempt) -> bool {
        call.ask.item.work == attempt.item.work
            && self.plan.share(call.run.conversation, attempt.transit.run.conversation)
    }

    /// The calls that can have made `attempt`. There are several if a batch has identical ones.
    fn makers(&self, attempt: &Attempt) -> impl Iterator<Item = &Call> {
        self.books.calls.iter().filter(move |call| made(call, attempt))
    }
}

fn made(call: &Call, attempt: &Attempt) -> bool {
    let (asked, sent) = (&call.ask.item, &attempt.item);
    (call.run, call.batch, call.ask.tool) == (attempt.transit.run, attempt.batch, attempt.called)
        && (asked.work, &asked.words) == (sent.work, &sent.words)
}
