//! What the journal costs: per call, to resume, on disk, and under many runs at once.
//!
//! `cargo run --release -p resilience-bench --bin journal [DIRECTORY]`
//! prints Markdown. The disk of `DIRECTORY`, by default the current one, decides the cost of a write.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use resilience::{CallError, Journal, Run, Runner, sqlite, tool, toolbox};
use tokio::task::JoinSet;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Look an order up.
#[tool(effect = read)]
async fn look(order: u32) -> String {
    format!("order {order} is packed and waits for the carrier")
}

/// Charge an order.
#[tool(effect = write, key = order)]
async fn charge(order: u32) -> String {
    format!("order {order} is paid")
}

fn runner(journal: Journal) -> Runner {
    Runner::new(toolbox![look, charge]).with_journal(journal)
}

/// Makes one call for each order: a write where `is_write` says so, and else a read.
async fn calls(
    run: &Run,
    orders: Range<u32>,
    is_write: fn(u32) -> bool,
) -> std::result::Result<(), CallError> {
    for order in orders {
        if is_write(order) {
            run.invoke(charge, order).await?;
        } else {
            run.invoke(look, order).await?;
        }
    }
    Ok(())
}

/// The median of five tries.
async fn median(mut measure: impl AsyncFnMut() -> Result<Duration>) -> Result<Duration> {
    let mut times = [Duration::ZERO; 5];
    for time in &mut times {
        *time = measure().await?;
    }
    times.sort();
    Ok(times[2])
}

async fn per_call(journal: Journal, count: u32, is_write: fn(u32) -> bool) -> Result<Duration> {
    let runner = runner(journal);
    median(async || {
        let (run, started) = (runner.start().await?, Instant::now());
        calls(&run, 0..count, is_write).await?;
        Ok(started.elapsed() / count)
    })
    .await
}

async fn costs(directory: &Path) -> Result<()> {
    println!("| Journal | One read | One write |\n|---|---|---|");
    let file = sqlite::open(directory.join("costs.db")).await?;
    for (name, journal, writes) in [("Memory", Journal::default(), 1000), ("SQLite", file, 100)] {
        let read = per_call(journal.clone(), 1000, |_| false).await?;
        let write = per_call(journal, writes, |_| true).await?;
        println!("| {name} | {read:.1?} | {write:.1?} |");
    }

    let mut probe = File::create(directory.join("probe"))?;
    let sync = median(async || {
        let started = Instant::now();
        (0..20).try_for_each(|_| probe.write_all(&[1; 4096]).and_then(|()| probe.sync_all()))?;
        Ok(started.elapsed() / 20)
    });
    println!("\nOne fsync on this disk takes {:.1?}. A write makes two.\n", sync.await?);
    Ok(())
}

async fn resuming(directory: &Path) -> Result<()> {
    println!(
        "| Steps, a tenth of them writes | Open the file | Resume | Per step | File | Per step |"
    );
    println!("|---|---|---|---|---|---|");
    for steps in [1000, 10_000] {
        let path = directory.join(format!("{steps}.db"));
        let drive = async |runner: &Runner| -> Result<Duration> {
            let started = Instant::now();
            calls(&runner.start().id("run").await?, 0..steps, |order| order % 10 == 0).await?;
            Ok(started.elapsed())
        };
        drive(&runner(sqlite::open(&path).await?)).await?;
        let bytes = path.metadata()?.len();
        let open = median(async || {
            let started = Instant::now();
            let _journal = sqlite::open(&path).await?;
            Ok(started.elapsed())
        });
        let open = open.await?;
        let resume = median(async || drive(&runner(sqlite::open(&path).await?)).await).await?;
        let (each, kib, bytes) = (resume / steps, bytes / 1024, bytes / u64::from(steps));
        println!("| {steps} | {open:.1?} | {resume:.1?} | {each:.1?} | {kib} KiB | {bytes} B |");
    }
    Ok(())
}

async fn throughput(directory: &Path) -> Result<()> {
    println!("\n| Runs at once | Writes per second |\n|---|---|");
    for (runs, writes) in [(1, 300), (10, 200), (100, 50), (1000, 10)] {
        let runner = runner(sqlite::open(directory.join(format!("{runs}-runs.db"))).await?);
        let started = Instant::now();
        let work = |_| {
            let start = runner.start();
            async move { calls(&start.await?, 0..writes, |_| true).await }
        };
        for result in (0..runs).map(work).collect::<JoinSet<_>>().join_all().await {
            result?;
        }
        println!("| {runs} | {:.0} |", f64::from(runs * writes) / started.elapsed().as_secs_f64());
    }
    Ok(())
}

#[tokio::main]
async fn main() -> Result<()> {
    let directory = tempfile::tempdir_in(std::env::args_os().nth(1).unwrap_or_else(|| ".".into()))?;
    costs(directory.path()).await?;
    resuming(directory.path()).await?;
    throughput(directory.path()).await
}
