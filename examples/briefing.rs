//! A fixed workflow with no model, in which every step goes wrong once: `cargo run --example briefing`
//!
//! The services are stand-ins in this file. The run is interrupted on purpose, and resumed from its file.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

use resilience::{CallError, Run, Runner, Signal, ToolError, sqlite, tool, toolbox};

static SEARCHES: AtomicU32 = AtomicU32::new(0);

/// Search the newswire.
#[tool(effect = read, retry = 1, fallback = [search_archive])]
async fn search_news(query: String) -> Result<Vec<String>, ToolError> {
    SEARCHES.fetch_add(1, Ordering::Relaxed);
    let limited = ToolError::new(Signal::RateLimit, format!("429 on the search for {query}"));
    Err(limited.with_retry_after(Duration::from_millis(300)))
}

/// Search the slower archive.
#[tool(effect = read, correct = narrow)]
async fn search_archive(query: String) -> Result<Vec<String>, ToolError> {
    SEARCHES.fetch_add(1, Ordering::Relaxed);
    if !query.contains(' ') {
        return Err(ToolError::new(Signal::InvalidInput, "the query is too broad"));
    }
    Ok(vec!["Offshore wind sets a record".into(), "Battery prices fall again".into()])
}

fn narrow(query: String, error: &ToolError) -> Option<String> {
    (error.signal() == Signal::InvalidInput).then(|| format!("{query} this week"))
}

/// Summarise headlines.
#[tool(effect = read, check = is_not_empty, correct = ask_plainly)]
async fn summarise(headlines: Vec<String>, prompt: String) -> String {
    if prompt.contains("haiku") { String::new() } else { headlines.join("; ") }
}

fn is_not_empty(summary: &str) -> Result<(), &'static str> {
    if summary.is_empty() { Err("the summary is empty") } else { Ok(()) }
}

fn ask_plainly(
    headlines: Vec<String>,
    _prompt: String,
    _: &ToolError,
) -> Option<(Vec<String>, String)> {
    Some((headlines, "List the main points.".into()))
}

/// Draw a picture for a summary.
#[tool(effect = read, on_error = skip)]
async fn illustrate(summary: String) -> Result<String, ToolError> {
    Err(ToolError::new(
        Signal::Quota,
        format!("no credit left to draw {} bytes of text", summary.len()),
    ))
}

async fn briefing(run: &Run, interrupt: bool) -> Result<Option<String>, CallError> {
    let headlines = run.invoke(search_news, "energy".to_owned()).await?;
    let summary = run.invoke(summarise, (headlines, "Write a haiku.".to_owned())).await?;
    if interrupt {
        return Ok(None);
    }
    let picture = match run.invoke(illustrate, summary.clone()).await {
        Err(CallError::Skipped(_)) => "(no picture today)".to_owned(),
        picture => picture?,
    };
    Ok(Some(format!("{summary} {picture}")))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    for interrupt in [true, false] {
        // Nothing but the file carries over from the first round to the second.
        let journal = sqlite::open(folder.path().join("runs.db")).await?;
        let runner =
            Runner::new(toolbox![search_news, summarise, illustrate]).with_journal(journal);
        let run = runner.start().id("briefing").on_event(|event| println!("  {event}")).await?;
        let searches = SEARCHES.load(Ordering::Relaxed);
        let result = briefing(&run, interrupt).await?;
        let searches = SEARCHES.load(Ordering::Relaxed) - searches;
        match result {
            None => println!("Interrupted after {searches} searches. Resuming."),
            Some(text) => {
                run.finish().await?;
                println!("Finished with {searches} more searches: {text}");
            }
        }
    }
    Ok(())
}
