//! Plays the simulation's scenarios in a process that gets killed, and has the same oracle judge them.
//!
//! The service's books are saved to a file after each change, so they outlive the process.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use resilience::sqlite;

use crate::killer::SIGKILL;
use crate::scenario::{Coverage, Violation, World, audit, play};
use crate::setting;

/// The environment variables that tell the child what to play, and where.
const SEED: &str = "CRASH_SCENARIO";
const FOLDER: &str = "CRASH_FOLDER";

const BOOKS: &str = "books.json";

/// After this many kills a scenario is left to end.
const MOST_KILLS: u64 = 4;

const KILLS: u64 = 100;

/// What even the shortest campaign has to reach.
const FEATURES: &[&str] = &[
    "killed during a request",
    "fallback",
    "corrected",
    "policy claims a refusal",
    "parallel calls",
    "continued conversation",
    "reworded under hold = call",
    "stored result of another conversation",
    "failing lookup",
    "late landing",
    "undone by a rollback",
    "call with nothing in its way",
    "left over, and done exactly once",
];

/// Gives the world as it was left, and the number of kills. `after_kill` gets the folder.
fn trial(seed: u64, after_kill: impl Fn(&Path)) -> (Arc<World>, u64) {
    let folder = tempfile::tempdir().unwrap();
    let (mut dice, mut kills) = (Rng::with_seed(seed), 0);
    loop {
        let kill = (dice.usize(1..50), Duration::from_micros(dice.u64(..2000)));
        if !is_killed(seed, folder.path(), Some(kill).filter(|_| kills < MOST_KILLS)) {
            return (World::new(seed, None, Some(folder.path().join(BOOKS))), kills);
        }
        kills += 1;
        after_kill(folder.path());
    }
}

/// Runs one process, and kills it a moment after it has changed the books so many times.
fn is_killed(seed: u64, folder: &Path, kill: Option<(usize, Duration)>) -> bool {
    let mut child = Command::new(std::env::current_exe().unwrap())
        .args(["scenarios::child", "--exact", "--ignored", "--nocapture"])
        .env(SEED, seed.to_string())
        .env(FOLDER, folder)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut changes = lines.map(Result::unwrap).filter(|line| line.ends_with("saved"));
    if let Some((count, lag)) = kill
        && changes.nth(count).is_some()
    {
        std::thread::sleep(lag);
        child.kill().unwrap();
    }
    changes.for_each(drop);
    let status = child.wait().unwrap();
    assert!(status.success() || status.signal() == Some(SIGKILL), "seed {seed}: {status}");
    !status.success()
}

#[test]
fn the_oracle_of_the_simulation_holds_across_kills() {
    let (mut seeds, mut kills, mut coverage) = (setting("CRASH_SEED", 0).., 0, Coverage::default());
    while kills < setting("CRASH_KILLS", KILLS) {
        let (world, count) = trial(seeds.next().unwrap(), |_| {});
        let findings = audit(&world);
        assert!(findings.violations.is_empty(), "{}\n", findings.describe(&world));
        coverage.add(&world, &findings);
        kills += count;
    }
    println!("{kills} kills: {coverage:#?}");
    if kills >= KILLS {
        assert_eq!(coverage.lacks(FEATURES), [""; 0]);
    }
}

#[test]
fn control_that_loses_the_journal_doubles_work() {
    let lose_journal = |folder: &Path| {
        for file in ["journal.db", "journal.db-wal", "journal.db-shm"] {
            _ = std::fs::remove_file(folder.join(file));
        }
    };
    let is_doubled = |seed| {
        let violations = audit(&trial(seed, lose_journal).0).violations;
        violations.iter().any(|(violation, _)| *violation == Violation::Doubled)
    };
    assert!((0..30).any(is_doubled));
}

#[tokio::test(start_paused = true)]
#[ignore = "the other tests start this as their child process"]
async fn child() {
    if let Some(folder) = std::env::var_os(FOLDER) {
        let folder = Path::new(&folder);
        let world = World::new(setting(SEED, 0), None, Some(folder.join(BOOKS)));
        play(&world, sqlite::open(folder.join("journal.db")).await.unwrap()).await;
    }
}
