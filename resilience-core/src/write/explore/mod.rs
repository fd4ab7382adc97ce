//! A model check of the gate: every way in which two callers and the world can take turns.
//!
//! The rules are the real ones ([`rules`]). The ledger ([`state`]), the callers ([`driver`]) and
//! the services ([`world`]) are small models, and [`world::Invariant`] lists what has to hold.
//!
//! The first caller calls a tool with two fallbacks, may call once more, and may roll its run back.
//! The second makes one call, as its [`Scenario`] says. The search is exhaustive up to a number of
//! mishaps: failed attempts, lookups that cannot tell, crashes, drops, stalls and the like
//! ([`moves`]). Interleavings, late landings, waiting and the rollback are not limited.
//!
//! The wide exploration takes minutes:
//! `cargo test --release -p resilience-core --lib explore -- --ignored --nocapture`

mod driver;
mod mistakes;
mod moves;
mod rules;
mod scenario;
mod search;
mod state;
mod world;

use scenario::{Place, Scenario, Tools, Verify, Wording};

const ALL_TOOLS: [Tools; 5] =
    [Tools::Keyed, Tools::KeyedPrimary, Tools::HoldTool, Tools::HoldCall, Tools::Idempotent];

/// Explores the scenarios that `pick` lets through, as it amends them.
fn check(mishaps: u8, pick: impl Fn(Scenario) -> Option<Scenario>) {
    let verifies = [Verify::Absent, Verify::ByArguments, Verify::ByKey];
    let all = ALL_TOOLS.into_iter().flat_map(|tools| verifies.map(|it| Scenario::all(tools, it)));
    let scenarios: Vec<_> = all.flatten().filter_map(pick).collect();
    let explore = |&scenario: &Scenario| {
        search::explore(scenario, mishaps).unwrap_or_else(|violation| panic!("{violation}"))
    };
    let states: usize = scenarios.iter().map(explore).sum();
    println!("{states} states in {} scenarios, with mishaps up to {mishaps}", scenarios.len());
}

#[test]
fn one_mishap_at_the_called_tool() {
    check(1, |it| (it.target == 0).then_some(Scenario { outages: 0, ..it }));
}

#[test]
fn one_mishap_at_any_fallback() {
    use {Place::*, Tools::*, Verify::*, Wording::*};
    let picked = [
        (Keyed, Absent, 1, Same, OtherRun),
        (Keyed, Absent, 2, Reworded, SameRun),
        (Keyed, ByArguments, 1, Same, OtherConversation),
        (KeyedPrimary, Absent, 0, OtherKey, SameRun),
        (KeyedPrimary, ByArguments, 0, OtherKey, OtherConversation),
        (HoldTool, Absent, 1, Reworded, OtherConversation),
        (HoldTool, ByArguments, 2, Same, OtherConversation),
        (HoldCall, Absent, 1, Same, OtherRunInScope),
        (HoldCall, ByArguments, 0, Same, OtherConversation),
        (Idempotent, Absent, 0, Same, OtherRun),
        (Idempotent, Absent, 2, Same, OtherConversation),
    ];
    let is_picked =
        |it: &Scenario| picked.contains(&(it.tools, it.verify, it.target, it.wording, it.place));
    check(1, |it| Some(it).filter(is_picked));
}

#[test]
fn two_mishaps_at_the_called_tool() {
    use {Place::*, Tools::*, Verify::*, Wording::*};
    let picked = [
        (Keyed, ByArguments, Same, SameRun),
        (HoldTool, ByArguments, Reworded, OtherConversation),
        (HoldCall, Absent, Same, OtherRunInScope),
        (Idempotent, Absent, Reworded, SameRun),
    ];
    check(2, |it| {
        let is_picked = picked.contains(&(it.tools, it.verify, it.wording, it.place));
        (is_picked && it.target == 0).then_some(Scenario { outages: 0, ..it })
    });
}

#[test]
#[ignore = "takes minutes"]
fn one_mishap_in_every_scenario() {
    check(1, Some);
}

#[test]
#[ignore = "takes minutes"]
fn two_mishaps_at_every_called_tool() {
    check(2, |it| (it.target == 0).then_some(Scenario { outages: 0, ..it }));
}
