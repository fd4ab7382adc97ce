//! Shows that an agent charges once under a hundred seeds of faults, and replays one of its runs.
//!
//! `cargo run --example testing --features testing`

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

use resilience::model::Message;
use resilience::testing::{Fault, Faults, Reply, ScriptedModel, replay};
use resilience::{Agent, AgentBuilder, Signal, toolbox, tools};

#[derive(Default)]
struct Bank {
    charges: AtomicU32,
}

#[tools]
impl Bank {
    /// Charge the customer for an order.
    #[tool(effect = write, key = order, retry = 8, timeout = "30s", verify = Self::find_charge)]
    async fn charge(&self, order: u32) -> String {
        self.charges.fetch_add(1, SeqCst);
        format!("receipt {order}")
    }

    async fn find_charge(&self, order: u32) -> Option<String> {
        (self.charges.load(SeqCst) > 0).then(|| format!("receipt {order}"))
    }
}

fn cashier(bank: &Arc<Bank>, faults: &Faults) -> AgentBuilder {
    let model = ScriptedModel::from_fn(|request| match request.messages.last() {
        Some(Message::Tool(result)) => Ok(Reply::text(format!("Done: {}", result.text))),
        _ => Ok(Reply::call("charge", r#"{"order": 7}"#)),
    });
    let tools = toolbox![Arc::clone(bank)].with_policy(faults.clone());
    Agent::builder(faults.model(model)).retry(8).tools(tools)
}

// On a paused clock, hours of hangs and waits take no time.
#[tokio::main(flavor = "current_thread", start_paused = true)]
async fn main() -> Result<(), Box<dyn Error>> {
    let mut injected = 0;
    for seed in 0..100 {
        let faults = Faults::new(seed)
            .at_rate(0.1, Fault::error(Signal::RateLimit))
            .at_rate(0.1, Fault::Hang)
            .at_rate(0.1, Fault::error_after_commit(Signal::Transient));
        let bank = Arc::default();
        let answer = cashier(&bank, &faults).build()?.run("Charge order 7.").await?;
        assert_eq!(
            (&*answer.output, bank.charges.load(SeqCst)),
            ("Done: receipt 7", 1),
            "seed {seed}"
        );
        injected += faults.injected().len();
    }
    println!("100 runs met {injected} faults, and each charged once.");

    let (bank, no_faults) = (Arc::default(), Faults::new(0));
    let agent = cashier(&bank, &no_faults).build()?;
    let run = agent.run("Charge order 7.").await?.run_id;
    let history = agent.journal().history(&run).await?;
    println!("Replayed: {}", replay(&agent, &history).await??.output);

    let hasty = cashier(&bank, &no_faults).max_steps(1).build()?;
    if let Err(divergence) = replay(&hasty, &history).await {
        println!("With one step allowed, {divergence}");
    }
    Ok(())
}
