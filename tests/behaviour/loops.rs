//! Models that get nowhere, those that only seem to, and the closing turn.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use resilience::journal::RunStatus;
use resilience::model::{Message, Model, Reply, Request, ScriptedModel, Usage};
use resilience::{
    Agent, AgentBuilder, Degraded, Effect, Limit, Stop, Tool, ToolBuilder, ToolError, tool,
};
use serde_json::{Value, json};

use crate::service::*;

fn turns(request: Request<'_>) -> usize {
    request.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count()
}

/// Gives `reply(turn)` for `length` turns or while it has tools, and then answers.
fn model(length: usize, reply: impl Fn(usize) -> Reply + Send + Sync + 'static) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| {
        let reply = match turns(request) {
            turn if request.tools.is_empty() => {
                assert!(request.system.unwrap().contains("what was not done"));
                Reply::text(format!("closed after {turn}"))
            }
            turn if turn < length => reply(turn),
            _ => Reply::text("finished"),
        };
        Ok(Reply { usage: Usage::new(90, 10), ..reply })
    })
}

/// A tool that gives `result(number of the call)`.
fn giving(name: &str, result: fn(usize) -> String) -> ToolBuilder {
    let calls = AtomicUsize::new(0);
    let function = move |_: Value, _| std::future::ready(Ok(result(calls.fetch_add(1, SeqCst))));
    Tool::builder(name, "Gives.", function).schema(json!({"type": "object"}))
}

fn desk(model: impl Model) -> AgentBuilder {
    Agent::builder(model).tools(toolbox([
        giving("get_same", |_| "same".into()).effect(Effect::Read),
        giving("get_clock", |call| format!("12:{call}")),
        giving("send_email", |call| format!(r#"{{"sent":true,"id":"m-{call}"}}"#)),
        giving("next_page", |call| format!("rows from {call}")),
        giving("click", |_| "ok".into()).effect(Effect::Write),
        giving("edit", |_| "ok".into()).effect(Effect::Write),
        giving("get_job", |_| "pending".into()).polled(),
        giving("wait", |_| "waited".into()),
    ]))
}

fn call(name: &str, number: usize) -> Reply {
    Reply::call(name, json!({ "n": number }))
}

#[tokio::test]
async fn calls_that_bring_nothing_new_are_warned_of_and_then_ended() {
    type Script = fn(usize) -> Reply;
    let loops: [(&str, Script, usize); 8] = [
        ("one read", |_| call("get_same", 0), 10),
        ("two in turn", |turn| call("get_same", turn % 2), 11),
        ("four in turn", |turn| call("get_same", turn % 4), 16),
        (
            "a batch in any order",
            |turn| call("get_same", turn % 2).and_call("get_same", json!({"n": 1 - turn % 2})),
            10,
        ),
        ("an email with a new id each time", |_| call("send_email", 0), 5),
        (
            "the same, respelled",
            |turn| Reply::call("send_email", [r#"{"a":1,"b":2}"#, r#"{ "b":2, "a":1 }"#][turn % 2]),
            5,
        ),
        (
            "an email beside a read that changes",
            |_| call("send_email", 0).and_call("get_clock", "{}"),
            5,
        ),
        ("an edit and its reverse", |turn| call("edit", turn % 2), 10),
    ];
    for (name, script, turns) in loops {
        let answer = desk(model(99, script)).build().unwrap().run("Go.").await.unwrap();
        assert_eq!(answer.output, format!("closed after {turns}"), "{name}");
        assert_eq!(answer.degraded, Some(Degraded::Limit(Limit::Repeats)));
        let warnings = format!("{:?}", answer.conversation).matches("Do not repeat it").count();
        assert!(warnings >= 3, "{name}");
    }
}

#[tokio::test]
async fn paging_progress_and_polling_go_on() {
    type Script = fn(usize) -> Reply;
    let honest: [(&str, Script); 8] = [
        ("pages by number", |turn| call("get_same", turn)),
        ("pages from a cursor in the tool", |_| call("next_page", 0)),
        ("pages behind a button", |turn| call(["click", "next_page"][turn % 2], 0)),
        ("a result that changes", |_| call("get_clock", 0)),
        ("one check after each edit", |turn| {
            if turn % 2 == 0 { call("edit", turn) } else { call("get_same", 0) }
        }),
        ("a second look at every file", |turn| call("get_same", turn % 20)),
        ("many emails", |turn| call("send_email", turn)),
        ("a polled tool, with pauses", |turn| call(["get_job", "wait"][turn % 2], 0)),
    ];
    for (name, script) in honest {
        let answer = desk(model(40, script)).build().unwrap().run("Go.").await.unwrap();
        assert_eq!((answer.output.as_str(), answer.degraded), ("finished", None), "{name}");
        assert!(!format!("{:?}", answer.conversation).contains("Do not repeat"), "{name}");
    }
}

/// Whether the export is ready.
#[tool(effect = read, polled)]
async fn export_status(n: u32) -> anyhow::Result<String> {
    anyhow::bail!("export {n} is not ready")
}

#[tokio::test]
async fn a_polled_tool_may_fail_but_bad_calls_of_it_are_still_a_loop() {
    let run = async |arguments: &'static str| {
        let agent = Agent::builder(model(20, move |_| Reply::call("export_status", arguments)));
        agent
            .tools(resilience::toolbox![export_status])
            .build()
            .unwrap()
            .run("Go.")
            .await
            .unwrap()
            .output
    };
    assert_eq!([run(r#"{"n": 1}"#).await, run("{}").await], ["finished", "closed after 5"]);
}

#[tokio::test]
async fn the_limit_on_repeats_can_be_set_and_the_closing_turn_left_out() {
    let agent = desk(model(12, |_| call("send_email", 0))).max_repeats(2).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().output, "closed after 2");
    assert_eq!(agent.run("Go.").max_repeats(20).await.unwrap().output, "finished");
    let stopped = agent.run("Go.").closing_turn(false).await.unwrap_err();
    assert_eq!((&stopped.reason, stopped.usage.total()), (&Stop::Limit(Limit::Repeats), 200));
    assert!(desk(model(0, |_| Reply::default())).max_repeats(1).build().is_err());
}

#[tokio::test]
async fn a_closing_answer_keeps_within_the_limit_and_a_resume_finishes_the_work() {
    type Set = fn(AgentBuilder) -> AgentBuilder;
    let limits: [(Set, Limit); 2] = [
        (|agent| agent.max_steps(4), Limit::Steps),
        (|agent| agent.max_tokens(400), Limit::Tokens),
    ];
    for (set, limit) in limits {
        let service = Service::default();
        let model = model(5, |turn| Reply::call("charge", json!({"id": turn.to_string()})));
        let agent = set(Agent::builder(model).tools(toolbox([service.write()]))).build().unwrap();
        let answer = agent.run("Go.").id("r").await.unwrap();
        assert_eq!(
            (answer.output.as_str(), answer.degraded),
            ("closed after 3", Some(Degraded::Limit(limit)))
        );
        assert_eq!(agent.journal().history("r").await.unwrap().run.status, RunStatus::Stopped);

        for _ in 0..2 {
            let answer = agent.resume("r").await.unwrap();
            assert_eq!((answer.output.as_str(), answer.degraded), ("finished", None));
            assert_eq!(
                (service.effects(), answer.usage.total(), answer.conversation.messages.len()),
                (5, 700, 12)
            );
        }
    }
}

#[tokio::test]
async fn only_a_task_that_asks_for_more_calls_than_it_may_make_is_closed() {
    for (wanted, degraded) in [(3, None), (5, Some(Degraded::Limit(Limit::ToolCalls)))] {
        let service = Service::default();
        let model = model(wanted, |turn| Reply::call("charge", json!({"id": turn.to_string()})));
        let agent = Agent::builder(model).tools(toolbox([service.write()])).max_tool_calls(3);
        let answer = agent.build().unwrap().run("Go.").await.unwrap();
        assert_eq!((answer.degraded, service.effects()), (degraded, 3));
    }
}

#[tokio::test]
async fn a_batch_that_crosses_the_limit_is_closed_and_what_is_asked_for_then_never_runs() {
    let service = Service::default();
    let batch = Reply::call("charge", A).and_call("charge", B);
    let model = ScriptedModel::new([batch, Reply::call("charge", B), Reply::text("done")]);
    let tools = toolbox([service.undoable(service.write())]);
    let agent = Agent::builder(model).tools(tools).max_tool_calls(1).build().unwrap();
    assert_eq!(agent.run("Go.").id("r").await.unwrap_err().reason, Stop::Limit(Limit::ToolCalls));
    let answer = agent.resume("r").await.unwrap();
    assert_eq!((answer.output.as_str(), answer.degraded, service.effects()), ("done", None, 2));
}

/// Takes ten seconds over each reply.
struct Slow(ScriptedModel);

impl Model for Slow {
    fn name(&self) -> &str {
        "slow"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        tokio::time::sleep(secs(10)).await;
        self.0.complete(request).await
    }
}

#[tokio::test(start_paused = true)]
async fn the_closing_turn_comes_before_the_time_is_up() {
    let agent =
        desk(Slow(model(99, |turn| call("edit", turn)))).time_limit(secs(55)).build().unwrap();
    let answer = agent.run("Go.").await.unwrap();
    assert_eq!(
        (answer.output.as_str(), answer.degraded),
        ("closed after 4", Some(Degraded::Limit(Limit::Time)))
    );
}

#[tokio::test]
async fn a_sub_agent_that_loops_tells_its_parent_how_far_it_got() {
    let clerk = desk(model(99, |_| call("send_email", 0))).build().unwrap();
    let told = Arc::new(Mutex::new(String::new()));
    let heard = told.clone();
    let lead = ScriptedModel::from_fn(move |request| match request.messages.last() {
        Some(Message::Tool(result)) => {
            heard.lock().unwrap().clone_from(&result.text);
            Ok(Reply::text("done"))
        }
        _ => Ok(Reply::call("clerk", json!({"task": "Write."}))),
    });
    let agent = Agent::builder(lead).sub_agent("clerk", "Writes.", clerk).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().degraded, None);
    assert!(told.lock().unwrap().contains("did not finish.]\nclosed after 5"));
}
