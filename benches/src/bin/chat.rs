//! A chat of 1,000 turns against a context of 30 KB, with a model that answers at once.
//!
//! `cargo run --release -p resilience-bench --bin chat`

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use anyhow::Result;
use resilience::model::{Message, Reply, ScriptedModel};
use resilience::{Agent, Conversation, Journal, Signal, ToolError, sqlite};
use resilience_bench::table;
use resilience_bench::timing::median;

const ROUNDS: usize = 5;
const TIMED_TURNS: [usize; 3] = [10, 100, 1000];

/// The turns that are timed on each side of the one that a column names.
const SPREAD: usize = 4;

#[tokio::main]
async fn main() -> Result<()> {
    table::header(&["Chat", "Overflows", "Turn 10", "Turn 100", "Turn 1,000", "Last over tenth"]);
    for (name, is_on_disk, is_by_id) in [
        ("By id, in memory", false, true),
        ("By id, SQLite", true, true),
        ("Passed in, in memory", false, false),
        ("Passed in, SQLite", true, false),
    ] {
        let (mut overflows, mut near) = (0, TIMED_TURNS.map(|_| Vec::new()));
        for _ in 0..ROUNDS {
            let folder = tempfile::tempdir()?;
            let journal = match is_on_disk {
                true => sqlite::open(folder.path().join("runs.db")).await?,
                false => Journal::default(),
            };
            let times;
            (overflows, times) = chat(journal, is_by_id).await?;
            for (near, turn) in near.iter_mut().zip(TIMED_TURNS) {
                near.extend(&times[turn - 1 - SPREAD..turn + SPREAD]);
            }
        }
        let [tenth, hundredth, last] = near.map(median);
        let [tenth_time, hundredth_time, last_time] =
            [tenth, hundredth, last].map(|nanos| table::cell(nanos, table::time));
        let growth = table::ratio(last, tenth);
        table::row(name, [overflows.to_string(), tenth_time, hundredth_time, last_time, growth]);
    }
    Ok(())
}

/// How many requests overflowed, and the nanoseconds of each turn.
async fn chat(journal: Journal, is_by_id: bool) -> Result<(usize, Vec<f64>)> {
    let overflows = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&overflows);
    let model = ScriptedModel::from_fn(move |request| {
        if request.messages.iter().map(size).sum::<usize>() > 30_000 {
            counter.fetch_add(1, Relaxed);
            return Err(ToolError::new(Signal::ContextOverflow, "too long"));
        }
        Ok(Reply::text("word ".repeat(60)))
    });
    let agent = Agent::builder(model).journal(journal).build()?;
    let (mut chat, mut times) = (Conversation::default(), Vec::new());
    for turn in 0..1000 + SPREAD {
        let (task, began) = (agent.run(format!("{turn} {}", "word ".repeat(50))), Instant::now());
        let task = if is_by_id { task.conversation("chat") } else { task.continuing(chat) };
        chat = task.await?.conversation;
        times.push(began.elapsed().as_secs_f64() * 1e9);
    }
    Ok((overflows.load(Relaxed), times))
}

/// About the bytes of its JSON. Writing that would add the model's own time to a turn's.
fn size(message: &Message) -> usize {
    40 + match message {
        Message::User { text, .. } => text.len(),
        Message::Assistant(reply) => reply.text.len(),
        Message::Tool(result) => result.text.len(),
    }
}
