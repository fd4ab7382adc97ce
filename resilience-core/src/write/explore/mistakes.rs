//! Seeded mistakes, and the invariant that each one breaks. `--nocapture` shows the traces.

use super::scenario::{Mistake, Place, Scenario, Tools, Verify, Wording};
use super::search::explore;
use super::world::Invariant;

const PLAIN: Scenario = Scenario {
    tools: Tools::Keyed,
    verify: Verify::Absent,
    target: 0,
    wording: Wording::Same,
    place: Place::OtherConversation,
    outages: 0,
    mistake: None,
};

/// The trace has to pass through `culprit`, so that it is the mistake that fails and nothing else.
fn catch(mistake: Mistake, scenario: Scenario, invariant: Invariant, culprit: &str) {
    let Err(violation) = explore(Scenario { mistake: Some(mistake), ..scenario }, 1) else {
        panic!("{mistake:?} went unnoticed");
    };
    println!("{violation}");
    assert_eq!(violation.invariant, invariant);
    assert!(violation.trace.iter().any(|line| line.contains(culprit)));
}

#[test]
fn believing_did_not_happen_before_the_settling_time() {
    let scenario = Scenario { verify: Verify::ByKey, ..PLAIN };
    catch(Mistake::BelievesEarlyLookups, scenario, Invariant::LedgerShowsEveryEffect, "Lands");
}

#[test]
fn a_fallback_that_drops_the_claims_of_its_path() {
    let scenario = Scenario { outages: 1, ..PLAIN };
    catch(Mistake::FallbackDropsItsPath, scenario, Invariant::AtMostOneEffect, "by middle");
}

#[test]
fn news_that_any_caller_uses_up() {
    let (tools, verify, wording) = (Tools::HoldTool, Verify::ByKey, Wording::Reworded);
    let scenario = Scenario { tools, verify, wording, ..PLAIN };
    catch(Mistake::AnyoneReleasesNews, scenario, Invariant::AtMostOneEffect, "Happened");
}

#[test]
fn a_put_that_ignores_the_version() {
    catch(Mistake::PutIgnoresTheVersion, PLAIN, Invariant::LedgerShowsEveryEffect, "Undoing");
}

#[test]
fn a_rollback_that_forgets_who_took_a_result() {
    catch(Mistake::ForgetsWhoTookAResult, PLAIN, Invariant::CompensationIsSafe, "RollsBack");
}

#[test]
fn taking_a_lost_reply_for_a_refusal() {
    catch(Mistake::TakesLostForRefused, PLAIN, Invariant::LedgerShowsEveryEffect, "Lost");
}

#[test]
fn a_loop_that_forgets_its_lookups() {
    let scenario = Scenario { verify: Verify::ByKey, outages: 1, ..PLAIN };
    catch(Mistake::ForgetsItsLookups, scenario, Invariant::GateNeverSpins, "NotDone");
}
