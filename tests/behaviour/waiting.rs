//! A user who writes while a call awaits approval.

use resilience::journal::RunStatus;
use resilience::model::{Message, Model, Reply, Request, ScriptedModel};
use resilience::{
    Agent, AgentBuilder, Answer, Approval, Conversation, Decision, Guardrail, Stop, Stopped,
    ToolError,
};

use crate::approval::{order, results};
use crate::service::{Act, Service, secs, toolbox};

/// Answers `pay a b` with a call for each letter, other words with an echo, and results with `Done.`
pub(crate) struct Clerk;

impl Model for Clerk {
    fn name(&self) -> &str {
        "clerk"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let Some(Message::User { text, .. }) = request.messages.last() else {
            return Ok(Reply::text("Done."));
        };
        let pay = |turn: Reply, id| turn.and_call("charge", order(id, 1));
        Ok(match text.strip_prefix("pay ") {
            Some(ids) => ids.split(' ').fold(Reply::default(), pay),
            None => Reply::text(format!("You said {text}")),
        })
    }
}

/// The tool has no key, so only the approval keeps it from paying twice.
pub(crate) fn desk(service: &Service) -> AgentBuilder {
    Agent::builder(Clerk).tools(toolbox([service.write().approval()]))
}

fn saved(ending: &Result<Answer, Stopped>) -> Conversation {
    let conversation =
        ending.as_ref().map_or_else(|stopped| &stopped.conversation, |answer| &answer.conversation);
    serde_json::from_str(&serde_json::to_string(conversation).unwrap()).unwrap()
}

fn said(conversation: &Conversation) -> Vec<&str> {
    let said = conversation.messages.iter().filter_map(|message| match message {
        Message::User { text, .. } => Some(text.as_str()),
        _ => None,
    });
    said.collect()
}

pub(crate) async fn pending(agent: &Agent) -> Vec<Approval> {
    let mut pending = Vec::new();
    for run in agent.journal().runs().await.unwrap() {
        pending.extend(agent.journal().history(&run.id).await.unwrap().approvals());
    }
    pending
}

#[tokio::test(start_paused = true)]
async fn the_user_is_answered_and_the_one_approval_pays_once() {
    for resumed in ["first", "second", "third"] {
        let service = Service::default();
        let agent = desk(&service).build().unwrap();
        let first = agent.run("pay a").id("first").await;
        let [request] = &pending(&agent).await[..] else { panic!() };

        let second = agent.run("hello").id("second").continuing(saved(&first)).await;
        assert_eq!(second.as_ref().unwrap().output, "You said hello");
        let third = agent.run("pay a").id("third").continuing(saved(&second)).await;
        assert_eq!(third.unwrap_err().reason, Stop::Approval(request.clone()));
        let fourth = agent.run("thanks").continuing(saved(&first)).await.unwrap();
        assert_eq!((&*fourth.output, &*fourth.run_id), ("You said thanks", "first"));
        assert_eq!(
            agent.resume(resumed).await.unwrap_err().reason,
            Stop::Approval(request.clone())
        );
        assert_eq!(pending(&agent).await, std::slice::from_ref(request));

        agent.journal().decide(request, Decision::Approve).await.unwrap();
        let answer = agent.resume(resumed).await.unwrap();
        assert_eq!(said(&answer.conversation), ["pay a", "hello", "pay a", "thanks"]);
        assert!(answer.conversation.messages.starts_with(&fourth.conversation.messages));
        assert_eq!(results(&answer.conversation.messages).last(), Some(&r#"{"receipt":1}"#));
        for run in agent.journal().runs().await.unwrap() {
            assert_eq!(run.status, RunStatus::Finished);
            assert_eq!(agent.resume(run.id).await.unwrap().conversation, answer.conversation);
        }
        assert_eq!(service.requests(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_conversation_from_before_the_decision_goes_on_from_where_its_run_is() {
    for is_resumed in [false, true] {
        let service = Service::default();
        let agent = desk(&service).build().unwrap();
        let first = agent.run("pay a").id("first").await;
        agent.journal().decide(&pending(&agent).await[0], Decision::Approve).await.unwrap();
        if is_resumed {
            agent.resume("first").await.unwrap();
        }
        let answer = agent.run("hello").id("second").continuing(saved(&first)).await.unwrap();
        assert_eq!(results(&answer.conversation.messages), [r#"{"receipt":1}"#]);
        assert_eq!(said(&answer.conversation), ["pay a", "hello"]);
        assert_eq!(agent.resume("second").await.unwrap().conversation, answer.conversation);
        assert_eq!(service.requests(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_waits_for_the_approved_call_that_is_under_way() {
    let service = Service::always(Act::Take(secs(1) / 2));
    let agent = desk(&service).build().unwrap();
    let first = agent.run("pay a").id("r").await;
    agent.journal().decide(&pending(&agent).await[0], Decision::Approve).await.unwrap();
    let message = agent.run("hello").continuing(saved(&first)).into_future();
    let (resumed, answer) = tokio::join!(biased; agent.resume("r").into_future(), message);
    let messages = answer.unwrap().conversation.messages;
    assert!(messages.starts_with(&resumed.unwrap().conversation.messages));
    assert_eq!(service.requests(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_message_keeps_to_the_tools_of_its_own_task() {
    let service = Service::default();
    let agent = desk(&service).build().unwrap();
    let first = agent.run("pay a b").id("r").await;
    agent.run("pay c").only_tools([""; 0]).continuing(saved(&first)).await.unwrap();
    let requests = pending(&agent).await;
    for request in &requests {
        agent.journal().decide(request, Decision::Approve).await.unwrap();
    }
    agent.resume("r").await.unwrap();
    assert_eq!((requests.len(), service.requests()), (2, 2));
}

#[tokio::test(start_paused = true)]
async fn a_message_is_kept_until_a_sub_agent_has_its_approval() {
    let service = Service::default();
    let delegation = Reply::call("billing", r#"{"task": "pay a"}"#);
    let model = ScriptedModel::new([delegation, Reply::text("Paid."), Reply::text("Hello.")]);
    let agent =
        Agent::builder(model).sub_agent("billing", "Pays.", desk(&service).build().unwrap());
    let agent = agent.build().unwrap();
    let first = agent.run("pay a").id("r").await;
    let second = agent.run("hello").continuing(saved(&first)).await;
    assert_eq!(second.unwrap_err().reason, first.unwrap_err().reason);

    let [request] = &pending(&agent).await[..] else { panic!() };
    agent.journal().decide(request, Decision::Approve).await.unwrap();
    let answer = agent.resume("r").await.unwrap();
    assert_eq!((said(&answer.conversation), &*answer.output), (vec!["pay a", "hello"], "Hello."));
    assert_eq!(service.requests(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_limit_neither_loses_a_message_nor_repeats_an_approved_call() {
    for (steps, calls) in [(1, 9), (2, 9), (3, 9), (9, 1), (9, 2)] {
        let service = Service::default();
        let agent = desk(&service).max_steps(steps).max_tool_calls(calls).build().unwrap();
        let first = agent.run("pay a b").id("r").await;
        let (mut approved, messages) = (0, ["pay a b", "pay c", "hello"]);
        for message in &messages[1..] {
            _ = agent.run(message).continuing(saved(&first)).await;
        }
        for _ in 0..12 {
            for request in pending(&agent).await {
                agent.journal().decide(&request, Decision::Approve).await.unwrap();
                approved += 1;
            }
            _ = agent.resume("r").await;
        }
        let answer = agent.resume("r").await.unwrap();
        assert_eq!(said(&answer.conversation), messages, "{steps} steps, {calls} calls");
        assert_eq!((approved, service.requests()), (3, 3), "{steps} steps, {calls} calls");
    }
}

#[tokio::test(start_paused = true)]
async fn a_blocked_message_or_reply_does_not_keep_the_approved_call_from_running() {
    let service = Service::default();
    let agent = (desk(&service).input_guardrail(Guardrail::blocked_phrases(["rude"])))
        .output_guardrail(Guardrail::blocked_phrases(["private"]));
    let agent = agent.build().unwrap();
    let first = agent.run("pay a").id("r").await;
    for message in ["rude", "private"] {
        let stopped = agent.run(message).continuing(saved(&first)).await.unwrap_err();
        assert!(matches!(stopped.reason, Stop::Guardrail(_)), "{stopped}");
    }
    agent.journal().decide(&pending(&agent).await[0], Decision::Approve).await.unwrap();
    let answer = agent.resume("r").await.unwrap();
    assert_eq!((said(&answer.conversation), service.effects()), (vec!["pay a", "private"], 1));
}

#[tokio::test(start_paused = true)]
async fn a_chat_goes_on_by_itself_once_its_run_is_rolled_back_or_gone() {
    let service = Service::default();
    let agent = desk(&service).build().unwrap();
    let first = agent.run("pay a").id("r").await;
    agent.rollback("r").await.unwrap();
    for agent in [agent, desk(&service).build().unwrap()] {
        let answer = agent.run("hello").id("next").continuing(saved(&first)).await.unwrap();
        assert_eq!((&*answer.run_id, said(&answer.conversation)), ("next", vec!["pay a", "hello"]));
    }
}

#[tokio::test(start_paused = true)]
async fn any_order_of_messages_decisions_and_resumes_loses_nothing_and_pays_each_approval_once() {
    for seed in 0..300 {
        let (mut random, service) = (fastrand::Rng::with_seed(seed), Service::default());
        let agent = desk(&service).build().unwrap();
        let (mut written, mut approved) = (vec!["pay a b"], 0);
        let mut ending = agent.run(written[0]).await;
        let run_of = |ending: &Result<Answer, Stopped>| match ending {
            Ok(answer) => answer.run_id.clone(),
            Err(stopped) if matches!(stopped.reason, Stop::Approval(_)) => stopped.run_id.clone(),
            Err(stopped) => panic!("seed {seed}: {stopped}"),
        };
        for turn in 0.. {
            let open = pending(&agent).await;
            let mut calls = Vec::from_iter(open.iter().map(|request| &request.arguments));
            calls.sort();
            assert!(calls.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}: {open:?}");
            let action = if turn < 12 { random.u8(..3) } else { 1 };
            if action == 0 {
                written
                    .push(random.choice(["hi", "pay a", "pay b c", "pay c a", "pay a a"]).unwrap());
                ending = agent.run(written[written.len() - 1]).continuing(saved(&ending)).await;
            }
            if let Some(request) = random.choice(&open).filter(|_| action == 1) {
                let decision =
                    if random.bool() { Decision::Approve } else { Decision::Deny(String::new()) };
                approved += usize::from(decision == Decision::Approve);
                agent.journal().decide(request, decision).await.unwrap();
            }
            if action == 2 || turn >= 12 {
                ending = agent.resume(run_of(&ending)).await;
            }
            assert_eq!(said(&saved(&ending)), written, "seed {seed}");
            if turn >= 12 && open.is_empty() && pending(&agent).await.is_empty() {
                break;
            }
        }
        assert!(ending.is_ok() && service.requests() == approved, "seed {seed}: {ending:?}");
    }
}
