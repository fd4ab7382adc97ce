//! Answers one client, or one request that has no session.

use std::sync::{Arc, OnceLock};

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, InitializeRequestParams, InitializeResult,
    ListToolsResult, PaginatedRequestParams, ServerConfig, Tool,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio::sync::{mpsc, watch};

use super::asking::{self, Answer, Tickets};
use super::catalog::{Catalog, Entry};
use super::runs::{Conversation, Sessionless};
use super::seats::{Hold, Seat};
use super::{progress, reply};
use crate::{Approval, Decision, Journal, Outcome, Status, Stop};

/// Names the caller of a request. One over stdio has no head.
pub(super) type Naming = Arc<dyn Fn(Option<&Parts>) -> Option<String> + Send + Sync>;

/// How a server treats its clients.
#[derive(Clone)]
pub(super) struct Settings {
    pub(super) info: ServerConfig,
    pub(super) catalog: watch::Sender<Arc<Catalog>>,
    pub(super) journal: Journal,
    pub(super) naming: Option<Naming>,
    /// Unset while it is not stated and there is no journal to approve in. Users are asked then.
    pub(super) asks_users: Option<bool>,
    pub(super) rolls_back: bool,
    pub(super) doubt_advice: Option<&'static str>,
    pub(super) max_sessions: usize,
}

/// What every session of a server shares.
pub(super) struct Shared {
    settings: Settings,
    sessionless: Sessionless,
    tickets: Tickets,
}

impl Shared {
    pub(super) fn new(settings: Settings) -> Arc<Self> {
        Arc::new(Self {
            settings,
            sessionless: Sessionless::default(),
            tickets: Tickets::default(),
        })
    }
}

pub(in crate::mcp) struct Session {
    shared: Arc<Shared>,
    /// Set if all of its requests are known to come from one client.
    conversation: OnceLock<Arc<Conversation>>,
    seat: OnceLock<Arc<Seat>>,
    /// Set once it may have keys, doubts or approvals that would end with it.
    memory: OnceLock<Hold>,
}

/// One `tools/call`.
struct Call<'a> {
    shared: &'a Shared,
    catalog: &'a Arc<Catalog>,
    tool: &'a Entry,
    arguments: String,
    caller: Option<String>,
    /// An anonymous caller has none.
    conversation: Option<Arc<Conversation>>,
}

impl Session {
    /// Anonymous until a handshake makes it a client's own.
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        let (conversation, seat, memory) = Default::default();
        Self { shared, conversation, seat, memory }
    }

    /// The receiver of `closing` hears when the session's runs have ended.
    pub(super) fn of_one_client(shared: Arc<Shared>, closing: mpsc::Sender<()>) -> Self {
        let conversation = Conversation::new(shared.settings.journal.clone(), Some(closing))
            .undoable(shared.settings.rolls_back);
        Self { conversation: Arc::new(conversation).into(), ..Self::new(shared) }
    }

    fn catalog(&self) -> Arc<Catalog> {
        Arc::clone(&self.shared.settings.catalog.borrow())
    }

    async fn conversation_of(&self, caller: Option<&str>) -> Option<Arc<Conversation>> {
        let Shared { settings, sessionless, .. } = &*self.shared;
        match self.conversation.get() {
            Some(own) => Some(Arc::clone(own)),
            None => Some(sessionless.of(caller?, &settings.journal, settings.max_sessions).await),
        }
    }
}

impl Call<'_> {
    /// `approved` is for an anonymous caller. A run reads its decisions from the journal.
    async fn make(&self, approved: Option<&Approval>) -> Result<Outcome, Stop> {
        let (catalog, call) = (self.catalog, (&*self.tool.name, &*self.arguments));
        match (&self.conversation, self.caller.as_deref()) {
            (Some(conversation), Some(caller)) if self.tool.needs_approval => {
                Box::pin(conversation.call_apart(catalog, caller, call)).await
            }
            (Some(conversation), caller) => conversation.call(catalog, caller, call).await,
            (None, _) => {
                let outcome = catalog.tools.call_anonymously_as_approved(call, approved).await;
                outcome.approval().map_or(Ok(outcome), |asked| Err(Stop::Approval(asked)))
            }
        }
    }

    /// Makes the call, with the approval of the client's user if it needs one.
    async fn answer(
        &self,
        brought_back: Option<(String, Option<Answer>)>,
        request: &RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let approval = match self.make(None).await {
            Err(Stop::Approval(approval)) if self.shared.settings.asks_users != Some(false) => {
                approval
            }
            ended => return Ok(self.conclude(ended).await),
        };
        let answer = match brought_back {
            Some((state, _)) if !self.redeem(&state, &approval).await => {
                return Err(asking::invalid_state());
            }
            Some((_, Some(answer))) => answer,
            _ => asking::ask(&approval, self.state_for(&approval), request).await,
        };
        let decision = match answer {
            Answer::Decided(decision) => decision,
            Answer::Later(question) => return Ok(question.into()),
            Answer::None => return Ok(self.reply(Err(Stop::Approval(approval)))),
        };
        if self.conversation.is_some() {
            // If it fails, the request has expired or been decided, and the call reports that.
            let who = self.caller.as_deref().unwrap_or("the client's user");
            _ = self.shared.settings.journal.decide_as(who, &approval, decision).await;
        } else if let Decision::Deny(reason) = decision {
            return Ok(
                self.failure(&format!("was denied approval, and has not been run. {reason}"))
            );
        }
        Ok(self.conclude(Box::pin(self.make(Some(&approval))).await).await)
    }

    async fn conclude(&self, ended: Result<Outcome, Stop>) -> CallToolResponse {
        if let (Ok(outcome), Some(conversation)) = (&ended, &self.conversation)
            && outcome.status() == Status::Aborted
            && let Some(report) = Box::pin(conversation.roll_back()).await
        {
            return reply::failure(format!("{}\n{report}", outcome.text())).into();
        }
        self.reply(ended)
    }

    /// A run's id is random, and its step takes one decision, so any process can check such a state.
    async fn state_for(&self, approval: &Approval) -> String {
        match self.conversation {
            Some(_) => format!("{}/{}", approval.run, approval.step),
            None => self.shared.tickets.issue(approval).await,
        }
    }

    async fn redeem(&self, state: &str, approval: &Approval) -> bool {
        match self.conversation {
            Some(_) => state == self.state_for(approval).await,
            None => self.shared.tickets.redeem(state, approval).await,
        }
    }

    fn reply(&self, ended: Result<Outcome, Stop>) -> CallToolResponse {
        match ended {
            Ok(outcome)
                if !outcome.is_success()
                    && let Some(advice) = outcome.doubt().and(self.shared.settings.doubt_advice) =>
            {
                reply::failure(format!("{}\n{advice}", outcome.text())).into()
            }
            Ok(outcome) => reply::of(&outcome, self.tool).into(),
            Err(Stop::Approval(_)) if self.conversation.is_none() => {
                if self.shared.settings.asks_users == Some(false) {
                    let cure = "name it with `caller` or `caller_from`, or set `ask_users(true)`";
                    tracing::warn!(target: "resilience", "nobody can approve `{}` for a caller without a session; {cure}", self.tool.name);
                }
                self.failure("needs approval, and has not been run.")
            }
            Err(Stop::Approval(_)) => self.failure(
                "needs approval, and has not been run. Once it is approved, make the same call again.",
            ),
            Err(Stop::Busy) => {
                self.failure("was not run, because the same call is being made elsewhere.")
            }
            Err(stop) => {
                tracing::error!(target: "resilience", "`{}` was stopped: {stop}", self.tool.name);
                self.failure("was stopped, because its record cannot be kept. It may have run.")
            }
        }
    }

    fn failure(&self, predicate: &str) -> CallToolResponse {
        reply::failure(format!("`{}` {predicate}", self.tool.listed.name)).into()
    }
}

impl ServerHandler for Session {
    fn get_info(&self) -> ServerConfig {
        self.shared.settings.info.clone()
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        Some(self.catalog().find(name).ok()?.listed.clone())
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let Settings { journal, rolls_back, .. } = &self.shared.settings;
        let conversation = || Conversation::new(journal.clone(), None).undoable(*rolls_back);
        self.conversation.get_or_init(|| Arc::new(conversation()));
        if let Some(seat) = context.extensions.get::<Parts>().and_then(|it| it.extensions.get()) {
            self.seat.get_or_init(|| Arc::clone(seat));
        }
        let agreed = self.negotiate_initialize(&request);
        context.peer.set_peer_info(request);
        agreed
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        if page.is_some_and(|page| page.cursor.is_some()) {
            return Err(ErrorData::invalid_params("this server gives out no cursors", None));
        }
        let listed = self.catalog().entries.iter().map(|entry| entry.listed.clone()).collect();
        Ok(ListToolsResult::with_all_items(listed))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (shared, catalog) = (&*self.shared, &self.catalog());
        let (tool, brought_back) = (catalog.find(&request.name)?, asking::brought_back(&request));
        let caller =
            shared.settings.naming.as_ref().and_then(|name| name(context.extensions.get()));
        let _busy = self.seat.get().map(|seat| {
            if caller.is_none() && (!tool.only_reads || tool.needs_approval) {
                self.memory.get_or_init(|| seat.hold());
            }
            seat.hold()
        });
        let conversation = self.conversation_of(caller.as_deref()).await;
        let arguments = Value::Object(request.arguments.unwrap_or_default()).to_string();
        let call = Call { shared, catalog, tool, arguments, caller, conversation };
        let answer = progress::reported_to(&context, Box::pin(call.answer(brought_back, &context)));
        let answer = context.ct.run_until_cancelled(answer).await;
        answer.unwrap_or_else(|| Ok(call.failure("was cancelled. It may have run.")))
    }
}
