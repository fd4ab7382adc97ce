//! One connection to a server, and the list of tools that it keeps up to date.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

use rmcp::model::{
    ClientRequest, ErrorCode, GetMeta, PingRequest, ProgressToken, ServerResult, SubscriptionFilter,
};
use rmcp::service::{PeerRequestOptions, RequestHandle};
use rmcp::{Peer, RoleClient, ServiceError};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::{Notify, watch};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::endpoint::{Endpoint, Service};
use super::failure::Failure;
use super::handler::{Handler, Relay};
use super::listing;
use crate::{Signal, ToolError};

/// A server that takes longer over a ping is busy, and has not turned the session away.
const PING_LIMIT: Duration = Duration::from_secs(2);

const LISTING_LIMIT: Duration = Duration::from_secs(60);

/// The least and the most time between two requests for the list, or two subscriptions.
const PAUSES: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(30)];

/// A server's tools, as it wrote them.
pub(in crate::mcp) type Listing = Arc<Vec<Value>>;

pub(in crate::mcp) struct Connection {
    service: Service,
    /// It has an HTTP session, which answered a ping when it was new.
    can_probe: bool,
    is_lost: AtomicBool,
    _followers: JoinSet<()>,
}

impl Connection {
    /// Every connection lists the tools, since HTTP learns from that which arguments go in headers.
    pub(super) async fn open(
        endpoint: &Endpoint,
        relay: Option<Arc<dyn Relay>>,
        listing: watch::Sender<Listing>,
    ) -> Result<Self, ToolError> {
        let changed = Arc::new(Notify::new());
        let (service, has_session) =
            endpoint.open(Handler { relay, tools_changed: Arc::clone(&changed) }).await?;
        let peer = service.peer();
        publish(peer, &listing).await?;
        let can_probe =
            has_session.load(SeqCst) && matches!(timeout(PING_LIMIT, ping(peer)).await, Ok(Ok(())));

        let mut followers = JoinSet::new();
        if needs_subscription(peer) {
            followers.spawn(subscribe(peer.clone(), Arc::clone(&changed)));
        }
        followers.spawn(follow(peer.clone(), changed, listing));
        Ok(Self { service, can_probe, is_lost: false.into(), _followers: followers })
    }

    pub(in crate::mcp) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub(super) fn is_alive(&self) -> bool {
        !self.is_lost.load(SeqCst) && !self.service.is_transport_closed()
    }

    pub(super) fn give_up(&self) {
        self.is_lost.store(true, SeqCst);
    }

    /// Sends `request` once.
    ///
    /// Servers report a lost session in any words, and some with a 5xx, which would leave a write
    /// in doubt. So a ping asks about the session: before a write, and after any other failure.
    pub(super) async fn exchange(
        &self,
        request: ClientRequest,
        is_write: bool,
        patience: Duration,
        on_sent: &mut impl FnMut(&ProgressToken),
    ) -> Result<ServerResult, Failure> {
        let limit = PING_LIMIT.min(patience / 4);
        if is_write && let Some(denial) = self.denial_of_session(limit).await {
            return Err(Failure::unsent(denial.error));
        }
        let mut failure = match send(self.peer(), request, on_sent).await {
            Ok(result) => return Ok(result),
            Err(failure) => failure,
        };
        if self.can_probe && !failure.may_resend {
            failure.ends_connection = self.denial_of_session(limit).await.is_some();
            failure.may_resend =
                failure.ends_connection && (!is_write || failure.error.proves_refusal());
        }
        Err(failure)
    }

    /// How the server turns the session away, if it does. One failure alone may be a passing one.
    async fn denial_of_session(&self, limit: Duration) -> Option<Failure> {
        if !self.can_probe {
            return None;
        }
        let twice = async {
            ping(self.peer()).await.err()?;
            ping(self.peer()).await.err()
        };
        let denial = timeout(limit, twice).await.ok()??;
        (denial.error.signal() != Signal::RateLimit).then_some(denial)
    }
}

/// A server without `ping` has still looked the session up before it says so.
async fn ping(peer: &Peer<RoleClient>) -> Result<(), Failure> {
    match send(peer, ClientRequest::PingRequest(PingRequest::default()), &mut |_| ()).await {
        Err(Failure { answer: Some(answer), .. }) if answer.code == ErrorCode::METHOD_NOT_FOUND => {
            Ok(())
        }
        answered => answered.map(drop),
    }
}

async fn send(
    peer: &Peer<RoleClient>,
    request: ClientRequest,
    on_sent: &mut impl FnMut(&ProgressToken),
) -> Result<ServerResult, Failure> {
    // What the request itself states must win over what rmcp fills in.
    let options = PeerRequestOptions::no_options().with_meta(request.get_meta().clone());
    let queued = peer.send_request_with_option(request, options).await;
    let handle = queued.map_err(|error| Failure::unsent(Failure::from(error).error))?;
    on_sent(&handle.progress_token);
    let mut pending = Pending(None);
    let answer = (&mut pending.0.insert(handle).rx).await;
    pending.0 = None;
    Ok(answer.unwrap_or(Err(ServiceError::TransportClosed))?)
}

/// Cancels a request on the server when nobody awaits its answer any more.
struct Pending(Option<RequestHandle<RoleClient>>);

impl Drop for Pending {
    fn drop(&mut self) {
        if let (Some(request), Ok(runtime)) = (self.0.take(), Handle::try_current()) {
            runtime.spawn(request.cancel(None));
        }
    }
}

async fn publish(
    peer: &Peer<RoleClient>,
    listing: &watch::Sender<Listing>,
) -> Result<(), ToolError> {
    let fetched = Arc::new(listing::fetch(peer).await?);
    listing.send_if_modified(|known| std::mem::replace(known, fetched) != *known);
    Ok(())
}

/// Lists the tools again whenever they have `changed`, until that succeeds.
async fn follow(peer: Peer<RoleClient>, changed: Arc<Notify>, listing: watch::Sender<Listing>) {
    let [shortest, longest] = PAUSES;
    while !peer.is_transport_closed() {
        changed.notified().await;
        let mut pause = shortest;
        while !peer.is_transport_closed()
            && !matches!(timeout(LISTING_LIMIT, publish(&peer, &listing)).await, Ok(Ok(())))
        {
            sleep(pause).await;
            pause = longest.min(pause * 2);
        }
        sleep(shortest).await;
    }
}

/// From revision 2026-07-28, a server tells only its subscribers of changes.
fn needs_subscription(peer: &Peer<RoleClient>) -> bool {
    peer.peer_info().is_some_and(|server| {
        let tools = server.capabilities.tools.as_ref();
        !server.protocol_version.has_initialize()
            && tools.is_some_and(|tools| tools.list_changed == Some(true))
    })
}

async fn subscribe(peer: Peer<RoleClient>, changed: Arc<Notify>) {
    let [mut pause, longest] = PAUSES;
    while !peer.is_transport_closed() {
        let filter = SubscriptionFilter::builder().tools_list_changed().build();
        if let Ok(mut subscription) = peer.listen(filter).await {
            // The tools may have changed while nobody listened.
            changed.notify_one();
            while let Ok(Some(_)) = subscription.next().await {
                changed.notify_one();
                pause = PAUSES[0];
            }
        }
        sleep(pause).await;
        pause = longest.min(pause * 2);
    }
}
