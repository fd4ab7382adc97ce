//! A support desk for several tenants, as an HTTP service. `docs/service.md` walks through it.
//!
//! ```text
//! cargo run -p support_desk
//! DATABASE_URL=postgres://... cargo run -p support_desk
//! ```

mod stand_ins;

use std::time::Duration;
use std::{env, io};

use axum::body::Body;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::{HeaderMap, StatusCode, header, request::Parts};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router, routing::get, routing::put};
use futures_util::{StreamExt, TryStreamExt};
use resilience::journal::{ErrorKind, Events, RunStatus};
use resilience::{Agent, Approval, Context, Decision, JournalError};
use resilience::{postgres, recovery::Notice, sqlite, tool, toolbox};
use tokio::signal::unix::{SignalKind, signal};
use tokio::{net::TcpListener, sync::watch, time::timeout};

use self::stand_ins::{Tenant, User};

/// Pay money back to the customer.
#[tool(effect = write, key = order, timeout = "5s", verify = find_refund, approval = is_large)]
async fn refund(order: &str, cents: u64, context: Context) -> io::Result<String> {
    stand_ins::pay(tenant(&context), order, cents).await
}

fn find_refund(order: &str, _cents: u64, context: Context) -> io::Result<Option<String>> {
    stand_ins::find_payment(tenant(&context), order)
}

fn is_large(_order: &str, cents: u64, context: Context) -> bool {
    cents > tenant(&context).approval_above_cents
}

fn tenant(context: &Context) -> &Tenant {
    context.data().expect("every run is started and recovered with its tenant")
}

#[derive(Clone)]
struct Desk {
    agent: Agent,
    is_closed: watch::Receiver<bool>,
}

type Reply = Result<Response, Failure>;
type MessagePath = Path<(String, String)>;

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let journal = match env::var("DATABASE_URL") {
        Ok(url) => postgres::connect(&url).await?,
        Err(_) => sqlite::open(stand_ins::directory()?.join("journal.db")).await?,
    };
    let agent = Agent::builder(stand_ins::model()).name("support").tools(toolbox![refund]);
    let agent = agent.system("You handle refunds.").journal(journal).build()?;
    agent.recover().data(|run| stand_ins::load_tenant(run.scope)).on_notice(alert).start()?;

    let (close, is_closed) = watch::channel(false);
    let desk = Desk { agent: agent.clone(), is_closed };
    let routes = Router::new()
        .route("/chats/{chat}", get(transcript))
        .route("/chats/{chat}/{message}", put(send).get(follow))
        .route("/approvals", get(approvals).post(decide))
        .with_state(desk.clone());
    let mut terminate = signal(SignalKind::terminate())?;
    let address = env::var("ADDRESS").unwrap_or("127.0.0.1:3000".into());
    let listener = TcpListener::bind(address).await?;
    println!("Listening on http://{}", listener.local_addr()?);
    let server = axum::serve(listener, routes).with_graceful_shutdown(desk.closed());
    let server = tokio::spawn(server.into_future());

    tokio::select! { _ = terminate.recv() => {}, _ = tokio::signal::ctrl_c() => {} }
    let is_clean = agent.shutdown(Duration::from_secs(20)).await;
    close.send_replace(true);
    _ = timeout(Duration::from_secs(5), server).await;
    anyhow::ensure!(is_clean, "some calls did not finish in time; recovery will look them up");
    Ok(())
}

async fn alert<R>(notice: Notice<R>) {
    match notice {
        Notice::Doubt(write) => eprintln!("Did `{}` happen? Settle {}", write.tool, write.id),
        Notice::Duplicate(write) => eprintln!("`{}` ran twice: {}", write.tool, write.arguments),
        Notice::GaveUp(run) => eprintln!("The run {} needs a person.", run.id),
        _ => {}
    }
}

/// The client names its message, so sending it again starts nothing new.
async fn send(desk: State<Desk>, user: User, path: MessagePath, text: String) -> Response {
    let Path((chat, _)) = &path;
    let task = desk.agent.run(text).id(run_id(&user, &path)).conversation(chat);
    let mut task = task.scope(user.tenant.name).data(user.tenant);
    let events = task.events();
    tokio::spawn(task.into_future());
    desk.stream(events)
}

async fn follow(desk: State<Desk>, user: User, path: MessagePath, headers: HeaderMap) -> Reply {
    let last = headers.get("last-event-id").and_then(|id| id.to_str().ok()?.parse().ok());
    let events = desk.agent.journal().events(run_id(&user, &path)).after(last.unwrap_or(0));
    Ok(desk.stream(events.checked().await?))
}

async fn transcript(desk: State<Desk>, user: User, Path(chat): Path<String>) -> Reply {
    let chat = desk.agent.journal().conversation(chat).scope(user.tenant.name).await?;
    Ok(Json(chat.messages).into_response())
}

async fn approvals(desk: State<Desk>, user: User) -> Reply {
    let (journal, mut open) = (desk.agent.journal(), Vec::new());
    let waiting = journal.runs().scope(user.tenant.name).status(RunStatus::Suspended);
    for run in waiting.limit(100).await? {
        open.extend(journal.history(&run.id).await?.approvals());
    }
    Ok(Json(open).into_response())
}

/// Only records the decision. The recovery of some replica then resumes the run.
async fn decide(desk: State<Desk>, user: User, body: Json<(Approval, Decision)>) -> Reply {
    let (journal, Json((call, decision))) = (desk.agent.journal(), body);
    let scope = journal.run(&call.run).await?.and_then(|run| run.scope);
    if scope.as_deref() != Some(user.tenant.name) {
        return Ok((StatusCode::NOT_FOUND, "there is no such run").into_response());
    }
    if !user.is_manager {
        return Ok((StatusCode::FORBIDDEN, "only a manager decides").into_response());
    }
    journal.decide_as(user.name, &call, decision).await?;
    Ok(StatusCode::OK.into_response())
}

impl Desk {
    /// A stream may wait for another replica, so it has to be ended when this one closes.
    fn stream(&self, events: Events) -> Response {
        let events = events.map_ok(|event| event.to_sse()).take_until(self.clone().closed());
        ([(header::CONTENT_TYPE, "text/event-stream")], Body::from_stream(events)).into_response()
    }

    async fn closed(mut self) {
        _ = self.is_closed.wait_for(|is_closed| *is_closed).await;
    }
}

impl FromRequestParts<Desk> for User {
    type Rejection = StatusCode;

    async fn from_request_parts(request: &mut Parts, _: &Desk) -> Result<Self, StatusCode> {
        let token = request.headers.get(header::AUTHORIZATION).and_then(|it| it.to_str().ok());
        token.and_then(stand_ins::sign_in).ok_or(StatusCode::UNAUTHORIZED)
    }
}

/// Run ids are global in a journal, so each begins with its tenant. Escaping keeps two ids apart.
fn run_id(user: &User, Path((chat, message)): &MessagePath) -> String {
    format!("{}/{chat}/{}", user.tenant.name, message.replace('%', "%25").replace('/', "%2F"))
}

struct Failure(JournalError);

impl From<JournalError> for Failure {
    fn from(error: JournalError) -> Self {
        Self(error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status = match self.0.kind() {
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Conflict => StatusCode::CONFLICT,
            ErrorKind::Invalid => StatusCode::UNPROCESSABLE_ENTITY,
            _ => {
                eprintln!("The journal failed: {}", self.0);
                return StatusCode::SERVICE_UNAVAILABLE.into_response();
            }
        };
        (status, self.0.to_string()).into_response()
    }
}
