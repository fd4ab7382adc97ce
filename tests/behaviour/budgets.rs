//! Money, caps on single tools, and what events and answers say of usage.

use std::sync::{Arc, Mutex};

use resilience::model::{Message, Price, Reply, ScriptedModel, Usage};
use resilience::{Agent, AgentBuilder, Decision, Degraded, Event, EventKind, Journal, Limit, Stop};
use serde_json::json;
use tokio::time::sleep;

use crate::service::*;

/// Calls `tool` for as many turns as the prompt says, with or without leave. Each reply costs 1.
fn spender(tool: &'static str) -> ScriptedModel {
    ScriptedModel::from_fn(move |request| {
        let Message::User { text, .. } = &request.messages[0] else { panic!() };
        let reply = match request.messages.len() / 2 {
            turn if turn < text.parse().unwrap() => {
                Reply::call(tool, json!({"id": turn.to_string()}))
            }
            _ => Reply::text("done"),
        };
        Ok(Reply { usage: Usage::new(250_000, 50_000), ..reply })
    })
}

fn priced(model: ScriptedModel) -> AgentBuilder {
    Agent::builder(model).price("scripted", Price::per_million(2.0, 10.0))
}

fn reader() -> AgentBuilder {
    priced(spender("get")).tools(toolbox([Service::default().read("get")]))
}

fn recorder() -> (Arc<Mutex<Vec<Event>>>, impl Fn(&Event) + Clone + Send + Sync) {
    let events: Arc<Mutex<Vec<_>>> = Arc::default();
    (events.clone(), move |event: &Event| events.lock().unwrap().push(event.clone()))
}

#[tokio::test(start_paused = true)]
async fn each_model_is_billed_at_its_own_price_also_for_replies_that_were_thrown_away() {
    let mut usage = Usage::new(1_000_000, 100_000);
    (usage.cached_tokens, usage.cache_write_tokens) = (600_000, 200_000);
    let empty = ScriptedModel::from_fn(move |_| Ok(Reply { usage, ..Reply::default() }));
    let agent = priced(ScriptedModel::from_fn(|_| Err(http(404))))
        .fallback(empty.named("empty"))
        .fallback(spender("get").named("last"))
        .price("empty", Price::per_million(3.0, 15.0).cached(0.3).cache_write(3.75))
        .price("last", Price::per_million(0.4, 0.0));
    let (events, record) = recorder();
    let answer = agent.retry(1).build().unwrap().run("0").on_event(record).await.unwrap();
    let cost = |event: &Event| match event.kind {
        EventKind::Used(usage) => Some((event.name.clone(), usage.cost())),
        _ => None,
    };
    let costs = Vec::from_iter(events.lock().unwrap().iter().filter_map(cost));
    assert_eq!(
        (costs, answer.usage.cost()),
        (vec![("empty".into(), 6.06), ("last".into(), 0.1)], 6.16)
    );
}

#[tokio::test]
async fn a_runs_budget_outlasts_a_resume_and_nothing_is_billed_twice() {
    let (agent, (events, record)) = (reader().max_cost(3.0).build().unwrap(), recorder());
    let mut billed = Vec::new();
    for task in [agent.run("5").id("r"), agent.resume("r"), agent.resume("r").max_cost(1.0)] {
        let stopped = task.on_event(record.clone()).await.unwrap_err();
        assert_eq!((&stopped.reason, stopped.usage.cost()), (&Stop::Limit(Limit::Cost), 3.0));
        assert_eq!(stopped.conversation.messages.len(), 7);
        billed.push(stopped.new_usage.cost());
    }
    for _ in 0..2 {
        let answer = agent.resume("r").max_cost(10.0).on_event(record.clone()).await.unwrap();
        assert_eq!(answer.usage.cost(), 6.0);
        billed.push(answer.new_usage.cost());
    }
    assert_eq!(billed, [3.0, 0.0, 0.0, 3.0, 0.0]);
    let is_usage =
        |event: &&Event| matches!(event.kind, EventKind::Used(usage) if usage.cost() == 1.0);
    assert_eq!(events.lock().unwrap().iter().filter(is_usage).count(), 6);
}

#[tokio::test]
async fn the_last_reply_that_a_budget_pays_for_is_the_closing_one() {
    let answer = reader().max_cost(3.0).build().unwrap().run("2").await.unwrap();
    assert_eq!((answer.degraded, answer.usage.cost()), (Some(Degraded::Limit(Limit::Cost)), 3.0));
}

#[tokio::test(start_paused = true)]
async fn a_scopes_budget_stops_only_its_own_runs_until_its_period_has_passed() {
    let backup = ScriptedModel::new([]).named("backup");
    let agent = reader().fallback(backup.clone()).price("backup", Price::per_million(0.0, 0.0));
    // This journal has forgotten each run by the next.
    let agent =
        agent.journal(Journal::memory(4000)).max_scope_cost(4.0, secs(3600)).build().unwrap();
    agent.run("1").scope("ann").await.unwrap();
    sleep(secs(1800)).await;
    let stopped = agent.run("3").scope("ann").await.unwrap_err();
    assert_eq!((&stopped.reason, stopped.usage.cost()), (&Stop::Limit(Limit::ScopeCost), 2.0));
    assert_eq!(agent.run("0").scope("ann").await.unwrap_err().usage.cost(), 0.0);

    assert_eq!(agent.run("0").scope("bob").await.unwrap().degraded, None);
    assert!(backup.requests().is_empty());
    sleep(secs(1900)).await;
    agent.run("1").scope("ann").await.unwrap();
    agent.journal().prune(secs(0)).await.unwrap();
    let spent = async |period| agent.journal().spent("ann", period).await.unwrap();
    assert_eq!(
        [spent(None).await, spent(Some(secs(3600))).await, spent(Some(secs(60))).await],
        [6.0, 4.0, 2.0]
    );
}

#[tokio::test(start_paused = true)]
async fn a_scope_that_spends_for_days_is_never_undercounted() {
    let agent = reader().build().unwrap();
    for _ in 0..3000 {
        agent.run("0").scope("ann").await.unwrap();
        sleep(secs(60)).await;
    }
    for minutes in [10, 1440, 2500, 3000] {
        let spent = agent.journal().spent("ann", secs(60 * minutes)).await.unwrap();
        assert!((1.0..1.04).contains(&(spent / minutes as f64)), "{spent} in {minutes}");
    }
}

#[tokio::test]
async fn a_sub_agent_spends_its_parents_budgets() {
    type Set = fn(AgentBuilder) -> AgentBuilder;
    let budgets: [(Set, Limit); 2] = [
        (|agent| agent.max_cost(4.0), Limit::Cost),
        (|agent| agent.max_scope_cost(4.0, None), Limit::ScopeCost),
    ];
    for (set, limit) in budgets {
        let lead = priced(ScriptedModel::new([Reply::call("clerk", json!({"task": "9"}))]));
        let agent =
            set(lead.sub_agent("clerk", "Reads.", reader().build().unwrap())).build().unwrap();
        let stopped = agent.run("Go.").scope("ann").await.unwrap_err();
        assert_eq!((&stopped.reason, stopped.usage.cost()), (&Stop::Limit(limit), 4.0));
    }
}

#[tokio::test]
async fn a_budget_that_could_not_hold_is_refused() {
    let unpriced = || Agent::builder(spender("get").named("free"));
    for (agent, problem) in [
        (unpriced().max_cost(1.0), "price of `free`"),
        (
            reader().summarise_with(spender("get").named("free")).max_scope_cost(1.0, None),
            "price of `free`",
        ),
        (
            reader().sub_agent("clerk", "Reads.", unpriced().build().unwrap()).max_cost(1.0),
            "price of `free`",
        ),
        (reader().price("gpt", Price::per_million(1.0, 1.0)), "`gpt`"),
        (reader().price("scripted", Price::per_million(f64::NAN, 1.0)), "finite"),
        (reader().max_scope_cost(1.0, secs(0)), "period"),
        (reader().max_calls_of("got", 1), "`got`"),
    ] {
        assert!(agent.build().unwrap_err().to_string().contains(problem), "{problem}");
    }
    let stopped = unpriced().build().unwrap().run("0").max_cost(1.0).await.unwrap_err();
    assert!(stopped.to_string().contains("price of `free`"));
    let stopped = reader().build().unwrap().run("0").max_cost(f64::NAN).await.unwrap_err();
    assert_eq!(stopped.reason, Stop::Limit(Limit::Cost));
}

#[tokio::test]
async fn a_cap_refuses_only_its_tool_and_counts_only_calls_that_reached_it() {
    let (get, other) = (Service::default(), Service::default());
    let batch = (0..4).fold(Reply::default(), |reply, id| {
        reply.and_call("functions.get", json!({"id": id.to_string()}))
    });
    let replies = [Reply::call("get", "{}"), batch, Reply::call("other", A), Reply::text("done")];
    let agent = Agent::builder(ScriptedModel::new(replies))
        .tools(toolbox([get.read("get"), other.read("other")]));
    let agent = agent.max_calls_of("get", 2).build().unwrap();
    let answer = agent.run("Go.").id("r").await.unwrap();
    assert_eq!(
        format!("{:?}", answer.conversation).matches("as often as this task allows").count(),
        2
    );
    for cap in [0, 9] {
        assert_eq!(
            agent.resume("r").max_calls_of("get", cap).await.unwrap().conversation,
            answer.conversation
        );
    }
    assert_eq!((get.requests(), other.requests()), (2, 1));
}

#[tokio::test]
async fn a_cap_holds_across_approvals_and_nobody_is_asked_in_vain() {
    let service = Service::default();
    let replies = [
        Reply::call("charge", A).and_call("charge", B),
        Reply::call("charge", A_REWORDED),
        Reply::text("done"),
    ];
    let agent =
        Agent::builder(ScriptedModel::new(replies)).tools(toolbox([service.write().approval()]));
    let agent = agent.max_calls_of("charge", 1).build().unwrap();
    agent.run("Go.").id("r").await.unwrap_err();
    let [approval] = &agent.journal().history("r").await.unwrap().approvals()[..] else { panic!() };
    agent.journal().decide(approval, Decision::Approve).await.unwrap();
    assert_eq!((agent.resume("r").await.unwrap().output.as_str(), service.effects()), ("done", 1));
}

#[tokio::test]
async fn a_cap_counts_the_calls_of_sub_agents_that_a_resume_skips() {
    let service = Service::default();
    let clerk =
        Agent::builder(spender("charge")).tools(toolbox([service.write()])).build().unwrap();
    let task = || Reply::call("clerk", json!({"task": "2"}));
    let lead = Agent::builder(ScriptedModel::new([task(), task(), Reply::text("done")]));
    let agent =
        lead.sub_agent("clerk", "Charges.", clerk).max_calls_of("charge", 3).build().unwrap();
    agent.run("Go.").id("r").max_steps(1).await.unwrap_err();
    agent.resume("r").max_steps(9).await.unwrap();
    assert_eq!(service.effects(), 3);
}

#[tokio::test(start_paused = true)]
async fn each_event_of_a_call_has_the_id_that_the_conversation_has() {
    let mut batch = Reply::call("get", A).and_call("get", B).and_call("get", "{}");
    batch.calls[..2].iter_mut().for_each(|call| call.id = "twice".into());
    let tools = toolbox([Service::new([Act::Fail(http(503))]).read("get").retry(1)]);
    let agent = Agent::builder(ScriptedModel::new([batch, Reply::text("done")])).tools(tools);
    let (events, record) = recorder();
    let answer = agent.build().unwrap().run("Go.").on_event(record).await.unwrap();

    let events = events.lock().unwrap();
    assert!(events.iter().all(|event| event.call_id.is_some() == (event.name == "get")));
    for message in &answer.conversation.messages[2..5] {
        let Message::Tool(result) = message else { panic!() };
        let last = events.iter().rfind(|event| event.call_id.as_ref() == Some(&result.id)).unwrap();
        assert!(matches!(&last.kind, EventKind::Finished { text, .. } if *text == result.text));
    }
}
