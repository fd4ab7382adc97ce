//! A server that turns down a setting, or all that was asked of its model.

use resilience::model::{Model, Reply, ScriptedModel};
use resilience::providers::{Client, Reasoning, ToolChoice};
use resilience::{Agent, Signal};
use serde_json::json;

use crate::fixtures::{Api, anthropic, asking, gemini, openai, weather};
use crate::server::{Response, Server};

fn complaint(status: u16, message: &str) -> Response {
    Response::new(status, json!({"error": {"message": message}}).to_string())
}

fn tuned<P>(client: Client<P>) -> Client<P> {
    let client = client.temperature(0.2).seed(7).max_tokens(5000).reasoning(Reasoning::Minimal);
    client.tool_choice(ToolChoice::Required)
}

async fn ask_twice(model: impl Model) {
    for _ in 0..2 {
        model.complete(asking(&[]).with_tools(&[weather()])).await.unwrap();
    }
}

#[tokio::test]
async fn the_field_that_a_400_names_is_left_out_from_then_on() {
    for (api, message, pointer) in [
        (
            Api::OpenAi,
            "Unsupported value: 'temperature' does not support 0.2 with this model.",
            "/temperature",
        ),
        (Api::OpenAi, "Unrecognized request argument supplied: seed", "/seed"),
        (Api::OpenAi, "Thinking mode does not support this tool_choice", "/tool_choice"),
        (Api::OpenAi, "\"alder\" does not support thinking", "/reasoning_effort"),
        (
            Api::Responses,
            "Unsupported parameter: 'reasoning.effort' is not supported with this model.",
            "/reasoning",
        ),
        (
            Api::Responses,
            "Unsupported value: 'minimal' is not supported with the 'alder' model.",
            "/reasoning",
        ),
        (Api::Responses, "Encrypted content is not supported with this model.", "/include"),
        (Api::Anthropic, "cache_control: Extra inputs are not permitted", "/cache_control"),
        (Api::Anthropic, "adaptive thinking is not supported on this model", "/thinking"),
        (
            Api::Gemini,
            "Thinking level MINIMAL is not supported for this model.",
            "/generationConfig/thinkingConfig",
        ),
    ] {
        let server = Server::start([complaint(400, message), api.whole(), api.whole()]).await;
        match api {
            Api::OpenAi => ask_twice(tuned(openai(&server))).await,
            Api::Responses => ask_twice(tuned(openai(&server)).responses()).await,
            Api::Anthropic => ask_twice(tuned(anthropic(&server))).await,
            Api::Gemini => ask_twice(tuned(gemini(&server))).await,
        }
        let [mut first, second, third] = [0, 1, 2].map(|n| server.received().remove(n).body);
        let (parent, name) = pointer.rsplit_once('/').unwrap();
        first.pointer_mut(parent).unwrap().as_object_mut().unwrap().remove(name).unwrap();
        assert_eq!([&second, &third], [&first, &first], "{message}");
    }
}

#[tokio::test]
async fn a_limit_on_tokens_or_tools_is_never_given_up() {
    let message =
        "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.";
    let server = Server::start([complaint(400, message), Api::OpenAi.whole()]).await;
    openai(&server).max_tokens(9).complete(asking(&[])).await.unwrap();
    assert_eq!(server.last().body["max_completion_tokens"], 9);

    let server = Server::start([complaint(400, "Bad tool_choice, and max_tokens too.")]).await;
    let model = openai(&server).max_tokens(9).tool_choice(ToolChoice::None);
    model.complete(asking(&[]).with_tools(&[weather()])).await.unwrap_err();
    assert_eq!(server.requests(), 1);
}

#[tokio::test]
async fn a_field_that_was_not_at_fault_is_sent_again() {
    let wrong = complaint(400, "The prompt's temperature is odd.");
    let server = Server::start([wrong.clone(), wrong, Api::OpenAi.whole()]).await;
    let model = openai(&server).temperature(0.2);
    assert_eq!(model.complete(asking(&[])).await.unwrap_err().signal(), Signal::InvalidInput);
    model.complete(asking(&[])).await.unwrap();
    assert_eq!(server.last().body["temperature"], 0.2);
}

#[tokio::test]
async fn a_model_that_cannot_falls_back_and_names_the_cure() {
    for (status, message, cure) in [
        (
            400,
            "Function tools with reasoning_effort are not supported for alder in /v1/chat/completions. To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            Some("`.responses()`"),
        ),
        (
            404,
            "This model is only supported in v1/responses and not in v1/chat/completions.",
            Some("`.responses()`"),
        ),
        (400, "registry.ollama.ai/library/alder does not support tools", Some("cannot call tools")),
        (
            400,
            "\"auto\" tool choice requires --enable-auto-tool-choice and --tool-call-parser to be set",
            Some("cannot call tools"),
        ),
        (500, "tools param requires --jinja flag", Some("cannot call tools")),
        (
            400,
            "messages[0]: unknown variant `image_url`, expected `text`",
            Some("cannot read images"),
        ),
        (
            500,
            "image input is not supported - hint: you may need to provide the mmproj",
            Some("cannot read images"),
        ),
        (
            400,
            "Unsupported value: 'messages[0].role' does not support 'system' with this model.",
            Some("choose another"),
        ),
        (
            400,
            "Invalid schema for function 'oven': in 'temperature', 'oneOf' is not supported.",
            None,
        ),
        (400, "You uploaded an unsupported image.", None),
        (400, "messages.1.content: a temperature was expected", None),
    ] {
        let server = Server::start([complaint(status, message)]).await;
        let model = || openai(&server).temperature(0.2).reasoning(Reasoning::Low);
        let agent = Agent::builder(model()).fallback(ScriptedModel::new([Reply::text("Hello.")]));
        let outcome = agent.build().unwrap().run("Hi").await;
        assert_eq!((outcome.is_ok(), server.requests()), (cure.is_some(), 1), "{message}");

        let stopped = Agent::builder(model()).build().unwrap().run("Hi").await.unwrap_err();
        let said = stopped.to_string();
        assert!(said.contains(message) && said.contains(cure.unwrap_or_default()), "{said}");
    }
}
