//! Who gets a value as it is, and what journals and events hold.

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::model::{Reply, ScriptedModel};
use resilience::{
    Agent, Decision, Effect, Runner, Secrets, Signal, Stop, Tool, ToolError, Undo, Verdict,
    register_secret, sqlite,
};

use crate::support::{File, Text, first_placeholder, text, toolbox};

const URL: &str = "postgres://app:swordfish@db/shop";

#[tokio::test]
async fn callers_and_compensations_get_the_value_after_a_resume() {
    let (folder, undone) = (tempfile::tempdir().unwrap(), File::new(""));
    let open = async || {
        let undone = undone.clone();
        let undo = move |_: Text, _, write: Undo<String>| {
            undone.set(write.result().unwrap().clone());
            ready(Ok(()))
        };
        let create = Tool::builder("create", "Creates.", |_: Text, _| ready(Ok(URL)));
        let tools = toolbox([create.effect(Effect::Write).key(["text"]).compensate(undo)]);
        let journal = sqlite::open(folder.path().join("runs.db")).await.unwrap();
        Runner::new(tools).with_journal(journal).start().id("run").await.unwrap()
    };
    _ = open().await.call("create", &text("shop")).await.unwrap();

    let run = open().await;
    for is_stored in [false, true] {
        let outcome = run.call("create", &text("shop")).await.unwrap();
        assert_eq!(
            (outcome.value::<String>().unwrap(), outcome.is_stored()),
            (URL.into(), is_stored)
        );
        assert!(!format!("{outcome:?}").contains("swordfish"));
    }
    let report = run.rollback().await.unwrap();
    assert!(!format!("{report:?}").contains("swordfish"));
    assert_eq!(undone.get(), URL);
}

#[tokio::test]
async fn a_stale_result_is_hidden_again() {
    let left = Mutex::new(Some(format!("{URL} stale-4471-later")));
    let once = move |_: Text, _| {
        ready(left.lock().unwrap().take().ok_or(ToolError::new(Signal::Transient, "down")))
    };
    let tools = toolbox([Tool::builder("read", "Reads.", once)
        .effect(Effect::Read)
        .stale(Duration::from_secs(600))]);
    _ = tools.call("read", "{}").await;
    register_secret("stale-4471-later");
    let stale = tools.call("read", "{}").await;
    assert!(!stale.text().contains("swordfish") && !stale.text().contains("4471"), "{stale:?}");
    assert_eq!(stale.value::<String>().unwrap(), format!("{URL} [redacted]"));
}

#[tokio::test(start_paused = true)]
async fn a_restored_value_reaches_the_tool_and_verify_but_no_record() {
    let (file, verified) = (File::new(URL), File::new(""));
    let seen = verified.clone();
    let verify = move |Text { text }, _| {
        seen.set(text.clone());
        ready(Ok(Verdict::Happened(format!("found {text}"))))
    };
    let lose = |Text { text }, _| ready(Err::<String, _>(ToolError::new(Signal::Timeout, text)));
    let echo = |Text { text }, _| ready(Ok(format!("wrote {text}")));
    let writers = [
        Tool::builder("lose", "Fails.", lose).verify(verify),
        Tool::builder("echo", "Echoes.", echo),
    ];
    let writers = writers.map(|tool| tool.effect(Effect::Write).secrets(Secrets::Restore));
    let runner = Runner::new(toolbox(writers.into_iter().chain([file.reader()])));
    let events = Arc::new(Mutex::new(String::new()));
    let log = Arc::clone(&events);
    let run = runner
        .start()
        .on_event(move |event| *log.lock().unwrap() += &format!("{event:?}"))
        .await
        .unwrap();

    let shown = run.call("read", "{}").await.unwrap().into_text();
    for tool in ["lose", "echo"] {
        let outcome = run.call(tool, &text(first_placeholder(&shown))).await.unwrap();
        assert!(outcome.is_success() && outcome.text().contains("[redacted:"), "{outcome:?}");
    }
    assert_eq!(verified.get(), "swordfish");
    let history = runner.journal().history(run.id()).await.unwrap();
    let stored = serde_json::to_string(&(&history.steps[1..], &history.writes)).unwrap();
    assert!(!stored.contains("swordfish"), "{stored}");
    assert!(!events.lock().unwrap().contains("swordfish"));
}

#[tokio::test]
async fn neither_a_denial_nor_an_answer_stores_a_registered_secret() {
    const SECRET: &str = "denied-4471-answer";
    register_secret(SECRET);
    let model =
        ScriptedModel::new([Reply::call("write", "{}"), Reply::text(format!("It is {SECRET}."))]);
    let agent =
        Agent::builder(model).tools(toolbox([File::new("").writer().approval()])).build().unwrap();
    let stopped = agent.run("Write.").id("run").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped:?}") };
    agent.journal().decide(approval, Decision::Deny(format!("It holds {SECRET}."))).await.unwrap();

    assert_eq!(agent.resume("run").await.unwrap().output, "It is [redacted].");
    let history = agent.journal().history("run").await.unwrap();
    assert!(!serde_json::to_string(&history).unwrap().contains(SECRET));
}
