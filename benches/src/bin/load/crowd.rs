//! 10,000 agent runs at once. Each looks up a price and pays, while models and tools misbehave.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use resilience::model::{Message, Model, Reply, Request};
use resilience::{Agent, Conversation, Signal, ToolError, Verdict, tool, toolbox};
use resilience_bench::table;
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::{HEAP, live_bytes};

pub(crate) const TITLE: &str = "10,000 concurrent runs";
const RUNS: usize = 10_000;
const PATIENCE: Duration = Duration::from_secs(50);
const MODEL_LATENCY: Duration = Duration::from_millis(500);
const TOOL_LATENCY: Duration = Duration::from_millis(100);
const PAID: &str = "paid";

static CHARGES: [AtomicU32; RUNS] = [const { AtomicU32::new(0) }; RUNS];
static FAULTS: AtomicUsize = AtomicUsize::new(0);
static RUNNING: AtomicUsize = AtomicUsize::new(0);
static MOST_RUNNING: AtomicUsize = AtomicUsize::new(0);

fn faults(one_in: u32) -> bool {
    let is_fault = fastrand::u32(..one_in) == 0;
    FAULTS.fetch_add(is_fault.into(), Relaxed);
    is_fault
}

/// A request that takes a while, and now and then is turned away.
async fn request(latency: Duration) -> Result<(), ToolError> {
    sleep(latency).await;
    if faults(10) {
        return Err(ToolError::from_http(503, &Default::default(), "Service Unavailable"));
    }
    Ok(())
}

async fn maybe_hang() {
    if faults(20) {
        std::future::pending().await
    }
}

/// The price of an order.
#[tool(effect = read, retry = 3, timeout = "2s")]
async fn get_price(order: usize) -> Result<usize, ToolError> {
    request(TOOL_LATENCY).await?;
    maybe_hang().await;
    Ok(order + 100)
}

/// Charge the customer for an order.
#[tool(effect = write, key = order, retry = 3, timeout = "2s", verify = find_charge)]
async fn charge(order: usize) -> Result<String, ToolError> {
    request(TOOL_LATENCY).await?;
    CHARGES[order].fetch_add(1, Relaxed);
    maybe_hang().await;
    Ok(PAID.to_owned())
}

async fn find_charge(order: usize) -> Result<Verdict<String>, ToolError> {
    request(TOOL_LATENCY).await?;
    Ok((CHARGES[order].load(Relaxed) > 0).then(|| PAID.to_owned()).into())
}

/// Repeats a call until it works, and sometimes gets the name or the arguments wrong.
struct Clerk(&'static str);

impl Model for Clerk {
    fn name(&self) -> &str {
        self.0
    }

    async fn complete(&self, asked: Request<'_>) -> Result<Reply, ToolError> {
        request(MODEL_LATENCY).await?;
        let Some(Message::User { text: order, .. }) = asked.messages.first() else {
            return Err(ToolError::new(Signal::Bug, "the prompt is missing"));
        };
        let worked = |message: &&Message| matches!(message, Message::Tool(call) if !call.is_error);
        let done = asked.messages.iter().filter(worked).count();
        Ok(match ["get_price", "charge"].get(done) {
            None => Reply::text(PAID),
            Some(_) if faults(20) => Reply::call("look_up_order", "{}"),
            Some(tool) if faults(20) => Reply::call(*tool, r#"{"order": "the last one"}"#),
            Some(tool) => Reply::call(*tool, format!(r#"{{"order": {order}}}"#)),
        })
    }
}

/// Runs one task, and says how it ended.
async fn serve(agent: Agent, order: usize) -> Result<(String, Conversation)> {
    MOST_RUNNING.fetch_max(RUNNING.fetch_add(1, Relaxed) + 1, Relaxed);
    let ended = agent.run(order.to_string()).await;
    RUNNING.fetch_sub(1, Relaxed);
    let charges = CHARGES[order].load(Relaxed);
    ensure!(charges <= 1, "order {order} was charged {charges} times");
    match ended {
        Ok(answer) => {
            ensure!(answer.output == PAID && charges == 1, "order {order} was not paid");
            Ok(("Answered, and charged once".to_owned(), answer.conversation))
        }
        Err(stopped) => {
            let stopped = stopped.into_inner();
            Ok((format!("Stopped: {}", stopped.reason), stopped.conversation))
        }
    }
}

pub(crate) async fn measure() -> Result<()> {
    let tools = toolbox![get_price, charge];
    let agent = Agent::builder(Clerk("first")).fallback(Clerk("second")).tools(tools).build()?;
    let (mut endings, mut transcripts) = (BTreeMap::new(), Vec::with_capacity(RUNS));

    HEAP.reset_peak_usage();
    let (before, start) = (live_bytes(), Instant::now());
    let runs: JoinSet<_> = (0..RUNS).map(|order| serve(agent.clone(), order)).collect();
    let ended = timeout(PATIENCE, runs.join_all()).await;
    let (peak, elapsed) = (HEAP.peak_usage() as f64 - before, start.elapsed());
    for run in ended.with_context(|| format!("{} runs did not end", RUNNING.load(Relaxed)))? {
        let (ending, conversation) = run?;
        *endings.entry(ending).or_insert(0) += 1;
        transcripts.push(conversation);
    }
    let with_transcripts = live_bytes();
    transcripts.clear();
    let (transcript_bytes, kept) = (with_transcripts - live_bytes(), live_bytes() - before);

    let per_run = |bytes| table::size(bytes / RUNS as f64);
    table::header(&[TITLE, ""]);
    table::row("Most at once", [MOST_RUNNING.load(Relaxed).to_string()]);
    table::row("Faults", [FAULTS.load(Relaxed).to_string()]);
    for (ending, runs) in endings {
        table::row(&ending, [runs.to_string()]);
    }
    table::row("Until the last ended", [format!("{elapsed:.1?}")]);
    table::row("Peak heap per run", [per_run(peak)]);
    table::row("The same, less its final transcript", [per_run(peak - transcript_bytes)]);
    table::row("Left in the journal per run", [per_run(kept)]);
    Ok(())
}
