//! Long results and errors, and the tool that reads the rest of them.

use std::sync::{Arc, Mutex};

use resilience::model::{Message, Model, Reply, ScriptedModel};
use resilience::{Agent, Conversation, Defaults, Toolbox, tool, toolbox};
use serde_json::json;

fn log() -> String {
    let line =
        |number| format!("test {number} ... {}\n", if number == 20_000 { "bröken" } else { "ok" });
    (0..40_000).map(line).collect::<String>() + "FAILED"
}

/// Succeeds at length.
#[tool(effect = read)]
async fn get_log() -> String {
    log()
}

/// Fails at length.
#[tool(effect = read, max_output = 1000)]
async fn run_tests() -> anyhow::Result<()> {
    anyhow::bail!(log())
}

fn agent(model: impl Model, tools: Toolbox) -> Agent {
    Agent::builder(model).tools(tools).build().unwrap()
}

fn results(conversation: &Conversation) -> Vec<&str> {
    let results = conversation.messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.text.as_str()),
        _ => None,
    });
    results.collect()
}

#[tokio::test]
async fn both_ends_are_kept_and_the_caller_gets_all() {
    let tools = toolbox![get_log, run_tests];
    for (name, limit) in [("get_log", 100_000), ("run_tests", 1000)] {
        let outcome = tools.call(name, "{}").await;
        let text = outcome.text();
        assert!((limit..limit + 100).contains(&text.len()), "{}", text.len());
        assert!(text.contains("test 0 ") && text.contains("left out") && text.ends_with("FAILED"));
        assert!(!text.contains("read_more"));
        assert!(outcome.uncut_text().unwrap().ends_with(&log()));
    }
    let error = tools.call("run_tests", "{}").await.error().unwrap().clone();
    assert!(error.to_string().len() <= 4096 && error.to_string().ends_with("FAILED"));
    assert!(serde_json::to_string(&error).unwrap().len() < 10_000);
}

#[tokio::test]
async fn the_cap_can_be_lifted() {
    /// Succeeds at any length.
    #[tool(effect = read, max_output = none)]
    async fn get_all() -> String {
        log()
    }
    assert!(toolbox![get_all].call("get_all", "{}").await.text() == log());
    let defaults = Defaults { max_output: None, ..Defaults::default() };
    let tools = toolbox![get_log].with_defaults(defaults).unwrap();
    assert!(tools.call("get_log", "{}").await.text() == log());
}

#[tokio::test]
async fn the_pager_is_offered_last_once_something_is_cut_and_under_a_free_name() {
    /// The user's own.
    #[tool(effect = write)]
    async fn read_more() {}
    let offers = Arc::new(Mutex::new(Vec::new()));
    let seen = Arc::clone(&offers);
    let model = ScriptedModel::from_fn(move |request| {
        let names: Vec<_> = request.tools.iter().map(|tool| tool.name.as_str()).collect();
        seen.lock().unwrap().push(names.join(" "));
        Ok(match request.messages.len() {
            1 => Reply::call("get_log", "{}"),
            3 => Reply::call("read_more_2", json!({"result": 1})),
            _ => Reply::text("done"),
        })
    });
    let answer = agent(model, toolbox![get_log, read_more]).run("go").await.unwrap();
    assert_eq!(offers.lock().unwrap()[..2], ["get_log read_more", "get_log read_more read_more_2"]);
    let results = results(&answer.conversation);
    assert!(results[0].ends_with("call `read_more_2` with `result` 1.]"));
    assert!(results[1].starts_with("test 0 ") && results[1].len() < 50_100);
}

#[tokio::test]
async fn the_rest_of_an_error_is_paged_and_searched() {
    let ask = |arguments| Reply::call("read_more", arguments);
    let model = ScriptedModel::new([
        Reply::call("run_tests", "{}"),
        ask(json!({"result": "1", "search": "bröken"})),
        ask(json!({"result": 1, "search": "ok"})),
        ask(
            json!({"result": 1, "offset": log().find('ö').unwrap() + "`run_tests` failed: ".len() + 1}),
        ),
        ask(json!({"result": 1, "search": ".*"})),
        ask(json!({"result": 1, "offset": u64::MAX})),
        ask(json!({"result": 2})),
        Reply::text("done"),
    ]);
    let answer = agent(model, toolbox![run_tests]).run("go").await.unwrap();
    let results = results(&answer.conversation);
    assert!(results.iter().all(|result| result.len() < 1200));
    assert!(results[1].ends_with(": test 20000 ... bröken\n[No further match.]"));
    assert!(results[2].contains("There are more"));
    assert!(results[3].starts_with("öken\ntest 20001"));
    assert!(results[4].contains("No match"));
    assert!(results[5].contains("past the end"));
    assert!(results[6].contains("no such result"));
}

#[tokio::test]
async fn the_pager_serves_a_resumed_run_and_its_conversation_and_no_other() {
    let search = || Reply::call("read_more", json!({"result": 1, "search": "bröken"}));
    let outage = resilience::ToolError::new(resilience::Signal::Auth, "bad key");
    let searches = (0..4).flat_map(|_| [Ok(search()), Ok(Reply::text("done"))]);
    let script = [Ok(Reply::call("get_log", "{}")), Err(outage)].into_iter().chain(searches);
    let agent = agent(ScriptedModel::with_failures(script), toolbox![get_log]);
    let last = |conversation: &Conversation| results(conversation).pop().unwrap().to_owned();

    agent.run("go").id("a").await.unwrap_err();
    let resumed = agent.run("go").id("a").await.unwrap().conversation;
    assert!(last(&resumed).contains("test 20000"));
    let saved: Conversation = serde_json::from_value(json!(resumed)).unwrap();
    assert!(saved == resumed);
    let continued = agent.run("again").continuing(resumed).await.unwrap().conversation;
    assert!(last(&continued).contains("test 20000"));
    let loaded = agent.run("again").continuing(saved).await.unwrap().conversation;
    assert!(last(&loaded).contains("no longer kept"));
    let stranger = agent.run("go").await.unwrap().conversation;
    assert!(!last(&stranger).contains("test 20000"));
}

#[tokio::test]
async fn the_pager_finds_no_secret() {
    const SECRET: &str = "p4ged-s3cret-0123456789";
    /// Has a secret in its middle.
    #[tool(effect = read)]
    async fn get_dump() -> String {
        format!("{0}\nthe key is {SECRET}\n{0}", log())
    }
    resilience::register_secret(SECRET);
    let search = |text| Reply::call("read_more", json!({"result": 1, "search": text}));
    let script =
        [Reply::call("get_dump", "{}"), search("the key"), search("p4ged"), Reply::text("done")];
    let answer = agent(ScriptedModel::new(script), toolbox![get_dump]).run("go").await.unwrap();
    let results = results(&answer.conversation);
    assert!(results[1].contains("the key is [redacted") && results[2].contains("No match"));
}

#[tokio::test]
async fn the_pager_finds_text_that_json_has_escaped() {
    /// Has one line in a string, and another in JSON inside a string.
    #[tool(effect = read, max_output = 1000)]
    async fn get_files() -> serde_json::Value {
        let nested = r#"{"note": "caf\u00e9 \"au lait\""}"#;
        json!([log(), "say(\"hi\");\n\tcd C:\\temp", nested, log()])
    }
    let sought = ["say(\"hi\")", ";\n\tcd", "C:\\temp", r#"say(\"hi"#, "café \"au lait\""];
    let searches =
        sought.map(|text| Reply::call("read_more", json!({"result": 1, "search": text})));
    let script = [Reply::call("get_files", "{}")].into_iter().chain(searches);
    let model = ScriptedModel::new(script.chain([Reply::text("done")]));
    let answer = agent(model, toolbox![get_files]).run("go").await.unwrap();
    let results = &results(&answer.conversation)[1..];
    assert_eq!(results.len(), sought.len());
    assert!(results.iter().all(|result| result.matches("offset ").count() == 1), "{results:#?}");
}
