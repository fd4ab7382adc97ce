//! Approvals, later messages and streamed events, across processes that are killed.

use std::future::pending;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use resilience::journal::{Events, StepRecord};
use resilience::model::{Message, Model, Reply, Request};
use resilience::{
    Agent, Conversation, Decision, Effect, Event, EventKind, Stop, Tool, ToolError, Toolbox, sqlite,
};
use serde_json::{Value, json};
use tokio::process::Command;

const DIRECTORY: &str = "SQLITE_CHAT_DIRECTORY";

/// Refunds on request, and otherwise chats. In a process that is to be killed, it hangs in mid-sentence.
struct Clerk {
    hangs: bool,
}

impl Model for Clerk {
    fn name(&self) -> &str {
        "clerk"
    }

    async fn complete(&self, request: Request<'_>) -> Result<Reply, ToolError> {
        let refund = |turn: Reply, cents| turn.and_call("refund", json!({"cents": cents}));
        match request.messages.last() {
            Some(Message::User { text, .. }) if text == "Refund." => {
                Ok([500, 5, 700, 900].into_iter().fold(Reply::default(), refund))
            }
            Some(Message::User { .. }) => {
                request.stream.inspect(|stream| stream("Not "));
                if self.hangs { pending().await } else { Ok(Reply::text("Not yet.")) }
            }
            _ => Ok(Reply::text("Done.")),
        }
    }
}

async fn agent(directory: &Path, hangs: bool) -> Agent {
    let pay = async |call: Value, _| Ok::<_, ToolError>(call["cents"].clone());
    let refund = (Tool::builder("refund", "Pays.", pay).schema(json!({"type": "object"})))
        .effect(Effect::Write)
        .approval_if(async |call: Value, _| Ok(call["cents"].as_u64() > Some(100)))
        .approval_expires(Duration::from_secs(3600));
    let journal = sqlite::open(directory.join("runs.db")).await.unwrap();
    let tools = Toolbox::new([refund.build().unwrap()]).unwrap();
    Agent::builder(Clerk { hangs }).tools(tools).journal(journal).build().unwrap()
}

#[tokio::test]
#[ignore = "the other test starts this as its child process"]
async fn child() {
    let Some(directory) = std::env::var_os(DIRECTORY).map(PathBuf::from) else { return };
    let saved = std::fs::read_to_string(directory.join("chat.json")).unwrap();
    let earlier: Conversation = serde_json::from_str(&saved).unwrap();
    agent(&directory, true).await.run("Any news?").continuing(earlier).await.unwrap();
}

async fn until_end(events: &mut Events) -> Vec<Event> {
    let mut all = Vec::new();
    while let Some(event) = events.next().await {
        all.push(event.unwrap());
    }
    all
}

#[tokio::test]
async fn requests_a_message_and_the_stream_survive_a_kill() {
    let folder = tempfile::tempdir().unwrap();
    let (directory, watcher) = (folder.path(), agent(folder.path(), false).await);
    let mut task = watcher.run("Refund.").id("r");
    let mut events = task.events();
    let stopped = task.await.unwrap_err();
    let heard = until_end(&mut events).await.len() as u64;
    std::fs::write(directory.join("chat.json"), json!(stopped.conversation).to_string()).unwrap();
    let requests = watcher.journal().history("r").await.unwrap().approvals();
    assert_eq!(requests.len(), 3);

    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["waiting::child", "--exact", "--ignored"]).env(DIRECTORY, directory);
    let mut child = child.stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap();
    let mut events = loop {
        let mut events = watcher.journal().events("r").after(heard);
        if events.next().await.is_some() {
            break events;
        }
        assert!(child.try_wait().unwrap().is_none());
        tokio::time::sleep(Duration::from_millis(10)).await;
    };
    assert_eq!(events.next().await.unwrap().unwrap().kind, EventKind::Text("Not ".to_owned()));
    child.kill().await.unwrap();

    // The client stays connected while another process takes the run up.
    let successor = agent(directory, false).await;
    let (rest, answer) = tokio::join!(until_end(&mut events), successor.resume("r").into_future());
    assert_eq!(answer.unwrap().output, "Not yet.");
    let kinds = Vec::from_iter(rest.into_iter().map(|event| event.kind));
    assert_eq!(kinds[..2], [EventKind::Started, EventKind::TextDropped]);
    assert_eq!(kinds.last(), Some(&EventKind::Answered { text: "Not yet.".to_owned() }));

    let journal = agent(directory, false).await.journal().clone();
    assert_eq!(journal.history("r").await.unwrap().approvals(), requests);
    let edit = Decision::Edit(r#"{"cents":400}"#.to_owned());
    journal.decide_as("ana", &requests[0], edit).await.unwrap();
    journal.decide(&requests[1], Decision::Approve).await.unwrap();
    let reason = agent(directory, false).await.resume("r").await.unwrap_err().into_inner().reason;
    assert_eq!(reason, Stop::Approval(requests[2].clone()));

    tokio::time::pause();
    tokio::time::advance(Duration::from_secs(3600)).await;
    let answer = agent(directory, false).await.resume("r").await.unwrap();
    let paid = Vec::from_iter(answer.report.standing.iter().map(|write| &write.arguments));
    assert_eq!(paid, [r#"{"cents":400}"#, r#"{"cents":700}"#]);
    let transcript = json!(answer.conversation.messages).to_string();
    for part in ["Any news?", "Not yet.", "approver edited", "expired"] {
        assert_eq!(transcript.matches(part).count(), 1, "{transcript}");
    }
    let steps = journal.history("r").await.unwrap().steps;
    assert_eq!(steps.iter().find_map(StepRecord::decided_by), Some("ana"));
}

#[tokio::test]
async fn of_two_decisions_that_race_only_one_is_accepted_and_that_one_counts() {
    let folder = tempfile::tempdir().unwrap();
    let (one, other) = (agent(folder.path(), false).await, agent(folder.path(), false).await);
    for round in 0..10 {
        let id = round.to_string();
        let Stop::Approval(request) =
            one.run("Refund.").id(&id).await.unwrap_err().into_inner().reason
        else {
            panic!()
        };
        let (approved, denied) = tokio::join!(
            one.journal().decide(&request, Decision::Approve),
            other.journal().decide(&request, Decision::Deny(String::new())),
        );
        assert_ne!(approved.is_ok(), denied.is_ok());
        let paid = one.resume(&id).await.unwrap_err().into_inner().report.standing;
        assert_eq!(paid.iter().any(|write| write.arguments.contains("500")), approved.is_ok());
    }
}
