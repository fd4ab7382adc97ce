//! One call: what the model reads, and what the caller gets.

use std::sync::{Arc, Mutex};

use resilience::{
    Context, Defaults, Degraded, Effect, OnError, Signal, Status, Tool, ToolError, Toolbox,
    register_secret,
};
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::service::*;

fn returning<T: serde::Serialize + Clone + Send + Sync + 'static>(
    value: T,
) -> resilience::ToolBuilder {
    Tool::builder("get", "Gets.", move |_: Value, _| std::future::ready(Ok(value.clone())))
        .schema(json!({"type": "object"}))
}

#[tokio::test]
async fn a_string_is_read_as_it_is_and_anything_else_as_json() {
    let text = toolbox([returning("say \"hi\"".to_owned())]).call("get", "{}").await;
    assert_eq!(
        (text.text(), text.value::<String>().unwrap().as_str()),
        ("say \"hi\"", "say \"hi\"")
    );
    assert_eq!(toolbox([returning(vec!["a"])]).call("get", "{}").await.text(), r#"["a"]"#);
}

#[tokio::test]
async fn a_long_result_is_cut_for_the_model_and_whole_for_the_caller() {
    let outcome = toolbox([returning("é".repeat(100)).max_output(11)]).call("get", "{}").await;
    assert_eq!(outcome.text(), "ééé\n[Cut: 190 of 200 bytes are left out, from offset 6.]\néé");
    assert_eq!(outcome.value::<String>().unwrap(), "é".repeat(100));
}

#[tokio::test]
async fn a_secret_is_scrubbed_before_the_cut() {
    register_secret("sk-cut-0123456789abcdef");
    let outcome = toolbox([returning("key sk-cut-0123456789abcdef and more").max_output(16)])
        .call("get", "{}")
        .await;
    assert!(!outcome.text().contains("sk-cut"), "{}", outcome.text());
}

#[tokio::test]
async fn bad_arguments_never_reach_the_function_or_on_error() {
    let service = Service::default();
    let outcome = toolbox([service.read("get").on_error(|_| OnError::Fail)])
        .call("get", r#"{"amount": []}"#)
        .await;
    assert_eq!((outcome.status(), service.requests()), (Status::Feedback, 0));
    assert!(
        outcome.text().contains("id") && outcome.text().contains("amount"),
        "{}",
        outcome.text()
    );
}

#[tokio::test(start_paused = true)]
async fn a_hang_ends_after_a_minute_unless_the_limit_is_lifted() {
    let began = Instant::now();
    let outcome = toolbox([Service::always(Act::Hang).read("get")]).call("get", A).await;
    assert_eq!((outcome.error().unwrap().signal(), began.elapsed()), (Signal::Timeout, secs(60)));

    let patient = Service::always(Act::Take(secs(3600))).read("get").timeout(None);
    assert!(toolbox([patient]).call("get", A).await.is_success());
}

#[tokio::test]
async fn a_panic_is_a_bug_that_ends_the_run_and_stays_from_the_model() {
    let service = Service::always(Act::Panic);
    let outcome = toolbox([service.read("get").retry(3)]).call("get", A).await;
    assert_eq!((outcome.status(), service.requests()), (Status::Stopped, 1));
    assert!(outcome.error().unwrap().to_string().contains("the service broke"));
    assert!(!outcome.text().contains("the service broke"));
}

#[tokio::test]
async fn a_panic_in_a_hook_is_contained() {
    let failing = || Service::always(Act::Fail(http(500))).read("get");
    let tools = [
        failing().on_error(|_| panic!()),
        failing().classify(|_| panic!()),
        failing().correct(|_: Value, _, _| async { panic!() }),
        failing().before::<_, (), _>(|_: Value, _| async { panic!() }),
        Service::default().read("get").check(|_: Value| async { panic!() }),
    ];
    for tool in tools {
        assert_eq!(toolbox([tool]).call("get", A).await.error().unwrap().signal(), Signal::Bug);
    }
}

#[tokio::test(start_paused = true)]
async fn each_signal_is_retried_worded_and_left_over_as_the_table_says() {
    use Signal::*;
    for signal in
        [Transient, RateLimit, Timeout, InvalidInput, NotFound, Rejected, Quota, Auth, Bug, Unknown]
    {
        let (service, backup) =
            (Service::always(Act::Fail(error(signal))), Service::always(Act::Fail(error(signal))));
        let tool = service.read("get").retry(1).fallback(backup.read("backup").build().unwrap());
        let outcome = toolbox([tool]).call("get", A).await;
        assert_eq!(
            service.requests() == 2,
            matches!(signal, Transient | RateLimit | Timeout),
            "{signal}"
        );
        assert_eq!(
            backup.requests() == 1,
            matches!(signal, Transient | RateLimit | Timeout | Quota | Unknown),
            "{signal}"
        );
        assert_eq!(
            outcome.text().contains("the cause"),
            matches!(signal, InvalidInput | NotFound | Rejected),
            "{signal}"
        );
        assert_eq!(outcome.ends_run(), matches!(signal, Auth | Bug), "{signal}");
    }
}

#[tokio::test]
async fn on_error_decides_what_is_left_over() {
    let call = async |decision| {
        let tool = Service::always(Act::Fail(http(404))).read("get").on_error(move |_| decision);
        toolbox([tool]).call("get", A).await
    };
    assert_eq!(call(OnError::Recover).await.status(), Status::Feedback);
    assert_eq!(call(OnError::Fail).await.status(), Status::Aborted);
    let skipped = call(OnError::Skip).await;
    assert_eq!(skipped.degraded(), Some(&Degraded::Skipped));
    assert!(skipped.text().contains("skipped") && !skipped.ends_run());
}

#[tokio::test]
async fn classify_overrides_a_signal() {
    let tool = Service::always(Act::Fail(http(401))).read("fetch");
    let tool = tool.classify(|error| (error.signal() == Signal::Auth).then_some(Signal::Rejected));
    assert_eq!(toolbox([tool]).call("fetch", A).await.status(), Status::Feedback);
}

#[tokio::test(start_paused = true)]
async fn the_context_tells_the_attempt_and_is_cancelled_by_a_timeout() {
    let seen: Arc<Mutex<Vec<Context>>> = Arc::default();
    let contexts = seen.clone();
    let tool = Tool::builder("get", "Gets.", move |_: Value, context| {
        contexts.lock().unwrap().push(context);
        std::future::pending::<Result<(), ToolError>>()
    });
    let tool =
        tool.schema(json!({"type": "object"})).effect(Effect::Read).retry(1).timeout(secs(2));
    let began = Instant::now();
    let run = resilience::Runner::new(toolbox([tool]))
        .start()
        .id("r")
        .scope("acme")
        .data(7u8)
        .await
        .unwrap();
    assert!(!run.call("get", "{}").await.unwrap().is_success());

    let [first, second] = <[Context; 2]>::try_from(seen.lock().unwrap().clone()).unwrap();
    assert_eq!((first.attempt(), second.attempt()), (1, 2));
    assert_eq!(
        (first.run_id(), first.scope(), first.data()),
        (Some("r"), Some("acme"), Some(&7u8))
    );
    assert_eq!(first.deadline(), Some(began + secs(2)));
    assert!(first.is_cancelled());
    second.cancelled().await;
}

#[tokio::test(start_paused = true)]
async fn defaults_fill_gaps_and_never_make_a_write_repeatable() {
    let (read, write, own) = [(); 3].map(|()| Service::always(Act::Fail(http(500)))).into();
    let tools = toolbox([read.read("get"), write.tool("note"), own.read("own").retry(1)]);
    let tools = tools.with_defaults(Defaults { retry: Some(3), ..Defaults::default() }).unwrap();
    for name in ["get", "note", "own"] {
        let _ = tools.call(name, A).await;
    }
    assert_eq!([read.requests(), write.requests(), own.requests()], [4, 1, 2]);
    assert_eq!(tools.tools().nth(1).unwrap().effect(), Effect::Write);
}

#[test]
fn the_builder_refuses_what_the_compiler_does() {
    let service = Service::default();
    let other = || service.tool("other").build().unwrap();
    let refused = [
        (service.write().retry(1), "verify"),
        (service.write().fallback(other()), "verify"),
        (service.write().hedge(ms(5)), "hedge"),
        (service.write().stale(secs(5)), "stale"),
        (service.write().key(["order"]), "order"),
        (service.tool("send_mail").retry(1), "effect"),
        (service.read("get").fallback(other()), "other"),
        (service.read("get").timeout(secs(5)).deadline(secs(1)), "deadline"),
        (service.read("get").retry(1).retry_on([Signal::Auth]), "auth"),
        (service.read("get").fallback(service.read("get").build().unwrap()), "own name"),
        (service.read("two words"), "name"),
    ];
    for (tool, word) in refused {
        let problem = tool.build().unwrap_err().to_string();
        assert!(problem.contains(word), "{problem}");
    }
    assert!(Toolbox::new([other(), other()]).unwrap_err().to_string().contains("two tools"));
}

#[test]
fn a_definition_shows_no_registered_secret() {
    resilience::register_secret("a-key-in-a-schema-51");
    let schema = json!({"type": "object", "properties": {"url": {"examples": ["/?k=a-key-in-a-schema-51"]}}});
    let tool =
        resilience::Tool::from_schema("get", "Uses a-key-in-a-schema-51.", schema, |args| async {
            Ok(args)
        });
    assert!(!format!("{:?}", tool.unwrap().definition()).contains("a-key-in"));
}
