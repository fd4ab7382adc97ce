use std::time::Duration;

use resilience::testing::{Fault, Faults, Reply, ScriptedModel};
use resilience::{
    Agent, Defaults, Effect, EventKind, Outcome, Runner, Signal, ToolBuilder, ToolError, Toolbox,
    Verdict,
};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use crate::{Order, Shop, order};

const SECOND: Duration = Duration::from_secs(1);

fn under(faults: &Faults, tool: ToolBuilder) -> Toolbox {
    // The budget of retries is shared, so it would make one call depend on the others.
    let defaults = Defaults { retry_budget: false, ..Defaults::default() };
    let tools = Toolbox::new([tool.timeout(5 * SECOND).build().unwrap()]).unwrap();
    tools.with_defaults(defaults).unwrap().with_policy(faults.clone())
}

fn signal(outcome: &Outcome) -> Option<Signal> {
    outcome.error().map(ToolError::signal)
}

#[tokio::test(start_paused = true)]
async fn each_fault_leaves_a_write_as_the_real_one_would() {
    use Signal::{RateLimit, Timeout, Transient};
    let refused = Fault::Error(ToolError::new(Transient, "connection refused").refused());
    for (fault, failure, happened, in_doubt, seconds) in [
        (Fault::error(Transient), Some(Transient), false, true, 0),
        (Fault::error(RateLimit), Some(RateLimit), false, false, 0),
        (refused, Some(Transient), false, false, 0),
        (Fault::Delay(2 * SECOND), None, true, false, 2),
        (Fault::Delay(9 * SECOND), Some(Timeout), false, true, 5),
        (Fault::Hang, Some(Timeout), false, true, 5),
        (Fault::error_after_commit(Transient), Some(Transient), true, true, 0),
        (Fault::HangAfterCommit, Some(Timeout), true, true, 5),
    ] {
        let (shop, began) = (Shop::default(), Instant::now());
        let faults = Faults::new(0).on_attempts([1], fault.clone());
        let tools = under(&faults, shop.tool("charge", Effect::Write));
        let outcome = tools.call("charge", &order(1)).await;
        assert_eq!(
            (
                signal(&outcome),
                shop.ran() == [1],
                outcome.doubt().is_some(),
                began.elapsed().as_secs()
            ),
            (failure, happened, in_doubt, seconds),
            "{fault:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_verified_write_happens_once_under_any_seed() {
    for seed in 0..40 {
        let faults = Faults::new(seed)
            .at_rate(0.15, Fault::error(Signal::Transient))
            .at_rate(0.15, Fault::Hang)
            .at_rate(0.15, Fault::error_after_commit(Signal::Transient))
            .at_rate(0.15, Fault::HangAfterCommit);
        let shop = Shop::default();
        let books = shop.clone();
        let charge =
            shop.tool("charge", Effect::Write).retry(20).verify(move |Order { order }, _| {
                let found = books.ran().contains(&order).then(|| "found".to_owned());
                async { Ok(Verdict::from(found)) }
            });
        let run = Runner::new(under(&faults, charge)).start().await.unwrap();
        for n in 0..10 {
            assert!(run.call("charge", &order(n)).await.unwrap().is_success(), "seed {seed}");
        }
        assert_eq!(shop.ran(), Vec::from_iter(0..10), "seed {seed}");
        assert!(!faults.injected().is_empty());
    }
}

/// Makes 200 calls at once, ten of each order, and gives each order with its attempts.
async fn crowd(seed: u64, schedule: u64) -> Vec<(u32, u32)> {
    let faults = Faults::new(seed).at_rate(0.4, Fault::error(Signal::Transient));
    let tools = under(&faults, Shop::default().tool("look", Effect::Read).retry(30));
    let (mut rng, mut calls) = (fastrand::Rng::with_seed(schedule), JoinSet::new());
    for n in 0..200 {
        let (tools, delay) = (tools.clone(), Duration::from_millis(rng.u64(..500)));
        calls.spawn(async move {
            sleep(delay).await;
            (n % 20, tools.call("look", &order(n % 20)).await.attempts())
        });
    }
    let mut attempts = calls.join_all().await;
    attempts.sort_unstable();
    attempts
}

#[tokio::test(start_paused = true)]
async fn a_seed_gives_the_same_faults_under_any_schedule() {
    let expected = crowd(7, 0).await;
    for schedule in 1..5 {
        assert_eq!(crowd(7, schedule).await, expected);
    }
    assert_ne!(crowd(8, 0).await, expected);
}

#[tokio::test(start_paused = true)]
async fn rates_are_met_also_by_one_repeated_call() {
    let faults = Faults::new(1)
        .at_rate(0.1, Fault::error(Signal::Transient))
        .at_rate(0.3, Fault::error(Signal::Quota));
    let tools = under(&faults, Shop::default().tool("look", Effect::Read));
    let mut signals = Vec::new();
    for _ in 0..4000 {
        signals.push(signal(&tools.call("look", &order(1)).await));
    }
    let count = |wanted| signals.iter().filter(|signal| **signal == Some(wanted)).count();
    assert!(
        count(Signal::Transient).abs_diff(400) < 70 && count(Signal::Quota).abs_diff(1200) < 110
    );
}

#[tokio::test(start_paused = true)]
async fn chosen_attempts_are_hit_and_others_spared() {
    let faults = Faults::new(0)
        .on_attempts([2], Fault::error(Signal::Quota))
        .when(|target| target.input.contains('4'), Fault::error(Signal::Rejected))
        .only(["look"]);
    let tools =
        ["look", "peek"].map(|name| Shop::default().tool(name, Effect::Read).build().unwrap());
    let tools = Toolbox::new(tools).unwrap().with_policy(faults.clone());
    let mut signals = Vec::new();
    for n in 1..=4 {
        assert!(tools.call("peek", &order(n)).await.is_success());
        signals.push(signal(&tools.call("look", &order(n)).await));
    }
    assert_eq!(signals, [None, Some(Signal::Quota), None, Some(Signal::Rejected)]);
    assert_eq!(Vec::from_iter(faults.injected().iter().map(|hit| hit.target.number)), [2, 4]);
}

#[tokio::test(start_paused = true)]
async fn impossible_rates_are_a_bug_that_says_so() {
    for rates in [[20.0, 0.0], [-0.1, 0.5], [f64::NAN, 0.0], [0.6, 0.6]] {
        let faults = Faults::new(0).at_rate(rates[0], Fault::Hang).at_rate(rates[1], Fault::Hang);
        let tools = under(&faults, Shop::default().tool("look", Effect::Read));
        let outcome = tools.call("look", &order(1)).await;
        assert!(
            outcome.ends_run() && outcome.error().unwrap().to_string().contains("between 0 and 1")
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_model_fails_hangs_and_breaks_off_in_mid_stream() {
    let faults = Faults::new(0)
        .on_attempts([1], Fault::error(Signal::RateLimit))
        .on_attempts([2], Fault::Hang)
        .on_attempts([3], Fault::error_after_commit(Signal::Transient));
    let script = ScriptedModel::new([Reply::text("lost"), Reply::text("kept")]);
    let agent = Agent::builder(faults.model(script.clone())).build().unwrap();
    let (sender, events) = std::sync::mpsc::channel();
    let task =
        agent.run("Hello").stream().on_event(move |event| _ = sender.send(event.kind.clone()));

    assert_eq!(task.await.unwrap().output, "kept");
    assert_eq!((script.requests().len(), faults.injected().len()), (2, 3));
    assert!(events.try_iter().any(|kind| kind == EventKind::TextDropped));
}

#[tokio::test(start_paused = true)]
async fn a_conversation_gets_the_same_faults_among_others() {
    async fn hit(prompts: impl Iterator<Item = u32>) -> Vec<String> {
        let faults = Faults::new(3).at_rate(0.5, Fault::error(Signal::Transient));
        let model = faults.model(ScriptedModel::from_fn(|_| Ok(Reply::text("Yes."))));
        let agent = Agent::builder(model).retry(30).build().unwrap();
        let runs: JoinSet<_> = prompts.map(|n| agent.run(n.to_string()).into_future()).collect();
        assert!(runs.join_all().await.iter().all(Result::is_ok));
        let mut hit: Vec<_> = faults.injected().into_iter().map(|hit| hit.target.input).collect();
        hit.sort();
        hit
    }
    let forwards = hit(0..30).await;
    assert!(forwards.len() > 10);
    assert_eq!(forwards, hit((0..30).rev()).await);
}
