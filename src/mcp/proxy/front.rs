//! Answers one client, or one request that has no session.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use rmcp::model::*;
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::broadcast::{self, error::RecvError};
use tokio::task::JoinSet;

use super::audience::Reach;
use super::exchange::{Answer, Exchange, Round, lock};
use super::hub::Hub;
use super::result::finish;
use super::routes::send;
use super::subscription::Subscription;
use super::upstream::{Patience, refusal};
use super::wire::convert;
use crate::Id;
use crate::mcp::server::{Catalog, Session};

type Request = RequestContext<RoleServer>;

pub(super) struct Front {
    hub: Arc<Hub>,
    session: Arc<Session>,
    id: Id,
    is_only_client: bool,
    wishes: Arc<Mutex<Wishes>>,
    /// Tells a client with a session of changes, until the session ends.
    herald: Mutex<JoinSet<()>>,
}

/// What a client has asked to hear of.
struct Wishes {
    log_level: LoggingLevel,
    resources: HashMap<String, Arc<Subscription>>,
}

/// Everything that a client may have to hear of outside its requests.
struct News {
    notices: broadcast::Receiver<ServerNotification>,
    catalog: Option<tokio::sync::watch::Receiver<Arc<Catalog>>>,
}

impl News {
    fn of(hub: &Hub) -> Self {
        let catalog = hub.stage.as_ref().map(|(catalog, _)| catalog.subscribe());
        Self { notices: hub.audience.notices.subscribe(), catalog }
    }

    async fn next(&mut self) -> Option<ServerNotification> {
        loop {
            tokio::select! {
                changed = self.catalog.as_mut()?.changed() => {
                    return changed.ok().map(|()| ToolListChangedNotification::default().into());
                }
                notice = self.notices.recv() => match notice {
                    Err(RecvError::Lagged(_)) => {}
                    notice => return notice.ok(),
                },
            }
        }
    }
}

impl Wishes {
    fn include(&self, notice: &ServerNotification) -> bool {
        match notice {
            ServerNotification::LoggingMessageNotification(log) => {
                self.log_level as u8 <= log.params.level as u8
            }
            // An update may name a part of the resource that was subscribed to.
            ServerNotification::ResourceUpdatedNotification(update) => {
                self.resources.keys().any(|uri| update.params.uri.starts_with(uri))
            }
            _ => true,
        }
    }
}

impl Front {
    pub(super) fn new(hub: &Arc<Hub>, session: Session, is_only_client: bool) -> Self {
        let wishes = Wishes { log_level: LoggingLevel::Debug, resources: HashMap::new() };
        let (hub, session, wishes) = (Arc::clone(hub), Arc::new(session), Arc::new(wishes.into()));
        Self { hub, session, id: Id::random(), is_only_client, wishes, herald: Mutex::default() }
    }

    /// The one client on stdio starts the servers, so that they see what it can do.
    async fn start(&self, context: &Request) -> Answer<()> {
        self.hub.start(|| context.client_capabilities().unwrap_or_default()).await.map_err(refusal)
    }

    /// Starts, for a request that comes after any handshake.
    async fn begin(&self, context: &Request) -> Answer<()> {
        if self.is_only_client && super::exchange::has_no_session(context) {
            self.hub.audience.reach.send_replace(Reach::ThroughRequests);
        }
        self.start(context).await
    }

    async fn serve(
        &self,
        context: &Request,
        round: Option<Round>,
        work: impl Future<Output = Answer> + Send + 'static,
    ) -> Answer {
        let client = (self.id, lock(&self.wishes).log_level);
        Exchange::begin(client, context, round, work).drive(context, &self.hub.parked).await
    }

    async fn pass(&self, method: &str, params: impl Serialize, context: Request) -> Answer<Value> {
        self.begin(&context).await?;
        let params: Value = convert(params)?;
        let round: Round = convert(&params).unwrap_or_default();
        if let Some(answer) = self.hub.parked.resume(&round, &context).await {
            return convert(answer?);
        }
        let (hub, method) = (Arc::clone(&self.hub), method.to_owned());
        let work = async move {
            let result = hub.routes.pass(&method, params).await?;
            Ok(ServerResult::CustomResult(CustomResult(result)))
        };
        convert(self.serve(&context, Some(round), work).await?)
    }

    async fn follow(&self, uri: &str) -> Answer<Arc<Subscription>> {
        self.hub.routes.at_owner(uri, |server| self.hub.followed.follow(server, uri)).await
    }
}

/// Handlers that pass their request on, and give back what the server answered.
macro_rules! passed_on {
    ($($handler:ident: $method:literal, $params:ty => $result:ty;)*) => {$(
        async fn $handler(&self, params: $params, context: Request) -> Answer<$result> {
            convert(self.pass($method, params, context).await?)
        }
    )*};
}

impl ServerHandler for Front {
    passed_on! {
        list_prompts: "prompts/list", Option<PaginatedRequestParams> => ListPromptsResult;
        list_resources: "resources/list", Option<PaginatedRequestParams> => ListResourcesResult;
        list_resource_templates: "resources/templates/list", Option<PaginatedRequestParams> => ListResourceTemplatesResult;
        complete: "completion/complete", CompleteRequestParams => CompleteResult;
        list_skills: "skills/list", Option<PaginatedRequestParams> => ListSkillsResult;
        get_skill: "skills/get", GetSkillRequestParams => GetSkillResult;
        read_resource_directory: "resources/directory/read", ReadResourceDirectoryRequestParams => ReadResourceDirectoryResult;
    }

    fn get_info(&self) -> ServerConfig {
        self.hub.info()
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.session.get_tool(name)
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: Request,
    ) -> Answer<InitializeResult> {
        self.session.initialize(request.clone(), context.clone()).await?;
        self.start(&context).await?;
        self.negotiate_initialize(&request)
    }

    async fn discover(&self, context: Request) -> Answer<DiscoverResult> {
        self.start(&context).await?;
        // An older server asks for the roots outside any request, which takes a session. The client
        // falls back to one, as it would without the proxy.
        let has_roots = context.client_capabilities().is_some_and(|can| can.roots.is_some());
        let is_any_older = self.hub.routes.servers.iter().any(|server| !server.is_sessionless());
        if self.is_only_client && has_roots && is_any_older {
            return Err(ErrorData::method_not_found::<DiscoverRequestMethod>());
        }
        let versions = self.supported_protocol_versions().into_owned();
        Ok(DiscoverResult::from_server_info(versions, self.get_info()))
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let (client, wishes, mut news) =
            (context.peer, Arc::clone(&self.wishes), News::of(&self.hub));
        if self.is_only_client {
            self.hub.audience.reach.send_replace(Reach::Directly(client.clone()));
        }
        let mut herald = JoinSet::new();
        herald.spawn(async move {
            while let Some(notice) = news.next().await {
                if lock(&wishes).include(&notice) {
                    _ = client.send_notification(notice).await;
                }
            }
        });
        *lock(&self.herald) = herald;
    }

    async fn list_tools(
        &self,
        page: Option<PaginatedRequestParams>,
        context: Request,
    ) -> Answer<ListToolsResult> {
        self.begin(&context).await?;
        self.session.list_tools(page, context).await
    }

    async fn call_tool(
        &self,
        call: CallToolRequestParams,
        context: Request,
    ) -> Answer<CallToolResponse> {
        self.begin(&context).await?;
        let round =
            Round { responses: call.input_responses.clone(), state: call.request_state.clone() };
        let answer = match self.hub.parked.resume(&round, &context).await {
            Some(answer) => answer,
            None => {
                let is_final = self.hub.can_end_with_questions(&call.name);
                // The call may outlive this request, and is cancelled by being dropped.
                let mut own = RequestContext::new(context.id.clone(), context.peer.clone());
                (own.meta, own.extensions) = (context.meta.clone(), context.extensions.clone());
                let session = Arc::clone(&self.session);
                let work = async move { finish(session.call_tool(call, own).await?, is_final) };
                self.serve(&context, is_final.then_some(round), work).await
            }
        };
        match answer? {
            ServerResult::CallToolResult(result) => Ok(result.into()),
            other => convert::<InputRequiredResult>(other).map(Into::into),
        }
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Request,
    ) -> Answer<GetPromptResponse> {
        let result = self.pass("prompts/get", params, context).await?;
        let asked = convert::<InputRequiredResult>(&result).map(Into::into);
        asked.or_else(|_| convert::<GetPromptResult>(result).map(Into::into))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Request,
    ) -> Answer<ReadResourceResponse> {
        let result = self.pass("resources/read", params, context).await?;
        let asked = convert::<InputRequiredResult>(&result).map(Into::into);
        asked.or_else(|_| convert::<ReadResourceResult>(result).map(Into::into))
    }

    async fn on_custom_request(
        &self,
        request: CustomRequest,
        context: Request,
    ) -> Answer<CustomResult> {
        // No other spelling of a call may get past the gate, or change the session that clients share.
        let family = request.method.trim().split('/').next().unwrap_or_default().to_lowercase();
        if ["tools", "tasks", "initialize", "server", "subscriptions", "logging"]
            .contains(&&*family)
        {
            return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, request.method, None));
        }
        self.pass(&request.method, request.params, context).await.map(CustomResult)
    }

    async fn set_level(&self, params: SetLevelRequestParams, _: Request) -> Answer<()> {
        lock(&self.wishes).log_level = params.level;
        // Other clients may want more, and each is sent only what it asked for.
        let level = if self.is_only_client { params.level } else { LoggingLevel::Debug };
        for server in self.hub.routes.servers.iter().filter(|server| !server.is_sessionless()) {
            if server.offers(|can| can.logging.is_some()) {
                send(server, "logging/setLevel", &json!({"level": level}), Patience::BOUNDED)
                    .await?;
            }
        }
        Ok(())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, _: Request) -> Answer<()> {
        let subscription = self.follow(&params.uri).await?;
        lock(&self.wishes).resources.insert(params.uri, subscription);
        Ok(())
    }

    async fn unsubscribe(&self, params: UnsubscribeRequestParams, _: Request) -> Answer<()> {
        lock(&self.wishes).resources.remove(&params.uri);
        Ok(())
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, listener: SubscriptionContext) -> Answer<()> {
        self.begin(listener.request_context()).await?;
        let (mut news, mut subscriptions) = (News::of(&self.hub), Vec::new());
        for uri in listener.accepted().resource_subscriptions.iter().flatten() {
            subscriptions.push(self.follow(uri).await?);
        }
        let pass_on = async {
            while let Some(notice) = news.next().await {
                // The sink turns away what the client did not ask for.
                _ = listener.sink().send(notice).await;
            }
        };
        listener.request_context().ct.run_until_cancelled(pass_on).await;
        Ok(())
    }

    async fn on_roots_list_changed(&self, _: NotificationContext<RoleServer>) {
        let older = self.hub.routes.servers.iter().filter(|server| !server.is_sessionless());
        for server in older.filter(|server| self.is_only_client && server.info().is_some()) {
            if let Ok(connection) = server.connect().await {
                _ = connection.peer().notify_roots_list_changed().await;
            }
        }
    }
}
