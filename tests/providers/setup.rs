//! Keys, URLs and the environment.

use std::env;

use resilience::model::{Capabilities, Model};
use resilience::providers::{Anthropic, Gemini, OpenAi};
use resilience::{Signal, scrub_secrets};
use serde_json::json;
use tokio::process::Command;

use crate::fixtures::{Api, KEY, anthropic, asking, openai};
use crate::server::{Response, Server};

#[tokio::test]
async fn the_key_travels_in_one_header() {
    for (api, header, whole, streamed) in [
        (Api::OpenAi, "authorization", "/v1/chat/completions", "/v1/chat/completions"),
        (Api::Responses, "authorization", "/v1/responses", "/v1/responses"),
        (Api::Anthropic, "x-api-key", "/v1/messages", "/v1/messages"),
        (
            Api::Gemini,
            "x-goog-api-key",
            "/v1beta/models/cedar:generateContent",
            "/v1beta/models/cedar:streamGenerateContent?alt=sse",
        ),
    ] {
        let server = Server::start([api.whole()]).await;
        api.complete(&server, asking(&[])).await.unwrap();
        assert_eq!(server.last().target, whole);
        api.complete(&server, asking(&[]).with_stream(&|_| {})).await.unwrap();
        let received = server.last();
        assert_eq!(received.target, streamed);
        assert!(received.headers[header].ends_with(KEY));
        assert_eq!(format!("{received:?}").matches(KEY).count(), 1);
    }
}

#[tokio::test]
async fn azure_takes_a_resource_or_a_whole_deployment() {
    let server = Server::start([Api::Responses.whole(), Api::OpenAi.whole()]).await;
    for (path, target) in [
        ("/", "/openai/v1/responses"),
        (
            "/openai/deployments/d?api-version=2024-10-21",
            "/openai/deployments/d/chat/completions?api-version=2024-10-21",
        ),
    ] {
        let model =
            OpenAi::azure(&format!("{}{path}", server.url), "d", format!("{KEY}\n")).unwrap();
        model.complete(asking(&[])).await.unwrap();
        let received = server.last();
        assert_eq!((&*received.target, &*received.headers["api-key"]), (target, KEY));
        assert!(!received.headers.contains_key("authorization"));
    }
}

#[tokio::test]
async fn a_version_is_not_doubled_and_a_model_name_stays_one_segment() {
    let server = Server::start([Api::Anthropic.whole(), Api::Gemini.whole()]).await;
    anthropic(&server)
        .base_url(format!("{}/v1/", server.url))
        .unwrap()
        .complete(asking(&[]))
        .await
        .unwrap();
    assert_eq!(server.last().target, "/v1/messages");
    let model = Gemini::new("models/../a?b", KEY)
        .unwrap()
        .base_url(format!("{}/v1alpha", server.url))
        .unwrap();
    model.complete(asking(&[])).await.unwrap();
    assert_eq!(server.last().target, "/v1alpha/models/..%2Fa%3Fb:generateContent");
}

#[test]
fn a_client_describes_itself() {
    let at = |url| OpenAi::new("alder", KEY).unwrap().base_url(url).unwrap();
    assert_eq!(at("https://api.groq.com/openai/v1").provider(), "groq");
    assert_eq!(at("https://api.deepseek.com").provider(), "deepseek");
    assert_eq!(at("https://name.openai.azure.com").provider(), "azure.ai.openai");
    assert_eq!(at("https://notgroq.com").provider(), "openai");
    let blind = Capabilities { images: false, ..Capabilities::default() };
    let model = Gemini::new("cedar", KEY).unwrap().capable_of(blind);
    assert_eq!(
        (model.name(), model.provider(), model.capabilities()),
        ("cedar", "gcp.gemini", blind)
    );
}

#[test]
fn bad_settings_are_auth_errors_that_quote_no_credential() {
    let good = || Anthropic::new("birch", KEY).unwrap();
    for (outcome, cause) in [
        (Anthropic::new("birch", " \n"), "key is empty"),
        (Anthropic::new("", KEY), "name is empty"),
        (Anthropic::new("birch", "hunter2\r\nx-other: 1"), "control character"),
        (good().base_url("hunter2"), "not valid"),
        (good().base_url("localhost:8080"), "http://"),
        (good().base_url("https://me:hunter2@example.test"), "password"),
        (good().header("hunter2 ", "1"), "name"),
        (good().extra_body(json!(["hunter2"])), "JSON object"),
    ] {
        let error = outcome.unwrap_err();
        assert_eq!(error.signal(), Signal::Auth);
        assert!(
            error.to_string().contains(cause) && !format!("{error:?}").contains("hunter2"),
            "{error:?}"
        );
    }
}

#[test]
fn credentials_are_secrets_and_stay_out_of_debug() {
    let model = OpenAi::new("alder", "first-hidden-1")
        .unwrap()
        .header("x-gateway-token", "second-hidden-2")
        .unwrap();
    let model = model
        .header("x-title", "Support desk")
        .unwrap()
        .extra_body(json!({"token": "hidden"}))
        .unwrap();
    let shown = format!("{:#?}", model.base_url("https://example.test/v1?key=hidden").unwrap());
    assert!(shown.contains("https://example.test/v1") && !shown.contains("hidden"), "{shown}");
    assert_eq!(
        scrub_secrets("first-hidden-1 second-hidden-2 Support desk"),
        "[redacted] [redacted] Support desk"
    );
}

#[test]
fn only_a_scheme_is_left_out_of_a_secret() {
    for (name, value, secret) in [
        ("x-gateway-password", "open sesame-1", "open sesame-1"),
        ("x-gateway-auth", "Basic dXNlcjpwdw", "dXNlcjpwdw"),
        ("x-gateway-token", "Bearer tok-84310", "tok-84310"),
    ] {
        OpenAi::new("alder", KEY).unwrap().header(name, value).unwrap();
        assert_eq!(scrub_secrets(secret), "[redacted]");
    }
}

#[tokio::test]
async fn a_key_that_the_server_echoes_is_scrubbed() {
    for api in Api::ALL {
        for status in [200, 401] {
            let body = json!({"error": {"message": format!("Nobody has {KEY} here")}});
            let error = api.read(Response::new(status, body.to_string())).await.unwrap_err();
            assert!(
                error.to_string().contains("Nobody has")
                    && !format!("{error} {error:?}").contains(KEY)
            );
        }
    }
}

#[tokio::test]
async fn a_redirect_is_never_followed() {
    let elsewhere = Server::start([Api::OpenAi.whole()]).await;
    let server = Server::start([Response::new(307, "").header("location", &elsewhere.url)]).await;
    for api in Api::ALL {
        assert!(
            api.complete(&server, asking(&[])).await.unwrap_err().to_string().contains("redirects")
        );
    }
    let own_transport = openai(&server)
        .transport(reqwest::Client::builder().no_proxy().user_agent("mine"))
        .unwrap();
    own_transport.complete(asking(&[])).await.unwrap_err();
    assert_eq!((&*server.last().headers["user-agent"], elsewhere.requests()), ("mine", 0));
}

/// Changing this process's environment would be unsafe, so the test runs itself again in another.
#[tokio::test]
async fn the_environment_names_the_key_and_the_server() {
    if env::var_os("IS_CHILD").is_some() {
        let model = OpenAi::from_env("alder").unwrap();
        model.complete(asking(&[])).await.unwrap();
        // This spelling of the same server does not count as loopback, so it takes the proxy.
        let url = env::var("OPENAI_BASE_URL").unwrap().replace("127.0.0.1", "[::ffff:127.0.0.1]");
        let moved = model.base_url(url).unwrap();
        moved.complete(asking(&[])).await.unwrap();
        let (missing, bad) =
            (Anthropic::from_env("birch").unwrap_err(), Gemini::from_env("cedar").unwrap_err());
        assert_eq!(
            (missing.signal(), &*missing.to_string()),
            (Signal::Auth, "ANTHROPIC_API_KEY is not set")
        );
        assert!(
            bad.signal() == Signal::Auth && bad.to_string().starts_with("GEMINI_BASE_URL"),
            "{bad}"
        );
        return;
    }
    let (server, proxy) =
        (Server::start([Api::OpenAi.whole()]).await, Server::start([Api::OpenAi.whole()]).await);
    let child = Command::new(env::current_exe().unwrap())
        .args(["--exact", "setup::the_environment_names_the_key_and_the_server"])
        .envs([("IS_CHILD", "1"), ("OPENAI_API_KEY", KEY), ("OPENAI_BASE_URL", &server.url)])
        .envs([
            ("ANTHROPIC_API_KEY", ""),
            ("GEMINI_API_KEY", ""),
            ("GOOGLE_API_KEY", KEY),
            ("GEMINI_BASE_URL", "?"),
        ])
        .envs([("HTTP_PROXY", &*proxy.url), ("NO_PROXY", ""), ("no_proxy", "")])
        .output()
        .await
        .unwrap();
    assert!(child.status.success(), "{}", String::from_utf8_lossy(&child.stdout));
    assert_eq!(server.last().headers["authorization"], format!("Bearer {KEY}"));
    assert_eq!((server.requests(), proxy.requests()), (1, 1));
}
