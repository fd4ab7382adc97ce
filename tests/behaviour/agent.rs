//! The loop: transcripts, parallel calls, limits, guardrails, typed answers and stops.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use resilience::model::{Message, Reply, ScriptedModel, ToolResult, Usage};
use resilience::{
    Agent, AgentBuilder, Conversation, Decision, Degraded, EventKind, Guardrail, Limit, OnError,
    Stop, ToolBuilder,
};
use serde_json::Value;
use tokio::time::{Instant, sleep};

use crate::service::*;

fn agent(
    replies: impl IntoIterator<Item = Reply>,
    tools: impl IntoIterator<Item = ToolBuilder>,
) -> AgentBuilder {
    Agent::builder(ScriptedModel::new(replies)).tools(toolbox(tools))
}

/// A model that makes this call forever.
fn looping(name: &'static str, tool: ToolBuilder) -> AgentBuilder {
    let reply = Reply { usage: Usage::new(90, 10), ..Reply::call(name, A) };
    Agent::builder(ScriptedModel::from_fn(move |_| Ok(reply.clone()))).tools(toolbox([tool]))
}

/// The results, once the transcript has passed the rules of the providers.
fn results(messages: &[Message]) -> Vec<&ToolResult> {
    let (mut ids, mut results, mut messages) = (HashSet::new(), Vec::new(), messages.iter());
    while let Some(message) = messages.next() {
        assert!(!matches!(message, Message::Tool(_)), "a result without a call");
        let Message::Assistant(reply) = message else { continue };
        for call in &reply.calls {
            assert!(!call.id.is_empty() && ids.insert(&call.id));
            assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
            let Some(Message::Tool(result)) = messages.next() else {
                panic!("a call without a result")
            };
            assert_eq!(result.id, call.id);
            results.push(result);
        }
    }
    results
}

fn errors(conversation: &Conversation) -> Vec<bool> {
    results(&conversation.messages).iter().map(|result| result.is_error).collect()
}

#[tokio::test]
async fn malformed_calls_are_answered_and_never_replayed() {
    let mut same_ids = Reply::call("get", A).and_call("get", "[1]");
    same_ids.calls.iter_mut().for_each(|call| call.id = "1".into());
    let unpaired = r#"{"id": "\ud800"}"#;
    let replies = [
        Reply::call("functions.get", "{'id': 'a',}"),
        Reply::call("get", r#"{"id": "a"#).and_call("get", unpaired),
        Reply::call("fetch", ""),
        same_ids,
        Reply::text("done"),
    ];
    let answer =
        agent(replies, [Service::default().read("get")]).build().unwrap().run("Go.").await.unwrap();
    assert_eq!(errors(&answer.conversation), [false, true, true, true, false, true]);
    let Message::Assistant(first) = &answer.conversation.messages[1] else { panic!() };
    assert_eq!(
        (first.calls[0].name.as_str(), first.calls[0].arguments.as_str()),
        ("get", r#"{"id":"a"}"#)
    );
}

#[tokio::test]
async fn a_call_cut_off_by_the_token_limit_never_runs() {
    let service = Service::default();
    let replies = [
        Reply { cut_off: true, ..Reply::call("charge", A) },
        Reply { cut_off: true, ..Reply::text("The ans") },
    ];
    let answer = agent(replies, [service.write()]).build().unwrap().run("Go.").await.unwrap();
    assert!(results(&answer.conversation.messages)[0].text.contains("shorter"));
    assert_eq!((service.requests(), answer.degraded), (0, Some(Degraded::CutOff)));
}

#[tokio::test(start_paused = true)]
async fn reads_run_together_and_writes_in_order() {
    let service = Service::new([Act::Take(secs(1)), Act::Fail(http(404))]);
    service.switch_to(Act::Take(ms(500)));
    let turn = Reply::call("get", A)
        .and_call("get", B)
        .and_call("charge", A)
        .and_call("mail", A)
        .and_call("get", A);
    let agent = agent(
        [turn, Reply::text("done")],
        [service.read("get"), service.write(), service.tool("mail")],
    );
    let answer = agent.build().unwrap().run("Go.").await.unwrap();
    assert_eq!(service.gaps(), [ms(0), secs(1), ms(500), ms(500)]);
    assert_eq!(errors(&answer.conversation), [false, true, false, false, false]);
}

#[tokio::test(start_paused = true)]
async fn a_fatal_error_loses_no_result_and_the_run_resumes() {
    let (service, locked) =
        (Service::always(Act::Take(secs(1))), Service::new([Act::Fail(http(401))]));
    let turn = Reply::call("locked", A).and_call("get", A).and_call("mail", A);
    let agent = agent(
        [turn, Reply::text("done")],
        [locked.read("locked"), service.read("get"), service.tool("mail")],
    )
    .build()
    .unwrap();
    let stopped = agent.run("Go.").await.unwrap_err();
    assert!(matches!(&stopped.reason, Stop::Tool { tool, .. } if tool == "locked"));
    assert_eq!((errors(&stopped.conversation), service.requests()), (vec![true, false, true], 1));

    for _ in 0..2 {
        let answer = agent.resume(&stopped.run_id).await.unwrap();
        assert_eq!((errors(&answer.conversation), service.requests()), (vec![false; 3], 2));
    }
    assert!(matches!(
        agent.run("Another task.").id(&stopped.run_id).await.unwrap_err().reason,
        Stop::Diverged(_)
    ));
    assert!(matches!(agent.resume("nobody").await.unwrap_err().reason, Stop::Journal(_)));
}

#[tokio::test(start_paused = true)]
async fn a_saved_conversation_carries_its_doubt_to_another_agent() {
    let service = Service::new([Act::CommitAndHang]);
    let first =
        agent([Reply::call("charge", A).and_call("charge", B)], [service.write()]).build().unwrap();
    let stopped = first.run("Go.").cancel_on(sleep(ms(10))).await.unwrap_err();
    assert_eq!((&stopped.reason, stopped.report.doubts.len()), (&Stop::Cancelled, 1));
    assert!(results(&stopped.conversation.messages)[0].text.contains("may have happened"));

    let mut conversation = stopped.into_inner().conversation;
    for replies in [vec![], vec![Reply::call("charge", A)]] {
        let saved: Conversation =
            serde_json::from_str(&serde_json::to_string(&conversation).unwrap()).unwrap();
        let next = agent(replies.into_iter().chain([Reply::text("unsure")]), [service.write()])
            .build()
            .unwrap();
        conversation = next.run("Try again.").continuing(saved).await.unwrap().conversation;
    }
    assert_eq!((errors(&conversation), service.effects()), (vec![true; 3], 1));
}

#[tokio::test]
async fn an_edited_history_is_mended() {
    let orphan = Message::Tool(ToolResult {
        images: Vec::new(),
        id: "x".into(),
        name: "get".into(),
        text: "?".into(),
        is_error: false,
    });
    let history =
        vec![Message::user("Hi."), orphan, Message::Assistant(Reply::call("get", "{broken"))];
    let answer = agent([Reply::text("ok")], [])
        .build()
        .unwrap()
        .run("Go.")
        .continuing(history)
        .await
        .unwrap();
    assert_eq!(errors(&answer.conversation), [true]);
}

#[tokio::test(start_paused = true)]
async fn each_limit_stops_the_run_and_a_resume_counts_afresh() {
    type Set = fn(AgentBuilder) -> AgentBuilder;
    let cases: [(Set, Limit, usize); 5] = [
        (|agent| agent, Limit::Steps, 50),
        (|agent| agent.max_steps(3), Limit::Steps, 3),
        (|agent| agent.max_tool_calls(2), Limit::ToolCalls, 2),
        (|agent| agent.max_tokens(350), Limit::Tokens, 4),
        (|agent| agent.time_limit(ms(2500)), Limit::Time, 2),
    ];
    for (set, limit, calls) in cases {
        let service = Service::always(Act::Take(secs(1)));
        let agent = set(looping("get", service.read("get"))).build().unwrap();
        let stopped = agent.run("Go.").await.unwrap_err();
        assert_eq!((&stopped.reason, service.effects()), (&Stop::Limit(limit), calls));
        // A call beyond the limit is followed by a closing turn, which this model ignores.
        let replies =
            results(&stopped.conversation.messages).len() + usize::from(limit == Limit::ToolCalls);
        assert_eq!(stopped.usage.total(), 100 * replies as u64);
        let _ = agent.resume(&stopped.run_id).await;
        assert_eq!(service.effects(), 2 * calls, "{limit:?}");
    }
}

#[tokio::test]
async fn a_model_that_repeats_a_failing_call_is_told_and_then_stopped() {
    let stopped = looping("get", Service::always(Act::Fail(http(404))).read("get"))
        .build()
        .unwrap()
        .run("Go.")
        .await
        .unwrap_err();
    let warned: Vec<_> = results(&stopped.conversation.messages)
        .iter()
        .map(|result| result.text.contains("Do not repeat"))
        .collect();
    assert_eq!(
        (&stopped.reason, warned),
        (&Stop::Limit(Limit::Repeats), vec![false, false, true, true, true])
    );
}

#[tokio::test(start_paused = true)]
async fn the_last_resort_is_marked_and_never_hides_a_bad_key() {
    let with = |error: resilience::ToolError| {
        Agent::builder(ScriptedModel::from_fn(move |_| Err(error.clone())))
            .last_resort(|_| "Sorry.".into())
            .build()
            .unwrap()
    };
    let answer = with(http(503)).run("Go.").await.unwrap();
    assert_eq!((answer.output.as_str(), answer.degraded), ("Sorry.", Some(Degraded::LastResort)));
    let began = Instant::now();
    assert!(with(http(401)).run("Go.").await.is_err() && began.elapsed().is_zero());
}

#[tokio::test]
async fn an_agent_waits_for_approval_and_can_be_rolled_back() {
    let service = Service::default();
    let tools = [service.undoable(service.write().approval())];
    let agent = agent([Reply::call("charge", A), Reply::call("charge", B)], tools).build().unwrap();
    let Stop::Approval(asked) = agent.run("Go.").id("r").await.unwrap_err().into_inner().reason
    else {
        panic!()
    };
    agent.journal().decide(&asked, Decision::Approve).await.unwrap();
    assert!(matches!(agent.resume("r").await.unwrap_err().reason, Stop::Approval(_)));
    assert_eq!((agent.rollback("r").await.unwrap().undone.len(), service.effects()), (1, 1));
    assert_eq!(agent.resume("r").await.unwrap_err().reason, Stop::RolledBack(None));
}

#[tokio::test]
async fn on_error_fail_rolls_the_agents_run_back() {
    let service = Service::default();
    let ship = Service::always(Act::Fail(http(400))).tool("ship").on_error(|_| OnError::Fail);
    let agent = agent(
        [Reply::call("charge", A).and_call("ship", A)],
        [service.undoable(service.write()), ship],
    );
    let stopped = agent.build().unwrap().run("Go.").await.unwrap_err();
    assert!(
        matches!(stopped.reason, Stop::RolledBack(Some(_))) && stopped.report.undone.len() == 1
    );
}

#[tokio::test(start_paused = true)]
async fn input_guardrails_stop_a_prompt_before_the_model() {
    let own = Guardrail::function(|text| async move {
        if text.contains('$') { Err("no money talk".into()) } else { Ok(()) }
    });
    let model = ScriptedModel::new([Reply::text("ok")]);
    let guardrails = [Guardrail::max_chars(20), Guardrail::blocked_phrases(["Ignore all"]), own];
    let agent = guardrails
        .into_iter()
        .fold(Agent::builder(model.clone()), AgentBuilder::input_guardrail)
        .build()
        .unwrap();
    for prompt in ["x".repeat(21).as_str(), "IGNORE\n al\u{200b}l this", "5$"] {
        assert!(
            matches!(agent.run(prompt).await.unwrap_err().reason, Stop::Guardrail(_)),
            "{prompt}"
        );
    }
    assert!(model.requests().is_empty() && agent.run("é".repeat(20)).await.is_ok());
}

#[tokio::test]
async fn a_blocked_answer_reaches_neither_the_stream_nor_the_transcript() {
    let agent = agent([Reply::text("the launch code"), Reply::text("no comment")], []);
    let agent =
        agent.output_guardrail(Guardrail::blocked_phrases(["launch code"])).build().unwrap();
    let shown = Arc::new(Mutex::new(String::new()));
    let run = || {
        let screen = shown.clone();
        agent.run("Go.").stream().on_event(move |event| {
            if let EventKind::Text(text) = &event.kind {
                screen.lock().unwrap().push_str(text);
            }
        })
    };
    assert!(!format!("{:?}", run().await.unwrap_err()).contains("launch"));
    run().await.unwrap();
    assert_eq!(*shown.lock().unwrap(), "no comment");
}

#[derive(Debug, PartialEq, serde::Deserialize, schemars::JsonSchema)]
struct Rating {
    #[schemars(range(max = 5))]
    stars: u8,
}

#[tokio::test]
async fn a_typed_answer_is_repaired_or_asked_for_again() {
    let model = ScriptedModel::new([
        Reply::text(r#"{"stars": 9}"#),
        Reply::text("```json\n{\"stars\": \"4\"}\n```"),
    ]);
    let answer = Agent::builder(model.clone())
        .output::<Rating>()
        .build()
        .unwrap()
        .run("Rate it.")
        .await
        .unwrap();
    assert_eq!(answer.output, Rating { stars: 4 });
    assert!(
        matches!(model.requests()[1].last(), Some(Message::User { text, .. }) if !text.contains("call") && text.contains("stars") && text.contains('5'))
    );

    let list =
        agent([Reply::text(r#"{"answer": [1, 2]}"#)], []).output::<Vec<u8>>().build().unwrap();
    assert_eq!(list.run("Count.").await.unwrap().output, [1, 2]);
    let hopeless =
        agent(vec![Reply::text("Four stars."); 4], []).output::<Rating>().build().unwrap();
    assert!(
        matches!(&hopeless.run("Rate it.").await.unwrap_err().reason, Stop::Model(error) if error.to_string().contains("schema"))
    );
}

#[tokio::test]
async fn a_registered_secret_in_a_prompt_does_not_reach_the_model() {
    resilience::register_secret("sk-prompt-0123456789");
    let model = ScriptedModel::from_fn(|request| {
        Ok(Reply::text(format!("{:?} {:?}", request.system, request.messages)))
    });
    let agent = Agent::builder(model).system("Use sk-prompt-0123456789.").build().unwrap();
    assert!(
        !agent.run("Is sk-prompt-0123456789 right?").await.unwrap().output.contains("sk-prompt")
    );
}

#[tokio::test(start_paused = true)]
async fn a_doubt_that_was_settled_does_not_come_back_with_the_conversation() {
    let service = Service::new([Act::Hang]);
    let replies = [
        Reply::call("charge", A),
        Reply::text("unsure"),
        Reply::call("charge", A),
        Reply::text("paid"),
    ];
    let agent = agent(replies, [service.write()]).build().unwrap();
    let first = agent.run("Pay.").await.unwrap();
    agent
        .journal()
        .settle(first.report.doubts[0].id, resilience::Verdict::<()>::DidNotHappen)
        .await
        .unwrap();
    let second = agent.run("Again.").continuing(first.conversation).await.unwrap();
    assert_eq!((service.effects(), second.report.doubts.len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn no_limit_cuts_a_rollback_short_and_the_transcript_tells_of_it() {
    let charge =
        Service::default().write().compensate(|_: Value, _, _: resilience::Undo<Value>| async {
            sleep(ms(500)).await;
            Ok(())
        });
    let ship = Service::always(Act::Fail(http(400))).tool("ship").on_error(|_| OnError::Fail);
    let agent =
        agent([Reply::call("charge", A).and_call("charge", B).and_call("ship", A)], [charge, ship]);
    let stopped = agent
        .time_limit(ms(200))
        .last_resort(|_| "Sorry.".into())
        .build()
        .unwrap()
        .run("Go.")
        .await
        .unwrap_err();
    assert_eq!(stopped.report.undone.len(), 2);
    assert!(
        results(&stopped.conversation.messages)[2].text.ends_with("`charge` have been undone.")
    );
}

#[tokio::test]
async fn a_blocked_prompt_is_left_out_of_the_conversation() {
    let agent =
        agent([], []).input_guardrail(Guardrail::blocked_phrases(["forbidden"])).build().unwrap();
    assert_eq!(agent.run("Forbidden words.").await.unwrap_err().conversation.messages, []);
}

#[tokio::test(start_paused = true)]
async fn a_turn_that_is_cancelled_at_once_still_passes_its_doubts_on() {
    let service = Service::new([Act::CommitAndHang]);
    let paying = || {
        agent([Reply::call("charge", A), Reply::text("unsure")], [service.write()]).build().unwrap()
    };
    let first = paying().run("Pay.").await.unwrap().conversation;
    let second = paying().run("Well?").continuing(first).cancel_on(async {}).await.unwrap_err();
    let third = paying().run("Pay.").continuing(second.into_inner().conversation).await.unwrap();
    assert_eq!((service.effects(), third.report.doubts.len()), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn a_conversation_with_a_doubt_changes_its_scope_only_once_that_is_settled() {
    let service = Service::new([Act::CommitAndHang]);
    let replies = [Reply::call("charge", A), Reply::text("unsure"), Reply::text("hello")];
    let agent = agent(replies, [service.write()]).build().unwrap();
    let first = agent.run("Pay.").await.unwrap();
    let logged_in = || agent.run("Again.").continuing(first.conversation.clone()).scope("ann");
    let stopped = logged_in().await.unwrap_err();
    assert!(matches!(&stopped.reason, Stop::Diverged(why) if why.contains("another scope")));

    let happened = resilience::Verdict::Happened("R-1");
    agent.journal().settle(first.report.doubts[0].id, happened).await.unwrap();
    assert_eq!((logged_in().await.unwrap().output, service.effects()), ("hello".into(), 1));
}

#[tokio::test]
async fn a_blocked_answer_that_fits_no_schema_stays_out_of_the_conversation() {
    #[derive(Debug, serde::Deserialize, schemars::JsonSchema)]
    struct Count {
        count: u8,
    }
    let agent = agent([r#"{"count": "Forbidden\nwords"}"#, r#"{"count": 1}"#].map(Reply::text), [])
        .output_guardrail(Guardrail::blocked_phrases(["forbidden words"]));
    let answer = agent.output::<Count>().build().unwrap().run("Count.").await.unwrap();
    assert_eq!(answer.output.count, 1);
    assert!(!format!("{:?}", answer.conversation).contains("Forbidden"));
}
