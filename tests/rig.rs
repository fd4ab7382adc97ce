//! A real rig agent with our tools, and a real rig provider in our agent, against a loopback server.

use std::future::{pending, ready};
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::StreamExt;
use resilience::model::{Message, Model, Request, ToolCall, ToolResult};
use resilience::rig::{AgentBuilderExt, Provider, SharedRun};
use resilience::{
    Agent, Decision, Effect, EventKind, OnError, Runner, Signal, Stop, Tool, ToolBuilder,
    ToolError, Toolbox, Undo,
};
use rig_agent::AgentBuilder;
use rig_agent::completion::PromptError;
use rig_core::DynModel;
use rig_core::operation::Completion;
use rig_core::providers::anthropic::AnthropicConfig;
use rig_core::providers::openai::OpenAIConfig;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

/// Gives each request the next response of a script.
struct Mock {
    url: String,
    requests: Arc<Mutex<Vec<Value>>>,
}

impl Mock {
    async fn new(script: impl Into<Vec<String>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mock = Self { url, requests: Arc::default() };
        let (script, requests) = (script.into(), Arc::clone(&mock.requests));
        tokio::spawn(async move {
            for response in script {
                let mut stream = BufReader::new(listener.accept().await.unwrap().0);
                let mut head = String::new();
                while stream.read_line(&mut head).await.unwrap() > 2 {}
                let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
                let mut body = vec![0; length.unwrap().parse().unwrap()];
                stream.read_exact(&mut body).await.unwrap();
                requests.lock().unwrap().push(serde_json::from_slice(&body).unwrap());
                stream.write_all(response.as_bytes()).await.unwrap();
            }
        });
        mock
    }

    fn model(&self) -> DynModel<Completion> {
        OpenAIConfig::new("none").with_base_url(&self.url).client().chat("mock").erase()
    }

    fn agent(&self, tools: &Toolbox) -> rig_agent::Agent {
        AgentBuilder::new(self.model()).toolbox(tools).default_max_turns(10).build()
    }

    fn request(&self, index: usize) -> Value {
        self.requests.lock().unwrap()[index].clone()
    }

    /// Each tool result, when the model first read it.
    fn results(&self) -> Vec<String> {
        let requests = self.requests.lock().unwrap();
        let last = requests.iter().filter_map(|request| request["messages"].as_array()?.last());
        let results = last.filter(|message| message["role"] == "tool");
        results.map(|message| message["content"].as_str().unwrap().to_owned()).collect()
    }
}

fn http(status: &str, header: &str, body: impl std::fmt::Display) -> String {
    format!("HTTP/1.1 {status}\r\nconnection: close\r\n{header}\r\n\r\n{body}")
}

fn ok(body: Value) -> String {
    http("200 OK", "content-type: application/json", body)
}

fn turn(message: Value, finish: &str) -> String {
    let usage = json!({"prompt_tokens": 3, "completion_tokens": 2, "total_tokens": 5});
    ok(
        json!({"id": "1", "choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}),
    )
}

fn says(text: &str) -> String {
    turn(json!({"role": "assistant", "content": text}), "stop")
}

fn call_of(name: &str, arguments: &str) -> Value {
    let function = json!({"name": name, "arguments": arguments});
    json!({"role": "assistant", "tool_calls": [{"index": 0, "id": "c", "type": "function", "function": function}]})
}

fn calls(name: &str, arguments: &str) -> String {
    turn(call_of(name, arguments), "tool_calls")
}

fn charges(id: u32) -> String {
    calls("charge", &format!(r#"{{"id": {id}}}"#))
}

fn streams(deltas: &[Value], finish: Option<&str>) -> String {
    let chunk = |delta: &Value, finish: Option<&str>| {
        format!(
            "data: {}\n\n",
            json!({"id": "1", "choices": [{"index": 0, "delta": delta, "finish_reason": finish}]})
        )
    };
    let mut body: String = deltas.iter().map(|delta| chunk(delta, None)).collect();
    body.extend(finish.map(|_| chunk(&json!({}), finish) + "data: [DONE]\n\n"));
    http("200 OK", "content-type: text/event-stream", body)
}

/// A write that fails with `failures[id]`, if there is one, after it has been counted.
fn charge(failures: &'static [Signal]) -> (ToolBuilder, Arc<AtomicU32>) {
    let count = Arc::new(AtomicU32::new(0));
    let counted = Arc::clone(&count);
    let tool = Tool::builder("charge", "Charges an order.", move |arguments: Value, _| {
        let receipt = counted.fetch_add(1, SeqCst) + 1;
        ready(match failures.get(arguments["id"].as_u64().unwrap() as usize) {
            Some(signal) => Err(ToolError::new(*signal, "db-7 said no")),
            None => Ok(format!("receipt {receipt}")),
        })
    });
    let properties = json!({"id": {"type": "integer"}, "note": {"type": "string"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
    (tool.schema(schema).effect(Effect::Write).key(["id"]), count)
}

fn toolbox(tool: ToolBuilder) -> Toolbox {
    Toolbox::new([tool.build().unwrap()]).unwrap()
}

async fn start(tools: &Toolbox) -> SharedRun {
    SharedRun::new(Runner::new(tools.clone()).start().await.unwrap())
}

#[tokio::test]
async fn in_rig_bad_calls_get_feedback_or_repair() {
    let (charge, count) = charge(&[]);
    let script = [
        calls("charge", r#"{"id": "seven"}"#),
        calls("charge", r#"{"id": 1, "note": "cut o"#),
        calls("bill", r#"{"id": 1}"#),
        calls("functions.charge", r#"{"id": "1"}"#),
        says("Done."),
    ];
    let mock = Mock::new(script).await;
    assert_eq!(mock.agent(&toolbox(charge)).prompt("Go.").await.unwrap().output(), "Done.");

    assert_eq!(mock.request(0)["tools"][0]["function"]["parameters"]["required"], json!(["id"]));
    let [invalid, cut_off, unknown, repaired] = &mock.results()[..] else { panic!() };
    assert!(invalid.contains("integer"), "{invalid}");
    assert!(cut_off.contains("shorter"), "{cut_off}");
    assert!(unknown.contains("charge"), "{unknown}");
    assert_eq!((&**repaired, count.load(SeqCst)), ("receipt 1", 1));
}

#[tokio::test]
async fn in_rig_keys_and_doubts_hold_within_a_run() {
    let (charge, count) = charge(&[Signal::Transient]);
    let tools = toolbox(charge);
    let reordered = [r#"{"id": 1, "note": "a"}"#, r#"{"note": "a", "id": 1}"#]
        .map(|arguments| calls("charge", arguments));
    let mock =
        Mock::new([&reordered[..], &[charges(0), charges(0), says("Unsure.")]].concat()).await;
    let run = start(&tools).await;
    mock.agent(&tools).prompt("Go.").tool_context(run.context()).await.unwrap();

    let [first, again, lost, held] = &mock.results()[..] else { panic!() };
    assert!(first == "receipt 1" && again.ends_with("stored result.]\nreceipt 1"), "{again}");
    assert!(lost.contains("may have happened") && !lost.contains("db-7"), "{lost}");
    assert!(held.contains("not run"), "{held}");
    assert_eq!((count.load(SeqCst), run.finish().await.unwrap().doubts.len()), (2, 1));
}

#[tokio::test]
async fn in_rig_users_of_one_agent_share_no_result() {
    let tools = toolbox(charge(&[]).0);
    let mock =
        Mock::new((0..4).flat_map(|_| [charges(1), says("Done.")]).collect::<Vec<_>>()).await;
    let agent = mock.agent(&tools);
    for _ in 0..2 {
        agent.prompt("Go.").tool_context(start(&tools).await.context()).await.unwrap();
    }
    for _ in 0..2 {
        agent.prompt("Go.").await.unwrap();
    }
    let results = mock.results();
    assert_eq!(results[..3], ["receipt 1", "receipt 2", "receipt 3"]);
    assert!(results[3].contains("already done"));
}

#[tokio::test]
async fn in_rig_a_fatal_error_ends_the_prompt() {
    let tools = toolbox(charge(&[Signal::Auth]).0);
    let mock =
        Mock::new([charges(0), streams(&[call_of("charge", r#"{"id": 0}"#)], Some("tool_calls"))])
            .await;
    let agent = mock.agent(&tools);
    assert!(matches!(agent.prompt("Go.").await, Err(PromptError::Cancelled { .. })));

    let run = start(&tools).await;
    let streamed: Vec<_> = agent.prompt("Go.").tool_context(run.context()).stream().collect().await;
    assert!(streamed.last().unwrap().is_err());
    assert!(
        matches!(run.take_stop(), Some(Stop::Tool { error, .. }) if error.signal() == Signal::Auth)
    );
}

#[tokio::test]
async fn in_rig_an_abort_rolls_the_run_back() {
    let undo = |_: Value, _, _: Undo<String>| ready(Ok(()));
    let tools = toolbox(charge(&[Signal::Rejected]).0.compensate(undo).on_error(|_| OnError::Fail));
    let (mock, run) = (Mock::new([charges(1), charges(0)]).await, start(&tools).await);
    mock.agent(&tools).prompt("Go.").tool_context(run.context()).await.unwrap_err();
    assert!(matches!(run.take_stop(), Some(Stop::RolledBack(_))));
    assert_eq!(run.report().await.unwrap().undone.len(), 1);
}

#[tokio::test]
async fn in_rig_a_call_waits_for_its_approval() {
    let (charge, count) = charge(&[]);
    let runner = Runner::new(toolbox(charge.approval()));
    let mock =
        Mock::new([charges(1), says("I may not."), charges(1), charges(1), says("Done.")]).await;
    let (agent, run) = (mock.agent(runner.tools()), SharedRun::new(runner.start().await.unwrap()));
    agent.prompt("Go.").await.unwrap();
    agent.prompt("Go.").tool_context(run.context()).await.unwrap_err();
    assert_eq!(count.load(SeqCst), 0);

    let Some(Stop::Approval(approval)) = run.take_stop() else { panic!() };
    runner.journal().decide(&approval, Decision::Approve).await.unwrap();
    agent.prompt("Go.").tool_context(run.context()).await.unwrap();
    assert_eq!(count.load(SeqCst), 1);
}

#[tokio::test]
async fn in_rig_a_dropped_prompt_leaves_a_doubt() {
    let (started, mut starts) = tokio::sync::mpsc::unbounded_channel();
    let tools = toolbox(
        Tool::builder("hang", "Hangs.", move |_: Value, context| {
            started.send(context).unwrap();
            pending::<Result<(), _>>()
        })
        .schema(json!({"type": "object"})),
    );
    let (mock, run) = (Mock::new([calls("hang", "{}")]).await, start(&tools).await);
    let agent = mock.agent(&tools);
    let context = tokio::select! {
        answer = agent.prompt("Go.").tool_context(run.context()) => panic!("{answer:?}"),
        context = starts.recv() => context.unwrap(),
    };
    assert!(context.is_cancelled());
    assert_eq!(run.finish().await.unwrap().doubts.len(), 1);
}

#[tokio::test]
async fn a_provider_drives_our_agent_and_completes_no_cut_off_call() {
    let (charge, count) = charge(&[]);
    let busy = http("503 Service Unavailable", "retry-after-ms: 1", "");
    let cut_off = turn(call_of("charge", r#"{"id": 1, "note": "cut o"#), "length");
    let mock = Mock::new([busy, cut_off, charges(2), says("Done.")]).await;
    let model = Provider::new(mock.model()).with_settings(|request| request.temperature(0.5));
    let agent = Agent::builder(model).system("Be brief.").tools(toolbox(charge)).build().unwrap();
    let answer = agent.run("Go.").await.unwrap();

    assert_eq!((&*answer.output, answer.usage.total(), count.load(SeqCst)), ("Done.", 15, 1));
    let last = mock.request(3);
    let messages = &last["messages"];
    assert_eq!(last["temperature"], 0.5);
    assert!(messages[0].to_string().contains("Be brief."));
    assert_eq!(messages[5]["content"], "receipt 1");
    assert_eq!(messages[5]["tool_call_id"], messages[4]["tool_calls"][0]["id"]);
    assert_ne!(messages[5]["tool_call_id"], messages[3]["tool_call_id"]);
}

#[tokio::test]
async fn a_provider_never_gets_the_users_words_straight_after_results() {
    let mock = Mock::new([charges(1), says("Done.")]).await;
    let (model, mut messages) = (Provider::new(mock.model()), vec![Message::user("Go.")]);
    let reply = model.complete(Request::new(&messages)).await.unwrap();
    let ToolCall { id, name, .. } = reply.calls[0].clone();
    let result = ToolResult { id, name, text: "receipt 1".to_owned(), ..ToolResult::default() };
    messages.extend([Message::Assistant(reply), Message::Tool(result), Message::user("Stop.")]);
    let tools = toolbox(charge(&[]).0);
    let request = Request::new(&messages).with_tools(tools.definitions());
    model.complete(request).await.unwrap();

    let sent = mock.request(1);
    let roles = sent["messages"].as_array().unwrap().iter().map(|message| &message["role"]);
    assert_eq!(Vec::from_iter(roles), ["user", "assistant", "tool", "assistant", "user"]);
}

#[tokio::test]
async fn a_provider_streams_and_starts_again_when_the_stream_breaks() {
    let words = [json!({"role": "assistant", "content": "Hel"}), json!({"content": "lo."})];
    let mock = Mock::new([streams(&words[..1], None), streams(&words, Some("stop"))]).await;
    let (sender, events) = std::sync::mpsc::channel();
    let agent = Agent::builder(Provider::new(mock.model())).build().unwrap();
    let task =
        agent.run("Hi.").stream().on_event(move |event| sender.send(event.kind.clone()).unwrap());
    assert_eq!(task.await.unwrap().output, "Hello.");

    let shown = events.try_iter().fold(String::new(), |shown, event| match event {
        EventKind::Text(text) => shown + &text,
        EventKind::TextDropped => String::new(),
        _ => shown,
    });
    assert_eq!(shown, "Hello.");
}

#[tokio::test]
async fn a_provider_gets_its_signed_reasoning_back() {
    let thinking = json!({"type": "thinking", "thinking": "Hm.", "signature": "signed"});
    let call = json!({"type": "tool_use", "id": "toolu_1", "name": "charge", "input": {"id": 1}});
    let message = |content: Value, stop: &str| {
        let usage = json!({"input_tokens": 1, "output_tokens": 1});
        ok(
            json!({"id": "1", "type": "message", "role": "assistant", "model": "mock", "content": content, "stop_reason": stop, "usage": usage}),
        )
    };
    let done = message(json!([{"type": "text", "text": "Done."}]), "end_turn");
    let mock = Mock::new([message(json!([thinking, call]), "tool_use"), done]).await;
    let model = AnthropicConfig::new("none").with_base_url(&mock.url).client().completion("mock");
    let model = Provider::new(model).with_settings(|request| request.max_tokens(100));
    Agent::builder(model).tools(toolbox(charge(&[]).0)).build().unwrap().run("Go.").await.unwrap();
    assert_eq!(mock.request(1)["messages"][1]["content"], json!([thinking, call]));
}

#[tokio::test]
async fn the_failures_of_a_provider_are_classified() {
    let error = |code: &str| json!({"error": {"message": "No.", "type": code, "code": code}});
    let failed = |status, code| http(status, "content-type: application/json", error(code));
    let cases = [
        (
            http("429 Too Many Requests", "retry-after: 7", error("rate_limit_exceeded")),
            Signal::RateLimit,
        ),
        (failed("429 Too Many Requests", "insufficient_quota"), Signal::Quota),
        (failed("401 Unauthorized", "invalid_api_key"), Signal::Auth),
        (failed("400 Bad Request", "context_length_exceeded"), Signal::ContextOverflow),
        (failed("500 Internal Server Error", "server_error"), Signal::Transient),
        (failed("200 OK", "insufficient_quota"), Signal::Quota),
        (
            turn(json!({"role": "assistant", "content": ""}), "content_filter"),
            Signal::ContentFilter,
        ),
        (http("200 OK", "content-length: 99", "{"), Signal::Transient),
        (String::new(), Signal::Transient),
    ];
    let mock = Mock::new(cases.clone().map(|(response, _)| response)).await;
    let (model, messages) = (Provider::new(mock.model()), [Message::user("Hi.")]);
    for (response, signal) in cases {
        let error = model.complete(Request::new(&messages)).await.unwrap_err();
        assert_eq!(error.signal(), signal, "{response}: {error}");
        assert_eq!(
            error.retry_after(),
            (signal == Signal::RateLimit).then_some(Duration::from_secs(7))
        );
    }
}
