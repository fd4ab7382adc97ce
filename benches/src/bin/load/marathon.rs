//! A million calls with distinct keys and arguments, and the heap along the way.

use anyhow::{Result, ensure};
use resilience::{Outcome, Run, Runner, tool, toolbox};
use resilience_bench::table;
use resilience_bench::timing::Filter;

use crate::live_bytes;

const COLUMNS: [&str; 7] = [
    "Live heap after so many calls",
    "100,000",
    "200,000",
    "400,000",
    "600,000",
    "800,000",
    "1,000,000",
];
const SAMPLES: [u32; 6] = [100_000, 200_000, 400_000, 600_000, 800_000, 1_000_000];

/// Look an order up.
#[tool(effect = read, retry = 3, breaker, stale = "1h")]
async fn find(order: String) -> String {
    order
}

/// Pay for an order.
#[tool(effect = write, key = order)]
async fn pay(order: String) -> String {
    order
}

pub(crate) async fn measure(filter: &Filter) -> Result<()> {
    let places = [("bare", None), ("in one run", Some(u32::MAX)), ("in runs of 10", Some(10))];
    let mut rows = Vec::new();
    for (kind, tool) in [("Reads with `stale`", "find"), ("Keyed writes", "pay")] {
        rows.extend(places.map(|(place, per_run)| (format!("{kind}, {place}"), tool, per_run)));
    }
    rows.retain(|(row, ..)| filter.wants_row(row));
    if !rows.is_empty() {
        table::header(&COLUMNS);
    }
    for (row, tool, calls_per_run) in rows {
        let mut cells = sample_heap(tool, calls_per_run).await?;
        cells.resize(SAMPLES.len(), String::new());
        table::row(&row, cells);
    }
    Ok(())
}

/// The heap at each sample. A bound that refuses a call ends the row, with its reason.
async fn sample_heap(tool: &str, calls_per_run: Option<u32>) -> Result<Vec<String>> {
    let runner = Runner::new(toolbox![find, pay]);
    let mut run: Option<Run> = None;
    let (before, mut cells) = (live_bytes(), Vec::new());
    for made in 0..SAMPLES[SAMPLES.len() - 1] {
        if calls_per_run.is_some_and(|calls| made % calls == 0)
            && let Some(previous) = run.replace(runner.start().await?)
        {
            previous.finish().await?;
        }
        let order = format!("order-{made:07}");
        let arguments = format!(r#"{{"order":"{order}"}}"#);
        let outcome = match &run {
            Some(run) => run.call(tool, &arguments).await,
            None => Ok(runner.tools().call(tool, &arguments).await),
        };
        let heap = || table::size(live_bytes() - before);
        if !outcome.as_ref().is_ok_and(Outcome::is_success) {
            let reason = outcome.map_or_else(|stop| stop.to_string(), Outcome::into_text);
            cells.push(format!("Refused after {made} calls, at {}: {reason:?}", heap()));
            break;
        }
        ensure!(outcome?.text() == order, "{order} got the answer of another call");
        if SAMPLES.contains(&(made + 1)) {
            cells.push(heap());
        }
    }
    Ok(cells)
}
