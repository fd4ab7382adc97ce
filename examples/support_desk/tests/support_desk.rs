//! The desk, in processes of its own and over loopback.

use std::process::Stdio;
use std::time::Duration;

use reqwest::{Client, Method, RequestBuilder, Response, StatusCode};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

/// What the desks of one test share.
struct Site {
    folder: TempDir,
    database: Option<String>,
}

struct Desk {
    process: Child,
    url: String,
}

impl Site {
    fn on_sqlite() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), database: None }
    }

    fn on_postgres() -> Self {
        let url = std::env::var("POSTGRES_URL").expect("run .ci/postgres");
        let database = Some(format!("{url}?schema=desk-{}", resilience::Id::random()));
        Self { database, ..Self::on_sqlite() }
    }

    async fn start(&self) -> Desk {
        let mut command = Command::new(env!("CARGO_BIN_EXE_support_desk"));
        command.env("ADDRESS", "127.0.0.1:0").env("TMPDIR", self.folder.path());
        command.env_remove("DATABASE_URL");
        command.envs(self.database.iter().map(|url| ("DATABASE_URL", url)));
        let mut process = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        loop {
            let line = lines.next_line().await.unwrap().expect("the desk did not start");
            if let Some(url) = line.strip_prefix("Listening on ") {
                return Desk { url: url.to_owned(), process };
            }
        }
    }

    fn payments(&self) -> Vec<String> {
        let file = self.folder.path().join("resilience-support-desk/payments.txt");
        std::fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect()
    }

    async fn has_paid(&self, count: usize) {
        eventually(async || (self.payments().len() >= count).then_some(())).await;
    }
}

impl Desk {
    fn request(&self, user: &str, method: Method, path: &str) -> RequestBuilder {
        let client = Client::builder().no_proxy().timeout(Duration::from_secs(90)).build().unwrap();
        client.request(method, format!("{}{path}", self.url)).bearer_auth(user)
    }

    async fn get(&self, user: &str, path: &str) -> Response {
        self.request(user, Method::GET, path).send().await.unwrap()
    }

    async fn json(&self, user: &str, path: &str) -> Vec<Value> {
        self.get(user, path).await.json().await.unwrap()
    }

    async fn send(&self, user: &str, path: &str, text: &'static str) -> Response {
        self.request(user, Method::PUT, path).body(text).send().await.unwrap()
    }

    async fn decide(&self, user: &str, call: &Value, decision: Value) -> StatusCode {
        let request = self.request(user, Method::POST, "/approvals").json(&(call, decision));
        request.send().await.unwrap().status()
    }

    /// Reconnects after the events that it has `seen` until the run has answered.
    async fn read_on(&self, path: &str, mut seen: Vec<Value>) -> Vec<Value> {
        eventually(async || {
            let last = seen.last().map_or(json!(0), |event| event["number"].clone());
            let request = self.request("ben", Method::GET, path);
            let response = request.header("last-event-id", last.to_string()).send().await.unwrap();
            seen.extend(events(response).await);
            seen.last()?["kind"].get("answered").map(drop)
        })
        .await;
        assert!(seen.iter().zip(1..).all(|(event, number)| event["number"] == number), "{seen:?}");
        seen
    }

    async fn terminate(mut self) {
        let kill = format!("kill -TERM {}", self.process.id().unwrap());
        assert!(Command::new("sh").args(["-c", &kill]).status().await.unwrap().success());
        assert!(self.process.wait().await.unwrap().success());
    }
}

async fn eventually<T>(mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let looking = async {
        loop {
            match look().await {
                Some(found) => break found,
                None => sleep(Duration::from_millis(20)).await,
            }
        }
    };
    timeout(Duration::from_secs(90), looking).await.expect("it never happened")
}

async fn events(response: Response) -> Vec<Value> {
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    let body = response.text().await.unwrap();
    let data = body.lines().filter_map(|line| line.strip_prefix("data: "));
    data.map(|data| serde_json::from_str(data).unwrap()).collect()
}

fn answer(events: &[Value]) -> &str {
    let text = events.last().and_then(|last| last["kind"]["answered"]["text"].as_str());
    text.unwrap_or_else(|| panic!("no answer in {events:?}"))
}

fn has(events: &[Value], kind: &str) -> bool {
    events.iter().any(|event| event["kind"].get(kind).is_some())
}

async fn refunds_once_and_keeps_tenants_apart(site: Site) {
    let (one, two) = (site.start().await, site.start().await);
    let first = events(one.send("ben", "/chats/7/1", "Refund A-17 for $25").await).await;
    assert_eq!(answer(&first), "Result: acme refunded A-17: 2500 cents");
    let pieces = first.iter().filter_map(|event| event["kind"]["text"].as_str());
    assert_eq!(pieces.collect::<String>(), answer(&first));

    assert_eq!(events(two.send("ben", "/chats/7/1", "Refund A-17 for $25").await).await, first);
    let again = events(two.send("ana", "/chats/8/1", "Refund A-17 for $25").await).await;
    assert!(answer(&again).contains("2500 cents"));
    assert_eq!(site.payments(), ["acme refunded A-17: 2500 cents"]);
    events(two.send("ben", "/chats/7/2", "Thanks.").await).await;
    assert_eq!(one.json("ben", "/chats/7").await.len(), 6);

    assert_eq!(one.get("eve", "/chats/7").await.status(), StatusCode::UNAUTHORIZED);
    assert_eq!(one.get("gus", "/chats/7/1").await.status(), StatusCode::NOT_FOUND);
    assert_eq!(one.json("gus", "/chats/7").await.len(), 0);
    let beyond = one.request("ben", Method::GET, "/chats/7/1").header("last-event-id", 999);
    assert_eq!(beyond.send().await.unwrap().status(), StatusCode::NOT_FOUND);
    let other = events(one.send("gus", "/chats/7/1", "Refund A-17 for $250").await).await;
    assert_eq!(answer(&other), "Result: globex refunded A-17: 25000 cents");
}

async fn waits_for_a_manager(site: Site) {
    let (one, two) = (site.start().await, site.start().await);
    let asked = events(one.send("ben", "/chats/7/1", "Refund A-17 for $250").await).await;
    assert!(has(&asked, "asked") && has(&asked, "stopped"), "{asked:?}");
    let denied = events(one.send("ben", "/chats/8/1", "Refund B-4 for $900").await).await;
    answer(&events(two.send("ben", "/chats/7/2", "Any news?").await).await);
    one.terminate().await;

    let calls = two.json("ana", "/approvals").await;
    assert_eq!((calls.len(), two.json("gus", "/approvals").await.len()), (2, 0));
    assert_eq!(two.decide("gus", &calls[0], json!("approve")).await, StatusCode::NOT_FOUND);
    assert_eq!(two.decide("ben", &calls[0], json!("approve")).await, StatusCode::FORBIDDEN);
    for wrong in [json!("expired"), json!({"edit": "{}"})] {
        assert_eq!(two.decide("ana", &calls[0], wrong).await, StatusCode::UNPROCESSABLE_ENTITY);
    }
    assert_eq!(site.payments().len(), 0);
    assert_eq!(two.decide("ana", &calls[0], json!("approve")).await, StatusCode::OK);
    assert_eq!(two.decide("ana", &calls[1], json!({"deny": "Too old."})).await, StatusCode::OK);
    assert_eq!(two.decide("ana", &calls[1], json!("approve")).await, StatusCode::CONFLICT);

    site.has_paid(1).await;
    let approved = two.read_on("/chats/7/1", asked).await;
    assert_eq!(answer(&approved), "Result: acme refunded A-17: 25000 cents");
    assert!(answer(&two.read_on("/chats/8/1", denied).await).contains("Too old."));
    assert_eq!(site.payments(), ["acme refunded A-17: 25000 cents"]);
}

async fn survives_a_deploy_and_a_crash(site: Site) {
    let old = site.start().await;
    let stream = old.send("ben", "/chats/7/1", "Refund A-17 for $25").await;
    site.has_paid(1).await;
    let follower = old.get("ben", "/chats/7/1").await;
    old.terminate().await;
    events(follower).await;
    let mut new = site.start().await;
    let handed_over = new.read_on("/chats/7/1", events(stream).await).await;
    assert_eq!(answer(&handed_over), "Result: acme refunded A-17: 2500 cents");
    assert!(!has(&handed_over, "verified"), "a deploy left a doubt: {handed_over:?}");

    drop(new.send("ben", "/chats/7/2", "Refund B-4 for $30").await);
    site.has_paid(2).await;
    new.process.kill().await.unwrap();
    let last = site.start().await;
    let recovered = last.read_on("/chats/7/2", Vec::new()).await;
    assert!(answer(&recovered).ends_with("acme refunded B-4: 3000 cents"), "{recovered:?}");
    assert_eq!((site.payments().len(), last.json("ben", "/chats/7").await.len()), (2, 8));
}

macro_rules! on_each_journal {
    ($($story:ident),*) => {
        mod sqlite {$(
            #[tokio::test]
            async fn $story() {
                super::$story(super::Site::on_sqlite()).await;
            }
        )*}

        mod postgres {$(
            #[tokio::test]
            #[ignore = "needs a server"]
            async fn $story() {
                super::$story(super::Site::on_postgres()).await;
            }
        )*}
    };
}

on_each_journal!(
    refunds_once_and_keeps_tenants_apart,
    waits_for_a_manager,
    survives_a_deploy_and_a_crash
);

#[test]
fn the_manual_quotes_the_source() {
    let words = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let source = words(include_str!("../src/main.rs"));
    for block in include_str!("../../../docs/service.md").split("```rust,ignore").skip(1) {
        let quote = block.split("```").next().unwrap();
        assert!(source.contains(&words(quote)), "the source lacks {quote}");
    }
}
