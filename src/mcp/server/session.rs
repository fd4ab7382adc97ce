//! Answers one client, or one request that has no session.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, InitializeRequestParams, InitializeResult,
    ListToolsResult, PaginatedRequestParams, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::{OnceCell, oneshot};

use super::catalog::Catalog;
use super::{content, progress};
use crate::{Outcome, Run, Stop};

pub(super) struct Session {
    catalog: Arc<Catalog>,
    /// Whether all of its requests are known to come from one client.
    has_one_client: AtomicBool,
    run: OnceCell<Run>,
    /// Dropped once the session and its run have ended.
    open: Option<oneshot::Sender<()>>,
}

impl Session {
    /// Anonymous until a handshake makes it a client's own.
    pub(super) fn new(catalog: Arc<Catalog>) -> Self {
        Self { catalog, has_one_client: AtomicBool::new(false), run: OnceCell::new(), open: None }
    }

    pub(super) fn of_one_client(catalog: Arc<Catalog>, open: oneshot::Sender<()>) -> Self {
        Self {
            catalog,
            has_one_client: AtomicBool::new(true),
            run: OnceCell::new(),
            open: Some(open),
        }
    }

    async fn call(&self, name: &str, arguments: &str) -> Result<Outcome, Stop> {
        let runner = &self.catalog.runner;
        if !self.has_one_client.load(SeqCst) {
            return Ok(runner.tools().call_anonymously(name, arguments).await);
        }
        let run = self.run.get_or_try_init(|| runner.start().into_future()).await?;
        // A session holds many tasks, and its client was told that their writes are done.
        // So one call's `on_error = fail` must not roll them back.
        run.call_alone(name, arguments).await
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        self.catalog.info.clone()
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.catalog.find(name).ok().cloned()
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        self.has_one_client.store(true, SeqCst);
        let agreed = self.negotiate_initialize(&request);
        context.peer.set_peer_info(request);
        agreed
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        match page.and_then(|page| page.cursor) {
            Some(_) => Err(ErrorData::invalid_params("this server gives out no cursors", None)),
            None => Ok(ListToolsResult::with_all_items(self.catalog.listed.clone())),
        }
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let name = &*self.catalog.find(&request.name)?.name;
        let arguments = Value::Object(request.arguments.unwrap_or_default()).to_string();
        let call = progress::reported_to(&context, Box::pin(self.call(name, &arguments)));
        let result = match context.ct.run_until_cancelled(call).await {
            Some(Ok(outcome)) => content::of(outcome),
            Some(Err(Stop::Approval(_))) => content::failure(format!(
                "`{name}` needs approval, and has not been run. Once it is approved, make the same call again."
            )),
            Some(Err(stop)) => {
                tracing::error!(target: "resilience", "`{name}` was stopped: {stop}");
                content::failure(format!(
                    "`{name}` was stopped, because its record cannot be kept. It may have run."
                ))
            }
            None => content::failure(format!("`{name}` was cancelled. It may have run.")),
        };
        Ok(result.into())
    }
}

impl Drop for Session {
    /// Nobody can come back to the run, so the journal may prune it.
    fn drop(&mut self) {
        if let (Some(run), Ok(runtime)) = (self.run.take(), Handle::try_current()) {
            let open = self.open.take();
            runtime.spawn(async move {
                if let Err(stop) = run.finish().await {
                    tracing::warn!(target: "resilience", "the end of a session was not recorded: {stop}");
                }
                drop(open);
            });
        }
    }
}
