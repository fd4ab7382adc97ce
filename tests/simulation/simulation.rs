//! The campaign, and the controls that show what its oracle catches.

use std::sync::Arc;
use std::time::Duration;

use resilience::{Journal, sqlite, store};

use crate::map::Map;
use crate::scenario::{Coverage, Sabotage, Violation, World, audit, play};

const SCENARIOS: u64 = 1000;

/// One scenario in so many has a journal on disk. Its operations yield, so drops fall inside them.
const ON_DISK: u64 = 11;

const FEATURES: &[&str] = &[
    // Endings.
    "4xx",
    "503 with Retry-After",
    "plain message",
    "plain message under a key",
    "unclassified error",
    "refusal after committed",
    "retryable by its author",
    "bare 503",
    "502",
    "timeout",
    "late landing",
    // Tools.
    "lost under a key",
    "lost under hold = tool",
    "lost under hold = call",
    "lost under hold = none",
    "lost with no stated effect",
    "repeat under one idempotency key",
    "fallback",
    "nested fallback",
    "sibling fallback",
    "fallback called directly",
    "corrected",
    "`before` answers",
    "`before` refuses",
    "`before` fails",
    "`check` objects",
    "policy does not run it",
    "policy gives up and claims success",
    "policy claims a refusal",
    // Doubts.
    "found by arguments",
    "found by idempotency key",
    "failing lookup",
    "hanging lookup",
    "settled by the application",
    "held back by a doubt",
    "refused with news",
    "stored result",
    "stored result of another conversation",
    "key used with other words",
    // Runs.
    "parallel calls",
    "identical calls in one reply",
    "continued conversation",
    "cancelled and resumed",
    "cancelled and continued",
    "dropped run",
    "dropped rollback",
    "compensation looked up",
    "undone by a rollback",
    "undone for an earlier rollback",
    "left standing for another run",
    // The repeats that are allowed.
    "again by an unrelated tool",
    "again under hold = none",
    "reworded under hold = call",
    "reworded after unclear",
    "again after being told",
    "again after an hour",
    // Progress.
    "call with nothing in its way",
    "left over, and done exactly once",
];

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

async fn simulate(seed: u64) -> Arc<World> {
    let world = World::new(seed, None, None);
    if seed.is_multiple_of(ON_DISK) {
        // No power cut is simulated, so a folder in memory saves the waits for the disk.
        let directory = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        play(&world, sqlite::open(directory.path().join("journal.db")).await.unwrap()).await;
    } else if seed % ON_DISK == 1 {
        // Scenarios pause for hours, and each renewal of a lease is a commit.
        let options = store::Options::new().lease(Duration::from_secs(3600));
        play(&world, options.open(Map::default()).await.unwrap()).await;
    } else {
        play(&world, Journal::default()).await;
    }
    world
}

#[tokio::test(start_paused = true)]
async fn nothing_happens_twice_or_unreported_and_honest_work_gets_done() {
    let (first, count) =
        (setting("SIMULATION_SEED", 0), setting("SIMULATION_SCENARIOS", SCENARIOS));
    let (mut coverage, mut failures) = (Coverage::default(), Vec::new());
    for seed in first..first + count {
        let world = simulate(seed).await;
        let findings = audit(&world);
        coverage.add(&world, &findings);
        if let Some((violation, _)) = findings.violations.first() {
            println!("{}\n", findings.describe(&world));
            failures.push((seed, *violation));
        }
    }
    println!("{coverage:#?}");
    assert_eq!(failures, []);
    // The rarest features need this many scenarios, and these seeds are known to have them.
    if first == 0 && count >= SCENARIOS {
        assert_eq!(coverage.lacks(FEATURES), [""; 0]);
    }
}

/// These seeds lie beyond the default ones, and each meets a rare order of events.
#[tokio::test(start_paused = true)]
async fn rare_scenarios_break_no_rule() {
    for seed in [4308, 9713, 21986, 30833, 46050, 64964, 68372, 84491, 85492, 86867] {
        let world = simulate(seed).await;
        let findings = audit(&world);
        assert!(findings.violations.is_empty(), "{}", findings.describe(&world));
    }
}

async fn assert_caught(sabotage: Sabotage, expected: Violation) {
    for seed in 0..SCENARIOS {
        let world = World::new(seed, Some(sabotage), None);
        play(&world, Journal::default()).await;
        if audit(&world).violations.iter().any(|(violation, _)| *violation == expected) {
            return;
        }
    }
    panic!("{sabotage:?} never came out as {expected:?}");
}

#[tokio::test(start_paused = true)]
async fn control_whose_lookups_deny_everything_doubles_work() {
    assert_caught(Sabotage::LookupsDeny, Violation::Doubled).await;
}

#[tokio::test(start_paused = true)]
async fn control_whose_requests_land_after_the_settling_time_doubles_work() {
    assert_caught(Sabotage::LandingsOutlastSettling, Violation::Doubled).await;
}

#[tokio::test(start_paused = true)]
async fn control_that_holds_too_little_doubles_work() {
    assert_caught(Sabotage::HoldsAreNarrower, Violation::Doubled).await;
}

#[tokio::test(start_paused = true)]
async fn control_that_holds_too_much_blocks_work() {
    assert_caught(Sabotage::HoldsAreWider, Violation::Blocked).await;
}

#[tokio::test(start_paused = true)]
async fn control_whose_lookups_confirm_everything_invents_results() {
    assert_caught(Sabotage::LookupsConfirm, Violation::Untrue).await;
}

#[tokio::test(start_paused = true)]
async fn control_whose_lookups_confirm_everything_leaves_work_undone() {
    assert_caught(Sabotage::LookupsConfirm, Violation::Unfinished).await;
}

#[tokio::test(start_paused = true)]
async fn control_whose_refusals_lie_hides_effects() {
    assert_caught(Sabotage::RefusalsLie, Violation::Unreported).await;
}

#[tokio::test(start_paused = true)]
async fn control_that_denies_compensations_undoes_twice() {
    assert_caught(Sabotage::UndoLookupsDeny, Violation::WronglyUndone).await;
}

#[tokio::test(start_paused = true)]
async fn control_whose_errors_quote_other_calls_leaks() {
    assert_caught(Sabotage::ErrorsQuoteOthers, Violation::Leaked).await;
}
