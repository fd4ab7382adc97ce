use std::time::Duration;

use resilience::model::{Reply, ScriptedModel, Usage};
use resilience::{Agent, Runner, Signal};
use tracing::Instrument;
use tracing::level_filters::LevelFilter;

use crate::capture::Capture;
use crate::{broken, forecaster, tools};

#[tokio::test(start_paused = true)]
async fn an_agent_is_traced_by_the_conventions() {
    let capture = Capture::everything().await;
    let agent = Agent::builder(forecaster()).tools(tools()).build().unwrap();
    let task = agent.run("Weather?").id("r1").into_future();
    task.instrument(tracing::info_span!("request")).await.unwrap();

    let run = capture.one("invoke_agent");
    assert_eq!(run.parent.as_deref(), Some("request"));
    run.has(&[
        ("gen_ai.operation.name", "invoke_agent"),
        ("gen_ai.provider.name", "custom"),
        ("gen_ai.usage.input_tokens", "20"),
        ("gen_ai.usage.output_tokens", "4"),
        ("resilience.run.status", "finished"),
    ]);
    let (chats, call) = (capture.named("chat"), capture.one("execute_tool"));
    assert_eq!(chats.len(), 2);
    chats[1].has(&[
        ("otel.name", "chat small"),
        ("otel.kind", "client"),
        ("gen_ai.request.model", "small"),
        ("gen_ai.usage.input_tokens", "10"),
    ]);
    call.has(&[
        ("otel.name", "execute_tool weather"),
        ("gen_ai.tool.name", "weather"),
        ("resilience.step", "2"),
        ("resilience.attempts", "2"),
        ("resilience.outcome", "success"),
    ]);
    for span in chats.iter().chain([&call]) {
        assert_eq!(span.parent.as_deref(), Some("invoke_agent"));
        assert!(!span.fields.contains_key("error.type"));
    }
    for entry in capture.all() {
        if !["request", "the tool's own event"].contains(&entry.name.as_str()) {
            entry.has(&[("resilience.run.id", "r1")]);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn each_repair_attempt_and_wait_is_an_event_of_its_call() {
    let capture = Capture::everything().await;
    assert!(tools().call("weather", r#"{"city": "Oslo", "days": "3"}"#).await.is_success());

    let inside = capture.all().into_iter().filter(|entry| entry.parent.is_some());
    let own = "the tool's own event";
    assert_eq!(
        inside.map(|entry| entry.name).collect::<Vec<_>>(),
        ["repaired", own, "attempt failed", "waiting", own, "attempt succeeded"]
    );
    let failed = capture.one("attempt failed");
    failed.has(&[("attempt", "1"), ("signal", "transient"), ("elapsed_ms", "250")]);
    capture.one("waiting").has(&[("reason", "backoff")]);
}

#[tokio::test(start_paused = true)]
async fn a_workflow_has_one_span_around_its_calls() {
    let capture = Capture::everything().await;
    let run = Runner::new(tools()).start().id("w1").await.unwrap();
    let (first, second) = tokio::join!(run.call("origin", "{}"), run.call("origin", "{}"));
    assert!(first.unwrap().is_success() && second.unwrap().is_success());
    run.rollback().await.unwrap();
    drop(run);

    capture
        .one("invoke_workflow")
        .has(&[("resilience.run.id", "w1"), ("error.type", "rolled_back")]);
    assert_eq!(capture.named("execute_tool").len(), 2);
    for call in capture.named("execute_tool") {
        assert_eq!(call.parent.as_deref(), Some("invoke_workflow"));
        call.has(&[("resilience.run.id", "w1"), ("resilience.outcome", "degraded")]);
    }
    capture.named("falling back")[0].has(&[("resilience.name", "origin"), ("to", "mirror")]);
}

#[tokio::test(start_paused = true)]
async fn each_model_of_a_chain_has_its_own_span() {
    let capture = Capture::everything().await;
    let agent = Agent::builder(broken(Signal::Quota)).fallback(forecaster()).tools(tools());
    agent.build().unwrap().run("Weather?").await.unwrap();

    let chats = capture.named("chat");
    chats[0].has(&[
        ("otel.name", "chat large"),
        ("error.type", "quota"),
        ("otel.status_code", "ERROR"),
    ]);
    chats[1].has(&[("otel.name", "chat small"), ("resilience.outcome", "success")]);
    capture.one("falling back").has(&[("to", "small"), ("signal", "quota")]);
    assert!(!capture.one("invoke_agent").fields.contains_key("error.type"));
}

#[tokio::test(start_paused = true)]
async fn a_run_that_stops_says_why() {
    let capture = Capture::everything().await;
    Agent::builder(broken(Signal::Auth)).build().unwrap().run("Hello").await.unwrap_err();
    capture
        .one("invoke_agent")
        .has(&[("error.type", "auth"), ("resilience.run.status", "stopped")]);
    capture.one("run stopped").has(&[("reason", "auth"), ("cause", "no luck")]);
}

#[tokio::test(start_paused = true)]
async fn a_dropped_call_is_cancelled() {
    let (capture, tools) = (Capture::everything().await, tools());
    let call = tools.call("weather", r#"{"city": "Oslo"}"#);
    tokio::time::timeout(Duration::from_millis(10), call).await.unwrap_err();
    capture.one("execute_tool").has(&[("error.type", "cancelled")]);
}

#[tokio::test(start_paused = true)]
async fn a_log_of_warnings_has_the_run_and_the_scrubbed_cause() {
    let capture = Capture::start(LevelFilter::WARN).await;
    let run = Runner::new(tools()).start().id("w1").await.unwrap();
    assert!(run.call("weather", r#"{"city": "Oslo"}"#).await.unwrap().is_success());
    assert!(!run.call("weather", "{}").await.unwrap().is_success());

    assert_eq!(capture.all().len(), 2);
    let failed = capture.one("attempt failed");
    failed.has(&[("resilience.run.id", "w1"), ("resilience.name", "weather")]);
    let cause = &failed.fields["cause"];
    assert!(cause.contains("weather.test") && !cause.contains("hunter22"), "{cause}");
    capture.one("call failed").has(&[("signal", "invalid_input")]);
}

#[tokio::test(start_paused = true)]
async fn spans_name_the_agent_the_call_and_cached_tokens() {
    let capture = Capture::everything().await;
    let mut usage = Usage::new(100, 5);
    (usage.cached_tokens, usage.cache_write_tokens) = (80, 15);
    let mut calls = Reply::call("forecast", r#"{"task": "Oslo?"}"#).and_call("origin", "{}");
    (calls.calls[0].id, calls.calls[1].id) = ("toolu_1".to_owned(), "toolu_2".to_owned());
    let large = ScriptedModel::new([Reply { usage, ..calls }, Reply::text("Rain.")]).named("large");
    let helper = Agent::builder(forecaster()).tools(tools()).build().unwrap();
    let agent = Agent::builder(forecaster()).alternative(large).name("desk").tools(tools());
    let agent = agent.sub_agent("forecast", "Forecasts.", helper).build().unwrap();
    agent.run("Weather?").model("large").await.unwrap();

    let [inner, outer] = &capture.named("invoke_agent")[..] else { panic!("not two agents") };
    let cached = [
        ("gen_ai.usage.cache_read.input_tokens", "80"),
        ("gen_ai.usage.cache_creation.input_tokens", "15"),
    ];
    outer.has(&cached);
    outer.has(&[
        ("otel.name", "invoke_agent desk"),
        ("gen_ai.agent.name", "desk"),
        ("gen_ai.request.model", "large"),
        ("gen_ai.usage.input_tokens", "120"),
    ]);
    assert_eq!(inner.parent.as_deref(), Some("invoke_agent"));
    inner.has(&[
        ("gen_ai.agent.name", "forecast"),
        ("gen_ai.tool.call.id", "toolu_1"),
        ("gen_ai.usage.input_tokens", "20"),
    ]);
    let (chats, calls) = (capture.named("chat"), capture.named("execute_tool"));
    chats[0].has(&cached);
    chats[1].has(&[("gen_ai.agent.name", "forecast")]);
    calls[0].has(&[("gen_ai.agent.name", "desk"), ("gen_ai.tool.call.id", "toolu_2")]);
    calls[1].has(&[("gen_ai.agent.name", "forecast"), ("gen_ai.tool.name", "weather")]);
}
