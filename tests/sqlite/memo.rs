//! A conversation in hand skips work that its saved copy has to do. The two must never differ.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use resilience::model::{Message, Reply, ScriptedModel};
use resilience::{
    Agent, AgentBuilder, Conversation, Journal, Signal, Stop, ToolError, register_secret, sqlite,
    tool, toolbox,
};
use serde_json::{Value, json};

type Requests = Arc<Mutex<Vec<Vec<Message>>>>;

/// Leave a note.
#[tool(effect = write)]
async fn jot(text: String) -> String {
    format!("Noted: {text}")
}

/// It jots down a prompt that ends in `!`, and takes 6 KB.
fn builder(requests: &Requests) -> AgentBuilder {
    let requests = Arc::clone(requests);
    let model = ScriptedModel::from_fn(move |request| {
        requests.lock().unwrap().push(request.messages.to_vec());
        if serde_json::to_vec(request.messages)?.len() > 6000 {
            return Err(ToolError::new(Signal::ContextOverflow, "too long"));
        }
        Ok(match request.messages.last() {
            Some(Message::User { text, .. }) if text.ends_with('!') => {
                Reply::call("jot", json!({ "text": text }))
            }
            _ => Reply::text("Right. ".repeat(request.messages.len() % 20 + 1)),
        })
    });
    Agent::builder(model).tools(toolbox![jot])
}

fn agent(journal: &Journal, requests: &Requests) -> Result<Agent> {
    Ok(builder(requests).journal(journal.clone()).build()?)
}

fn saved(conversation: &Conversation) -> Result<Conversation> {
    Ok(serde_json::from_str(&serde_json::to_string(conversation)?)?)
}

fn edit(messages: &mut Vec<Message>, random: &mut fastrand::Rng) {
    let at = random.usize(..messages.len());
    match (random.u8(..6), &mut messages[at]) {
        (0, _) => _ = messages.remove(at),
        (1, _) => messages.truncate(messages.len().saturating_sub(random.usize(1..9)).max(1)),
        (2, _) => messages.swap(0, at),
        (3, _) => messages.push(Message::Assistant(Reply::call("jot", "no object"))),
        // These change neither the length nor the address of a text.
        (_, Message::User { text, .. }) => text.make_ascii_uppercase(),
        (_, Message::Assistant(reply)) => reply.text.make_ascii_uppercase(),
        (_, Message::Tool(result)) => result.is_error = !result.is_error,
    }
}

async fn stored_messages(journal: &Journal, run: &str) -> Result<Vec<Message>> {
    let input = journal.history(run).await?.run.input.unwrap_or_default();
    let mut input: Value = serde_json::from_str(&input)?;
    Ok(serde_json::from_value(input["earlier"]["messages"].take())?)
}

#[tokio::test]
async fn a_chat_in_hand_and_its_saved_copy_ask_and_store_the_same() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let on_disk = sqlite::open(folder.path().join("runs.db")).await?;
    for seed in 0..6 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (seen, expected) = (Requests::default(), Requests::default());
        let mut journal = if seed == 0 { on_disk.clone() } else { Journal::default() };
        let (mut chat, mut scope) = (Conversation::default(), "a");
        for turn in 0..120 {
            match random.u8(..40) {
                0..4 if turn > 0 => edit(&mut chat.messages, &mut random),
                4 => _ = journal.prune(Duration::ZERO).await?,
                5 if seed > 0 => journal = Journal::default(),
                6 => scope = if scope == "a" { "b" } else { "a" },
                _ => {}
            }
            let words = if random.u8(..20) == 0 { 400 } else { random.usize(..60) };
            let end = if random.u8(..3) == 0 { '!' } else { '.' };
            let prompt = format!("turn {turn} {}{end}", "word ".repeat(words));
            let (copy, given) = (saved(&chat)?, chat.messages.clone());

            let reference = agent(&Journal::default(), &expected)?;
            let wanted = reference.run(&prompt).continuing(copy).await?.conversation.messages;
            let answer = agent(&journal, &seen)?.run(&prompt).scope(scope).continuing(chat).await?;
            let [seen, expected] = [&seen, &expected].map(|it| it.lock().unwrap().split_off(0));
            assert_eq!(seen, expected, "seed {seed}, turn {turn}");
            assert_eq!(answer.conversation.messages, wanted, "seed {seed}, turn {turn}");
            assert_eq!(stored_messages(&journal, &answer.run_id).await?, given);
            chat = answer.conversation;
        }
    }
    Ok(())
}

async fn long_chat(agent: &Agent, opening: &str) -> Result<Conversation> {
    let mut chat = agent.run(opening).await?.conversation;
    for turn in 0..20 {
        let prompt = format!("turn {turn} {}", "word ".repeat(80));
        chat = agent.run(prompt).continuing(chat).await?.conversation;
    }
    Ok(chat)
}

#[tokio::test]
async fn a_repeated_task_is_told_from_another_under_its_id() -> Result<()> {
    let requests = Requests::default();
    let agent = agent(&Journal::default(), &requests)?;
    let (chat, other) = (long_chat(&agent, "Hello.").await?, long_chat(&agent, "Hullo.").await?);
    let first = agent.run("Go on!").id("next").continuing(chat.clone()).await?;
    requests.lock().unwrap().clear();

    for same in [saved(&chat)?, chat] {
        let again = agent.run("Go on!").id("next").continuing(same).await?;
        assert_eq!(again.conversation.messages, first.conversation.messages);
    }
    let refused = agent.run("Go on!").id("next").continuing(other).await.unwrap_err();
    assert!(matches!(&refused.reason, Stop::Diverged(why) if why.contains("another task")));
    assert_eq!(requests.lock().unwrap().len(), 0);
    Ok(())
}

#[tokio::test]
async fn a_secret_that_is_registered_later_leaves_old_messages_and_their_summary() -> Result<()> {
    const SECRET: &str = "plum-orchard-ninety";
    let requests = Requests::default();
    let summariser = ScriptedModel::from_fn(|request| {
        let has_secret = format!("{:?}", request.messages).contains(SECRET);
        Ok(Reply::text(if has_secret { format!("In short: {SECRET}") } else { "Words.".into() }))
    });
    let agent = builder(&requests).summarise_with(summariser).build()?;
    let chat = long_chat(&agent, SECRET).await?;
    assert!(format!("{:?}", requests.lock().unwrap().last()).contains("In short"));
    for prompt in [SECRET, "One.", "Two."] {
        agent.run(prompt).conversation("held").await?;
    }
    register_secret(SECRET);
    requests.lock().unwrap().clear();

    agent.run("Again.").continuing(chat).await?;
    agent.run("Again.").conversation("held").await?;
    assert!(!format!("{:?}", requests.lock().unwrap()).contains(SECRET));
    Ok(())
}

#[tokio::test]
async fn one_turn_of_a_held_chat_does_not_pass_for_all_of_it() -> Result<()> {
    let agent = agent(&Journal::default(), &Requests::default())?;
    agent.run("One.").conversation("held").await?;
    let turn = agent.run("Two.").conversation("held").await?.conversation;
    assert_eq!((turn.messages.len(), &turn.messages[0]), (2, &Message::user("Two.")));

    let refused = agent.run("Three.").continuing(saved(&turn)?).await.unwrap_err();
    assert!(refused.to_string().contains("Journal::conversation"), "{refused}");
    let whole = agent.journal().conversation("held").await?;
    assert_eq!(agent.run("Three.").continuing(whole).await?.conversation.messages.len(), 6);
    Ok(())
}
