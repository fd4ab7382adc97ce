//! Kills a process with SIGKILL at seeded points of a run, starts it again until the run ends, and
//! audits what reached a ledger service that outlives it. `scenarios` does the same to the simulation.
//!
//! `CRASH_KILLS=1000 cargo test --test crash` kills more often, and `CRASH_SEED` at other points.

#![cfg(unix)]

#[path = "crash/audit.rs"]
mod audit;
#[path = "crash/killer.rs"]
mod killer;
#[path = "simulation/scenario/mod.rs"]
#[expect(dead_code, unused_imports, reason = "the controls of the simulation use the rest")]
mod scenario;
#[path = "crash/scenarios.rs"]
mod scenarios;
#[path = "crash/service.rs"]
mod service;
#[path = "crash/victim.rs"]
mod victim;

use std::collections::BTreeMap;

use audit::Fault;
use killer::{Trial, trial};
use tokio::task::JoinSet;
use victim::Protection;

/// Trials mostly wait for writes to settle, so several run together. Four cover each sort of run.
const TOGETHER: u64 = 4;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect("a number"))
}

/// Runs trials until they have killed `kills` times, or one has a fault that is `enough`.
async fn campaign(protection: Protection, kills: u64, enough: fn(&Fault) -> bool) -> Vec<Trial> {
    let mut seeds = setting("CRASH_SEED", 0)..;
    let mut trials: Vec<Trial> = Vec::new();
    while (trials.iter().flat_map(|trial| &trial.kills).count() as u64) < kills
        && !trials.iter().flat_map(|trial| &trial.faults).any(enough)
    {
        let round = seeds.by_ref().take(TOGETHER as usize).map(|seed| trial(seed, protection));
        trials.extend(round.collect::<JoinSet<_>>().join_all().await);
    }
    trials
}

#[tokio::test(flavor = "multi_thread")]
async fn no_effect_is_doubled_or_lost() {
    let trials = campaign(Protection::Full, setting("CRASH_KILLS", 50), |_| true).await;
    for trial in &trials {
        assert!(trial.faults.is_empty(), "{trial:#?}");
    }

    let mut kills = BTreeMap::<_, u32>::new();
    for kill in trials.iter().flat_map(|trial| &trial.kills) {
        *kills.entry((kill.phase, kill.moment)).or_default() += 1;
    }
    println!("{} kills in {} runs: {kills:?}", kills.values().sum::<u32>(), trials.len());
    for moment in killer::Moment::ALL {
        assert!(kills.keys().any(|(_, hit)| *hit == moment), "no kill at {moment:?}");
    }
    for phase in [service::Phase::Read, service::Phase::Write, service::Phase::Rollback] {
        assert!(kills.keys().any(|(hit, _)| *hit == phase), "no kill in {phase:?}");
    }
}

async fn finds(protection: Protection, fault: fn(&Fault) -> bool) -> bool {
    campaign(protection, 200, fault).await.iter().flat_map(|trial| &trial.faults).any(fault)
}

#[tokio::test(flavor = "multi_thread")]
async fn control_without_the_file_doubles_effects() {
    assert!(finds(Protection::MemoryJournal, |fault| matches!(fault, Fault::Doubled(_))).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn control_without_the_file_repeats_finished_calls() {
    assert!(finds(Protection::MemoryJournal, |fault| matches!(fault, Fault::Repeated(_))).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn control_that_repeats_writes_in_doubt_doubles_effects() {
    assert!(finds(Protection::DoubtsRepeated, |fault| matches!(fault, Fault::Doubled(_))).await);
}

#[tokio::test(flavor = "multi_thread")]
async fn control_that_trusts_writes_in_doubt_loses_effects() {
    assert!(finds(Protection::DoubtsTrusted, |fault| matches!(fault, Fault::Lost(_))).await);
}

#[tokio::test]
#[ignore = "the other tests start this as their child process"]
async fn child() {
    if let Ok(orders) = std::env::var(victim::ORDERS) {
        victim::live(serde_json::from_str(&orders).unwrap()).await;
    }
}
