//! Writes that send several requests, against a server on loopback.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder};
use resilience::{Context, Outcome, RequestExt, ResponseExt, ToolError, Toolbox, tool, toolbox};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::ending;

/// Answers as the path says: `/429`, `/cut`, `/hang`, `/to/URL` for a 303, or `/once/429` for a
/// status that only the first request gets.
#[derive(Clone)]
struct Server {
    url: String,
    /// The `Idempotency-Key` of each request.
    keys: Arc<Mutex<Vec<Option<String>>>>,
}

impl Server {
    async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let server = Self { url, keys: Arc::default() };
        let serving = server.clone();
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                tokio::spawn(serving.clone().answer(BufReader::new(stream)));
            }
        });
        server
    }

    async fn answer(self, mut stream: BufReader<TcpStream>) {
        let mut head = String::new();
        while stream.read_line(&mut head).await.unwrap() > "\r\n".len() {}
        let key = head.lines().find_map(|line| line.strip_prefix("idempotency-key: "));
        self.keys.lock().unwrap().push(key.map(str::to_owned));
        let path = &head.split([' ', '?']).nth(1).unwrap()[1..];
        let status = match path.split_once('/').unwrap_or((path, "")) {
            ("cut", _) => return,
            ("hang", _) => std::future::pending().await,
            ("to", target) => format!("303 See Other\r\nLocation: {target}"),
            ("once", status) if self.keys().len() == 1 => format!("{status} No"),
            ("once", _) => "200 OK".to_owned(),
            (status, _) => format!("{status} So"),
        };
        let response = format!("HTTP/1.1 {status}\r\nConnection: close\r\n\r\n");
        stream.write_all(response.as_bytes()).await.unwrap();
    }

    fn keys(&self) -> Vec<Option<String>> {
        self.keys.lock().unwrap().clone()
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        client().request(Method::from_bytes(method.as_bytes()).unwrap(), self.url.clone() + path)
    }

    /// Calls a write that takes these steps.
    async fn write(&self, steps: &[&str]) -> Outcome {
        self.call(toolbox![take_steps], steps).await
    }

    async fn call(&self, tools: Toolbox, steps: &[&str]) -> Outcome {
        let arguments = serde_json::json!({"url": self.url, "steps": steps}).to_string();
        tools.call(tools.tools().next().unwrap().name(), &arguments).await
    }
}

fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).build().unwrap()
}

/// Takes steps such as `send POST /200`, and returns the write's key.
#[tool(effect = write)]
async fn take_steps(ctx: &Context, url: String, steps: Vec<String>) -> Result<String, ToolError> {
    run(ctx, url, steps).await
}

/// Takes the steps again after a failure.
#[tool(effect = idempotent, retry = 1)]
async fn retake_steps(ctx: &Context, url: String, steps: Vec<String>) -> Result<String, ToolError> {
    run(ctx, url, steps).await
}

async fn run(ctx: &Context, url: String, steps: Vec<String>) -> Result<String, ToolError> {
    let server = Server { url, keys: Arc::default() };
    for step in steps {
        let [how, method, path] = step.split(' ').collect::<Vec<_>>()[..] else { panic!("{step}") };
        let request = server.request(method, path);
        match how {
            "send" => drop(request.send_checked().await?),
            "own" => drop(request.header("Idempotency-Key", "own").send_checked().await?),
            "check" => drop(request.send().await?.checked().await?),
            "spawn" => drop(tokio::spawn(request.send_checked()).await.unwrap()?),
            "ignore" => drop(request.send_checked().await),
            "glance" => drop(request.send().await?.checked().await),
            "reword" => drop(request.send_checked().await.map_err(|_| "not charged")?),
            "vouch" => drop(request.send_checked().await.map_err(ToolError::refused)?),
            "abandon" => {
                drop(tokio::time::timeout(Duration::from_millis(50), request.send_checked()).await);
            }
            _ => panic!("{step}"),
        }
    }
    Ok(ctx.idempotency_key().to_owned())
}

#[tokio::test]
async fn a_refusal_after_a_step_that_may_have_taken_effect_leaves_a_doubt() {
    let server = Server::start().await;
    for (first, is_doubt) in [
        ("send POST /200", true),
        ("send PUT /204", true),
        ("send DELETE /200", true),
        ("send POST /304", true),
        ("spawn POST /200", true),
        ("check POST /200", true),
        ("check GET /200", true),
        ("ignore POST /cut", true),
        ("ignore POST /502", true),
        ("ignore POST /to//404", true),
        ("glance POST /502", true),
        ("abandon POST /hang", true),
        ("send GET /200", false),
        ("ignore GET /cut", false),
        ("ignore POST /400", false),
        ("glance POST /400", false),
    ] {
        let outcome = server.write(&[first, "send POST /429"]).await;
        assert_eq!(outcome.error().unwrap().status(), Some(429), "{first}");
        assert_eq!(outcome.doubt().is_some(), is_doubt, "{first}");
    }
}

#[tokio::test]
async fn only_refused_overrules_a_lost_reply_and_only_its_own() {
    let server = Server::start().await;
    assert!(server.write(&["reword POST /503"]).await.doubt().is_some());
    assert!(server.write(&["vouch POST /503"]).await.doubt().is_none());
    assert!(server.write(&["ignore POST /cut", "vouch POST /503"]).await.doubt().is_some());
}

#[tokio::test]
async fn a_failed_get_does_not_vouch_for_requests_that_went_unseen() {
    assert!(Server::start().await.write(&["send GET /502"]).await.doubt().is_some());
}

#[tokio::test]
async fn each_post_and_patch_gets_a_key_of_its_own() {
    let server = Server::start().await;
    let steps = ["GET", "PUT", "POST", "POST", "PATCH"].map(|method| format!("send {method} /200"));
    let outcome = server.write(&steps.each_ref().map(String::as_str)).await;
    let [None, None, Some(first), Some(second), Some(third)] = &server.keys()[..] else {
        panic!("{:?}", server.keys())
    };
    assert!(outcome.is_success());
    assert!(first != second && second != third && first != third);
}

#[tokio::test]
async fn the_authors_key_is_kept() {
    let server = Server::start().await;
    assert!(server.write(&["own POST /200", "send POST /200"]).await.is_success());
    let [Some(own), Some(second)] = &server.keys()[..] else { panic!() };
    assert!(own == "own" && second.len() == 32);
}

#[tokio::test]
async fn a_repeat_sends_the_same_keys() {
    let server = Server::start().await;
    let steps = ["send POST /200", "send POST /201", "send POST /502"];
    assert!(!server.call(toolbox![retake_steps], &steps).await.is_success());
    let keys = server.keys();
    assert_eq!(keys[..3], keys[3..]);
}

#[tokio::test]
async fn a_tools_own_retry_keeps_its_key() {
    for status in [429, 502] {
        let server = Server::start().await;
        let step = |how: &str, query: &str| format!("{how} POST /once/{status}{query}");
        let steps =
            [step("ignore", ""), step("send", "?other"), step("send", ""), step("send", "")];
        assert!(server.write(&steps.each_ref().map(String::as_str)).await.is_success());
        let keys = server.keys();
        assert!(keys[0] == keys[2] && keys[0] != keys[1] && keys[0] != keys[3], "{keys:?}");
    }
}

#[tokio::test]
async fn outside_a_write_it_only_sends_and_checks() {
    let server = Server::start().await;
    assert!(server.request("POST", "/200").send_checked().await.is_ok());
    let error = server.request("POST", "/429#part").send_checked().await.unwrap_err();
    assert!(error.proves_refusal());
    assert_eq!(server.keys(), [None, None]);
    assert!(client().post("not a url").send_checked().await.unwrap_err().proves_refusal());
}

#[tokio::test]
async fn a_refused_follow_up_is_no_refusal_of_the_post() {
    let server = Server::start().await;
    // Bound and not listening, so that nothing else can take the port.
    let socket = TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let closed = format!("http://{}/", socket.local_addr().unwrap());

    for target in ["/404", "/429", &closed] {
        for (method, expected) in [("POST", "Unclear"), ("GET", "Refused")] {
            let sent = server.request(method, &format!("/to/{target}")).send_checked().await;
            assert_eq!(ending(&sent.unwrap_err()), expected, "{method} {target}");
        }
    }
    assert!(client().post(closed).send_checked().await.unwrap_err().proves_refusal());
}
