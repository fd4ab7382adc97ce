//! Ten times the turns, approvals or runs cost at most twelve times the calls of the store, the bytes
//! that those carry, and the bytes that stay.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use resilience::journal::RunStatus;
use resilience::store::{self, Change, Error, Record, Scan, Store};
use resilience::{Agent, Conversation, Decision, Journal, sqlite};

use crate::Shop;
use crate::map::Map;

#[derive(Clone, Default)]
struct Metered {
    map: Map,
    /// The calls, and their bytes.
    traffic: Arc<Mutex<(usize, usize)>>,
}

impl Metered {
    fn count(&self, bytes: usize) {
        let traffic = &mut *self.traffic.lock().unwrap();
        *traffic = (traffic.0 + 1, traffic.1 + bytes);
    }

    fn take(&self) -> (usize, usize) {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }

    fn stored(&self) -> usize {
        self.map.0.lock().unwrap().iter().map(|(key, row)| key.len() + row.1.len()).sum()
    }

    async fn replica(&self) -> Result<Agent> {
        Ok(Shop::default().desk(&store::open(self.clone()).await?))
    }
}

impl Store for Metered {
    async fn read(&self, scans: &[Scan]) -> Result<Vec<Vec<Record>>, Error> {
        let found = self.map.read(scans).await?;
        let asked: usize = scans.iter().map(|scan| scan.first.len()).sum();
        self.count(asked + found.iter().flatten().map(|record| record.value.len()).sum::<usize>());
        Ok(found)
    }

    async fn commit(&self, version: i64, changes: &[Change]) -> Result<bool, Error> {
        let size =
            |change: &Change| change.key.len() + change.value.as_ref().map_or(0, String::len);
        self.count(changes.iter().map(size).sum());
        self.map.commit(version, changes).await
    }
}

fn prompt(turn: usize) -> String {
    format!("charge {turn} {}", "word ".repeat(100))
}

async fn chat_by_id(agents: &[Agent], turns: usize) -> Result<()> {
    for (turn, agent) in agents.iter().cycle().take(turns).enumerate() {
        let answer = agent.run(prompt(turn)).conversation("chat").await?;
        assert_eq!(answer.conversation.messages.len(), 4);
    }
    Ok(())
}

async fn chat_in_hand(agents: &[Agent], turns: usize) -> Result<()> {
    let mut chat = Conversation::default();
    for (turn, agent) in agents.iter().cycle().take(turns).enumerate() {
        chat = agent.run(prompt(turn)).continuing(chat).await?.conversation;
    }
    Ok(())
}

async fn approvals(agents: &[Agent], count: usize) -> Result<()> {
    let mut task = agents[0].run(format!("refunds {count}")).id("long").conversation("chat");
    drop(task.events());
    let mut result = task.await;
    for agent in agents.iter().cycle().take(count) {
        let approval = agent.journal().history("long").await?.approvals().remove(0);
        agent.journal().decide(&approval, Decision::Approve).await?;
        result = agent.resume("long").await;
    }
    assert_eq!(result?.report.standing.len(), count);
    Ok(())
}

/// The calls, their bytes and the bytes stored, with two replicas that take turns.
async fn cost(
    work: impl AsyncFn(&[Agent], usize) -> Result<()>,
    count: usize,
) -> Result<[usize; 3]> {
    let store = Metered::default();
    let agents = [store.replica().await?, store.replica().await?];
    store.take();
    work(&agents, count).await?;
    let (calls, bytes) = store.take();
    Ok([calls, bytes, store.stored()])
}

async fn growth(work: impl AsyncFn(&[Agent], usize) -> Result<()> + Copy) -> Result<[f64; 3]> {
    let (few, many) = (cost(work, 30).await?, cost(work, 300).await?);
    let growth = [0, 1, 2].map(|index| many[index] as f64 / few[index] as f64);
    println!("{few:?} and {many:?}: {growth:.1?}");
    Ok(growth)
}

#[tokio::test(start_paused = true)]
async fn a_conversation_in_the_journal_grows_linearly() -> Result<()> {
    assert!(growth(chat_by_id).await?.iter().all(|growth| *growth <= 12.0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_conversation_that_is_passed_in_has_its_messages_and_keys_stored_once() -> Result<()> {
    let [calls, _, stored] = growth(chat_in_hand).await?;
    assert!(calls <= 12.0 && stored <= 12.0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn approvals_grow_linearly() -> Result<()> {
    assert!(growth(approvals).await?.iter().all(|growth| *growth <= 12.0));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_file_grows_linearly() -> Result<()> {
    let size = async |count| {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("runs.db");
        let agents = [Shop::default().desk(&sqlite::open(&path).await?)];
        chat_in_hand(&agents, count).await?;
        approvals(&agents, count).await?;
        drop(agents);
        anyhow::Ok(path.metadata()?.len())
    };
    let (empty, few, many) = (size(0).await?, size(12).await?, size(120).await?);
    assert!(many - empty <= 12 * (few - empty), "{empty}, {few}, {many}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn memory_holds_a_long_chat_in_little_room() -> Result<()> {
    let journal = Journal::memory(4 << 20);
    chat_in_hand(&[Shop::default().desk(&journal)], 200).await?;
    assert_eq!(journal.runs().await?.len(), 200);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_page_costs_the_same_however_many_runs_there_are_and_however_long_their_inputs()
-> Result<()> {
    let mut costs = Vec::new();
    for (count, words) in [(50, 50), (500, 2000)] {
        let store = Metered::default();
        let agent = store.replica().await?;
        for _ in 0..count {
            agent.run("word ".repeat(words)).scope("many").await?;
        }
        agent.run("refund 1").scope("few").await.unwrap_err();
        let (journal, all) = (agent.journal(), agent.journal().runs().await?);
        journal.flush().await?;
        store.take();
        assert_eq!(journal.runs().after(&all[count - 20]).limit(10).await?.len(), 10);
        assert_eq!(journal.runs().scope("many").limit(10).await?.len(), 10);
        assert_eq!(journal.runs().status(RunStatus::Suspended).await?.len(), 1);
        assert_eq!(journal.runs().scope("few").await?[0].prompt.as_deref(), Some("refund 1"));
        costs.push(store.take());
    }
    assert!(costs[1].0 == costs[0].0 && costs[1].1 < costs[0].1 * 11 / 10, "{costs:?}");
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_new_process_reads_a_chat_in_few_calls_and_deleting_leaves_nothing_of_it() -> Result<()> {
    let store = Metered::default();
    let agents = [store.replica().await?];
    chat_by_id(&agents, 100).await?;
    chat_in_hand(&agents, 60).await?;
    agents[0].journal().flush().await?;

    let journal = store::open(store.clone()).await?;
    store.take();
    assert_eq!(journal.conversation("chat").await?.messages.len(), 400);
    assert!(store.take().0 < 15);
    assert_eq!(journal.prune(Duration::ZERO).await?, 160);
    journal.conversation("chat").delete().await?;
    assert!(store.stored() < 300, "{:?}", store.map.0.lock().unwrap().keys());
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_write_that_a_dead_run_has_recorded_is_found_without_its_other_steps() -> Result<()> {
    let mut traffic = Vec::new();
    for length in [30, 300] {
        let (shop, store) = (Shop::default(), Metered::default());
        let start = async |store: &Metered| -> Result<resilience::Run> {
            let mail = shop.tool("mail", resilience::Effect::Write).build()?;
            let runner = resilience::Runner::new(resilience::Toolbox::new([mail])?);
            Ok(runner.with_journal(store::open(store.clone()).await?).start().scope("a").await?)
        };
        let run = start(&store).await?;
        for _ in 0..length {
            run.step("work", async { anyhow::Ok("x".repeat(200)) }).await?;
        }
        assert!(run.call("mail", &crate::order(1)).await?.is_success());
        // The process dies with the step stored, and the release of the write's claims not.
        let mut rows = store.map.0.lock().unwrap().clone();
        run.finish().await?;
        let is_kept = |key: &String| key.starts_with("step/") || key.starts_with("head/");
        rows.extend(store.map.0.lock().unwrap().clone().into_iter().filter(|row| is_kept(&row.0)));
        let left = Metered::default();
        *left.map.0.lock().unwrap() = rows;

        tokio::time::sleep(std::time::Duration::from_secs(5)).await;
        assert!(start(&left).await?.call("mail", &crate::order(1)).await?.is_success());
        assert_eq!(shop.ran(), [1, 1], "the second was taken for a repeat");
        traffic.push(left.take().1);
    }
    assert!(traffic[1] < traffic[0] * 2, "{traffic:?}");
    Ok(())
}
