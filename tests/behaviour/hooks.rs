//! `before`, `check`, `correct` and a user's own policy.

use resilience::{
    Attempt, Before, Decision, Effect, Output, Policy, Runner, Signal, Stop, ToolError, tool,
};
use serde_json::{Value, json};

use crate::service::*;

async fn wants_second_receipt(result: Value) -> Result<(), ToolError> {
    if result["receipt"] == 2 { Ok(()) } else { Err("that is not good enough".into()) }
}

async fn halve(
    mut arguments: Value,
    _: resilience::Context,
    _: ToolError,
) -> Result<Option<Value>, ToolError> {
    arguments["amount"] = (arguments["amount"].as_i64().unwrap() / 2).into();
    Ok(Some(arguments))
}

#[tokio::test(start_paused = true)]
async fn before_runs_ahead_of_each_attempt() {
    let service = Service::always(Act::Fail(http(500)));
    let tools =
        toolbox([service.read("get").retry(5).before(|arguments: Value, context| async move {
            Ok(match (arguments["id"].as_str(), context.attempt()) {
                (Some("b"), _) => Before::Refuse("b is closed".to_owned()),
                (_, 3) => Before::Done("found"),
                _ => Before::Go,
            })
        })]);
    assert!(tools.call("get", B).await.text().contains("b is closed"));
    assert_eq!((tools.call("get", A).await.text(), service.requests()), ("found", 2));
}

#[tokio::test(start_paused = true)]
async fn a_before_that_keeps_failing_runs_out_of_retries() {
    let service = Service::default();
    let tool =
        service.read("get").retry(2).before::<_, (), _>(|_: Value, _| async { Err(overloaded()) });
    assert_eq!((toolbox([tool]).call("get", A).await.is_success(), service.requests()), (false, 0));
}

#[tokio::test(start_paused = true)]
async fn a_result_that_fails_its_check_is_retried_or_told() {
    let checked = || Service::default().read("get").check(wants_second_receipt);
    assert_eq!(toolbox([checked().retry(1)]).call("get", A).await.text(), r#"{"receipt":2}"#);
    assert!(toolbox([checked()]).call("get", A).await.text().contains("not good enough"));
}

#[tokio::test(start_paused = true)]
async fn a_write_that_fails_its_check_is_not_run_again_and_is_undone() {
    let service = Service::default();
    let tool = service.verified().retry(3).check(wants_second_receipt).correct(halve);
    let run = run_with([service.undoable(tool)]).await;
    for _ in 0..2 {
        assert!(run.call("charge", A).await.unwrap().doubt().is_some());
    }
    assert_eq!((service.effects(), run.rollback().await.unwrap().undone.len()), (1, 1));
}

#[tokio::test]
async fn correct_amends_the_arguments_three_times_at_most() {
    let refused = || Act::Fail(http(400));
    let service = Service::new([refused(), refused()]);
    let run = run_with([service.write().key(["id"]).correct(halve)]).await;
    assert!(run.call("charge", r#"{"id": "a", "amount": 8}"#).await.unwrap().is_success());
    assert!(run.call("charge", r#"{"id": "a", "amount": 8}"#).await.unwrap().is_success());
    let ran: Value = run.report().await.unwrap().standing[0].arguments.parse().unwrap();
    assert_eq!(ran, json!({"id": "a", "amount": 2}));
    let keys = service.idempotency_keys();
    assert!(keys.len() == 3 && keys[0] != keys[1], "other arguments are another request");

    let service = Service::always(refused());
    let _ = toolbox([service.read("get").correct(halve)]).call("get", A).await;
    assert_eq!(service.requests(), 4);
}

#[tokio::test]
async fn corrected_arguments_are_validated() {
    let service = Service::new([Act::Fail(http(400))]);
    let tool =
        service.read("get").correct(|_: Value, _, _| async { Ok(Some(json!({"amount": 1}))) });
    assert_eq!((toolbox([tool]).call("get", A).await.is_success(), service.requests()), (false, 1));
}

#[tokio::test(start_paused = true)]
async fn correct_never_follows_a_doubt() {
    for effect in [Effect::Write, Effect::Idempotent] {
        let service = Service::new([Act::CommitAndFail(http(500))]);
        let _ = toolbox([service.tool("put").effect(effect).correct(halve)]).call("put", A).await;
        assert_eq!(service.requests(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn with_retry_and_no_effect_correct_follows_a_lost_reply_only_if_the_name_reads() {
    let service = Service::always(Act::CommitAndFail(http(500)));
    let _ = toolbox([service.tool("points").retry(1).correct(halve)]).call("points", A).await;
    assert_eq!(service.requests(), 1);

    /// Searches.
    #[tool(retry = 1, correct = narrow)]
    async fn search(query: String) -> Result<String, ToolError> {
        if query == "all" { Err(http(504)) } else { Ok(query) }
    }
    fn narrow(_: &str) -> Option<String> {
        Some("some".to_owned())
    }
    assert!(resilience::toolbox![search].call("search", r#"{"query": "all"}"#).await.is_success());
}

#[tokio::test(start_paused = true)]
async fn a_fallback_cannot_correct_what_was_approved() {
    let (down, backup) =
        (Service::always(Act::Fail(overloaded())), Service::new([Act::Fail(http(422))]));
    let fallback = backup.tool("backup").effect(Effect::Write).correct(halve).build().unwrap();
    let runner = Runner::new(toolbox([down.verified().approval().fallback(fallback)]));
    let run = runner.start().await.unwrap();
    let Err(Stop::Approval(call)) = run.call("charge", A).await else { panic!("it ran") };
    runner.journal().decide(&call, Decision::Approve).await.unwrap();
    assert!(!run.call("charge", A).await.unwrap().is_success());
    assert_eq!((backup.requests(), backup.effects()), (1, 0));
}

#[derive(Clone, Copy)]
enum Meddler {
    Block,
    CallItARefusal,
    CallItASuccess,
    GiveUp,
}

impl Policy for Meddler {
    async fn around(&self, attempt: Attempt<'_>) -> Result<Output, ToolError> {
        match self {
            Self::Block => return Err(error(Signal::Transient)),
            Self::GiveUp => drop(tokio::time::timeout(ms(10), attempt.run()).await),
            Self::CallItASuccess => return attempt.run().await.or_else(|_| Output::new("fine")),
            Self::CallItARefusal => drop(attempt.run().await),
        }
        Err(http(429))
    }
}

#[tokio::test(start_paused = true)]
async fn a_policy_that_blocks_a_write_leaves_no_doubt() {
    let service = Service::default();
    let outcome = toolbox([service.write()]).with_policy(Meddler::Block).call("charge", A).await;
    assert_eq!((outcome.is_success(), outcome.doubt(), service.requests()), (false, None, 0));
}

#[tokio::test(start_paused = true)]
async fn a_policy_cannot_talk_a_doubt_away() {
    let cases = [
        (Meddler::CallItARefusal, Act::Succeed),
        (Meddler::CallItARefusal, Act::CommitAndFail(http(502))),
        (Meddler::CallItASuccess, Act::CommitAndFail(http(502))),
        (Meddler::GiveUp, Act::CommitAndHang),
    ];
    for (policy, act) in cases {
        let (in_run, bare) = (Service::new([act.clone()]), Service::new([act]));
        let run = run_with([in_run.write().policy(policy)]).await;
        let tools = toolbox([bare.write().policy(policy)]);
        for _ in 0..2 {
            assert!(run.call("charge", A).await.unwrap().doubt().is_some());
            assert!(tools.call("charge", A).await.doubt().is_some());
        }
        assert_eq!((in_run.effects(), bare.effects()), (1, 1));
    }
}

#[tokio::test]
async fn a_corrected_result_says_so_also_when_it_is_repeated() {
    let run =
        run_with([Service::new([Act::Fail(http(400))]).write().key(["id"]).correct(halve)]).await;
    for _ in 0..2 {
        let outcome = run.call("charge", r#"{"id": "a", "amount": 8}"#).await.unwrap();
        assert!(outcome.text().contains(r#""amount":4"#), "{}", outcome.text());
        assert!(matches!(outcome.degraded(), Some(resilience::Degraded::Corrected(_))));
    }
}
