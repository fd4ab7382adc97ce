//! What ten times the turns, approvals and stored runs cost, with a model and a tool that answer at once.
//!
//! `.ci/postgres cargo run --release -p resilience-bench --bin growth`

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use peak_alloc::PeakAlloc;
use resilience::model::{Reply, ScriptedModel};
use resilience::store::{Scan, Store};
use resilience::{
    Agent, Conversation, Decision, Id, Journal, Stop, postgres, sqlite, tool, toolbox,
};
use resilience_bench::table;

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const ROUNDS: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Place {
    Memory,
    SQLite,
    PostgreSQL,
}

#[derive(Clone, Copy)]
enum Work {
    ChatById,
    ChatPassedIn,
    Approvals,
    Runs,
}

/// Pay money back.
#[tool(effect = write, key = order, approval)]
async fn refund(order: usize) -> String {
    format!("Refunded order {order}.")
}

#[tokio::main]
async fn main() -> Result<()> {
    let has_server = std::env::var("POSTGRES_URL").is_ok();
    let places =
        [Place::Memory, Place::SQLite].into_iter().chain(has_server.then_some(Place::PostgreSQL));
    table::header(&["Work", "Journal", "Time of ten times as much", "Growth", "Space", "Growth"]);
    for (name, work, few) in [
        ("30 and 300 turns, by id", Work::ChatById, 30),
        ("30 and 300 turns, passed in", Work::ChatPassedIn, 30),
        ("30 and 300 approvals", Work::Approvals, 30),
        ("100 and 1,000 runs, and paging through them", Work::Runs, 100),
    ] {
        for place in places.clone() {
            let (mut small, mut large) = (Vec::new(), Vec::new());
            for _ in 0..ROUNDS {
                small.push(measure(place, work, few).await?);
                large.push(measure(place, work, 10 * few).await?);
            }
            let [small, large] = [small, large].map(|mut rounds| {
                rounds.sort();
                let (time, space) = rounds[ROUNDS / 2];
                (time.as_secs_f64() * 1e9, space as f64)
            });
            let growth = |large: f64, small: f64| format!("{:.1}x", large / small);
            let (time, space) = (growth(large.0, small.0), growth(large.1, small.1));
            table::row(
                name,
                [format!("{place:?}"), table::time(large.0), time, table::size(large.1), space],
            );
        }
    }
    Ok(())
}

/// The time that the work takes, and the bytes that it adds to a new journal.
async fn measure(place: Place, work: Work, count: usize) -> Result<(Duration, usize)> {
    match place {
        Place::Memory => {
            let (journal, before) = (Journal::default(), HEAP.current_usage());
            Ok((perform(work, &journal, count).await?, HEAP.current_usage() - before))
        }
        Place::SQLite => {
            let folder = tempfile::tempdir()?;
            let path = folder.path().join("runs.db");
            drop(sqlite::open(&path).await?);
            let before = path.metadata()?.len();
            let time = perform(work, &sqlite::open(&path).await?, count).await?;
            Ok((time, usize::try_from(path.metadata()?.len() - before)?))
        }
        Place::PostgreSQL => {
            let url = format!("{}?schema=growth-{}", std::env::var("POSTGRES_URL")?, Id::random());
            let time = perform(work, &postgres::connect(&url).await?, count).await?;
            let all = [Scan { first: " ".to_owned(), last: "~".to_owned(), limit: u32::MAX }];
            let records = postgres::Options::new().store(&url).await?.read(&all).await;
            let records = records.map_err(anyhow::Error::from_boxed)?.concat();
            Ok((time, records.iter().map(|record| record.key.len() + record.value.len()).sum()))
        }
    }
}

async fn perform(work: Work, journal: &Journal, count: usize) -> Result<Duration> {
    let model = ScriptedModel::from_fn(move |request| {
        Ok(match (work, request.messages.len() / 2) {
            (Work::Approvals, done) if done < count => {
                Reply::call("refund", format!(r#"{{"order": {done}}}"#))
            }
            _ => Reply::text("word ".repeat(110)),
        })
    });
    let agent = Agent::builder(model).tools(toolbox![refund]).journal(journal.clone()).build()?;
    let (say, began) =
        (|turn| agent.run(format!("{turn} {}", "word ".repeat(100))), Instant::now());
    match work {
        Work::ChatById => {
            for turn in 0..count {
                say(turn).conversation("chat").await?;
            }
        }
        Work::ChatPassedIn => {
            let mut chat = Conversation::default();
            for turn in 0..count {
                chat = say(turn).continuing(chat).await?.conversation;
            }
        }
        Work::Approvals => {
            let mut result = say(0).await;
            while let Err(stopped) = result {
                let Stop::Approval(approval) = &stopped.reason else { bail!(stopped) };
                journal.decide(approval, Decision::Approve).await?;
                result = agent.resume(&approval.run).await;
            }
            ensure!(result?.report.standing.len() == count);
        }
        Work::Runs => {
            for run in 0..count {
                say(run).scope("tenant").await?;
            }
            let first = journal.runs().scope("tenant").limit(20);
            let (mut page, mut listed) = (first.clone().await?, 0);
            while let Some(last) = page.last() {
                listed += page.len();
                page = first.clone().after(last).await?;
            }
            ensure!(listed == count);
        }
    }
    Ok(began.elapsed())
}
