//! Our server, under the official conformance suite. The suite dictates the tools.

use std::future::ready;
use std::time::Duration;

use resilience::mcp::{Content, progress};
use resilience::{Effect, Signal, ToolBuilder, ToolError};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::{serve, server, tool};

const WITH_SESSIONS: &[&str] = &["2025-11-25"];
const STATELESS: &[&str] = &["2026-07-28"];
const BOTH: &[&str] = &["2025-11-25", "2026-07-28"];

/// The tool scenarios left out need a tool to call back to its client: logging, sampling, elicitation.
const SCENARIOS: &[(&str, &[&str])] = &[
    ("server-initialize", WITH_SESSIONS),
    ("tools-list", BOTH),
    ("tools-call-simple-text", BOTH),
    ("tools-call-image", BOTH),
    ("tools-call-audio", BOTH),
    ("tools-call-embedded-resource", BOTH),
    ("tools-call-mixed-content", BOTH),
    ("tools-call-error", BOTH),
    ("tools-call-with-progress", BOTH),
    ("json-schema-2020-12", BOTH),
    ("dns-rebinding-protection", BOTH),
    ("http-header-validation", STATELESS),
    ("http-custom-header-server-validation", STATELESS),
];

fn tools() -> impl Iterator<Item = ToolBuilder> {
    let fixed = |name, content: Content| tool(name, move |_| ready(Ok(content.clone())));
    let image = Content::new().image("image/png", b"\x89PNG");
    let document = |content: Content| content.resource("test://document", "text/plain", "Words.");
    let error = ToolError::new(Signal::Rejected, "This tool always fails.");
    let region = json!({"region": {"type": "string", "x-mcp-header": "Region"}});
    let tools = [
        tool("test_simple_text", |_| ready(Ok("Some text."))),
        fixed("test_image_content", image.clone()),
        fixed("test_audio_content", Content::new().audio("audio/wav", b"RIFF")),
        fixed("test_embedded_resource", document(Content::new())),
        fixed("test_multiple_content_types", document(image.text("Some text."))),
        tool("test_error_handling", move |_| ready(Err::<(), _>(error.clone()))),
        tool("test_tool_with_progress", |_| async {
            for done in [0.0, 50.0, 100.0] {
                progress(done, Some(100.0)).await;
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            Ok("Done.")
        }),
        tool("json_schema_2020_12_tool", |_| ready(Ok(()))).schema(rich_schema()),
        tool("in_a_region", |_| ready(Ok(())))
            .schema(json!({"type": "object", "properties": region})),
    ];
    tools.into_iter().map(|tool| tool.effect(Effect::Read))
}

fn rich_schema() -> Value {
    let text = json!({"type": "string"});
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "type": "object",
        "$defs": {
            "address": {"$anchor": "addressDef", "type": "object", "properties": {"street": text, "city": text}},
        },
        "properties": {
            "name": text,
            "address": {"$ref": "#/$defs/address"},
            "contactMethod": {"type": "string", "enum": ["phone", "email"]},
            "phone": text,
            "email": text,
        },
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": false,
    })
}

#[tokio::test]
#[ignore = "needs the conformance suite: run .ci/mcp"]
async fn the_scenarios_pass() {
    let url = serve(server(tools())).await;
    let mut failures = Vec::new();
    for (scenario, revisions) in SCENARIOS {
        for revision in *revisions {
            let arguments = ["--url", &url, "--scenario", scenario, "--spec-version", revision];
            let output =
                Command::new("conformance").arg("server").args(arguments).output().await.unwrap();
            let report = String::from_utf8_lossy(&output.stdout).into_owned();
            let summary = report.lines().find(|line| line.starts_with("Passed:"));
            println!("{scenario} {revision}: {}", summary.unwrap_or("did not run"));
            if !output.status.success() || summary.is_none_or(|line| line.starts_with("Passed: 0/"))
            {
                failures.push(report + &String::from_utf8_lossy(&output.stderr));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}
