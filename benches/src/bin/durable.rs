//! Durable steps a second in PostgreSQL. `benches/durable.py` runs it beside its peers.
//!
//! `durable URL step|write RUNS STEPS SECONDS` prints how many steps were made, and in how many seconds.

use std::convert::Infallible;
use std::future::ready;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use resilience::{Runner, postgres, tool, toolbox};
use tokio::task::JoinSet;

/// Add one, as a write.
#[tool(effect = write, key = count)]
async fn add(count: u32) -> u32 {
    count + 1
}

/// Makes one run, and returns its id.
async fn count(runner: &Runner, is_write: bool, steps: u32) -> Result<String> {
    let (run, mut count) = (runner.start().await?, 0);
    for _ in 0..steps {
        count = match is_write {
            true => run.invoke(add, count).await?,
            false => run.step("add", ready(Ok::<_, Infallible>(count + 1))).await?,
        };
    }
    ensure!(count == steps, "a run counted to {count}");
    let id = run.id().to_owned();
    run.finish().await?;
    Ok(id)
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let [_, url, kind, runs, steps, seconds] = &Vec::from_iter(std::env::args())[..] else {
        bail!("usage: durable URL step|write RUNS STEPS SECONDS");
    };
    let (is_write, steps) = (kind == "write", steps.parse()?);
    let runner = Runner::new(toolbox![add]).with_journal(postgres::connect(url).await?);
    let first = count(&runner, is_write, steps).await?;
    ensure!(runner.journal().history(&first).await?.steps.len() == steps as usize);

    println!("ready");
    let (started, time) = (Instant::now(), Duration::try_from_secs_f64(seconds.parse()?)?);
    let work = |_| {
        let (runner, mut made) = (runner.clone(), 0);
        async move {
            while started.elapsed() < time {
                count(&runner, is_write, steps).await?;
                made += steps;
            }
            anyhow::Ok(made)
        }
    };
    let made = (0..runs.parse::<u32>()?).map(work).collect::<JoinSet<_>>().join_all().await;
    let made: u32 = made.into_iter().sum::<Result<_>>()?;
    println!("{made} {}", started.elapsed().as_secs_f64());
    Ok(())
}
