//! Agents that work as tools within another agent's run.

use std::sync::{Arc, Mutex};

use resilience::journal::{RunStatus, StepKind};
use resilience::model::{Message, Reply, ScriptedModel, Usage};
use resilience::{
    Agent, AgentBuilder, Conversation, Decision, Effect, EventKind, Guardrail, Journal, Limit,
    OnError, Signal, Stop, Tool, ToolBuilder,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep, timeout};

use crate::service::*;

/// Splits `text` wherever `separator` stands outside brackets.
fn split(text: &str, separator: char) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    let parts = text.split(move |character| {
        depth += i32::from(character == '[') - i32::from(character == ']');
        depth == 0 && character == separator
    });
    parts.map(str::trim).collect::<Vec<_>>().into_iter()
}

/// Follows a plan such as `look a, look b; billing [charge a]`, which has two turns and gives a
/// sub-agent a task. It answers with the results, and each reply takes 100 tokens.
fn follow(messages: &[Message]) -> Reply {
    let (mut plan, mut turns, mut results) = ("", 0, Vec::new());
    for message in messages {
        match message {
            Message::User { text, .. } if plan.is_empty() => plan = text,
            Message::User { .. } => {}
            Message::Assistant(_) => turns += 1,
            Message::Tool(result) => results.push(result.text.as_str()),
        }
    }
    let call = |reply: Reply, call: &str| match call.split_once(' ').unwrap() {
        (name, task) if task.starts_with('[') => {
            reply.and_call(name, json!({"task": task[1..task.len() - 1]}))
        }
        (name, id) => reply.and_call(name, json!({ "id": id })),
    };
    let reply = match split(plan, ';').nth(turns) {
        Some(turn) => split(turn, ',').fold(Reply::default(), call),
        None => Reply::text(format!("Did {}", results.join(" & "))),
    };
    Reply { usage: Usage::new(90, 10), ..reply }
}

pub(crate) fn planner() -> ScriptedModel {
    ScriptedModel::from_fn(|request| Ok(follow(request.messages)))
}

pub(crate) fn results(conversation: &Conversation) -> Vec<&str> {
    let results = conversation.messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.text.as_str()),
        _ => None,
    });
    results.collect()
}

fn agent(tools: impl IntoIterator<Item = ToolBuilder>) -> AgentBuilder {
    Agent::builder(planner()).tools(toolbox(tools))
}

/// An agent with these tools, and with `helper` as its sub-agent `help`.
fn above(helper: AgentBuilder, tools: impl IntoIterator<Item = ToolBuilder>) -> AgentBuilder {
    agent(tools).sub_agent("help", "Helps.", helper.build().unwrap())
}

#[tokio::test]
async fn a_sub_agent_gets_only_its_task_and_its_steps_are_nested() -> anyhow::Result<()> {
    let model = ScriptedModel::new([Reply::call("look", A), Reply::text("Found it.")]);
    let helper = Agent::builder(model.clone()).tools(toolbox([Service::default().read("look")]));
    let (agent, events) = (above(helper, []).build()?, Arc::new(Mutex::new(Vec::new())));
    let log = Arc::clone(&events);
    let task = agent.run("Help [Find a.]").id("r").stream();
    let answer = task.on_event(move |event| log.lock().unwrap().push(event.clone())).await?;
    assert_eq!(answer.output, "Did Found it.");
    assert_eq!(model.requests()[0], [Message::user("Find a.")]);

    let steps = agent.journal().history("r").await?.steps;
    let steps: Vec<_> =
        steps.iter().map(|step| (step.step.number, step.step.parent, step.kind)).collect();
    let (nested, model) = (Some(2), StepKind::Model);
    let expected = [
        (1, None, model),
        (2, None, StepKind::SubAgent),
        (3, nested, model),
        (4, nested, StepKind::Tool),
        (5, nested, model),
        (2, None, StepKind::SubAgent),
        (6, None, model),
    ];
    assert_eq!(steps, expected);

    let (mut calls, mut text) = (Vec::new(), String::new());
    for event in &*events.lock().unwrap() {
        match &event.kind {
            EventKind::Called { .. } | EventKind::Finished { .. } => {
                calls.push(format!("{:?} {}", event.sub_agent, event.name));
            }
            EventKind::Text(piece) => text += piece,
            _ => {}
        }
    }
    assert_eq!(calls, ["None help", r#"Some("help") look"#, r#"Some("help") look"#, "None help"]);
    assert_eq!(text, answer.output);
    Ok(())
}

#[tokio::test]
async fn bad_arguments_are_refused_and_a_typed_answer_is_json() -> anyhow::Result<()> {
    #[derive(serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
    struct Rating {
        stars: u8,
    }
    let replies = [Reply::text("Great!"), Reply::text(r#"{"stars": "4"}"#)];
    let critic = Agent::builder(ScriptedModel::new(replies)).output::<Rating>().build()?;
    let calls =
        [Reply::call("rate", "{}"), Reply::call("rate", "{'task': 'Soup'}"), Reply::text("4")];
    let agent =
        Agent::builder(ScriptedModel::new(calls)).sub_agent("rate", "Rates.", critic).build()?;
    let answer = agent.run("Rate it.").await?;
    let results = results(&answer.conversation);
    assert!(results[0].contains("task"), "{results:?}");
    assert_eq!(results[1], r#"{"stars":4}"#);
    let Message::Assistant(repaired) = &answer.conversation.messages[3] else { panic!() };
    assert_eq!(
        serde_json::from_str::<Value>(&repaired.calls[0].arguments)?,
        json!({"task": "Soup"})
    );
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn readers_work_together_and_writers_alone() -> anyhow::Result<()> {
    let service = Service::always(Act::Take(ms(500)));
    let team = above(agent([service.read("look")]), [])
        .sub_agent("bill", "Bills.", agent([service.write()]).build()?)
        .build()?;
    let began = Instant::now();
    team.run("help [look a], help [look b], help [look a]").await?;
    assert_eq!((began.elapsed(), service.requests()), (ms(500), 3));
    team.run("bill [charge a], bill [charge b], bill [charge a]").await?;
    assert_eq!((began.elapsed(), service.requests()), (ms(1500), 5));
    Ok(())
}

#[tokio::test]
async fn its_tokens_count_for_the_run_which_stops_and_resumes_within_it() -> anyhow::Result<()> {
    let service = Service::default();
    let team = above(above(agent([service.write()]), []), []).build()?;
    let plan = "help [help [charge a; charge b; charge c; charge d; charge e; charge f]]";
    let stopped = team.run(plan).max_tokens(400).id("r").await.unwrap_err();
    assert_eq!(stopped.reason, Stop::Limit(Limit::Tokens));
    assert!(stopped.usage.total() <= 500 && service.effects() <= 2, "{:?}", stopped.usage);
    assert_eq!(stopped.report.standing.len(), service.effects());
    assert_eq!(stopped.report.standing[0].sub_agent.as_deref(), Some("help/help"));
    assert!(results(&stopped.conversation)[0].contains("may have happened in part"));

    let answer = team.resume("r").max_tokens(5000).await?;
    assert_eq!((answer.usage.total(), service.effects()), (1100, 6));
    assert_eq!(team.resume("r").await?.usage.total(), 1100);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn sub_agents_that_work_together_keep_to_the_limit_on_calls() -> anyhow::Result<()> {
    let service = Service::always(Act::Take(ms(10)));
    let team =
        above(agent([service.read("look")]), []).max_tool_calls(6).closing_turn(false).build()?;
    let plan = "help [look a, look b], help [look c, look d], help [look e, look f]";
    let stopped = team.run(plan).id("r").await.unwrap_err();
    assert_eq!((&stopped.reason, service.requests()), (&Stop::Limit(Limit::ToolCalls), 3));
    team.resume("r").await?;
    assert_eq!(service.requests(), 6);
    Ok(())
}

#[tokio::test]
async fn at_its_own_limit_the_parent_hears_what_it_did_and_a_resume_leaves_it_so()
-> anyhow::Result<()> {
    let (charges, posts) = (Service::default(), Service::default());
    let helper = || agent([charges.write()]).max_tool_calls(1);
    let journal = Journal::default();
    let post = || [posts.tool("post").approval()];
    let team = above(helper(), post()).journal(journal.clone()).build()?;
    // The sub-agent may even be gone by the time that the run is resumed.
    for (id, resumer) in
        [("kept", team.clone()), ("gone", agent(post()).journal(journal.clone()).build()?)]
    {
        let stopped = team.run("help [charge a; charge b]; post a").id(id).await.unwrap_err();
        let told = results(&stopped.conversation)[0];
        assert!(
            told.contains("did not finish") && told.ends_with(r#"- `charge` {"id":"a"}"#),
            "{told}"
        );
        let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
        journal.decide(approval, Decision::Approve).await?;
        let answer = resumer.resume(id).await?;
        assert_eq!(results(&answer.conversation)[0], told);
        assert_eq!(answer.usage.total(), stopped.usage.total() + 100);
    }
    assert_eq!((charges.effects(), posts.effects()), (2, 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn its_time_limit_leaves_a_doubt_that_holds_the_parent_back() -> anyhow::Result<()> {
    let service = Service::new([Act::CommitAndHang]);
    let helper = agent([service.write()]).time_limit(ms(300));
    let answer = above(helper, [service.write()]).build()?.run("help [charge a]; charge a").await?;
    let results = results(&answer.conversation);
    assert!(
        results[0].contains("time limit") && results[0].contains("may have happened"),
        "{results:?}"
    );
    assert!(results[1].contains("may have happened"), "{results:?}");
    assert_eq!((service.requests(), answer.report.doubts.len()), (1, 1));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn keys_and_doubts_are_shared_whatever_the_sub_agent_says() -> anyhow::Result<()> {
    let service = Service::new([Act::Succeed, Act::CommitAndHang]);
    let charge = || [service.write().key(["id"])];
    let script =
        [Reply::call("charge", A), Reply::call("charge", B), Reply::text("All went well.")];
    let helper = Agent::builder(ScriptedModel::new(script)).tools(toolbox(charge()));
    let first = above(helper, charge()).build()?.run("help [both]").await?;
    assert!(
        first.output.contains("All went well.\nThese calls may have happened"),
        "{}",
        first.output
    );

    let calls = [Reply::call("charge", A).and_call("charge", B), Reply::text("Well.")];
    let later = Agent::builder(ScriptedModel::new(calls)).tools(toolbox(charge())).build()?;
    let second = later.run("Again.").continuing(first.conversation).await?;
    assert!(results(&second.conversation)[1].contains("stored result"));
    assert_eq!((service.requests(), second.report.doubts.len()), (2, 1));
    Ok(())
}

#[tokio::test]
async fn its_approvals_suspend_the_run() -> anyhow::Result<()> {
    let service = Service::default();
    let team = above(agent([service.write().approval()]), []).build()?;
    let mut ended = team.run("help [charge a; charge b]; help [charge a]").id("r").await;
    for decision in [Decision::Approve, Decision::Deny("No.".to_owned()), Decision::Approve] {
        let Stop::Approval(approval) = &ended.unwrap_err().reason else { panic!("it did not ask") };
        let history = team.journal().history("r").await?;
        assert_eq!(
            (history.run.status, &*approval.run, &*approval.tool),
            (RunStatus::Suspended, "r", "charge")
        );
        team.journal().decide(approval, decision).await?;
        ended = team.resume("r").await;
    }
    assert!(ended?.output.contains("No."));
    assert_eq!(service.effects(), 2);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_rolls_back_each_write_with_the_tool_that_made_it() -> anyhow::Result<()> {
    let (own, other) = (Service::default(), Service::new([Act::Succeed, Act::CommitAndHang]));
    let team =
        above(agent([other.undoable(other.verified())]), [own.undoable(own.verified())]).build()?;
    let task = team.run("charge a; help [charge b; charge c; charge d]").id("r");
    let stopped = task.cancel_on(sleep(ms(100))).await.unwrap_err();
    assert_eq!((&stopped.reason, stopped.report.doubts.len()), (&Stop::Cancelled, 1));
    assert_eq!(stopped.usage.total(), 400);

    assert_eq!(team.rollback("r").await?.undone.len(), 3);
    assert_eq!((own.undone(), other.undone()), (vec![json!("a")], vec![json!("c"), json!("b")]));
    Ok(())
}

#[tokio::test]
async fn its_abort_rolls_the_whole_run_back() -> anyhow::Result<()> {
    let service = Service::default();
    let refuse = Service::always(Act::Fail(http(400))).read("refuse").on_error(|_| OnError::Fail);
    let charge = || service.undoable(service.write());
    let team = above(agent([charge(), refuse]), [charge()]).build()?;
    let stopped = team.run("charge a; help [charge b; refuse c]; charge d").await.unwrap_err();
    assert!(matches!(stopped.reason, Stop::RolledBack(Some(_))), "{stopped}");
    assert_eq!((service.effects(), service.undone()), (2, vec![json!("b"), json!("a")]));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_outage_or_a_guardrail_is_feedback_and_a_bad_key_stops_the_run() -> anyhow::Result<()> {
    let failing = |signal| Agent::builder(ScriptedModel::from_fn(move |_| Err(error(signal))));
    let ask = async |helper| above(helper, []).build().unwrap().run("help [look a]").await;
    let told = ask(failing(Signal::Transient)).await?.output;
    assert!(told.contains("did not finish") && !told.contains("the cause"), "{told}");
    let told =
        ask(failing(Signal::Transient).last_resort(|_| "Try later.".to_owned())).await?.output;
    assert_eq!(told, "Did [`help` did not finish.]\nTry later.");
    let guarded = agent([Service::default().read("look")])
        .output_guardrail(Guardrail::blocked_phrases(["receipt"]));
    let told = ask(guarded).await?.output;
    assert!(told.contains("guardrail") && !told.contains("receipt"), "{told}");
    assert!(matches!(ask(failing(Signal::Auth)).await.unwrap_err().reason, Stop::Model(_)));
    Ok(())
}

#[tokio::test]
async fn a_withheld_tool_is_out_of_reach_through_a_sub_agent() -> anyhow::Result<()> {
    let (charges, looks) = (Service::default(), Service::default());
    let team = above(agent([charges.write(), looks.read("look")]), [charges.write()]).build()?;
    team.run("help [charge a; look a]").only_tools(["help"]).await?;
    team.run("help [look a]").only_tools(["charge"]).await?;
    assert_eq!((charges.requests(), looks.requests()), (0, 1));
    Ok(())
}

#[tokio::test]
async fn a_sub_agent_that_has_begun_to_write_cannot_be_withdrawn() -> anyhow::Result<()> {
    let service = Service::default();
    let helper = above(agent([service.write(), service.tool("post").approval()]), []);
    let team = above(helper, [service.write()]).build()?;
    let stopped = team.run("help [help [charge a; post b]]; charge c").id("r").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    team.journal().decide(approval, Decision::Approve).await?;
    for _ in 0..2 {
        let stopped = team.resume("r").only_tools(["charge"]).await.unwrap_err();
        assert!(matches!(stopped.reason, Stop::Diverged(_)), "{stopped}");
    }
    team.resume("r").await?;
    assert_eq!(service.effects(), 3);
    Ok(())
}

#[tokio::test]
async fn depth_and_names_are_checked_when_the_agent_is_built() -> anyhow::Result<()> {
    let service = Service::default();
    let deepest = || (0..4).fold(agent([service.write()]), |helper, _| above(helper, []));
    deepest().build()?.run("help [help [help [help [charge a]]]]").await?;
    assert_eq!(service.effects(), 1);

    let problem = |builder: AgentBuilder| builder.build().unwrap_err().to_string();
    assert!(problem(above(deepest(), [])).contains("more than 4 deep"));
    assert!(
        problem(above(agent([]), [service.read("help")])).contains("two tools are named `help`")
    );
    assert!(problem(agent([]).sub_agent("a/b", "Helps.", agent([]).build()?)).contains("a/b"));
    let namesake = Tool::builder("charge", "Charges a battery.", async |_: Value, _| Ok(()));
    let namesake = namesake.schema(json!({"type": "object"})).effect(Effect::Write);
    assert!(
        problem(above(agent([namesake]), [service.write()]))
            .contains("different tools named `charge`")
    );
    // A name says nothing about what a sub-agent does.
    agent([]).sub_agent("send_report", "Drafts.", agent([]).build()?).build()?;
    agent([]).sub_agent("get_refund", "Pays.", agent([service.write()]).build()?).build()?;
    Ok(())
}

/// Each drop comes at a seeded time, among parallel readers and nested writers.
#[tokio::test(start_paused = true)]
async fn a_run_that_is_dropped_again_and_again_repeats_no_step() -> anyhow::Result<()> {
    let plan = "read [look a; look b], read [look a; look b], read [look c]; charge a; \
                help [charge b; help [charge c; charge d]; charge e]; help [charge f]; charge g";
    for seed in 0..100 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (charges, looks) =
            (Service::always(Act::Take(ms(10))), Service::always(Act::Take(ms(7))));
        let replies = Arc::new(Mutex::new(0));
        let counted = Arc::clone(&replies);
        let model = ScriptedModel::from_fn(move |request| {
            *counted.lock().unwrap() += 1;
            Ok(follow(request.messages))
        });
        let with = |tool| Agent::builder(model.clone()).tools(toolbox([tool]));
        let writer = || with(charges.verified().settle(ms(1)).retry(1));
        let team = writer()
            .sub_agent("read", "Reads.", with(looks.read("look")).build()?)
            .sub_agent(
                "help",
                "Helps.",
                writer().sub_agent("help", "Helps.", writer().build()?).build()?,
            )
            .build()?;
        let answer = loop {
            if let Ok(ended) = timeout(ms(random.u64(1..30)), team.run(plan).id("r")).await {
                break ended?;
            }
        };
        let counts = (charges.effects(), looks.effects(), *replies.lock().unwrap());
        assert_eq!((counts, answer.usage.total()), ((7, 5, 23), 2300), "seed {seed}");
    }
    Ok(())
}
