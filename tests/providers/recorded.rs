//! Checks against exchanges that were recorded with hosted providers.
//!
//! `RECORDED` names a file with one exchange on each line: its `id`, `protocol`, `stream`, `status`,
//! `request` and `body`, and the text and calls to `expect`.

use std::{env, fs};

use resilience::model::{Image, Message, Model, Reply};
use resilience::providers::{Client, Reasoning, ToolChoice, Vendor};
use resilience::{Definition, Dialect};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fixtures::{Api, answered, anthropic, asking, gemini, openai, weather};
use crate::server::{Response, Server};

#[derive(Deserialize)]
struct Exchange {
    id: String,
    protocol: String,
    stream: bool,
    status: u16,
    request: Value,
    body: String,
    expect: Option<Expected>,
}

#[derive(Debug, Deserialize)]
struct Expected {
    text: String,
    /// Names and arguments.
    calls: Vec<(String, String)>,
}

const PROTOCOLS: [&str; 4] = ["chat", "responses", "anthropic", "gemini"];

impl Exchange {
    fn all() -> Vec<Self> {
        let lines = fs::read_to_string(env::var("RECORDED").expect("RECORDED is not set")).unwrap();
        lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn api(&self) -> Api {
        Api::ALL[PROTOCOLS.iter().position(|name| *name == self.protocol).unwrap()]
    }

    fn request(&self) -> Value {
        let text = self.request.as_str();
        text.and_then(|text| serde_json::from_str(text).ok()).unwrap_or(self.request.clone())
    }

    /// The tools that were on offer, by name alone.
    fn tools(&self) -> Vec<Definition> {
        let request = self.request();
        let tools = request.pointer("/tools/0/functionDeclarations").unwrap_or(&request["tools"]);
        let tools = tools.as_array().into_iter().flatten();
        let names = tools.filter_map(|tool| tool.get("function").unwrap_or(tool)["name"].as_str());
        let schema = json!({"type": "object"});
        names
            .map(|name| Definition { name: name.into(), schema: schema.clone(), ..weather() })
            .collect()
    }
}

impl Expected {
    fn matches(&self, reply: &Reply) -> bool {
        let read = |name: &str, arguments: &str| {
            let arguments = if arguments.is_empty() { "{}" } else { arguments };
            (name.to_owned(), serde_json::from_str(arguments).unwrap_or_else(|_| json!(arguments)))
        };
        let calls = reply.calls.iter().map(|call| read(&call.name, &call.arguments));
        reply.text.trim() == self.text.trim()
            && calls.eq(self.calls.iter().map(|(name, arguments)| read(name, arguments)))
    }
}

#[tokio::test]
#[ignore = "needs recorded exchanges"]
async fn recorded_replies_are_read_right() {
    let (mut right, mut all) = ([0; 4], [0; 4]);
    for exchange in Exchange::all() {
        let Some(expected) = &exchange.expect else { continue };
        let (api, tools, body) = (exchange.api(), exchange.tools(), exchange.body.clone());
        let response = if exchange.stream { Response::sse(body) } else { Response::json(body) };
        let server = Server::start([response]).await;
        let request = asking(&[]).with_tools(&tools);
        let request = if exchange.stream { request.with_stream(&|_| {}) } else { request };
        all[api as usize] += 1;
        match api.complete(&server, request).await {
            Ok(reply) if expected.matches(&reply) => right[api as usize] += 1,
            outcome => println!("{}: {outcome:?}, not {expected:?}", exchange.id),
        }
    }
    println!("{PROTOCOLS:?}: {right:?} of {all:?}");
    assert!(right.iter().sum::<u32>() * 1000 >= all.iter().sum::<u32>() * 995);
}

/// Anthropic's verdicts on schemas. Those about its strict compiler bind only a typed answer.
#[tokio::test]
#[ignore = "needs recorded exchanges"]
async fn our_export_agrees_with_the_recorded_verdicts() {
    let server = Server::start([Api::Anthropic.whole()]).await;
    let mut checked = 0;
    for exchange in Exchange::all().iter().filter(|it| it.id.contains("strict_schema_matrix")) {
        let schema = exchange.request()["tools"][0]["input_schema"].clone();
        let (id, tool) = (&exchange.id, Definition { schema: schema.clone(), ..weather() });
        let exported = tool.parameters(Dialect::Anthropic);
        assert_eq!(exported["type"], "object", "{id}");
        assert!(
            ["$ref", "anyOf", "oneOf", "allOf"].iter().all(|key| exported.get(key).is_none()),
            "{id}"
        );
        if exchange.status == 200 {
            assert_eq!(exported, schema, "{id}");
        } else if id.contains("strict_compiler") {
            anthropic(&server).complete(asking(&[]).with_output(&tool)).await.unwrap();
            assert_eq!(server.last().body.pointer("/output_config/format"), None, "{id}");
        } else {
            assert_ne!(exported, schema, "{id}");
        }
        checked += 1;
    }
    println!("{checked} verdicts");
    assert!(checked > 0);
}

/// Sends every kind of request, with turns of its own and of another model.
async fn exercise<P: Clone>(client: Client<P>)
where
    Client<P>: Model,
{
    let inline = Image::Base64 { media_type: "image/png".into(), data: "AAAA".into() };
    let images = vec![inline, Image::Url("https://example.test/a.png".into())];
    let (question, tools) = (vec![Message::User { text: "Look".into(), images }], [weather()]);
    let first = asking(&question).with_system("Be brief.").with_tools(&tools);
    let own = answered(client.complete(first).await.unwrap());
    let foreign = answered(Reply::text("Now the time.").and_call("clock", "{}"));
    let messages = [question.clone(), own, foreign, vec![Message::user("More")]].concat();
    let later = asking(&messages).with_system("Be brief.").with_tools(&tools);
    client.complete(later.with_stream(&|_| {})).await.unwrap();
    let sampling = client.clone().temperature(0.2).top_p(0.9).max_tokens(50).stop("END").seed(7);
    sampling.complete(asking(&question).with_output(&tools[0])).await.unwrap();
    for choice in [
        ToolChoice::Auto,
        ToolChoice::None,
        ToolChoice::Required,
        ToolChoice::Tool("weather".into()),
    ] {
        client.clone().tool_choice(choice).complete(first).await.unwrap();
    }
    for reasoning in [
        Reasoning::Off,
        Reasoning::Minimal,
        Reasoning::XHigh,
        Reasoning::Max,
        Reasoning::Budget(2000),
    ] {
        client.clone().reasoning(reasoning).complete(first).await.unwrap();
    }
}

#[tokio::test]
#[ignore = "needs recorded exchanges, and a PYTHON with openai, anthropic and google-genai"]
async fn our_requests_have_recorded_shapes_and_fit_the_sdks() {
    let mut requests = Vec::new();
    for (api, protocol) in Api::ALL.into_iter().zip(PROTOCOLS) {
        let server = Server::start([api.whole()]).await;
        let at_openai = openai(&server).vendor(Vendor::OpenAi);
        match api {
            Api::OpenAi => exercise(at_openai.chat_completions()).await,
            Api::Responses => exercise(at_openai).await,
            Api::Anthropic => exercise(anthropic(&server)).await,
            Api::Gemini => exercise(gemini(&server)).await,
        }
        requests.extend(server.received().into_iter().map(|request| (protocol, request.body)));
    }
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, json!(requests).to_string()).unwrap();
    let status = std::process::Command::new(env::var("PYTHON").expect("PYTHON is not set"))
        .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/providers/check_requests.py"))
        .arg(file.path())
        .arg(env::var("RECORDED").expect("RECORDED is not set"))
        .status();
    assert!(status.unwrap().success());
}
