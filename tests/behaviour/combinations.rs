//! Approvals and later messages, together with loops, limits, sub-agents, narrowed tools and long chats.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use resilience::journal::RunStatus;
use resilience::model::{Message, Model, Reply, Request, ScriptedModel, Usage};
use resilience::{
    Agent, AgentBuilder, Answer, Conversation, Decision, Degraded, Effect, EventKind, Guardrail,
    Limit, Signal, Stop, Stopped, Tool, ToolBuilder, ToolError,
};
use serde_json::{Value, json};

use crate::service::{Service, error, ms, secs, toolbox};

const SEEDS: u64 = 20;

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
    let is_large = async |call: Value, _| Ok(call["amount"].as_u64() > Some(100));
    service.write().schema(schema).approval_if(is_large)
}

fn desk(service: &Service) -> AgentBuilder {
    let look = Tool::builder("look", "Looks.", async |_: Value, _| Ok("same"));
    let look = look.schema(json!({"type": "object"})).effect(Effect::Read);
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
        let tools = [mail.tool("send_email"), notes.tool("note").effect(Effect::Write)];
        let answer = Agent::builder(model).tools(toolbox(tools)).build()?.run("Go.").await?;
        assert_eq!(
            (answer.degraded, mail.effects()),
            (Some(Degraded::Limit(Limit::Repeats)), sent)
        );
    }
    Ok(())
}

#[tokio::test(start_paused = true)]
async fn no_event_shows_a_credential_in_an_edit() -> anyhow::Result<()> {
    let agent = desk(&Service::default()).build()?;
    let mut task = agent.run(PAY).id("r");
    let _events = task.events();
    task.await.unwrap_err();
    let token = format!("ghp_{}", "16C7e42F292c6912E7710c838347Ae178B4a");
    let edit = Decision::Edit(json!({"id": "a-1", "reason": token}).to_string());
    agent.journal().decide(&agent.journal().history("r").await?.approvals()[0], edit).await?;
    assert!(agent.resume("r").await?.report.standing[0].arguments.contains(&token));
    let (mut events, mut stream) = (agent.journal().events("r"), String::new());
    while let Some(event) = events.next().await {
        stream += &event?.to_sse();
    }
    assert!(stream.contains("decided") && !stream.contains(&token));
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

/// Whether each call is followed by its result, and has an id of its own.
fn is_paired(messages: &[Message]) -> bool {
    let mut ids = std::collections::HashSet::new();
    messages.chunk_by(|_, next| matches!(next, Message::Tool(_))).all(|turn| {
        let calls = if let Message::Assistant(reply) = &turn[0] { &reply.calls[..] } else { &[] };
        let answers = |(call, result): (&resilience::model::ToolCall, &Message)| {
            matches!(result, Message::Tool(result) if result.id == call.id)
                && ids.insert(call.id.clone())
        };
        !matches!(turn[0], Message::Tool(_))
            && calls.len() == turn.len() - 1
            && calls.iter().zip(&turn[1..]).all(answers)
    })
}

/// Takes a second over each reply, says something blocked beside its calls, and checks what it is sent.
struct Chatty(Arc<AtomicU64>);

impl Model for Chatty {
    fn name(&self) -> &str {
        "chatty"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        tokio::time::sleep(secs(1)).await;
        assert!(is_paired(request.messages));
        let mut reply = obey(request)?;
        if request.tools.is_empty() && !reply.calls.is_empty() {
            reply = Reply::text("I cannot.");
        } else if !reply.calls.is_empty() {
            reply.text = "Between us.".to_owned();
        }
        self.0.fetch_add(100, SeqCst);
        Ok(Reply { usage: Usage::new(90, 10), ..reply })
    }
}

#[tokio::test(start_paused = true)]
async fn any_mix_of_it_all_keeps_each_message_and_pays_and_bills_once() -> anyhow::Result<()> {
    for seed in 0..SEEDS {
        let (mut random, paid) = (fastrand::Rng::with_seed(seed), Arc::new(Mutex::new(Vec::new())));
        let (billed, used) = (Arc::new(AtomicU64::new(0)), Arc::new(AtomicU64::new(0)));
        let ledger = Arc::clone(&paid);
        let pay = Tool::builder("charge", "Pays.", move |call: Value, _| {
            ledger
                .lock()
                .unwrap()
                .push(call.get("note").unwrap_or(&call["id"]).as_str().unwrap().to_owned());
            async { Ok("Paid") }
        });
        let pay = pay.schema(json!({"type": "object"})).effect(Effect::Write);
        let tools = toolbox([pay.approval_if(async |call: Value, _| Ok(call["amount"] == 250))]);
        let member = || Agent::builder(Chatty(Arc::clone(&billed))).tools(tools.clone());
        let mut agent = member().sub_agent("billing", "Pays.", member().build()?);
        agent = agent.output_guardrail(Guardrail::blocked_phrases(["between us"]));
        agent = match random.u8(..6) {
            0 => agent.max_steps(random.u32(1..4)),
            1 => agent.max_tool_calls(random.u32(2..4)),
            2 => agent.max_tokens(random.u64(100..500)),
            3 => agent.summarise_with(ScriptedModel::from_fn(|_| Ok(Reply::text("So far.")))),
            _ => agent,
        };
        let agent = agent.build()?;
        let call =
            |id: &str, amount: u32| format!("charge {}", json!({"id": id, "amount": amount}));

        // The first request stays open to the last, so every message joins its run.
        let mut written = vec![call("first", 250)];
        let mut chat = saved(&agent.run(&written[0]).id("r").await);
        billed.store(0, SeqCst);
        let (mut approved, mut denied) = (Vec::new(), Vec::new());
        for turn in 0..60 {
            let (id, is_late) = (format!("t{turn}"), turn >= 10);
            let open = agent.journal().history("r").await?.approvals();
            for request in open.iter().skip(usize::from(!is_late)) {
                let id = serde_json::from_str::<Value>(&request.arguments)?["id"]
                    .as_str()
                    .unwrap()
                    .to_owned();
                let (decision, list) = match random.u8(..4) {
                    0 => (Decision::Approve, &mut approved),
                    1 => {
                        (Decision::Edit(json!({"id": id, "amount": 2}).to_string()), &mut approved)
                    }
                    2 => (Decision::Deny(String::new()), &mut denied),
                    _ => continue,
                };
                agent.journal().decide(request, decision).await?;
                list.push(id);
            }
            let message = match random.u8(..8) {
                _ if is_late => None,
                0 => Some(call(&id, 250)),
                1 => Some(call(&id, 1)),
                2 => Some(call(&id, 250) + "\n" + &call(&format!("{id}b"), 250)),
                3 => Some(format!(
                    "billing {}",
                    json!({"task": call(&id, [1, 250][random.usize(..2)])})
                )),
                4 => Some(format!("{id} {}", "x".repeat([12_000, 40_000][random.usize(..2)]))),
                5 => Some(format!(
                    "charge {}",
                    json!({"id": "first", "amount": 1, "note": format!("reworded {id}")})
                )),
                _ => None,
            };
            let mut task = match &message {
                Some(message) => agent.run(message).continuing(chat.clone()),
                None => agent.resume("r"),
            };
            written.extend(message);
            let counter = Arc::clone(&used);
            task = task.on_event(move |event| {
                if let EventKind::Used(usage) = &event.kind {
                    counter.fetch_add(usage.total(), SeqCst);
                }
            });
            let _events = task.events();
            let patience = if !is_late && random.u8(..4) == 0 {
                ms(500 + 1000 * random.u64(..3))
            } else {
                secs(999)
            };
            let Ok(ending) = tokio::time::timeout(patience, task.into_future()).await else {
                continue;
            };
            if let Err(stopped) = &ending {
                let is_fair =
                    matches!(stopped.reason, Stop::Approval(_) | Stop::Limit(_) | Stop::Model(_));
                assert!(is_fair, "seed {seed}: {stopped}");
            }
            chat = saved(&ending);
            assert!(is_paired(&chat.messages), "seed {seed}");
            assert!(is_late || !paid.lock().unwrap().concat().contains("reworded"), "seed {seed}");
            if agent.journal().history("r").await?.run.status == RunStatus::Finished {
                break;
            }
        }
        let said = chat.messages.iter().filter_map(|message| match message {
            Message::User { text, .. } => Some(text),
            _ => None,
        });
        assert!(said.eq(&written), "seed {seed}");
        let paid = paid.lock().unwrap().clone();
        let times = |id: &String| paid.iter().filter(|paid| *paid == id).count();
        assert!(
            paid.iter().chain(&approved).all(|id| times(id) == 1),
            "seed {seed}: {paid:?} {approved:?}"
        );
        assert!(denied.iter().all(|id| times(id) == 0), "seed {seed}: {paid:?} {denied:?}");
        assert_eq!(used.load(SeqCst), billed.load(SeqCst), "seed {seed}");
        let mut events = agent.journal().events("r");
        while let Some(event) = events.next().await {
            assert!(!event?.to_sse().contains("Between us"), "seed {seed}");
        }
    }
    Ok(())
}
