//! One request of a client, with what a server says and asks before it answers.
//!
//! Up to revision 2025-11-25 a server asks by a request of its own, in mid-call. From 2026-07-28
//! it ends the request with its questions, and the client repeats it with the answers. Either kind
//! of server may stand behind either kind of client.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, try_join_all};
use futures_util::stream::{FuturesUnordered, StreamExt};
use rmcp::model::{
    ClientCapabilities, InputRequests, InputRequiredResult, InputResponses, LoggingLevel,
    ProtocolVersion, RequestMetaObject, ServerNotification, ServerResult,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, Peer, RoleServer, ServiceError};
use serde::Deserialize;
use tokio::sync::{mpsc, oneshot};

use super::wire::{convert, without_tasks};
use crate::Id;

/// How many messages may wait for a client that reads slowly.
const BACKLOG: usize = 1024;

/// How long a call waits for its client to come back with the answers.
const ANSWER_LIMIT: Duration = Duration::from_secs(600);

/// Tells our `requestState` from a server's.
const PARKED: &str = "resilience/parked:";

pub(super) type Answer<T = ServerResult> = Result<T, ErrorData>;

tokio::task_local! {
    static CURRENT: Arc<Exchange>;
}

pub(super) struct Exchange {
    /// The same for the requests of one session.
    pub(super) client: Id,
    /// What goes on to the server in `_meta`.
    pub(super) meta: RequestMetaObject,
    pub(super) capabilities: ClientCapabilities,
    /// The lowest level of log that the client wants, if it wants any.
    pub(super) log_level: Option<LoggingLevel>,
    /// What the client came back with. While this is set, the client repeats the request itself.
    pub(super) round: Option<Round>,
    /// The server's last word, where a failure of the call cannot carry it.
    last_word: Mutex<Option<Answer>>,
    events: mpsc::Sender<Event>,
}

#[derive(Clone, Default, Deserialize)]
pub(super) struct Round {
    #[serde(rename = "inputResponses")]
    pub(super) responses: Option<InputResponses>,
    #[serde(rename = "requestState")]
    pub(super) state: Option<String>,
}

enum Event {
    Notice(Box<ServerNotification>),
    Questions(InputRequests, oneshot::Sender<Answer<InputResponses>>),
}

/// The work for a request, and what it has to tell the client.
pub(super) struct Pending {
    work: BoxFuture<'static, Answer>,
    events: mpsc::Receiver<Event>,
    /// MCP requires progress to rise, also across the attempts of a call.
    progress: f64,
}

/// The calls whose clients have left to find answers.
#[derive(Default)]
pub(super) struct Parked(Mutex<HashMap<String, Waiting>>);

struct Waiting {
    pending: Pending,
    questions: InputRequests,
    reply: oneshot::Sender<Answer<InputResponses>>,
}

pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn is_sessionless(version: &ProtocolVersion) -> bool {
    *version >= ProtocolVersion::V_2026_07_28
}

pub(super) fn has_no_session(context: &RequestContext<RoleServer>) -> bool {
    context.protocol_version().as_ref().is_some_and(is_sessionless)
}

impl Exchange {
    /// The request on whose behalf this task works.
    pub(super) fn current() -> Option<Arc<Self>> {
        CURRENT.try_with(Arc::clone).ok()
    }

    /// `session_level` is what the client set with `logging/setLevel`.
    pub(super) fn begin(
        (client, session_level): (Id, LoggingLevel),
        context: &RequestContext<RoleServer>,
        round: Option<Round>,
        work: impl Future<Output = Answer> + Send + 'static,
    ) -> Pending {
        let (sender, events) = mpsc::channel(BACKLOG);
        let mut meta = context.meta.clone();
        meta.retain(|key, _| {
            !key.starts_with("io.modelcontextprotocol/") && key != "progressToken"
        });
        let is_sessionless = has_no_session(context);
        let exchange = Self {
            client,
            meta,
            capabilities: without_tasks(context.client_capabilities().unwrap_or_default()),
            log_level: if is_sessionless { context.meta.log_level() } else { Some(session_level) },
            round: round.filter(|_| is_sessionless),
            last_word: Mutex::default(),
            events: sender,
        };
        Pending {
            work: CURRENT.scope(Arc::new(exchange), work).boxed(),
            events,
            progress: f64::MIN,
        }
    }

    pub(super) fn tell(&self, notice: ServerNotification) {
        _ = self.events.try_send(Event::Notice(Box::new(notice)));
    }

    pub(super) async fn ask(&self, questions: InputRequests) -> Answer<InputResponses> {
        let (reply, answers) = oneshot::channel();
        _ = self.events.send(Event::Questions(questions, reply)).await;
        answers.await.unwrap_or_else(|_| Err(unanswered("the client did not answer")))
    }

    pub(super) fn keep_last_word(&self, word: Option<Answer>) {
        *lock(&self.last_word) = word;
    }

    pub(super) fn take_last_word(&self) -> Option<Answer> {
        lock(&self.last_word).take()
    }
}

pub(super) fn unanswered(why: &str) -> ErrorData {
    ErrorData::internal_error(why.to_owned(), None)
}

/// Asks a client that has a session.
pub(super) async fn put_to(
    client: &Peer<RoleServer>,
    questions: InputRequests,
) -> Answer<InputResponses> {
    let answers = questions.into_iter().map(|(key, question)| async move {
        match client.send_request(convert(question)?).await {
            Ok(answer) => Ok((key, convert(answer)?)),
            Err(ServiceError::McpError(refusal)) => Err(refusal),
            Err(error) => Err(unanswered(&error.to_string())),
        }
    });
    Ok(try_join_all(answers).await?.into_iter().collect())
}

impl Pending {
    /// Serves the client until there is an answer, or a question that it has to come back for.
    /// All is sent from here, so that over HTTP it goes on the stream of this request.
    pub(super) async fn drive(
        mut self,
        context: &RequestContext<RoleServer>,
        parked: &Arc<Parked>,
    ) -> Answer {
        let mut asking = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                () = context.ct.cancelled() => return Err(unanswered("it was cancelled")),
                answer = &mut self.work => {
                    while let Ok(Event::Notice(notice)) = self.events.try_recv() {
                        self.pass_on(*notice, context).await;
                    }
                    return answer;
                }
                Some(event) = self.events.recv() => match event {
                    Event::Notice(notice) => self.pass_on(*notice, context).await,
                    Event::Questions(questions, reply) if has_no_session(context) => {
                        return Ok(parked.park(self, questions, reply));
                    }
                    Event::Questions(questions, reply) => {
                        asking.push(put_to(&context.peer, questions).map(|given| reply.send(given)));
                    }
                },
                Some(_) = asking.next() => {}
            }
        }
    }

    async fn pass_on(&mut self, mut notice: ServerNotification, to: &RequestContext<RoleServer>) {
        if let ServerNotification::ProgressNotification(report) = &mut notice {
            let is_further = report.params.progress > self.progress;
            let Some(token) = to.meta.get_progress_token().filter(|_| is_further) else { return };
            (report.params.progress_token, self.progress) = (token, report.params.progress);
        }
        // A client that has left cancels the request by itself.
        _ = to.peer.send_notification(notice).await;
    }
}

impl Parked {
    fn park(
        self: &Arc<Self>,
        mut pending: Pending,
        questions: InputRequests,
        reply: oneshot::Sender<Answer<InputResponses>>,
    ) -> ServerResult {
        // The call's own time limits go on running.
        let (running, answer) = pending.work.remote_handle();
        tokio::spawn(running);
        pending.work = answer.boxed();
        let state = format!("{PARKED}{}", Id::random());
        let asked = InputRequiredResult::new(Some(questions.clone()), Some(state.clone()));
        lock(&self.0).insert(state.clone(), Waiting { pending, questions, reply });
        let parked = Arc::downgrade(self);
        tokio::spawn(async move {
            tokio::time::sleep(ANSWER_LIMIT).await;
            let expired = parked.upgrade().and_then(|parked| lock(&parked.0).remove(&state));
            if let Some(Waiting { pending: Pending { work, events, .. }, reply, .. }) = expired {
                // The server hears that nobody answered, and its answer to that leaves no doubt.
                drop((reply, events));
                _ = work.await;
            }
        });
        ServerResult::InputRequiredResult(asked)
    }

    /// Goes on with the call that `round` comes back to, if it is one of ours.
    pub(super) async fn resume(
        self: &Arc<Self>,
        round: &Round,
        context: &RequestContext<RoleServer>,
    ) -> Option<Answer> {
        let state = round.state.as_ref().filter(|state| state.starts_with(PARKED))?;
        let Some(Waiting { pending, questions, reply }) = lock(&self.0).remove(state) else {
            let why = "this `requestState` is unknown, used or expired; make the call afresh";
            return Some(Err(ErrorData::invalid_params(why, None)));
        };
        let responses = round.responses.clone().unwrap_or_default();
        if !questions.keys().all(|key| responses.contains_key(key)) {
            return Some(Ok(self.park(pending, questions, reply)));
        }
        _ = reply.send(Ok(responses));
        Some(pending.drive(context, self).await)
    }
}
