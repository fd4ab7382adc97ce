//! Approval that depends on the call, edits, expiry, and the calls of one turn.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use resilience::journal::StepRecord;
use resilience::model::{Message, Reply, ScriptedModel};
use resilience::{
    Agent, Approval, Before, Context, Decision, Degraded, Outcome, Runner, Signal, Status, Stop,
    ToolBuilder, ToolError, register_secret, tool, toolbox,
};
use serde_json::{Value, json};
use tokio::time::sleep;

use crate::service::{Act, Service, error, overloaded, secs, toolbox};

pub(crate) fn order(id: &str, amount: u64) -> String {
    json!({"amount": amount, "id": id}).to_string()
}

pub(crate) fn above_100(tool: ToolBuilder) -> ToolBuilder {
    tool.approval_if(async |call: Value, _| Ok(call["amount"].as_u64() > Some(100)))
}

async fn charge(runner: &Runner, arguments: &str) -> Result<Outcome, Stop> {
    runner.start().id("r").await?.call("charge", arguments).await
}

#[track_caller]
fn asked<T: std::fmt::Debug>(result: Result<T, Stop>) -> Approval {
    match result {
        Err(Stop::Approval(approval)) => approval,
        other => panic!("it asks for no approval: {other:?}"),
    }
}

pub(crate) fn results(messages: &[Message]) -> Vec<&str> {
    let results = messages.iter().filter_map(|message| match message {
        Message::Tool(result) => Some(result.text.as_str()),
        _ => None,
    });
    results.collect()
}

struct Limit(u64);

async fn is_large(_order: &str, cents: u64, context: &Context) -> anyhow::Result<bool> {
    let Limit(limit) = context.data().ok_or_else(|| anyhow::anyhow!("there is no limit"))?;
    Ok(cents > *limit)
}

/// Pay money back.
#[tool(effect = write, key = order, approval = is_large, approval_expires = "1h")]
async fn refund(order: String, cents: u64) -> String {
    format!("{cents} for {order}")
}

#[tokio::test(start_paused = true)]
async fn a_function_decides_from_the_arguments_and_the_context() {
    let runner = Runner::new(toolbox![refund]);
    let call = |order, cents| json!({"order": order, "cents": cents}).to_string();
    let run = runner.start().data(Limit(100)).await.unwrap();
    assert_eq!(run.call("refund", &call("a", 100)).await.unwrap().text(), "100 for a");
    assert!(asked(run.call("refund", &call("b", 101)).await).expires.is_some());
    // Small and large refunds share one key.
    assert!(run.call("refund", &call("a", 500)).await.unwrap().text().contains("already done"));

    let senior = runner.start().data(Limit(1000)).await.unwrap();
    assert!(senior.call("refund", &call("b", 101)).await.unwrap().is_success());
    // A function that fails lets nothing through.
    asked(runner.start().await.unwrap().call("refund", &call("c", 1)).await);
}

#[resilience::tools]
impl Limit {
    /// Add to an account.
    #[tool(effect = write, approval = Self::is_exceeded)]
    fn credit(&self, cents: u64) -> u64 {
        cents
    }

    fn is_exceeded(&self, cents: u64) -> bool {
        cents > self.0
    }
}

#[tokio::test]
async fn a_plain_method_decides_from_its_instance() {
    let tools = toolbox![Limit(100)];
    assert_eq!(tools.call("credit", r#"{"cents": 100}"#).await.status(), Status::Success);
    assert_eq!(tools.call("credit", r#"{"cents": "101"}"#).await.status(), Status::NeedsApproval);
}

#[tokio::test(start_paused = true)]
async fn a_bare_call_runs_only_if_it_needs_no_approval_and_a_panic_lets_nothing_through() {
    let service = Service::default();
    let broken = service.tool("send").approval_if(async |_: Value, _| panic!("a bug"));
    let tools = toolbox([above_100(service.write()), broken]);
    assert!(tools.call("charge", &order("a", 1)).await.is_success());
    assert_eq!(tools.call("charge", &order("a", 101)).await.status(), Status::NeedsApproval);
    assert_eq!(tools.call("send", &order("a", 1)).await.status(), Status::Stopped);
    assert_eq!(service.requests(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_denial_stands_when_the_function_changes_its_mind() {
    let (service, is_needed) = (Service::default(), Arc::new(AtomicBool::new(true)));
    let seen = Arc::clone(&is_needed);
    let rule = move |_: Value, _| std::future::ready(Ok(seen.load(SeqCst)));
    let runner = Runner::new(toolbox([service.write().approval_if(rule)]));
    let request = asked(charge(&runner, &order("a", 1)).await);
    is_needed.store(false, SeqCst);
    asked(charge(&runner, &order("a", 1)).await);
    runner.journal().decide(&request, Decision::Deny("No.".into())).await.unwrap();
    assert!(!charge(&runner, &order("a", 1)).await.unwrap().is_success());
    assert_eq!(service.requests(), 0);
}

#[tokio::test(start_paused = true)]
async fn no_fallback_gets_around_an_approval() {
    // The fallback asks for more than the tool does.
    let (down, spare) = (Service::always(Act::Fail(overloaded())), Service::default());
    let strict = spare.write().name("spare").approval().build().unwrap();
    let runner = Runner::new(toolbox([above_100(down.verified()).fallback(strict)]));
    let request = asked(charge(&runner, &order("a", 1)).await);
    assert_eq!(spare.requests(), 0);
    runner.journal().decide(&request, Decision::Approve).await.unwrap();
    assert!(charge(&runner, &order("a", 1)).await.unwrap().is_success());

    // The tool fails in `before`, and so never gets as far as its own approval.
    let lax = spare.write().name("spare").build().unwrap();
    let outage = async |_: Value, _| Err::<Before<Value>, _>(overloaded());
    let runner = Runner::new(toolbox([above_100(down.verified()).before(outage).fallback(lax)]));
    asked(charge(&runner, &order("a", 500)).await);
    assert_eq!(spare.requests(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_correction_is_made_only_if_it_needs_no_approval() {
    for (corrected, requests) in [(50, 2), (5000, 1)] {
        let amend = move |mut call: Value, _, _: ToolError| async move {
            call["amount"] = corrected.into();
            Ok(Some(call))
        };
        let refusing = || Service::new([Act::Fail(error(Signal::InvalidInput).refused())]);
        let (own, spare, down) = (refusing(), refusing(), Service::always(Act::Fail(overloaded())));
        let fallback = spare.verified().name("spare").correct(amend).build().unwrap();
        for tool in [
            above_100(own.verified()).correct(amend),
            above_100(down.verified()).fallback(fallback),
        ] {
            let outcome = charge(&Runner::new(toolbox([tool])), &order("a", 1)).await.unwrap();
            assert_eq!(outcome.is_success(), corrected == 50);
        }
        assert_eq!((own.requests(), spare.requests()), (requests, requests));
    }
}

#[tokio::test(start_paused = true)]
async fn an_edit_is_validated_keyed_and_recorded_and_the_model_is_told() {
    let service = Service::default();
    let model = ScriptedModel::new([
        Reply::call("charge", order("a", 500)),
        Reply::call("charge", order("b", 200)),
        Reply::text("Done."),
    ]);
    let tools = toolbox([above_100(service.write().key(["id"]))]);
    let agent = Agent::builder(model).tools(tools).build().unwrap();
    let request = asked(agent.run("Go.").id("r").await.map_err(|stopped| stopped.reason.clone()));

    let journal = agent.journal();
    register_secret("edit-secret-7c1f09b2");
    let secret = order("edit-secret-7c1f09b2", 1);
    for unfit in ["", "[]", "{", r#"{"amount": 1}"#, r#"{"id": "b", "amount": "1"}"#, &secret] {
        let refusal = journal.decide(&request, Decision::Edit(unfit.to_owned())).await.unwrap_err();
        assert!(refusal.to_string().starts_with("the edit"), "{refusal}");
    }
    let edited = r#"{ "id": "b", "amount": 200 }"#;
    journal.decide_as("ana", &request, Decision::Edit(edited.to_owned())).await.unwrap();

    let answer = agent.resume("r").await.unwrap();
    let [first, second] = results(&answer.conversation.messages)[..] else { panic!() };
    assert!(first.contains("approver edited") && first.contains(edited), "{first}");
    assert!(second.contains("stored result"), "{second}");
    assert_eq!((service.effects(), &*answer.report.standing[0].arguments), (1, edited));
    let history = journal.history("r").await.unwrap();
    let decided = history.steps.iter().find(|step| step.decision().is_some()).unwrap();
    assert_eq!(decided.decision(), Some(&Decision::Edit(edited.to_owned())));
    assert_eq!((decided.decided_by(), &decided.arguments), (Some("ana"), &order("a", 500)));
    assert_eq!(agent.resume("r").await.unwrap().conversation, answer.conversation);
}

fn only_small(tool: ToolBuilder) -> ToolBuilder {
    tool.before(async |call: Value, _| {
        Ok(match call["amount"].as_u64() {
            Some(0) => Before::Done(json!("nothing to do")),
            Some(1000..) => Before::Refuse("That is more than was paid.".to_owned()),
            _ => Before::Go,
        })
    })
}

#[tokio::test(start_paused = true)]
async fn before_judges_a_call_ahead_of_its_approval_and_again_as_edited() {
    let service = Service::default();
    let runner = Runner::new(toolbox([only_small(service.write().approval())]));
    let run = runner.start().await.unwrap();
    assert!(run.call("charge", &order("a", 1000)).await.unwrap().text().contains("than was paid"));
    assert!(run.call("charge", &order("a", 0)).await.unwrap().is_success());

    for (amount, is_success) in [(2000, false), (2, true)] {
        let request = asked(run.call("charge", &order("a", 1)).await);
        runner.journal().decide(&request, Decision::Edit(order("a", amount))).await.unwrap();
        let outcome = run.call("charge", &order("a", 1)).await.unwrap();
        assert!(outcome.text().starts_with("[The approver edited"), "{outcome:?}");
        assert_eq!(outcome.value::<Value>().ok(), is_success.then(|| json!({"receipt": 1})));
        let edited = Degraded::Edited(order("a", amount));
        assert_eq!(outcome.degraded(), is_success.then_some(&edited));
    }
}

#[tokio::test(start_paused = true)]
async fn a_request_expires_but_a_decision_does_not() {
    for is_decided in [false, true] {
        let service = Service::default();
        let runner = Runner::new(toolbox([service.write().approval().approval_expires(secs(60))]));
        let (journal, request) = (runner.journal(), asked(charge(&runner, &order("a", 1)).await));
        sleep(secs(59)).await;
        // Resuming does not renew it.
        assert_eq!(asked(charge(&runner, &order("a", 1)).await), request);
        if is_decided {
            journal.decide(&request, Decision::Approve).await.unwrap();
        }
        sleep(secs(1)).await;
        assert_eq!(journal.history("r").await.unwrap().approvals(), []);
        let late = journal.decide(&request, Decision::Approve).await.unwrap_err();
        assert_eq!(late.to_string().contains("expired"), !is_decided);

        let outcome = charge(&runner, &order("a", 1)).await.unwrap();
        assert_eq!(outcome.text().contains("expired"), !is_decided);
        assert_eq!(service.effects(), usize::from(is_decided));
        let steps = journal.history("r").await.unwrap().steps;
        let expected = if is_decided { Decision::Approve } else { Decision::Expired };
        assert_eq!(steps.iter().find_map(StepRecord::decision), Some(&expected));
    }
    assert!(Service::default().write().approval_expires(secs(1)).build().is_err());
}

#[tokio::test(start_paused = true)]
async fn the_calls_of_one_turn_are_asked_about_together_and_run_in_order() {
    let service = Service::default();
    let calls = [
        ("done", 5),
        ("a", 200),
        ("small", 1),
        ("a", 200),
        ("refused", 1000),
        ("done", 300),
        ("b", 300),
        ("c", 400),
    ];
    let turn = (calls.iter())
        .fold(Reply::default(), |turn, (id, amount)| turn.and_call("charge", order(id, *amount)));
    let tools = toolbox([only_small(above_100(service.write().key(["id"])))]);
    let model = ScriptedModel::new([turn, Reply::text("Done.")]);
    let agent = Agent::builder(model).tools(tools).build().unwrap();
    agent.run("Go.").id("r").await.unwrap_err();

    let journal = agent.journal();
    let requests = journal.history("r").await.unwrap().approvals();
    let shown = Vec::from_iter(requests.iter().map(|request| request.arguments.clone()));
    assert_eq!(shown, [order("a", 200), order("b", 300), order("c", 400)]);
    journal.decide(&requests[2], Decision::Approve).await.unwrap();
    journal.decide(&requests[1], Decision::Deny(String::new())).await.unwrap();
    assert_eq!(agent.resume("r").await.unwrap_err().reason, Stop::Approval(requests[0].clone()));
    assert_eq!((service.effects(), journal.history("r").await.unwrap().approvals().len()), (1, 1));

    journal.decide(&requests[0], Decision::Approve).await.unwrap();
    let made = agent.resume("r").await.unwrap().report.standing;
    let made = Vec::from_iter(made.into_iter().map(|write| write.arguments));
    assert_eq!(made, [order("done", 5), order("a", 200), order("small", 1), order("c", 400)]);
}
