//! Conversations that outgrow the model's context.

use std::sync::{Arc, Mutex};

use resilience::model::{Image, Message, Native, Reply, Request, ScriptedModel, Usage};
use resilience::{Agent, Conversation, Degraded, Effect, Signal, Stop, Tool, ToolBuilder};
use serde_json::{Value, json};

use crate::service::*;

const WINDOW: usize = 30_000;

/// What a model with a small context has been sent.
#[derive(Clone, Default)]
struct Context(Arc<Mutex<Seen>>);

#[derive(Default)]
struct Seen {
    overflows: usize,
    requests: Vec<Vec<Message>>,
}

fn bytes(messages: &[Message]) -> usize {
    let size = |message: &Message| match message {
        Message::User { text, images } => text.len() + 6000 * images.len(),
        Message::Tool(result) => result.text.len(),
        Message::Assistant(reply) => {
            reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>()
        }
    };
    messages.iter().map(|message| 30 + size(message)).sum()
}

/// Fails unless each call has an object for arguments, and its result right after it.
fn check(messages: &[Message]) {
    assert!(matches!(messages[0], Message::User { .. }));
    let mut messages = messages.iter();
    while let Some(message) = messages.next() {
        assert!(!matches!(message, Message::Tool(_)), "a result without a call");
        let Message::Assistant(reply) = message else { continue };
        for call in &reply.calls {
            assert!(serde_json::from_str::<Value>(&call.arguments).unwrap().is_object());
            assert!(matches!(messages.next(), Some(Message::Tool(result)) if result.id == call.id));
        }
    }
}

/// Makes the call in a prompt such as `/get {"id": "a"}`, and answers anything else.
fn obey(request: Request<'_>) -> Reply {
    match request.messages.last() {
        Some(Message::User { text, .. }) if text.starts_with('/') => {
            let (name, arguments) = text[1..].split_once(' ').unwrap();
            Reply::call(name, arguments)
        }
        _ => Reply::text("word ".repeat(66)),
    }
}

impl Context {
    fn model(&self, window: usize) -> ScriptedModel {
        self.scripted(window, obey)
    }

    fn scripted(
        &self,
        window: usize,
        reply: impl Fn(Request<'_>) -> Reply + Send + Sync + 'static,
    ) -> ScriptedModel {
        let context = self.clone();
        ScriptedModel::from_fn(move |request| {
            check(request.messages);
            let mut seen = context.0.lock().unwrap();
            if bytes(request.messages) > window {
                seen.overflows += 1;
                return Err(error(Signal::ContextOverflow));
            }
            seen.requests.push(request.messages.to_vec());
            Ok(reply(request))
        })
    }

    fn overflows(&self) -> usize {
        self.0.lock().unwrap().overflows
    }

    fn requests(&self) -> Vec<Vec<Message>> {
        self.0.lock().unwrap().requests.clone()
    }

    fn last(&self) -> String {
        format!("{:?}", self.0.lock().unwrap().requests.last().unwrap())
    }
}

fn question(turn: usize) -> String {
    format!("Question {turn}. {}", "word ".repeat(60))
}

async fn say(agent: &Agent, chat: &mut Conversation, prompt: impl AsRef<str>) {
    *chat = agent.run(prompt).continuing(std::mem::take(chat)).await.unwrap().conversation;
}

async fn talk(agent: &Agent, chat: &mut Conversation, turns: usize) {
    for turn in 0..turns {
        say(agent, chat, question(turn)).await;
    }
}

fn saved(chat: &Conversation) -> Conversation {
    serde_json::from_str(&serde_json::to_string(chat).unwrap()).unwrap()
}

/// Returns as many bytes as its argument `bytes` says.
fn dump() -> ToolBuilder {
    let dump = |arguments: Value, _| async move {
        Ok("é".repeat(arguments["bytes"].as_u64().unwrap_or(2) as usize / 2))
    };
    Tool::builder("dump", "Dumps.", dump).schema(json!({"type": "object"})).effect(Effect::Read)
}

#[tokio::test]
async fn a_chat_of_a_thousand_turns_answers_each_and_keeps_its_prefix() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    let agent = Agent::builder(context.model(WINDOW)).build().unwrap();
    talk(&agent, &mut chat, 1000).await;

    let requests = context.requests();
    assert_eq!((requests.len(), context.overflows()), (1000, 1));
    assert_eq!(chat.messages.len(), 2000);
    for (turn, request) in requests.iter().enumerate() {
        let asked = Message::user(question(turn));
        assert_eq!((&chat.messages[2 * turn], request.last().unwrap()), (&asked, &asked));
        assert_eq!(request[0], chat.messages[0]);
        assert!(turn < 50 || bytes(request) > WINDOW / 4, "turn {turn} wastes the context");
    }
    let cuts = requests.windows(2).filter(|pair| !pair[1].starts_with(&pair[0])).count();
    assert!(cuts < 80, "{cuts} requests break the cache");
    assert!(context.last().contains("earlier messages are left out"));
}

#[tokio::test]
async fn the_size_that_overflowed_travels_with_the_conversation() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    for turn in 0..100 {
        chat = saved(&chat);
        say(&Agent::builder(context.model(WINDOW)).build().unwrap(), &mut chat, question(turn))
            .await;
    }
    assert_eq!(context.overflows(), 1);
}

#[tokio::test]
async fn for_bare_messages_the_agent_remembers_that_size() {
    let (context, mut messages) = (Context::default(), Vec::new());
    let agent = Agent::builder(context.model(WINDOW)).build().unwrap();
    for turn in 0..100 {
        messages =
            agent.run(question(turn)).continuing(messages).await.unwrap().conversation.messages;
    }
    assert_eq!(context.overflows(), 1);
}

#[tokio::test]
async fn a_prompt_is_never_cut_and_one_that_is_too_large_spoils_no_later_turn() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    let agent = Agent::builder(context.model(WINDOW)).build().unwrap();
    talk(&agent, &mut chat, 30).await;
    let (large, huge) = ("x".repeat(26_000), "y".repeat(1_000_000));
    say(&agent, &mut chat, &large).await;
    assert!(context.last().contains(&large));

    let stopped = agent.run(&huge).continuing(chat).await.unwrap_err().into_inner();
    assert!(matches!(stopped.reason, Stop::Model(why) if why.signal() == Signal::ContextOverflow));
    chat = stopped.conversation;
    say(&agent, &mut chat, "hi").await;
    assert!(context.last().contains("Question 29.") && context.last().contains("Shortened"));
    talk(&agent, &mut chat, 50).await;
    assert!(context.overflows() <= 5 && chat.messages.contains(&Message::user(huge)));
}

#[tokio::test]
async fn a_larger_fallback_gets_the_whole_of_what_the_first_model_cannot_take() {
    let (small, large, mut chat) =
        (Context::default(), Context::default(), Conversation::default());
    let agent =
        Agent::builder(small.model(WINDOW)).fallback(large.model(usize::MAX).named("large"));
    let agent = agent.build().unwrap();
    talk(&agent, &mut chat, 60).await;
    let answer = agent.run("x".repeat(50_000)).continuing(chat).await.unwrap();
    assert_eq!(answer.degraded, Some(Degraded::Fallback("large".into())));
    assert_eq!(large.requests(), [&answer.conversation.messages[..121]]);
}

#[tokio::test]
async fn large_arguments_are_shortened_and_cannot_be_written_back() {
    let (context, service) = (Context::default(), Service::default());
    let model = context.scripted(WINDOW, |request| match request.messages {
        [_] => Reply::call("save", json!({"id": "notes.txt", "text": "line\n".repeat(20_000)})),
        [_, Message::Assistant(first), _] => Reply::call("save", &first.calls[0].arguments),
        _ => Reply::text("done"),
    });
    let save = service.tool("save").schema(json!({"type": "object"}));
    let agent = Agent::builder(model).tools(toolbox([save])).build().unwrap();
    let mut chat = agent.run("Save it.").await.unwrap().conversation;
    say(&agent, &mut chat, "hi").await;
    assert!(context.last().contains("notes.txt") && service.effects() == 1);
    assert!(bytes(&chat.messages) > 100_000);
}

#[tokio::test]
async fn a_large_result_does_not_cost_the_chat_its_history() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    let agent = Agent::builder(context.model(WINDOW)).tools(toolbox([dump()])).build().unwrap();
    talk(&agent, &mut chat, 10).await;
    for size in [90_000, 24_000] {
        say(&agent, &mut chat, format!(r#"/dump {{"bytes": {size}}}"#)).await;
    }
    assert!(context.last().contains(&"é".repeat(12_000)));
    talk(&agent, &mut chat, 1).await;
    assert!((0..10).all(|turn| context.last().contains(&question(turn))));
}

#[tokio::test(start_paused = true)]
async fn the_model_still_hears_of_writes_and_doubts_that_are_left_out() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    let (lost, mail) = (Service::new([Act::CommitAndHang]), Service::default());
    let tools = toolbox([lost.write(), mail.tool("send_mail"), mail.read("get")]);
    let agent =
        Agent::builder(context.model(WINDOW)).system("Be kind.").tools(tools).build().unwrap();
    talk(&agent, &mut chat, 1).await;
    say(&agent, &mut chat, r#"/charge {"id": "order-17"}"#).await;
    say(&agent, &mut chat, r#"/get {"id": "only-read"}"#).await;
    for number in 0..60 {
        say(&agent, &mut chat, format!(r#"/send_mail {{"id": "mail-{number}"}}"#)).await;
    }
    talk(&agent, &mut chat, 100).await;

    let Message::User { text: note, .. } = &context.requests().pop().unwrap()[1] else { panic!() };
    let (writes, doubts) = note.split_once("may have happened").unwrap();
    assert!(doubts.contains("order-17") && !note.contains("only-read"), "{note}");
    assert!(writes.contains("mail-59") && writes.contains("older ones"), "{note}");
}

#[tokio::test]
async fn one_long_task_keeps_its_prompt_and_its_latest_result() {
    let (context, step) = (Context::default(), Mutex::new(0));
    let model = context.scripted(WINDOW, move |_| {
        let mut step = step.lock().unwrap();
        *step += 1;
        let native = Some(Box::new(Native { origin: "it".into(), data: json!(*step) }));
        match *step {
            ..=2 | 300.. => Reply::text("done"),
            step => Reply { native, ..Reply::call("dump", json!({"bytes": 2000, "step": step})) },
        }
    });
    let agent = Agent::builder(model).tools(toolbox([dump()])).max_steps(400).build().unwrap();
    let (mut chat, task) = (Conversation::default(), "Do it all. ".repeat(500));
    talk(&agent, &mut chat, 2).await;
    say(&agent, &mut chat, &task).await;
    let mut kept_reasoning = 0;
    for pair in context.requests()[2..].windows(2) {
        assert!(pair[1].contains(&Message::user(&task)));
        let [.., Message::Assistant(reply), Message::Tool(result)] = &pair[1][..] else { panic!() };
        assert_eq!(result.text.len(), 2000);
        assert!(
            reply.native.is_none() || pair[1].starts_with(&pair[0]),
            "reasoning after a changed prefix"
        );
        kept_reasoning += usize::from(reply.native.is_some());
    }
    assert!(kept_reasoning > 150 && context.overflows() <= 2, "{kept_reasoning}");
}

#[tokio::test]
async fn an_overflow_that_no_cut_mends_is_not_remembered() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    let agent = Agent::builder(context.model(WINDOW)).build().unwrap();
    talk(&agent, &mut chat, 20).await;
    let broken = Agent::builder(Context::default().model(0)).build().unwrap();
    chat = broken.run("hi").continuing(chat).await.unwrap_err().into_inner().conversation;
    say(&agent, &mut chat, "hi").await;
    assert_eq!(context.requests().pop().unwrap().len(), 42);
}

#[tokio::test]
async fn a_prompt_above_the_remembered_size_is_tried_alone_and_corrects_that_size() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    talk(&Agent::builder(context.model(10_000)).build().unwrap(), &mut chat, 60).await;
    let upgraded = Agent::builder(context.model(WINDOW)).build().unwrap();
    say(&upgraded, &mut chat, "x".repeat(25_000)).await;
    talk(&upgraded, &mut chat, 30).await;
    assert!(context.requests().iter().rev().take(20).any(|request| bytes(request) > 15_000));
}

#[tokio::test]
async fn any_mix_of_turns_is_answered() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (context, mut chat) = (Context::default(), Conversation::default());
        let window = random.usize(8000..60_000);
        let tools =
            toolbox([dump(), Service::default().tool("save").schema(json!({"type": "object"}))]);
        let agent = Agent::builder(context.model(window)).tools(tools).build().unwrap();
        for _ in 0..80 {
            let size = random.usize(1..window / 2) >> random.u32(..8);
            let task = match random.u8(..8) {
                0 => agent.run(format!(r#"/dump {{"bytes": {}}}"#, size * 8)),
                1 => agent.run(format!("/save {}", json!({"rows": vec!["\"\n"; size / 8]}))),
                2 => agent.run("Look.").image(Image::new("image/png", [1])),
                _ => agent.run("ü".repeat(size / 2 + 1)),
            };
            let answer = task.continuing(chat).await;
            chat = answer.unwrap_or_else(|stopped| panic!("seed {seed}: {stopped}")).conversation;
        }
        assert!(context.overflows() <= 5, "seed {seed}: {}", context.overflows());
    }
}

/// Lists the number of every question that it is shown, also in the summary so far.
fn summariser(context: &Context, window: usize) -> ScriptedModel {
    let model = context.scripted(window, |request| {
        let [Message::User { text, .. }] = request.messages else { panic!() };
        let numbers = text.split_whitespace().filter(|word| word.starts_with(char::is_numeric));
        Reply { usage: Usage::new(7, 0), ..Reply::text(Vec::from_iter(numbers).join(" ")) }
    });
    model.named("summariser")
}

#[tokio::test]
async fn summaries_cover_all_that_is_left_out_and_are_paid_for_once() {
    let (context, summaries, mut chat) =
        (Context::default(), Context::default(), Conversation::default());
    let agent = Agent::builder(context.model(WINDOW)).summarise_with(summariser(&summaries, 8000));
    let (agent, mut tokens) = (agent.max_steps(1).build().unwrap(), 0);
    for turn in 0..120 {
        let answer = agent.run(question(turn)).continuing(saved(&chat)).await.unwrap();
        let again = agent.resume(&answer.run_id).await.unwrap();
        assert_eq!((&again.conversation, again.new_usage.total()), (&answer.conversation, 0));
        let steps = agent.journal().history(&answer.run_id).await.unwrap().steps;
        assert_eq!(
            7 * steps.iter().filter(|step| step.name == "summariser").count() as u64,
            answer.usage.total()
        );
        (tokens, chat) = (tokens + answer.usage.total(), answer.conversation);
    }
    assert!((0..120).all(|turn| context.last().contains(&format!("{turn}."))));
    assert_eq!((tokens, chat.messages.len()), (7 * summaries.requests().len() as u64, 240));
    assert!(
        summaries.requests().iter().map(|request| bytes(request)).sum::<usize>()
            < bytes(&chat.messages)
    );

    chat.messages[2] = Message::user("Question 777.");
    say(&agent, &mut chat, "hi").await;
    assert!(context.last().contains("0. 777. 2."), "an edit outdates the summary");
}

#[tokio::test(start_paused = true)]
async fn the_chat_goes_on_while_its_summariser_is_down() {
    let (context, mut chat) = (Context::default(), Conversation::default());
    let down = ScriptedModel::from_fn(|_| Err(http(503)));
    let agent = Agent::builder(context.model(WINDOW)).summarise_with(down).build().unwrap();
    talk(&agent, &mut chat, 50).await;
    assert!(context.last().contains("left out"));
}
