//! The clients of a proxy, as a server reaches them outside any request of theirs.

use std::sync::OnceLock;

use rmcp::model::{ClientCapabilities, ServerNotification};
use rmcp::{Peer, RoleServer};
use tokio::sync::{broadcast, watch};

/// How many notices a client may fall behind before it misses one.
const BACKLOG: usize = 256;

pub(super) struct Audience {
    /// What the servers are told that their client can do.
    pub(super) capabilities: OnceLock<ClientCapabilities>,
    pub(super) notices: broadcast::Sender<ServerNotification>,
    pub(super) reach: watch::Sender<Reach>,
}

/// How a question gets to a client.
#[derive(Clone)]
pub(super) enum Reach {
    /// The one client on stdio has not finished its handshake.
    Unknown,
    /// The one client on stdio, which has a session.
    Directly(Peer<RoleServer>),
    /// Only through a request that is under way.
    ThroughRequests,
}

impl Audience {
    pub(super) fn new(reach: Reach) -> Self {
        let (notices, reach) = (broadcast::Sender::new(BACKLOG), watch::Sender::new(reach));
        Self { capabilities: OnceLock::new(), notices, reach }
    }

    pub(super) async fn only_client(&self) -> Option<Peer<RoleServer>> {
        let mut reach = self.reach.subscribe();
        match &*reach.wait_for(|reach| !matches!(reach, Reach::Unknown)).await.ok()? {
            Reach::Directly(client) => Some(client.clone()),
            _ => None,
        }
    }
}
