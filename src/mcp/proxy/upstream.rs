//! A server behind the proxy.

use std::sync::{Arc, Weak};
use std::time::Duration;

use rmcp::ErrorData;
use rmcp::model::{
    ClientRequest, ErrorCode, GetMeta, ServerCapabilities, ServerPeerInfo, ServerResult,
};
use tokio::sync::watch;
use tokio::time::Instant;

use super::audience::Audience;
use super::config::{Mistake, ServerEntry};
use super::exchange::{Exchange, Round, is_sessionless};
use super::inbox::Inbox;
use crate::mcp::client::{self, Connection, Link};
use crate::{Signal, ToolError, hide_secrets};

/// How long a server may say nothing about a call that has no `timeout` of its own.
pub(super) const SILENCE: Duration = Duration::from_secs(60);

/// How often a server may come back with further questions, or put its answer off.
const MAX_ROUNDS: usize = 240;
const ROUND_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Upstream {
    pub(super) entry: ServerEntry,
    /// What its tools and prompts are offered under.
    pub(super) prefix: String,
    pub(super) link: Arc<Link>,
    pub(super) inbox: Arc<Inbox>,
    /// The last connection that was used. What was set up on an earlier one is gone.
    pub(super) seen: watch::Sender<Option<Seen>>,
}

pub(super) struct Seen {
    pub(super) connection: Weak<Connection>,
    info: Arc<ServerPeerInfo>,
}

pub(super) struct Failure {
    pub(super) error: ToolError,
    /// The server's own error, if it gave one.
    pub(super) answer: Option<ErrorData>,
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        Self { error, answer: None }
    }
}

impl From<client::Failure> for Failure {
    fn from(client::Failure { error, answer, .. }: client::Failure) -> Self {
        Self { error, answer: answer.map(|answer| *answer) }
    }
}

/// When a request is given up.
#[derive(Clone, Copy, Default)]
pub(super) struct Patience {
    pub(super) deadline: Option<Instant>,
    pub(super) silence: Option<Duration>,
}

impl Patience {
    /// For what the proxy asks by itself, and no client can cancel.
    pub(super) const BOUNDED: Self = Self { deadline: None, silence: Some(SILENCE) };
}

impl Upstream {
    pub(super) fn new(
        entry: &ServerEntry,
        is_alone: bool,
        audience: &Arc<Audience>,
    ) -> Result<Arc<Self>, Mistake> {
        let inbox = Arc::new(Inbox::new(Arc::clone(audience)));
        let link = entry.client()?.link(Some(Arc::clone(&inbox) as _));
        let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '-';
        let own_prefix = || entry.name.replace(|letter| !is_plain(letter), "_") + "_";
        Ok(Arc::new(Self {
            prefix: entry
                .prefix
                .clone()
                .or_else(|| (!is_alone).then(own_prefix))
                .unwrap_or_default(),
            link,
            entry: entry.clone(),
            inbox,
            seen: watch::Sender::new(None),
        }))
    }

    pub(super) async fn connect(&self) -> Result<Arc<Connection>, ToolError> {
        let connection = self.link.connection().await?;
        self.seen.send_if_modified(|seen| {
            let current = Arc::downgrade(&connection);
            let is_new = seen.as_ref().is_none_or(|seen| !seen.connection.ptr_eq(&current));
            if is_new {
                *seen =
                    connection.peer().peer_info().map(|info| Seen { connection: current, info });
            }
            is_new
        });
        Ok(connection)
    }

    /// What it said of itself, unless it has never been reached.
    pub(super) fn info(&self) -> Option<Arc<ServerPeerInfo>> {
        self.seen.borrow().as_ref().map(|seen| Arc::clone(&seen.info))
    }

    pub(super) fn offers(&self, has: impl Fn(&ServerCapabilities) -> bool) -> bool {
        self.info().is_some_and(|info| has(&info.capabilities))
    }

    pub(super) fn is_sessionless(&self) -> bool {
        self.info().is_some_and(|info| is_sessionless(&info.protocol_version))
    }

    /// Sends a request for the current client. The server's questions are put to that client,
    /// unless it brings a `round`: it then gets them as the result, and repeats the request itself.
    pub(super) async fn request(
        &self,
        mut request: ClientRequest,
        round: Option<Round>,
        patience: Patience,
    ) -> Result<ServerResult, Failure> {
        let exchange = Exchange::current();
        if let Some(exchange) = &exchange {
            let (meta, mut passed) = (request.get_meta_mut(), exchange.meta.clone());
            passed.extend(std::mem::take(meta));
            *meta = passed;
            if self.is_sessionless() {
                meta.set_client_capabilities(exchange.capabilities.clone());
                exchange.log_level.into_iter().for_each(|level| meta.set_log_level(level));
            }
        }
        let (repeats_itself, mut round) = (round.is_some(), round.unwrap_or_default());
        // A server that puts its answer off is at work, so no later failure proves a refusal.
        let mut is_at_work = false;
        let failure = 'rounds: {
            for _ in 0..MAX_ROUNDS {
                let sent =
                    self.send(with_round(request.clone(), round), exchange.clone(), patience);
                let asked = match sent.await {
                    Ok(ServerResult::InputRequiredResult(asked)) => asked,
                    Ok(result) => return Ok(result),
                    Err(failure) => break 'rounds failure,
                };
                let questions = asked.input_requests.clone().filter(|all| !all.is_empty());
                let responses = match (questions, &exchange) {
                    (None, _) => {
                        is_at_work = true;
                        tokio::time::sleep(ROUND_PAUSE).await;
                        None
                    }
                    _ if repeats_itself && !is_at_work => {
                        return Ok(ServerResult::InputRequiredResult(asked));
                    }
                    (Some(questions), Some(exchange)) => match exchange.ask(questions).await {
                        Ok(responses) => Some(responses),
                        Err(why) => break 'rounds left_open(&why.message),
                    },
                    (Some(_), None) => break 'rounds left_open("nobody is there to ask"),
                };
                round = Round { responses, state: asked.request_state };
            }
            left_open("there is no end to them")
        };
        Err(if is_at_work { failure.error.reply_lost().into() } else { failure })
    }

    async fn send(
        &self,
        request: ClientRequest,
        exchange: Option<Arc<Exchange>>,
        Patience { deadline, silence }: Patience,
    ) -> Result<ServerResult, Failure> {
        let ticket = self.inbox.ticket();
        let sent = self.link.send(request, deadline, |token| ticket.sent(token, exchange.clone()));
        let result = tokio::select! {
            biased;
            result = sent => result?,
            () = ticket.silence(silence.unwrap_or_default()), if silence.is_some() => {
                let why = "the server gave no answer and reported no progress in time";
                return Err(ToolError::new(Signal::Timeout, why).reply_lost().into());
            }
        };
        // rmcp hands each notification over in a task, and those sent before the answer may still be queued.
        tokio::task::yield_now().await;
        if self.seen.borrow().as_ref().is_none_or(|seen| seen.connection.strong_count() == 0) {
            _ = self.connect().await;
        }
        Ok(result)
    }
}

/// Whether an error asks something of the client or its user, who therefore has to get it as it is.
pub(super) fn is_for_the_client(code: ErrorCode) -> bool {
    const URL_ELICITATION_REQUIRED: ErrorCode = ErrorCode(-32042);
    [URL_ELICITATION_REQUIRED, ErrorCode::MISSING_REQUIRED_CLIENT_CAPABILITY].contains(&code)
}

/// A failure of the way to a server, as the client is told of it.
pub(super) fn refusal(error: impl std::fmt::Display) -> ErrorData {
    ErrorData::internal_error(hide_secrets(&error.to_string()).into_owned(), None)
}

/// A server that ends a request with questions has not carried it out.
pub(super) fn left_open(why: &str) -> Failure {
    let error = ToolError::new(Signal::Rejected, format!("The server has questions first: {why}."));
    error.refused().into()
}

fn with_round(mut request: ClientRequest, Round { responses, state }: Round) -> ClientRequest {
    let (to_responses, to_state) = match &mut request {
        ClientRequest::CallToolRequest(call) => {
            (&mut call.params.input_responses, &mut call.params.request_state)
        }
        ClientRequest::GetPromptRequest(get) => {
            (&mut get.params.input_responses, &mut get.params.request_state)
        }
        ClientRequest::ReadResourceRequest(read) => {
            (&mut read.params.input_responses, &mut read.params.request_state)
        }
        _ => return request,
    };
    (*to_responses, *to_state) = (responses, state);
    request
}
