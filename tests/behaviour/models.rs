//! Retry, fallback, streaming and shrinking of model calls.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use resilience::model::{Capabilities, Message, Model, Reply, Request, ScriptedModel};
use resilience::{Agent, Degraded, Effect, EventKind, Signal, Stop, Tool, ToolError};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::service::*;

/// A model that fails as often as it is told to and then answers with its name, and its request count.
fn failing(
    name: &'static str,
    failures: usize,
    error: ToolError,
) -> (ScriptedModel, impl Fn() -> usize) {
    let requests = Arc::new(AtomicUsize::new(0));
    let count = requests.clone();
    let model = ScriptedModel::from_fn(move |_| {
        if requests.fetch_add(1, SeqCst) < failures {
            Err(error.clone())
        } else {
            Ok(Reply::text(name))
        }
    });
    (model.named(name), move || count.load(SeqCst))
}

#[tokio::test(start_paused = true)]
async fn retry_is_on_by_default_and_an_empty_reply_is_sampled_again() {
    let model = ScriptedModel::with_failures([
        Err(http(529)),
        Ok(Reply::text(" \n")),
        Err(http(429)),
        Ok(Reply::text("hi")),
    ]);
    let answer = Agent::builder(model).build().unwrap().run("Hello.").await.unwrap();
    assert_eq!((answer.output.as_str(), answer.conversation.messages.len()), ("hi", 2));
}

#[tokio::test(start_paused = true)]
async fn each_signal_falls_back_as_the_table_says() {
    use Signal::*;
    for (signal, attempts, falls_back) in [
        (Transient, 4, true),
        (BadGeneration, 4, true),
        (Quota, 1, true),
        (NotFound, 1, true),
        (ContextOverflow, 1, true),
        (Auth, 1, false),
        (InvalidInput, 1, false),
        (ContentFilter, 1, false),
    ] {
        let (primary, requests) = failing("primary", usize::MAX, error(signal));
        let answer = Agent::builder(primary)
            .fallback(failing("backup", 0, http(500)).0)
            .build()
            .unwrap()
            .run("Hi.")
            .await;
        assert_eq!(requests(), attempts, "{signal}");
        assert_eq!(
            answer.ok().and_then(|answer| answer.degraded),
            falls_back.then(|| Degraded::Fallback("backup".into())),
            "{signal}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_stays_on_the_model_that_answered() {
    let (primary, requests) = failing("primary", 1, error(Signal::Quota));
    let backup = ScriptedModel::new([Reply::call("get", A), Reply::text("done")]);
    let tools = toolbox([Service::always(Act::Take(secs(50))).read("get")]);
    let answer = Agent::builder(primary)
        .fallback(backup)
        .tools(tools)
        .build()
        .unwrap()
        .run("Hi.")
        .await
        .unwrap();
    assert_eq!((answer.output.as_str(), requests()), ("done", 1));
}

#[tokio::test(start_paused = true)]
async fn a_failed_model_is_probed_only_after_a_pause() {
    let (primary, _) = failing("primary", 2, error(Signal::Quota));
    let agent =
        Agent::builder(primary).fallback(failing("backup", 0, http(500)).0).build().unwrap();
    for (pause, expected) in
        [(0, "backup"), (0, "backup"), (29, "backup"), (1, "primary"), (0, "primary")]
    {
        sleep(secs(pause)).await;
        assert_eq!(agent.run("Hi.").await.unwrap().output, expected);
    }
}

/// Has no quota for its first two requests, and takes five seconds over each later one.
struct Recovering(AtomicUsize);

impl Model for Recovering {
    fn name(&self) -> &str {
        "primary"
    }

    async fn complete(&self, _: Request<'_>) -> Result<Reply, ToolError> {
        if self.0.fetch_add(1, SeqCst) < 2 {
            return Err(error(Signal::Quota));
        }
        sleep(secs(5)).await;
        Ok(Reply::text("primary"))
    }
}

#[tokio::test(start_paused = true)]
async fn one_run_probes_while_the_others_use_the_fallback() {
    let backup = failing("backup", 0, http(500)).0;
    let agent = Agent::builder(Recovering(0.into())).fallback(backup).build().unwrap();
    let ask = async || agent.run("Hi.").await.unwrap().output;
    assert_eq!([ask().await, ask().await], ["backup", "backup"]);
    sleep(secs(30)).await;
    let (probe, other) = tokio::join!(biased; ask(), ask());
    assert_eq!([probe, other, ask().await], ["primary", "backup", "primary"]);
}

#[tokio::test(start_paused = true)]
async fn models_are_tried_even_if_all_are_cooling_down() {
    let ((primary, _), (backup, _)) =
        (failing("primary", 2, error(Signal::Quota)), failing("backup", 2, error(Signal::Quota)));
    let agent = Agent::builder(primary).fallback(backup).build().unwrap();
    agent.run("Hi.").await.unwrap_err();
    agent.run("Hi.").await.unwrap_err();
    // Both breakers are open, so only the second round reaches a model.
    assert_eq!(agent.run("Hi.").await.unwrap().output, "primary");
}

#[tokio::test(start_paused = true)]
async fn the_chain_is_tried_again_before_the_run_gives_up() {
    let ((primary, _), (backup, _)) =
        (failing("primary", 4, http(503)), failing("backup", usize::MAX, http(503)));
    assert_eq!(
        Agent::builder(primary).fallback(backup).build().unwrap().run("Hi.").await.unwrap().output,
        "primary"
    );

    let ((primary, first), (backup, second)) =
        (failing("primary", usize::MAX, error(Signal::Quota)), failing("backup", 8, http(503)));
    let agent = Agent::builder(primary).fallback(backup).build().unwrap();
    let stopped = agent.run("Hi.").await.unwrap_err();
    assert!(matches!(stopped.reason, Stop::Model(_)) && (first(), second()) == (1, 8));
    assert_eq!(agent.resume(&stopped.run_id).await.unwrap().output, "backup");
}

#[test]
fn a_fallback_that_lacks_something_is_refused_when_the_agent_is_built() {
    let weak = ScriptedModel::new([]).named("weak").with_capabilities(Capabilities {
        tools: false,
        images: false,
        structured_output: false,
    });
    let start = || Agent::builder(ScriptedModel::new([])).fallback(weak.clone());
    assert!(start().build().is_ok());
    let needy =
        start().tools(toolbox([Service::default().read("get")])).images().output::<Vec<u8>>();
    let problems = needy.build().unwrap_err().to_string();
    assert!(
        ["`weak`", "tools", "images", "structured"].iter().all(|word| problems.contains(word)),
        "{problems}"
    );
}

/// Streams nothing, then breaks off, then fails, then finishes slowly.
struct Stuttering(AtomicUsize);

impl Model for Stuttering {
    fn name(&self) -> &str {
        "stuttering"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let (stream, attempt) = (request.stream.unwrap(), self.0.fetch_add(1, SeqCst));
        if attempt > 0 {
            stream("Hel");
        }
        match attempt {
            0 | 1 => std::future::pending().await,
            2 => Err(http(529)),
            _ => {
                for piece in ["", "", "lo"] {
                    sleep(secs(1)).await;
                    stream(piece);
                }
                Ok(Reply::text("Hello"))
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_stream_that_stalls_or_breaks_restarts_and_the_consumer_is_told() {
    let (shown, began) = (Arc::new(Mutex::new(String::new())), Instant::now());
    let screen = shown.clone();
    let agent = Agent::builder(Stuttering(0.into()))
        .first_token_timeout(secs(20))
        .idle_timeout(secs(2))
        .build()
        .unwrap();
    let task = agent.run("Hi.").stream().on_event(move |event| match &event.kind {
        EventKind::Text(text) => screen.lock().unwrap().push_str(text),
        EventKind::TextDropped => screen.lock().unwrap().push('|'),
        _ => {}
    });
    assert_eq!(task.await.unwrap().output, "Hello");
    assert_eq!(*shown.lock().unwrap(), "Hel|Hel|Hello");
    assert!((secs(25)..secs(27)).contains(&began.elapsed()), "{:?}", began.elapsed());
}

#[tokio::test(start_paused = true)]
async fn an_overflow_shrinks_old_results_for_the_model_and_not_in_the_transcript() {
    let lengths = |messages: &[Message]| -> Vec<usize> {
        messages
            .iter()
            .filter_map(|message| {
                if let Message::Tool(result) = message { Some(result.text.len()) } else { None }
            })
            .collect()
    };
    let model = ScriptedModel::from_fn(move |request| match lengths(request.messages) {
        sizes if sizes.iter().sum::<usize>() > 15_000 => Err(error(Signal::ContextOverflow)),
        sizes if sizes.len() < 4 => Ok(Reply::call("get", "{}")),
        sizes => Ok(Reply::text(sizes[3].to_string())),
    });
    let tool = Tool::builder("get", "Gets.", |_: Value, _| async { Ok("é".repeat(5000)) });
    let tools = toolbox([tool.schema(json!({"type": "object"})).effect(Effect::Read)]);
    let answer = Agent::builder(model).tools(tools).build().unwrap().run("Hi.").await.unwrap();
    assert_eq!(
        (answer.output.as_str(), lengths(&answer.conversation.messages)),
        ("10000", vec![10_000; 4])
    );
}

#[tokio::test(start_paused = true)]
async fn a_resumed_run_keeps_the_providers_wait() {
    let (model, requests) = failing("limited", 1, http(429).with_retry_after(secs(300)));
    let agent = Agent::builder(model).build().unwrap();
    let stopped = agent.run("Hi.").await.unwrap_err();
    assert!(agent.resume(&stopped.run_id).await.is_err() && requests() == 1);
    sleep(secs(300)).await;
    assert!(agent.resume(&stopped.run_id).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn shrinking_keeps_the_news_of_a_doubt() {
    let service = Service::new([Act::Fail(http(500).with_hint("word ".repeat(500)))]);
    let model = ScriptedModel::new([Reply::call("charge", A), Reply::call("get", "{}")]);
    let overflowing = ScriptedModel::from_fn(|request| match format!("{:?}", request.messages) {
        seen if seen.len() > 8000 => Err(error(Signal::ContextOverflow)),
        seen => Ok(Reply::text(seen)),
    });
    let long = Tool::builder("get", "Gets.", |_: Value, _| async { Ok("x".repeat(20_000)) })
        .schema(json!({"type": "object"}));
    let first = Agent::builder(model).tools(toolbox([service.write(), long])).build().unwrap();
    let conversation = first.run("Pay.").await.unwrap_err().into_inner().conversation;
    let seen = Agent::builder(overflowing)
        .build()
        .unwrap()
        .run("Well?")
        .continuing(conversation)
        .await
        .unwrap()
        .output;
    assert!(seen.contains("Shortened") && seen.contains("may have happened"));
}

/// Takes a minute over its first request, and no time over any other.
struct Sluggish(AtomicUsize);

impl Model for Sluggish {
    fn name(&self) -> &str {
        "sluggish"
    }

    async fn complete(&self, _: Request<'_>) -> Result<Reply, ToolError> {
        sleep(secs(if self.0.fetch_add(1, SeqCst) == 0 { 60 } else { 0 })).await;
        Ok(Reply::text("hi"))
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_reply_is_hedged_unless_it_is_streamed() {
    let agent = || Agent::builder(Sluggish(0.into())).hedge(secs(5)).build().unwrap();
    let began = Instant::now();
    agent().run("Hi.").await.unwrap();
    assert_eq!(began.elapsed(), secs(5));
    agent().run("Hi.").stream().await.unwrap();
    assert_eq!(began.elapsed(), secs(65));
}
