//! A chat of 1,000 turns against a context of 30 KB, with a model that answers at once.
//!
//! `cargo run --release -p resilience-bench --bin chat`

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::Result;
use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Conversation, Journal, Signal, ToolError, sqlite};
use resilience_bench::table;

#[tokio::main]
async fn main() -> Result<()> {
    table::header(&["Journal", "Overflows", "Turn 10", "Turn 100", "Turn 1,000", "File"]);
    table::row("Memory", chat(Journal::default()).await?);

    let folder = tempfile::tempdir()?;
    let path = folder.path().join("runs.db");
    let mut cells = chat(sqlite::open(&path).await?).await?;
    cells.push(table::size(path.metadata()?.len() as f64));
    table::row("SQLite", cells);
    Ok(())
}

async fn chat(journal: Journal) -> Result<Vec<String>> {
    let overflows = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&overflows);
    let model = ScriptedModel::from_fn(move |request| {
        if serde_json::to_vec(request.messages)?.len() > 30_000 {
            counter.fetch_add(1, Relaxed);
            return Err(ToolError::new(Signal::ContextOverflow, "too long"));
        }
        Ok(Reply::text("word ".repeat(60)))
    });
    let agent = Agent::builder(model).journal(journal).build()?;
    let (mut chat, mut times) = (Conversation::default(), Vec::new());
    for turn in 0..1004 {
        let (prompt, began) = (format!("{turn} {}", "word ".repeat(50)), Instant::now());
        chat = agent.run(prompt).continuing(chat).await?.conversation;
        times.push(began.elapsed());
    }
    let around = |turn: usize| {
        let mut near: Vec<Duration> = times[turn - 5..turn + 4].to_vec();
        near.sort();
        format!("{:.2} ms", near[4].as_secs_f64() * 1e3)
    };
    Ok(vec![overflows.load(Relaxed).to_string(), around(10), around(100), around(1000)])
}
