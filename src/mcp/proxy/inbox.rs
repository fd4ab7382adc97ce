//! Takes what a server says and asks to the client that it is meant for.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::future::{BoxFuture, FutureExt, ready};
use rmcp::model::{
    ClientCapabilities, ClientResult, InputRequests, ProgressToken, ServerNotification,
    ServerRequest,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleClient};
use tokio::time::{Instant, sleep_until};

use super::audience::Audience;
use super::exchange::{Answer, Exchange, lock, put_to, unanswered};
use super::wire::{convert, scrubbed};
use crate::Id;
use crate::mcp::client::Relay;

pub(super) struct Inbox {
    audience: Arc<Audience>,
    flights: Mutex<HashMap<Id, Flight>>,
    open_questions: AtomicUsize,
}

/// A request that the server has yet to answer.
struct Flight {
    token: ProgressToken,
    exchange: Option<Arc<Exchange>>,
    sent: Instant,
    heard: Instant,
}

/// Has the inbox watch over one request, until it is dropped.
pub(super) struct Ticket<'a> {
    inbox: &'a Inbox,
    id: Id,
}

/// Counts a question as open, until it is dropped.
struct OpenQuestion<'a>(&'a Inbox);

impl Inbox {
    pub(super) fn new(audience: Arc<Audience>) -> Self {
        Self { audience, flights: Mutex::default(), open_questions: AtomicUsize::new(0) }
    }

    pub(super) fn ticket(&self) -> Ticket<'_> {
        Ticket { inbox: self, id: Id::random() }
    }

    /// The newest request under way. It fails if several clients have one, since the server does
    /// not say whom it means, and one client must not be shown what is another's.
    fn addressee(&self) -> Answer<Option<Arc<Exchange>>> {
        let flights = lock(&self.flights);
        let asking =
            flights.values().filter_map(|flight| Some((flight.sent, flight.exchange.as_ref()?)));
        let Some((_, newest)) = asking.clone().max_by_key(|(sent, _)| *sent) else {
            return Ok(None);
        };
        match asking.clone().all(|(_, other)| other.client == newest.client) {
            true => Ok(Some(Arc::clone(newest))),
            false => Err(unanswered("several clients are calling, and it is unclear whom to ask")),
        }
    }

    async fn ask(&self, question: ServerRequest) -> Answer<ClientResult> {
        self.open_questions.fetch_add(1, SeqCst);
        let _open = OpenQuestion(self);
        let (method, unknown) =
            (question.method().to_owned(), rmcp::model::ErrorCode::METHOD_NOT_FOUND);
        let question =
            scrubbed(question).map_err(|_| ErrorData::new(unknown, method.clone(), None))?;
        let questions = InputRequests::from([(method.clone(), question)]);
        let mut answers = match self.audience.only_client().await {
            Some(client) => put_to(&client, questions).await?,
            None => {
                let exchange =
                    self.addressee()?.ok_or_else(|| unanswered("nobody is there to ask"))?;
                let can = &exchange.capabilities;
                let can_answer = match method.split('/').next() {
                    Some("sampling") => can.sampling.is_some(),
                    Some("elicitation") => can.elicitation.is_some(),
                    _ => can.roots.is_some(),
                };
                if !can_answer {
                    return Err(ErrorData::new(unknown, method, None));
                }
                exchange.ask(questions).await?
            }
        };
        convert(answers.remove(&method))
    }

    pub(super) fn pass_on(&self, notice: ServerNotification) {
        let notice = match notice {
            ServerNotification::CancelledNotification(_)
            | ServerNotification::SubscriptionsAcknowledgedNotification(_)
            | ServerNotification::TaskStatusNotification(_) => return,
            notice => scrubbed(notice),
        };
        let Ok(notice) = notice else { return };
        match &notice {
            ServerNotification::ProgressNotification(report) => {
                let mut flights = lock(&self.flights);
                let is_meant = |flight: &&mut Flight| flight.token == report.params.progress_token;
                if let Some(flight) = flights.values_mut().find(is_meant) {
                    flight.heard = Instant::now();
                    flight.exchange.iter().for_each(|exchange| exchange.tell(notice.clone()));
                }
            }
            ServerNotification::LoggingMessageNotification(log) => match self.addressee() {
                Ok(Some(exchange)) => {
                    if exchange.log_level.is_some_and(|least| least as u8 <= log.params.level as u8)
                    {
                        exchange.tell(notice);
                    }
                }
                Ok(None) => _ = self.audience.notices.send(notice),
                Err(_) => {}
            },
            _ => _ = self.audience.notices.send(notice),
        }
    }
}

impl Relay for Inbox {
    fn capabilities(&self) -> ClientCapabilities {
        self.audience.capabilities.get().cloned().unwrap_or_default()
    }

    fn request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> BoxFuture<'_, Answer<ClientResult>> {
        let answer = async move {
            let answer = context.ct.run_until_cancelled(self.ask(request)).await;
            answer.unwrap_or_else(|| Err(unanswered("it was cancelled")))
        };
        answer.boxed()
    }

    fn notify(&self, notice: ServerNotification) -> BoxFuture<'_, ()> {
        self.pass_on(notice);
        ready(()).boxed()
    }
}

impl Ticket<'_> {
    pub(super) fn sent(&self, token: &ProgressToken, exchange: Option<Arc<Exchange>>) {
        let now = Instant::now();
        let flight = Flight { token: token.clone(), exchange, sent: now, heard: now };
        lock(&self.inbox.flights).insert(self.id, flight);
    }

    /// Completes once the server has had the request for `limit` with no progress and no open question.
    pub(super) async fn silence(&self, limit: Duration) {
        loop {
            let heard = lock(&self.inbox.flights).get(&self.id).map(|flight| flight.heard);
            let heard = heard.filter(|_| self.inbox.open_questions.load(SeqCst) == 0);
            match heard.unwrap_or_else(Instant::now) + limit {
                end if end <= Instant::now() => return,
                end => sleep_until(end).await,
            }
        }
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        lock(&self.inbox.flights).remove(&self.id);
    }
}

impl Drop for OpenQuestion<'_> {
    fn drop(&mut self) {
        self.0.open_questions.fetch_sub(1, SeqCst);
        lock(&self.0.flights).values_mut().for_each(|flight| flight.heard = Instant::now());
    }
}
