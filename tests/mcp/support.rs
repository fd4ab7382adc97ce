use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use resilience::mcp::{Client, Server};
use resilience::{Context, Run, Runner, Tool, ToolBuilder, ToolError, Toolbox};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::net::TcpListener;

#[derive(Clone, Default)]
pub(crate) struct Counter(Arc<AtomicU32>);

impl Counter {
    pub(crate) fn next(&self) -> u32 {
        self.0.fetch_add(1, SeqCst) + 1
    }

    pub(crate) fn get(&self) -> u32 {
        self.0.load(SeqCst)
    }

    pub(crate) async fn reaches(&self, count: u32) {
        eventually(async || self.get() >= count).await;
    }
}

pub(crate) async fn eventually(mut holds: impl AsyncFnMut() -> bool) {
    let waiting = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never came true");
}

/// A tool with one optional parameter, `id`.
pub(crate) fn tool<T, Fut>(
    name: &str,
    function: impl Fn(Context) -> Fut + Send + Sync + 'static,
) -> ToolBuilder
where
    T: Serialize + 'static,
    Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
{
    Tool::builder(name, "A tool for a test.", move |_: Value, context| function(context))
        .schema(json!({"type": "object", "properties": {"id": {"type": "integer"}}}))
}

pub(crate) fn server(tools: impl IntoIterator<Item = ToolBuilder>) -> Server {
    Server::new(Toolbox::new(tools.into_iter().map(|tool| tool.build().unwrap())).unwrap())
}

/// Takes a request's bearer token for the name of its caller.
pub(crate) fn by_header(request: &axum::http::request::Parts) -> Option<String> {
    Some(request.headers.get("authorization")?.to_str().ok()?.to_owned())
}

pub(crate) async fn bind() -> (TcpListener, String) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}/mcp", listener.local_addr().unwrap());
    (listener, url)
}

/// Returns the server's URL.
pub(crate) async fn serve(server: Server) -> String {
    let (listener, url) = bind().await;
    tokio::spawn(server.listen(listener));
    url
}

pub(crate) async fn run_of(client: Client) -> Run {
    let tools = Toolbox::new(client.mount().await.unwrap().tools).unwrap();
    Runner::new(tools).start().await.unwrap()
}

/// The request that opens a session.
pub(crate) fn hello() -> Value {
    let client = json!({"name": "test", "version": "1"});
    let params = json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": client});
    json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params})
}

pub(crate) fn call(id: u32, tool: &str) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": tool}})
}
