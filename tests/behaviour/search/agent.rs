use std::sync::{Arc, Mutex};

use resilience::model::{Message, Reply, ScriptedModel};
use resilience::{
    Agent, AgentBuilder, Conversation, Decision, Effect, Journal, Limit, Stop, Toolbox,
};
use serde_json::{Value, json};

use super::{office, tool, with_schema};

fn search(query: &str) -> Reply {
    Reply::call("search_tools", json!({"query": query}))
}

fn dispatch(name: &str, arguments: Value) -> Reply {
    Reply::call("call_tool", json!({"name": name, "arguments": arguments}))
}

fn searching(tools: Toolbox, calls: impl IntoIterator<Item = Reply>) -> AgentBuilder {
    let model = ScriptedModel::new(calls.into_iter().chain([Reply::text("Done.")]));
    Agent::builder(model).tools(tools).tool_search()
}

fn results(conversation: &Conversation) -> Vec<&str> {
    let results = conversation.messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.text.as_str()),
        _ => None,
    });
    results.collect()
}

/// The tools that a task is offered.
async fn offered(
    set_up: impl FnOnce(AgentBuilder) -> AgentBuilder,
    only: Option<&[&str]>,
) -> String {
    let model = ScriptedModel::from_fn(|request| {
        Ok(Reply::text(request.tools.iter().fold("-".to_owned(), |all, it| all + " " + &it.name)))
    });
    let task =
        set_up(Agent::builder(model).tools(office(50)).tool_search()).build().unwrap().run("?");
    let task = if let Some(only) = only { task.only_tools(only) } else { task };
    task.await.unwrap().output
}

#[tokio::test]
async fn only_the_search_and_the_chosen_tools_are_offered() {
    const BUILT_IN: &str = "search_tools call_tool read_more";
    let weather = |agent: AgentBuilder| agent.always_offer(["get_weather"]);
    assert_eq!(offered(|agent| agent, None).await, format!("- {BUILT_IN}"));
    assert_eq!(offered(weather, None).await, format!("- get_weather {BUILT_IN}"));
    assert_eq!(offered(weather, Some(&["send_email"])).await, format!("- {BUILT_IN}"));
    assert_eq!(offered(weather, Some(&["get_weather"])).await, "- get_weather");
    assert_eq!(offered(weather, Some(&[])).await, "-");

    let namesakes =
        Toolbox::new([tool("searchTools", "Ours."), tool("call_tool", "Ours.")]).unwrap();
    let offer = offered(|agent| agent.tools(namesakes), None).await;
    assert_eq!(offer, "- search_tools_2 call_tool_2 read_more");
    let error = searching(office(0), []).always_offer(["wether"]).build().unwrap_err();
    assert!(error.to_string().contains("`always_offer` names `wether`"), "{error}");
}

#[tokio::test]
async fn a_tool_that_was_found_is_called_in_this_turn_and_the_next() -> anyhow::Result<()> {
    let calls = [search("crop a photo"), dispatch("edit_image", json!({"width": 5}))];
    let first = searching(office(500), calls).build()?.run("Crop it.").await?;
    let [found, edited] = results(&first.conversation)[..] else { panic!("{first:?}") };
    let definition: Value = serde_json::from_str(found.lines().nth(1).unwrap())?;
    assert_eq!(definition["name"], "edit_image");
    assert_eq!(definition["parameters"]["type"], "object");
    assert_eq!(edited, r#"edit_image {"width":5}"#);
    assert_eq!(first.report.standing[0].called, "edit_image");

    let saved: Conversation = serde_json::from_str(&serde_json::to_string(&first.conversation)?)?;
    let model = ScriptedModel::new([Reply::call("edit_image", "{}"), Reply::text("Done.")]);
    let agent = Agent::builder(model.clone()).tools(office(500)).tool_search().build()?;
    let second = agent.run("Again.").continuing(saved).await?;
    assert_eq!(results(&second.conversation), [found, edited, "edit_image {}"]);
    let shown = &model.requests()[0];
    let (Message::Assistant(turn), Message::Tool(result)) = (&shown[3], &shown[4]) else {
        panic!()
    };
    assert_eq!([&turn.calls[0].name, &result.name], ["call_tool"; 2]);
    assert_eq!(turn.calls[0].arguments, r#"{"name":"edit_image","arguments":{"width":5}}"#);
    Ok(())
}

#[tokio::test]
async fn a_dispatched_call_is_repaired_or_refused_like_any_other() -> anyhow::Result<()> {
    let schema = json!({"properties": {"id": {"type": "integer"}}, "required": ["id"]});
    let strict = tool("get_exactly", "Takes no repairs.").configure().repair(false).build()?;
    let tools = office(0).with([with_schema("get_order", "An order.", schema), strict])?;
    let cases = [
        (r#"{"name": "get_order", "arguments": "{\"id\": 1}"}"#, r#"get_order {"id":1}"#),
        (r#"{'name': 'getOrder', 'arguments': {'id': '2'},}"#, r#"get_order {"id":2}"#),
        (r#"{"name": "get_exactly", "arguments": "{\"id\": 5}"}"#, r#"get_exactly {"id":5}"#),
        (r#"{"name": "get_order", "arguments": {}}"#, "- id"),
        (r#"{"name": "get_weather", "city": "Oslo"}"#, "- arguments"),
        (r#"{"name": "get_order", "arguments": {"id": 3"#, "cut off"),
        (r#"{"name": "get_exactly", "arguments": {'id': 4}}"#, "nothing was run"),
        (
            r#"{"name": "call_tool", "arguments": {"name": "a", "arguments": {}}}"#,
            "nothing was run",
        ),
        (r#"{"name": "photoshop", "arguments": {}}"#, "parameters with `search_tools`"),
    ];
    for (arguments, expected) in cases {
        let agent = searching(tools.clone(), [Reply::call("call_tool", arguments)]).build()?;
        let answer = agent.run("Go.").await?;
        let result = results(&answer.conversation)[0];
        assert!(result.contains(expected), "{arguments}: {result}");
    }
    Ok(())
}

#[tokio::test]
async fn a_withheld_tool_is_not_found_suggested_or_run() -> anyhow::Result<()> {
    let calls = || {
        [search("edit_image"), Reply::call("photoshop", "{}"), dispatch("edit_image", json!({}))]
    };
    let check = |results: Vec<&str>| {
        assert!(
            results[..2].iter().all(|it| it.contains("list_images") && !it.contains("edit_image"))
        );
        assert!(results[2].starts_with("There is no tool named"), "{results:?}");
    };
    let agent = searching(office(0), calls()).build()?;
    check(results(&agent.run("Go.").only_tools(["list_images"]).await?.conversation));

    let model = ScriptedModel::new(calls().into_iter().chain([Reply::text("No way.")]));
    let artist = Agent::builder(model.clone()).tools(office(0)).tool_search().build()?;
    let calls = [search("draw"), dispatch("artist", json!({"task": "Crop it."}))];
    let lead = searching(office(0), calls).sub_agent("artist", "Draws.", artist).build()?;
    let answer = lead.run("Go.").only_tools(["artist", "list_images"]).await?;
    assert!(
        matches!(results(&answer.conversation)[..], [found, "No way."] if found.contains("Draws."))
    );
    check(results(&model.requests().pop().unwrap().into()));
    Ok(())
}

#[tokio::test]
async fn limits_count_the_real_tool() -> anyhow::Result<()> {
    let calls = || ["a", "b"].map(|to| dispatch("send_email", json!({"to": to})));
    let agent = searching(office(0), calls()).max_calls_of("send_email", 1).build()?;
    let answer = agent.run("Go.").await?;
    assert!(results(&answer.conversation)[1].contains("as often as this task allows"));

    let calls = [search("email")].into_iter().chain(calls());
    let agent = searching(office(0), calls).max_tool_calls(2).closing_turn(false).build()?;
    let stopped = agent.run("Go.").await.unwrap_err();
    assert_eq!(
        (&stopped.reason, stopped.report.standing.len()),
        (&Stop::Limit(Limit::ToolCalls), 1)
    );
    Ok(())
}

#[tokio::test]
async fn a_resumed_run_keeps_what_it_found_and_runs_an_approved_call_once() -> anyhow::Result<()> {
    let (journal, paid) = (Journal::default(), Arc::new(Mutex::new(Vec::new())));
    let ledger = Arc::clone(&paid);
    let pay = move |arguments: Value, _| {
        ledger.lock().unwrap().push(arguments);
        async { Ok("Paid back.") }
    };
    let refund = resilience::Tool::builder("refund", "Pay an order back.", pay);
    let refund =
        refund.schema(json!({"type": "object"})).effect(Effect::Write).approval().build()?;
    let calls = [search("pay back"), dispatch("refund", json!({"order": 7}))];
    let agent =
        searching(office(0).with([refund.clone()])?, calls).journal(journal.clone()).build()?;
    let stopped = agent.run("Refund 7.").await.unwrap_err();
    let Stop::Approval(approval) = &stopped.reason else { panic!("{stopped}") };
    assert_eq!((&*approval.tool, &*approval.arguments), ("refund", r#"{"order":7}"#));
    assert!(paid.lock().unwrap().is_empty());
    journal.decide(approval, Decision::Approve).await?;

    // The same search would now find another tool first.
    let tools = office(0).with([refund, tool("pay_back", "Pay back.")])?;
    let answer = searching(tools, []).journal(journal).build()?.resume(&stopped.run_id).await?;
    assert_eq!(results(&answer.conversation), [results(&stopped.conversation)[0], "Paid back."]);
    assert_eq!(*paid.lock().unwrap(), [json!({"order": 7})]);
    Ok(())
}
