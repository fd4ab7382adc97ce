use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};
use resilience::Agent;

use crate::capture::Capture;
use crate::{forecaster, tools};

/// Keeps one number for each series: a count, a gauge's value or a histogram's sum.
#[derive(Default)]
struct Numbers(Mutex<BTreeMap<String, Arc<Number>>>);

#[derive(Default)]
struct Number(Mutex<f64>);

impl Numbers {
    fn series(&self, key: &Key) -> Arc<Number> {
        let labels = key.labels().map(|label| format!(" {}={}", label.key(), label.value()));
        let name = key.name().to_owned() + &labels.collect::<String>();
        Arc::clone(self.0.lock().unwrap().entry(name).or_default())
    }

    #[track_caller]
    fn get(&self, series: &str) -> f64 {
        let all = self.0.lock().unwrap();
        let found = all.get(&format!("resilience_{series}"));
        *found.unwrap_or_else(|| panic!("no {series} in {:#?}", all.keys())).0.lock().unwrap()
    }
}

impl Recorder for Numbers {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(self.series(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(self.series(key))
    }

    fn register_histogram(&self, key: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::from_arc(self.series(key))
    }
}

impl Number {
    fn add(&self, amount: f64) {
        *self.0.lock().unwrap() += amount;
    }
}

impl metrics::CounterFn for Number {
    fn increment(&self, amount: u64) {
        self.add(amount as f64);
    }

    fn absolute(&self, value: u64) {
        *self.0.lock().unwrap() = value as f64;
    }
}

impl metrics::GaugeFn for Number {
    fn increment(&self, amount: f64) {
        self.add(amount);
    }

    fn decrement(&self, amount: f64) {
        self.add(-amount);
    }

    fn set(&self, value: f64) {
        *self.0.lock().unwrap() = value;
    }
}

impl metrics::HistogramFn for Number {
    fn record(&self, value: f64) {
        self.add(value);
    }
}

/// Metrics do not depend on a subscriber.
async fn silence() -> Capture {
    Capture::start(tracing::level_filters::LevelFilter::OFF).await
}

#[tokio::test(start_paused = true)]
async fn calls_signals_latency_and_tokens_are_counted() {
    let (_silence, numbers) = (silence().await, Numbers::default());
    let _recorder = metrics::set_default_local_recorder(&numbers);
    Agent::builder(forecaster()).tools(tools()).build().unwrap().run("Weather?").await.unwrap();

    for (series, expected) in [
        ("calls_total kind=tool name=weather outcome=success error_type=none", 1.0),
        ("calls_total kind=model name=small outcome=success error_type=none", 2.0),
        ("signals_total name=weather signal=transient", 1.0),
        ("recoveries_total name=weather action=wait", 1.0),
        ("tokens_total name=small type=input", 20.0),
        ("runs_total kind=agent status=finished", 1.0),
    ] {
        assert_eq!(numbers.get(series), expected, "{series}");
    }
    // Two attempts of 250 ms, and one pause of 100 ms with its jitter.
    assert!((0.55..0.66).contains(&numbers.get("call_duration_seconds kind=tool name=weather")));
}

#[tokio::test(start_paused = true)]
async fn a_model_cannot_multiply_the_series() {
    let (_silence, numbers) = (silence().await, Numbers::default());
    let _recorder = metrics::set_default_local_recorder(&numbers);
    let (tools, mut series) = (tools(), Vec::new());
    for n in 0..50 {
        let _ = tools.call(&format!("tool_{n}"), "{}").await;
        let _ = tools.call("weather", &format!(r#"{{"key_{n}": 1}}"#)).await;
        let _ = tools.call("grumble", &format!(r#"{{"about": "{n}"}}"#)).await;
        series.push(numbers.0.lock().unwrap().len());
    }
    assert_eq!(series.first(), series.last());
    let strays = "calls_total kind=tool name=_OTHER outcome=failure error_type=invalid_input";
    assert_eq!(numbers.get(strays), 50.0);
}

#[tokio::test(start_paused = true)]
async fn a_models_breaker_opens_on_failure_and_a_second_round_closes_it() {
    use resilience::model::{Reply, ScriptedModel};
    use resilience::{Signal, ToolError};

    let (_silence, numbers) = (silence().await, Numbers::default());
    let _recorder = metrics::set_default_local_recorder(&numbers);
    let model = |name| {
        let spent = || Err(ToolError::new(Signal::Quota, "spent"));
        let turns = [spent(), spent(), Ok(Reply::text("hi"))];
        ScriptedModel::with_failures(turns).named(name)
    };
    let agent = Agent::builder(model("primary")).fallback(model("backup")).build().unwrap();
    let states =
        || ["primary", "backup"].map(|name| numbers.get(&format!("breaker_state name={name}")));

    agent.run("Hi.").await.unwrap_err();
    assert_eq!(states(), [0.0, 0.0]);
    agent.run("Hi.").await.unwrap_err();
    assert_eq!(states(), [2.0, 2.0]);
    agent.run("Hi.").await.unwrap();
    assert_eq!(states(), [0.0, 2.0]);
}

#[tokio::test(start_paused = true)]
async fn the_gauge_follows_the_breaker() {
    let (_silence, numbers) = (silence().await, Numbers::default());
    let _recorder = metrics::set_default_local_recorder(&numbers);
    let outage = resilience::BreakerOptions { failures: 1, ..Default::default() };
    let defaults = resilience::Defaults { breaker: Some(outage), ..Default::default() };
    let tools = tools().with_defaults(defaults).unwrap();
    let state = || numbers.get("breaker_state name=weather");
    assert_eq!(state(), 0.0);

    let _ = tools.call("weather", r#"{"city": "Oslo"}"#).await;
    assert_eq!(state(), 2.0);
    let _another = crate::tools().with_defaults(resilience::Defaults {
        breaker: Some(Default::default()),
        ..Default::default()
    });
    assert_eq!(state(), 2.0, "a new breaker of the same name hides nothing");

    tokio::time::sleep(Duration::from_secs(31)).await;
    let (_, while_probing) =
        tokio::join!(biased; tools.call("weather", r#"{"city": "Oslo"}"#), async { state() });
    assert_eq!((while_probing, state()), (1.0, 2.0));
}

#[tokio::test(start_paused = true)]
async fn choices_are_counted_and_the_gauge_has_the_latest() {
    /// Finds a word.
    #[resilience::tool(effect = read, timeout = auto(max = "20s"), route, fallback = [spare])]
    async fn find() {}

    /// Finds it elsewhere.
    #[resilience::tool(effect = read)]
    async fn spare() {}

    let (_silence, numbers) = (silence().await, Numbers::default());
    let _recorder = metrics::set_default_local_recorder(&numbers);
    let tools = resilience::toolbox![find];
    assert!(tools.call("find", "{}").await.is_success());
    assert_eq!(numbers.get("routes_total name=find to=find reason=unmeasured"), 1.0);
    assert_eq!(numbers.get("choices_total name=find option=timeout reason=unmeasured"), 1.0);
    assert_eq!(numbers.get("adaptive_setting name=find option=timeout"), 20.0);
    for _ in 0..50 {
        assert!(tools.call("find", "{}").await.is_success());
    }
    assert_eq!(numbers.get("adaptive_setting name=find option=timeout"), 1.0);
}
