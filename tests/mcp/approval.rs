//! Our server asks a client's user for approval.

use std::future::ready;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::mcp::Server;
use resilience::{Decision, Journal};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, ClientConfig, ElicitRequestParams, ElicitResult,
    ElicitationAction, ErrorCode, ProtocolVersion,
};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RequestContext, RunningService};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig as Config;
use rmcp::{ClientHandler, ErrorData, RoleClient, ServiceError};
use serde_json::{Value, json};

use crate::guest::{Guest, charge};
use crate::support::{Counter, by_header, serve, server, tool};

/// Accepts call 1, declines call 2, and puts any other question away.
#[derive(Clone, Default)]
struct User(Arc<Mutex<Vec<String>>>);

impl ClientHandler for User {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities = serde_json::from_value(json!({"elicitation": {}})).unwrap();
        info
    }

    async fn create_elicitation(
        &self,
        question: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        let message = json!(question)["message"].as_str().unwrap().to_owned();
        let action = match message.rsplit(':').next() {
            Some("1}") => ElicitationAction::Accept,
            Some("2}") => ElicitationAction::Decline,
            _ => ElicitationAction::Cancel,
        };
        self.0.lock().unwrap().push(message);
        Ok(ElicitResult::new(action))
    }
}

type Host = RunningService<RoleClient, User>;

async fn host(url: &str, name: &str, has_session: bool) -> Host {
    let lifecycle = match has_session {
        true => ClientLifecycleMode::Initialize,
        false => ClientLifecycleMode::Discover {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
        },
    };
    let transport =
        StreamableHttpClientTransport::from_config(Config::with_uri(url).auth_header(name));
    User::default().serve_with_lifecycle(transport, lifecycle).await.unwrap()
}

fn call(name: &'static str, id: u32) -> CallToolRequestParams {
    CallToolRequestParams::new(name)
        .with_arguments([("id".to_owned(), id.into())].into_iter().collect())
}

async fn text(host: &Host, call: CallToolRequestParams) -> String {
    host.call_tool(call).await.unwrap().content[0].as_text().unwrap().text.clone()
}

/// Its tools have no key, so each run of one counts.
fn guarded(runs: &Counter) -> Server {
    server(["send", "wipe"].map(|name| {
        let runs = runs.clone();
        tool(name, move |_| ready(Ok(format!("run {}", runs.next())))).approval()
    }))
}

async fn state_of(host: &Host, call: CallToolRequestParams) -> String {
    match host.call_tool_once(call).await.unwrap() {
        CallToolResponse::InputRequired(question) => question.request_state.unwrap(),
        other => panic!("{other:?}"),
    }
}

/// Whether the call ran, when it is made with `state` and a yes.
async fn accept(host: &Host, mut call: CallToolRequestParams, state: Option<&str>) -> bool {
    call.request_state = state.map(str::to_owned);
    call.input_responses = Some([("approval".to_owned(), json!({"action": "accept"}))].into());
    match host.call_tool_once(call).await {
        Ok(CallToolResponse::Complete(result)) => result.is_error != Some(true),
        Ok(_) => false,
        Err(ServiceError::McpError(error)) if error.code == ErrorCode::INVALID_PARAMS => false,
        Err(error) => panic!("{error}"),
    }
}

#[tokio::test]
async fn the_user_decides_each_call_in_both_revisions() {
    for (has_session, is_named) in [(false, false), (false, true), (true, false), (true, true)] {
        let runs = Counter::default();
        let server = if is_named { guarded(&runs).caller("ann") } else { guarded(&runs) };
        let host = host(&serve(server).await, "ann", has_session).await;
        assert_eq!(text(&host, call("send", 1)).await, "run 1");
        assert!(text(&host, call("send", 2)).await.contains("denied approval"));
        assert!(text(&host, call("send", 3)).await.contains("needs approval"));
        assert_eq!(text(&host, call("send", 1)).await, "run 2");
        let asked = host.service().0.lock().unwrap();
        assert_eq!((asked.len(), &*asked[0]), (4, "Run `send` with these arguments?\n{\"id\":1}"));
    }
}

#[tokio::test]
async fn an_approval_serves_once_and_only_for_its_own_call() {
    for is_named in [false, true] {
        let runs = Counter::default();
        let server = if is_named { guarded(&runs).caller_from(by_header) } else { guarded(&runs) };
        let url = serve(server).await;
        let (ann, bob) = (host(&url, "ann", false).await, host(&url, "bob", false).await);
        assert!(!accept(&ann, call("send", 1), None).await);
        let state = state_of(&ann, call("send", 1)).await;
        for made_up in ["", "resilience/approval:", &format!("{state}0"), &state[..state.len() - 1]]
        {
            assert!(!accept(&ann, call("send", 1), Some(made_up)).await);
        }
        assert!(!accept(&ann, call("send", 2), Some(&state)).await);
        assert!(!accept(&ann, call("wipe", 1), Some(&state)).await);
        assert!(!is_named || !accept(&bob, call("send", 1), Some(&state)).await);
        assert_eq!(runs.get(), 0);

        let twice = || accept(&ann, call("send", 1), Some(&state));
        let (first, second) = tokio::join!(twice(), twice());
        assert!(first != second && !twice().await);
        assert_eq!(runs.get(), 1);
    }
}

#[tokio::test]
async fn a_late_answer_approves_nothing() {
    for is_named in [false, true] {
        let charges = Counter::default();
        let server =
            server([charge(&charges).approval().approval_expires(Duration::from_millis(20))]);
        let url = serve(if is_named { server.caller("ann") } else { server }).await;
        let host = host(&url, "ann", false).await;
        let state = state_of(&host, call("charge", 1)).await;
        tokio::time::sleep(Duration::from_millis(40)).await;
        assert!(!accept(&host, call("charge", 1), Some(&state)).await);
        assert_eq!(charges.get(), 0);
    }
}

#[tokio::test]
async fn another_replica_takes_the_answer() {
    let (runs, journal) = (Counter::default(), Journal::default());
    let replica = async || {
        let url =
            serve(guarded(&runs).caller("ann").ask_users(true).journal(journal.clone())).await;
        host(&url, "ann", false).await
    };
    let state = state_of(&replica().await, call("send", 1)).await;
    assert!(accept(&replica().await, call("send", 1), Some(&state)).await);
}

#[tokio::test]
async fn with_a_journal_no_client_approves_its_own_call_in_either_revision() {
    let (runs, journal) = (Counter::default(), Journal::default());
    let url = serve(guarded(&runs).journal(journal.clone())).await;
    let (old, new) = (host(&url, "ann", true).await, host(&url, "ann", false).await);
    for host in [&old, &new] {
        assert!(text(host, call("send", 1)).await.contains("needs approval"));
        assert!(host.service().0.lock().unwrap().is_empty());
    }
    let [run] = &journal.runs().await.unwrap()[..] else { panic!() };
    let approval = journal.history(&run.id).await.unwrap().approvals().remove(0);
    journal.decide(&approval, Decision::Approve).await.unwrap();
    assert_eq!(text(&old, call("send", 1)).await, "run 1");
}

#[tokio::test]
async fn an_operator_approves_for_a_caller_who_comes_back() {
    let (runs, journal) = (Counter::default(), Journal::default());
    let url = serve(guarded(&runs).caller("ann").journal(journal.clone())).await;
    for has_session in [false, true] {
        let host = host(&url, "ann", has_session).await;
        assert!(text(&host, call("send", 1)).await.contains("needs approval"));
        assert!(host.service().0.lock().unwrap().is_empty());
    }
    let [run] = &journal.runs().status(RunStatus::Suspended).await.unwrap()[..] else { panic!() };
    let approval = journal.history(&run.id).await.unwrap().approvals().remove(0);
    let state = format!("resilience/approval:{}/{}", run.id, approval.step);
    assert!(!accept(&host(&url, "ann", false).await, call("send", 1), Some(&state)).await);

    journal.decide(&approval, Decision::Approve).await.unwrap();
    let guest = Guest::with_session(&url).await;
    guest.call("send", 2).await.unwrap_err();
    assert_eq!(guest.call("send", 1).await.unwrap(), "run 1");
    guest.call("send", 1).await.unwrap_err();
}

#[tokio::test]
async fn the_question_hides_secrets_and_shows_invisible_characters() {
    let host = host(&serve(guarded(&Counter::default())).await, "ann", false).await;
    let arguments = json!({"note": "né \u{202e}txt.exe", "password": "swordfish-77"});
    let Value::Object(arguments) = arguments else { panic!() };
    text(&host, CallToolRequestParams::new("send").with_arguments(arguments)).await;
    let asked = host.service().0.lock().unwrap().remove(0);
    assert!(asked.contains(r"né \u{202e}txt.exe") && !asked.contains("swordfish"), "{asked}");
}
