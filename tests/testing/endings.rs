//! A run and its events come to an end, at whichever commit its process has died.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::model::{Reply, ScriptedModel};
use resilience::store::{self, Change, Error, Record, Scan, Store};
use resilience::{Agent, EventKind, Journal};
use tokio::time::{sleep, timeout};

use crate::map::Map;

/// Makes this many more commits, and then none.
struct Dying(Map, AtomicU32);

impl Store for Dying {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        self.0.read(scans).await
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        self.1.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)).map_err(|_| "dead")?;
        self.0.commit(version, changes).await
    }
}

fn agent(journal: Journal) -> Agent {
    let model = ScriptedModel::from_fn(|_| Ok(Reply::text("Hello.")));
    Agent::builder(model).name("desk").journal(journal).build().unwrap()
}

/// Another process's journal, if the one that died has stored its run.
async fn after_crash(commits: u32, chat: Option<&str>) -> Option<Journal> {
    let map = Map::default();
    let journal = store::open(map.clone()).await.unwrap();
    let dying = agent(store::open(Dying(map, commits.into())).await.unwrap());
    let mut task = dying.run("Hi.").id("turn");
    if let Some(chat) = chat {
        task = task.conversation(chat);
    }
    drop(task.events());
    _ = task.await;
    sleep(Duration::from_secs(60)).await;
    journal.run("turn").await.unwrap().map(|_| journal)
}

async fn ending(journal: &Journal) -> EventKind {
    let (mut events, mut kinds) = (journal.events("turn"), Vec::new());
    while let Some(event) = timeout(Duration::from_secs(60), events.next()).await.expect("no end") {
        kinds.push(event.unwrap().kind);
    }
    let is_ending =
        |kind: &_| matches!(kind, EventKind::Answered { .. } | EventKind::Stopped { .. });
    kinds.retain(is_ending);
    assert_eq!(kinds.len(), 1, "{kinds:?}");
    kinds.remove(0)
}

#[tokio::test(start_paused = true)]
async fn a_follower_gets_the_answer_after_a_crash_at_any_commit() {
    let mut followed = 0;
    for commits in 0..10 {
        let Some(journal) = after_crash(commits, None).await else { continue };
        agent(journal.clone()).recover().start().unwrap();
        assert_eq!(ending(&journal).await, EventKind::Answered { text: "Hello.".to_owned() });
        followed += 1;
    }
    assert!(followed > 5);
}

#[tokio::test(start_paused = true)]
async fn a_follower_stops_waiting_for_a_crashed_run_that_is_closed() {
    let mut closed = 0;
    for commits in 0..10 {
        let Some(journal) = after_crash(commits, None).await else { continue };
        if !journal.run("turn").await.unwrap().unwrap().status.is_over() {
            journal.close("turn").await.unwrap();
            assert!(matches!(ending(&journal).await, EventKind::Stopped { .. }));
            closed += 1;
        }
    }
    assert!(closed > 0);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_died_after_its_answer_is_not_closed_by_the_next() {
    let mut died_after_answer = 0;
    for commits in 0..15 {
        let Some(journal) = after_crash(commits, Some("chat")).await else { continue };
        let is_stored = !journal.conversation("chat").await.unwrap().messages.is_empty();
        let is_over = journal.run("turn").await.unwrap().unwrap().status.is_over();
        died_after_answer += u32::from(is_stored && !is_over);

        let agent = agent(journal.clone());
        agent.run("Still there?").conversation("chat").await.unwrap();
        assert_eq!(agent.resume("turn").await.unwrap().output, "Hello.");
        assert_eq!(journal.run("turn").await.unwrap().unwrap().status, RunStatus::Finished);
        assert_eq!(journal.conversation("chat").await.unwrap().messages.len(), 4);
    }
    assert!(died_after_answer > 0);
}
