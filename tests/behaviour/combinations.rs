//! Approvals and later messages, together with loops, limits, sub-agents, narrowed tools and long chats.

use resilience::journal::RunStatus;
use resilience::model::{Message, Reply, Request, ScriptedModel};
use resilience::{
    Agent, AgentBuilder, Answer, Conversation, Decision, Degraded, Guardrail, Limit, Signal, Stop,
    Stopped, ToolBuilder, ToolError,
};
use serde_json::json;

use crate::service::{Service, error, toolbox};

const PAY: &str = r#"charge {"id": "a-1", "amount": 250, "reason": "damaged"}"#;

/// Makes the calls that the user's lines spell out. It answers other words, and repeats results.
fn obey(request: Request<'_>) -> Result<Reply, ToolError> {
    if serde_json::to_string(request.messages).unwrap().len() > 30_000 {
        return Err(error(Signal::ContextOverflow));
    }
    Ok(match request.messages.last().unwrap() {
        Message::User { text, .. } if text == "filtered" => {
            return Err(error(Signal::ContentFilter));
        }
        Message::User { text, .. } if text.ends_with('}') => {
            let calls = text.lines().filter_map(|line| line.split_once(' '));
            calls.fold(Reply::default(), |reply, (name, arguments)| reply.and_call(name, arguments))
        }
        Message::Tool(_) if request.tools.is_empty() => Reply::text("Out of steps."),
        Message::Tool(result) => Reply::text(format!("Result: {}.", result.text)),
        _ => Reply::text("Hello."),
    })
}

fn charge(service: &Service) -> ToolBuilder {
    let text = json!({"type": "string"});
    let properties = json!({"id": text, "amount": {"type": "integer"}, "reason": text});
    let schema = json!({"type": "object", "properties": properties, "required": ["id"]});
    let is_large = async |call: serde_json::Value, _| Ok(call["amount"].as_u64() > Some(100));
    service.write().schema(schema).approval_if(is_large)
}

fn desk(service: &Service) -> AgentBuilder {
    let look =
        resilience::Tool::builder("look", "Looks.", async |_: serde_json::Value, _| Ok("same"));
    let look = look.schema(json!({"type": "object"})).effect(resilience::Effect::Read);
    Agent::builder(ScriptedModel::from_fn(obey)).tools(toolbox([charge(service), look]))
}

fn saved(ending: &Result<Answer, Stopped>) -> Conversation {
    let conversation =
        ending.as_ref().map_or_else(|stopped| &stopped.conversation, |answer| &answer.conversation);
    serde_json::from_str(&serde_json::to_string(conversation).unwrap()).unwrap()
}

/// Approves all that the run `r` asks about, and returns how many requests that was.
async fn approve_all(agent: &Agent) -> anyhow::Result<usize> {
    let requests = agent.journal().history("r").await?.approvals();
    for request in &requests {
        agent.journal().decide(request, Decision::Approve).await?;
    }
    Ok(requests.len())
}

#[tokio::test(start_paused = true)]
async fn a_reworded_call_beside_one_that_waits_pays_once() -> anyhow::Result<()> {
    let messages = [
        (r#"charge {"id": "a-1", "amount": 250, "reason": "broken"}"#, 1),
        (r#"charge {"id": "A1", "amount": 250}"#, 1),
        (r#"charge {"id": "a-1", "amount": 90, "reason": "It came damaged"}"#, 1),
        (r#"charge {"id": "b-2", "amount": 250, "reason": "damaged"}"#, 2),
        ("charge {\"id\": \"b-2\", \"amount\": 250}\ncharge {\"id\": \"a-1\", \"amount\": 300}", 2),
    ];
    for (message, payments) in messages {
        let service = Service::default();
        let agent = desk(&service).build()?;
        let first = agent.run(PAY).id("r").await;
        for _ in 0..2 {
            _ = agent.run(message).continuing(saved(&first)).await;
        }
        assert_eq!(approve_all(&agent).await?, payments, "{message}");
        let answer = agent.resume("r").await?;
        assert_eq!(agent.resume("r").await?.conversation, answer.conversation);
        assert_eq!(service.effects(), payments, "{message}");
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_model_that_means_a_further_call_gets_it() -> anyhow::Result<()> {
    let service = Service::default();
    let pay = |amount: u32| Reply::call("charge", json!({"id": "a-1", "amount": amount}));
    let model = ScriptedModel::new([
        pay(250),
        pay(300),
        pay(300),
        Reply::text("One."),
        Reply::text("Both."),
    ]);
    let agent = Agent::builder(model).tools(toolbox([charge(&service)])).build()?;
    let first = agent.run("Pay.").id("r").await;
    agent.run("And the second half.").continuing(saved(&first)).await.unwrap_err();
    assert_eq!(approve_all(&agent).await?, 2);
    assert_eq!((&*agent.resume("r").await?.output, service.effects()), ("Both.", 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_sub_agent_does_not_ask_again_for_its_parents_call() -> anyhow::Result<()> {
    let service = Service::default();
    let agent = desk(&service).sub_agent("billing", "Pays.", desk(&service).build()?).build()?;
    let first = agent.run(PAY).id("r").await;
    _ = agent.run(format!("billing {}", json!({"task": PAY}))).continuing(saved(&first)).await;
    assert_eq!(approve_all(&agent).await?, 1);
    agent.resume("r").await?;
    assert_eq!(service.effects(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_message_that_the_model_refuses_does_not_end_the_chat() -> anyhow::Result<()> {
    for (message, writes_again) in
        [("x".repeat(50_000), true), ("filtered".into(), true), ("x".repeat(50_000), false)]
    {
        let service = Service::default();
        let agent = desk(&service).build()?;
        let first = agent.run(PAY).id("r").await;
        let second = agent.run(&message).continuing(saved(&first)).await;
        assert!(matches!(second.as_ref().unwrap_err().reason, Stop::Model(_)));
        assert_eq!(agent.journal().history("r").await?.run.status, RunStatus::Suspended);
        if writes_again {
            assert_eq!(agent.run("hi").continuing(saved(&second)).await?.output, "Hello.");
        }
        approve_all(&agent).await?;
        let answer = agent.resume("r").await?;
        assert_eq!(agent.resume("r").await?.conversation, answer.conversation);
        assert!(answer.conversation.messages.contains(&Message::user(message)));
        assert_eq!(service.effects(), 1);
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_user_who_keeps_asking_is_no_loop() -> anyhow::Result<()> {
    let agent = desk(&Service::default()).build()?;
    let first = agent.run(PAY).id("r").await;
    for _ in 0..12 {
        let answer = agent.run("look {}").continuing(saved(&first)).await?;
        assert_eq!((&*answer.output, answer.degraded), ("Result: same.", None));
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn an_approved_call_runs_though_a_narrowed_turn_made_it_again() -> anyhow::Result<()> {
    let service = Service::default();
    let agent = desk(&service).build()?;
    let first = agent.run(PAY).id("r").await;
    _ = agent.run(PAY).only_tools(["look"]).continuing(saved(&first)).await;
    assert_eq!(approve_all(&agent).await?, 1);
    agent.resume("r").await?;
    assert_eq!(service.effects(), 1);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn resuming_by_a_messages_id_keeps_what_the_task_states() -> anyhow::Result<()> {
    let service = Service::default();
    let pay = |id: &str, amount: u32| Reply::call("charge", json!({"id": id, "amount": amount}));
    let model =
        ScriptedModel::new([pay("a", 250), Reply::text("Wait."), pay("b", 1), Reply::text("No.")]);
    let agent = Agent::builder(model).tools(toolbox([charge(&service)])).build()?;
    let first = agent.run("Pay.").id("r").await;
    agent.run("Well?").id("message").continuing(saved(&first)).await?;
    let request = &agent.journal().history("r").await?.approvals()[0];
    agent.journal().decide(request, Decision::Deny(String::new())).await?;
    agent.resume("message").only_tools([""; 0]).await?;
    assert_eq!(service.effects(), 0);
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn a_blocked_closing_answer_does_not_shift_later_replies() -> anyhow::Result<()> {
    let service = Service::default();
    let model = ScriptedModel::from_fn(|request| match request.messages {
        [.., Message::Tool(_)] if request.messages.len() < 8 && !request.tools.is_empty() => {
            Ok(Reply::call("missing", "{}"))
        }
        _ => obey(request),
    });
    let agent = Agent::builder(model).tools(toolbox([charge(&service)])).max_repeats(2);
    let agent = agent.output_guardrail(Guardrail::blocked_phrases(["out of steps"])).build()?;
    let first = agent.run(PAY).id("r").await;
    approve_all(&agent).await?;
    _ = agent.run(r#"charge {"id": "b", "amount": 1}"#).continuing(saved(&first)).await;
    _ = agent.resume("r").await;
    let messages = agent.resume("r").await?.conversation.messages;
    let replies = messages.iter().filter_map(|message| match message {
        Message::Assistant(reply) => reply.calls.first(),
        _ => None,
    });
    assert_eq!((replies.filter(|call| call.name == "charge").count(), service.effects()), (2, 2));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn one_email_for_each_task_of_a_sub_agent_is_a_loop() -> anyhow::Result<()> {
    let mail = Service::default();
    let clerk =
        Agent::builder(ScriptedModel::from_fn(obey)).tools(toolbox([mail.tool("send_email")]));
    let lead = ScriptedModel::from_fn(|request| {
        // Each task is worded anew.
        let task = format!(r#"send_email {}{{"id": "a"}}"#, " ".repeat(request.messages.len()));
        Ok(if request.tools.is_empty() {
            Reply::text("Stuck.")
        } else {
            Reply::call("clerk", json!({"task": task}))
        })
    });
    let agent = Agent::builder(lead).sub_agent("clerk", "Writes.", clerk.build()?).build()?;
    let answer = agent.run("Go.").await?;
    assert_eq!((answer.degraded, mail.effects()), (Some(Degraded::Limit(Limit::Repeats)), 10));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn the_model_hears_that_a_request_went_with_its_run() -> anyhow::Result<()> {
    let agent = desk(&Service::default()).build()?;
    let first = agent.run(PAY).id("r").await;
    let second = agent.run("hi").continuing(saved(&first)).await;
    agent.rollback("r").await?;
    let answer = agent.run("Well?").continuing(saved(&second)).await?;
    assert!(format!("{:?}", answer.conversation).contains("no call awaits approval any more"));
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn fresh_writes_do_not_excuse_the_same_email() -> anyhow::Result<()> {
    type Script = fn(usize) -> Reply;
    fn note(turn: usize) -> Reply {
        Reply::call("note", json!({"id": turn.to_string()}))
    }
    let scripts: [(Script, usize); 2] = [
        (|turn| note(turn).and_call("send_email", r#"{"id": "a"}"#), 5),
        (
            |turn| {
                if turn % 2 == 0 { note(turn) } else { Reply::call("send_email", r#"{"id": "a"}"#) }
            },
            10,
        ),
    ];
    for (script, sent) in scripts {
        let model = ScriptedModel::from_fn(move |request| {
            let turns =
                request.messages.iter().filter(|turn| matches!(turn, Message::Assistant(_)));
            Ok(if request.tools.is_empty() { Reply::text("Stuck.") } else { script(turns.count()) })
        });
        let (mail, notes) = (Service::default(), Service::default());
        let tools = [mail.tool("send_email"), notes.tool("note").effect(resilience::Effect::Write)];
        let answer = Agent::builder(model).tools(toolbox(tools)).build()?.run("Go.").await?;
        assert_eq!(
            (answer.degraded, mail.effects()),
            (Some(Degraded::Limit(Limit::Repeats)), sent)
        );
    }
    Ok(())
}

/// The note that stands in for the turns of `first` once the chat has outgrown them.
async fn note_after(agent: AgentBuilder, first: &str, tools: &[&str]) -> anyhow::Result<String> {
    let agent = agent.build()?;
    let mut chat = agent.run("hi").await?.conversation;
    let mut ending = agent.run(first).id("r").continuing(chat).await;
    for request in agent.journal().history("r").await?.approvals() {
        let edit = json!({"reason": "Half of it is what the policy allows for this", "id": "a-1", "amount": 125});
        agent.journal().decide(&request, Decision::Edit(edit.to_string())).await?;
        ending = agent.resume("r").await;
    }
    chat = ending?.conversation;
    chat.messages.extend(vec![Message::user("x".repeat(500)); 100]);
    Ok(agent.run("Recall.").only_tools(tools).continuing(chat).await?.output)
}

#[tokio::test(start_paused = true)]
async fn a_long_chat_recalls_withheld_edited_and_delegated_writes() -> anyhow::Result<()> {
    let recalling = |service: &Service| {
        let model = ScriptedModel::from_fn(|request| match (obey(request)?, request.messages) {
            (_, [_, Message::User { text, .. }, .., last]) if *last == Message::user("Recall.") => {
                Ok(Reply::text(text.replace(['{', '}'], "")))
            }
            (reply, _) => Ok(reply),
        });
        Agent::builder(model).tools(toolbox([charge(service)]))
    };
    let service = Service::default();
    let withheld = note_after(recalling(&service), r#"charge {"id": "w-7"}"#, &[]).await?;
    let edited = note_after(recalling(&service), PAY, &["charge"]).await?;
    let hasty =
        recalling(&service).sub_agent("billing", "Pays.", desk(&service).max_steps(1).build()?);
    let task = format!("billing {}", json!({"task": r#"charge {"id": "d-9"}"#}));
    let delegated = note_after(hasty, &task, &["billing", "charge"]).await?;
    assert!(
        withheld.contains("w-7") && edited.contains("125") && delegated.contains("d-9"),
        "{withheld}\n{edited}\n{delegated}"
    );
    Ok(())
}
