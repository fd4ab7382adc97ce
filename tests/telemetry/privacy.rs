use resilience::model::{Reply, ScriptedModel};
use resilience::telemetry::record_content;
use resilience::{Agent, Guardrail, Signal, ToolError, register_secret};
use serde_json::{Value, json};

use crate::capture::Capture;
use crate::{forecaster, tools};

const CONTENT: [&str; 9] = [
    "Be brief", "My plans", "Oslo", "drizzle", "Atlantis", "made_up", "odd_key", "turnips",
    "So long",
];

/// Takes content down every path: prompts, arguments, results, feedback, names and an objection.
async fn chatter() {
    let model = ScriptedModel::new([
        Reply::call("weather", r#"{"city": "Oslo"}"#)
            .and_call("weather", r#"{"city": "Atlantis"}"#)
            .and_call("made_up", "{}")
            .and_call("weather", r#"{"city": "Oslo", "odd_key": 1}"#)
            .and_call("grumble", r#"{"about": "turnips"}"#),
        Reply::text("So long"),
    ]);
    let judge = Guardrail::function(async |text| Err(ToolError::new(Signal::Rejected, text)));
    let agent = Agent::builder(model).system("Be brief").tools(tools()).output_guardrail(judge);
    agent.build().unwrap().run("My plans").stream().on_event(|_| {}).await.unwrap_err();
}

#[tokio::test(start_paused = true)]
async fn no_content_gets_out_by_default() {
    let capture = Capture::everything().await;
    chatter().await;
    let told = format!("{:#?}", capture.all());
    for content in CONTENT {
        assert!(!told.contains(content), "{content} in {told}");
    }
    assert!(told.contains("execute_tool _OTHER"));
}

#[tokio::test(start_paused = true)]
async fn all_content_gets_out_on_request() {
    let capture = Capture::everything().await;
    record_content(true);
    chatter().await;
    let told = format!("{:#?}", capture.all());
    for content in CONTENT {
        assert!(told.contains(content), "no {content} in {told}");
    }
}

#[tokio::test(start_paused = true)]
async fn content_has_the_form_of_the_conventions() {
    let capture = Capture::everything().await;
    record_content(true);
    Agent::builder(forecaster()).tools(tools()).build().unwrap().run("Weather?").await.unwrap();

    capture.one("execute_tool").has(&[
        ("gen_ai.tool.call.arguments", r#"{"city": "Oslo"}"#),
        ("gen_ai.tool.call.result", "1 days of drizzle in Oslo"),
    ]);
    let input = &capture.named("chat")[1].fields["gen_ai.input.messages"];
    let input: Value = serde_json::from_str(input).unwrap();
    assert_eq!(
        input[0],
        json!({"role": "user", "parts": [{"type": "text", "content": "Weather?"}]})
    );
    assert_eq!(input[1]["parts"][0]["type"], "tool_call");
    assert_eq!(input[2]["parts"][0]["id"], input[1]["parts"][0]["id"]);
}

#[tokio::test(start_paused = true)]
async fn recorded_content_is_scrubbed_and_bounded() {
    let capture = Capture::everything().await;
    record_content(true);
    register_secret("sk-telemetry-0123456789");
    let city = format!("sk-telemetry-0123456789 {}", "é".repeat(50_000));
    assert!(tools().call("weather", &json!({"city": city}).to_string()).await.is_success());
    let told = format!("{:?}", capture.all());
    assert!(told.contains("éé…") && !told.contains("sk-telemetry") && told.len() < 40_000);
}
