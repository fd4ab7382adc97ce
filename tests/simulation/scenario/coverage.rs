//! Counts the scenarios in which each feature came into play, so that none is tested in name only.

use std::collections::{BTreeMap, BTreeSet};

use resilience::Hold;

use super::books::{Attempt, Books, Ending};
use super::oracle::Findings;
use super::plan::Plan;
use super::world::World;

#[derive(Debug, Default)]
pub(crate) struct Coverage {
    pub(crate) features: BTreeMap<String, u64>,
    pub(crate) totals: BTreeMap<&'static str, usize>,
}

impl Coverage {
    pub(crate) fn add(&mut self, world: &World, findings: &Findings) {
        world.read(|books| {
            let mut features: BTreeSet<&'static str> = findings.exercised.iter().copied().collect();
            features.extend(books.attempts.iter().flat_map(|it| of_attempt(&world.plan, it)));
            features.extend(of_calls(&world.plan, books));
            let marks = books.marks.iter().map(|(_, feature)| &**feature);
            let features: BTreeSet<&str> = marks.chain(features.iter().map(|it| &**it)).collect();
            for feature in features {
                *self.features.entry(feature.to_owned()).or_default() += 1;
            }
            let drops = books.marks.iter().filter(|(_, feature)| feature.starts_with("dropped"));
            let clear = findings.exercised.iter().filter(|rule| rule.starts_with("call with"));
            for (name, count) in [
                ("scenarios", 1),
                ("calls", books.calls.len()),
                ("calls that had to run", clear.count()),
                ("requests", books.attempts.len()),
                ("effects", books.effects().count()),
                ("compensations", books.undos.len()),
                ("drops", drops.count()),
            ] {
                *self.totals.entry(name).or_default() += count;
            }
        });
    }

    /// Those of `features` that never came into play.
    pub(crate) fn lacks<'a>(&self, features: &[&'a str]) -> Vec<&'a str> {
        features.iter().copied().filter(|feature| !self.features.contains_key(*feature)).collect()
    }
}

fn present<const N: usize>(all: [(bool, &'static str); N]) -> impl Iterator<Item = &'static str> {
    all.into_iter().filter_map(|(is_present, feature)| is_present.then_some(feature))
}

fn of_attempt(plan: &Plan, attempt: &Attempt) -> impl Iterator<Item = &'static str> + use<> {
    let (spec, transit) = (&plan.tools[attempt.tool], &attempt.transit);
    let is_fallback = attempt.tool != attempt.called;
    let is_younger = plan.tools[..attempt.tool].iter().any(|other| other.parent == spec.parent);
    let is_lost = transit.ending == Ending::Lost && transit.lands.is_some();
    let is_lost_under = |hold| is_lost && !spec.is_keyed && spec.hold() == hold;
    present([
        (is_fallback, "fallback"),
        (is_fallback && spec.parent != Some(attempt.called), "nested fallback"),
        (is_fallback && is_younger, "sibling fallback"),
        (!is_fallback && spec.parent.is_some(), "fallback called directly"),
        (attempt.item.is_corrected, "corrected"),
        (is_lost && spec.is_keyed, "lost under a key"),
        (is_lost_under(Hold::Tool), "lost under hold = tool"),
        (is_lost_under(Hold::Call), "lost under hold = call"),
        (is_lost_under(Hold::None), "lost under hold = none"),
        (is_lost && spec.effect.is_none(), "lost with no stated effect"),
        (transit.ended.is_some_and(|(_, at)| transit.lands > Some(at)), "late landing"),
    ])
}

fn of_calls(plan: &Plan, books: &Books) -> Vec<&'static str> {
    let mut features = Vec::new();
    for call in &books.calls {
        let is_agent = plan.conversations[call.run.conversation].is_agent;
        for heard in &call.heard {
            let effect = heard.receipt().and_then(|receipt| books.attempts.get(receipt));
            let is_anothers =
                effect.is_some_and(|it| it.transit.run.conversation != call.run.conversation);
            features.extend(present([
                (!is_agent && call.position > 0, "parallel calls"),
                (is_agent && call.run.turn > 0, "continued conversation"),
                (heard.is_duplicate(), "identical calls in one reply"),
                (heard.is_stored(), "stored result"),
                (heard.is_stored() && is_anothers, "stored result of another conversation"),
                (heard.is_news(), "refused with news"),
                (heard.is_used_key(), "key used with other words"),
                (heard.is_doubt() && !call.has_run, "held back by a doubt"),
            ]));
        }
    }
    features
}
