//! Replays real support chats in which nothing went wrong but what the tools themselves refused.
//!
//! `AIRLINE_CHATS` names a JSON file of the shape of [`Recording`], which is not part of the project.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use resilience::model::{Reply, ScriptedModel};
use resilience::{Agent, Conversation, Effect, Tool, ToolError, Toolbox};
use serde::Deserialize;
use serde_json::Value;

use crate::support::told;

#[derive(Deserialize)]
struct Recording {
    tools: Vec<RecordedTool>,
    runs: Vec<Chat>,
}

#[derive(Deserialize)]
struct RecordedTool {
    name: String,
    description: String,
    parameters: Value,
    writes: bool,
}

#[derive(Deserialize)]
struct Chat {
    messages: Vec<Said>,
}

#[derive(Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Said {
    User {
        text: String,
    },
    /// It makes one call at most, as a name and its arguments.
    Assistant {
        text: String,
        calls: Vec<(String, String)>,
    },
    Tool {
        text: String,
    },
}

/// Plays the model and the tools of one chat.
#[derive(Default)]
struct Stage {
    /// The replies that are left of this turn, each with the result of its call.
    script: VecDeque<(Reply, Option<String>)>,
    /// The recorded result of each call so far, and whether the call reached its tool.
    calls: Vec<(String, bool)>,
}

impl Stage {
    fn load(&mut self, turn: &[Said]) {
        self.script.clear();
        for said in turn {
            match said {
                Said::Assistant { text, calls } => {
                    let add =
                        |reply: Reply, (name, json): &(String, String)| reply.and_call(name, json);
                    self.script.push_back((calls.iter().fold(Reply::text(text), add), None));
                }
                Said::Tool { text } => self.script.back_mut().unwrap().1 = Some(text.clone()),
                Said::User { .. } => unreachable!("a turn ends before the next prompt"),
            }
        }
    }

    fn reply(&mut self) -> Reply {
        let (reply, result) = self.script.pop_front().unwrap_or((Reply::text("Goodbye."), None));
        self.calls.extend(result.map(|result| (result, false)));
        reply
    }

    fn serve(&mut self) -> Result<String, ToolError> {
        let (result, has_run) = self.calls.last_mut().unwrap();
        assert!(!std::mem::replace(has_run, true), "a call ran twice");
        if result.starts_with("Error: ") { Err(result.clone().into()) } else { Ok(result.clone()) }
    }
}

fn agent(tools: &[RecordedTool], states_effects: bool, stage: &Arc<Mutex<Stage>>) -> Agent {
    let tools = tools.iter().map(|RecordedTool { name, description, parameters, writes }| {
        let stage = Arc::clone(stage);
        let serve = move |_| std::future::ready(stage.lock().unwrap().serve());
        let tool = Tool::from_schema(name, description, parameters.clone(), serve).unwrap();
        let effect = if *writes { Effect::Write } else { Effect::Read };
        if states_effects { tool.configure().effect(effect).build().unwrap() } else { tool }
    });
    let stage = Arc::clone(stage);
    let model = ScriptedModel::from_fn(move |_| Ok(stage.lock().unwrap().reply()));
    Agent::builder(model).tools(Toolbox::new(tools).unwrap()).build().unwrap()
}

/// Returns how many calls did not reach their tool, and of how many others the model did not read the result.
async fn replay(chat: &Chat, agent: &Agent, stage: &Mutex<Stage>) -> (usize, usize) {
    *stage.lock().unwrap() = Stage::default();
    let mut conversation = Conversation::default();
    for turn in chat.messages.chunk_by(|_, next| !matches!(next, Said::User { .. })) {
        let [Said::User { text }, rest @ ..] = turn else { panic!("a chat begins with a prompt") };
        stage.lock().unwrap().load(rest);
        conversation = match agent.run(text).continuing(conversation).await {
            Ok(answer) => answer.conversation,
            Err(stopped) => stopped.into_inner().conversation,
        };
    }

    let (stage, told) = (stage.lock().unwrap(), told(&conversation));
    assert_eq!(stage.calls.len(), told.len());
    let ran = Vec::from_iter(stage.calls.iter().zip(told).filter(|((_, has_run), _)| *has_run));
    let hidden = ran.iter().filter(|((result, _), told)| !told.text.contains(result)).count();
    (chat.calls() - ran.len(), hidden)
}

impl Chat {
    fn calls(&self) -> usize {
        self.messages.iter().filter(|said| matches!(said, Said::Tool { .. })).count()
    }
}

async fn assert_nothing_is_blocked_or_hidden(states_effects: bool) {
    let path = std::env::var("AIRLINE_CHATS").expect("AIRLINE_CHATS names the file of chats");
    let Recording { tools, runs } = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    assert_eq!(runs.len(), 200);
    let stage = Arc::default();
    let agent = agent(&tools, states_effects, &stage);

    let (mut blocked, mut chats_with_blocks, mut hidden) = (0, 0, 0);
    for chat in &runs {
        let (blocked_here, hidden_here) = replay(chat, &agent, &stage).await;
        blocked += blocked_here;
        chats_with_blocks += usize::from(blocked_here > 0);
        hidden += hidden_here;
    }
    let calls: usize = runs.iter().map(Chat::calls).sum();
    println!(
        "Effects stated: {states_effects}. Of {calls} calls, {blocked} were blocked, in \
         {chats_with_blocks} chats, and {hidden} others had their result or error hidden."
    );
    assert_eq!((blocked, hidden), (0, 0));
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the chats that AIRLINE_CHATS names"]
async fn the_chats_replay_with_stated_effects() {
    assert_nothing_is_blocked_or_hidden(true).await;
}

#[tokio::test(start_paused = true)]
#[ignore = "needs the chats that AIRLINE_CHATS names"]
async fn the_chats_replay_without_stated_effects() {
    assert_nothing_is_blocked_or_hidden(false).await;
}
