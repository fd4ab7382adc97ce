//! Keeps a server reporting its changes, also after it was restarted.

use std::collections::HashMap;
use std::future::pending;
use std::sync::{Arc, Mutex, Weak};

use rmcp::model::{ClientRequest, SubscriptionFilter};
use serde_json::json;
use tokio::sync::oneshot;

use super::exchange::{Answer, lock};
use super::upstream::{Patience, Upstream, refusal};
use super::wire::convert;

/// Lasts until it is dropped.
pub(super) struct Subscription {
    _open: oneshot::Sender<()>,
}

/// The resources that some client follows. A server knows only the proxy, so they share one subscription.
#[derive(Default)]
pub(super) struct Followed(Mutex<HashMap<String, Weak<Subscription>>>);

impl Followed {
    pub(super) async fn follow(
        &self,
        server: &Arc<Upstream>,
        uri: &str,
    ) -> Answer<Arc<Subscription>> {
        if let Some(shared) = lock(&self.0).get(uri).and_then(Weak::upgrade) {
            return Ok(shared);
        }
        let subscription = Arc::new(Subscription::open(server, Some(uri.to_owned())).await?);
        let mut followed = lock(&self.0);
        followed.retain(|_, subscription| subscription.strong_count() > 0);
        followed.insert(uri.to_owned(), Arc::downgrade(&subscription));
        Ok(subscription)
    }
}

impl Subscription {
    /// Follows one resource, or else the lists of resources and prompts.
    pub(super) async fn open(server: &Arc<Upstream>, uri: Option<String>) -> Answer<Self> {
        let (server, mut connections) = (Arc::clone(server), server.seen.subscribe());
        let mut stream = subscribe(&server, uri.as_deref()).await?;
        let (open, mut closed) = oneshot::channel();
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    _ = &mut closed => break,
                    Ok(()) = connections.changed() => {
                        stream = subscribe(&server, uri.as_deref()).await.unwrap_or_default();
                    }
                    () = pass_on(&mut stream, &server) => stream = None,
                }
            }
            match (stream, uri) {
                (Some(mut stream), _) => _ = stream.cancel().await,
                (None, Some(uri)) => _ = about(&server, "resources/unsubscribe", &uri).await,
                (None, None) => {}
            }
        });
        Ok(Self { _open: open })
    }
}

type Stream = Option<rmcp::service::Subscription>;

/// Only a server without sessions reports on a stream of its own.
async fn subscribe(server: &Upstream, uri: Option<&str>) -> Answer<Stream> {
    if !server.is_sessionless() {
        if let Some(uri) = uri {
            about(server, "resources/subscribe", uri).await?;
        }
        return Ok(None);
    }
    let filter: SubscriptionFilter = convert(match uri {
        Some(uri) => json!({"resourceSubscriptions": [uri]}),
        None => json!({"promptsListChanged": true, "resourcesListChanged": true}),
    })?;
    let connection = server.connect().await.map_err(refusal)?;
    connection.peer().listen(filter).await.map(Some).map_err(refusal)
}

async fn about(server: &Upstream, method: &str, uri: &str) -> Answer<()> {
    let request: ClientRequest = convert(json!({"method": method, "params": {"uri": uri}}))?;
    let answer = server.request(request, None, Patience::BOUNDED).await;
    answer.map(drop).map_err(|failure| failure.answer.unwrap_or_else(|| refusal(failure.error)))
}

async fn pass_on(stream: &mut Stream, server: &Upstream) {
    let Some(stream) = stream else { return pending().await };
    while let Ok(Some(mut notice)) = stream.next().await {
        rmcp::model::GetMeta::get_meta_mut(&mut notice)
            .remove("io.modelcontextprotocol/subscriptionId");
        server.inbox.pass_on(notice);
    }
}
