//! Idempotency keys for the requests of one attempt, which every repeat of it makes alike.

use std::collections::BTreeMap;
use std::sync::Mutex;

use crate::id::Id;
use crate::sync::lock;

#[derive(Debug, Default)]
pub(super) struct RequestKeys(Mutex<Issued>);

#[derive(Debug, Default)]
struct Issued {
    per_endpoint: BTreeMap<String, u64>,
    /// The keys of requests that ended without success, by the request's fingerprint.
    reusable: BTreeMap<u64, Vec<Id>>,
}

impl RequestKeys {
    /// A request is known by its endpoint and its turn there. Its body may hold the time, and its
    /// place among all requests may shift, as when a repeat has a token cached.
    pub(super) fn lease(&self, write: Id, endpoint: String, fingerprint: Option<u64>) -> Lease<'_> {
        let mut issued = lock(&self.0);
        let reused = fingerprint.and_then(|request| issued.reusable.get_mut(&request)?.pop());
        let key = reused.unwrap_or_else(|| {
            let base = write.and(&endpoint);
            let turn = issued.per_endpoint.entry(endpoint).or_default();
            *turn += 1;
            base.and(&turn.to_string())
        });
        Lease { keys: self, key, fingerprint }
    }
}

/// A key in use. Unless it is used up, it goes to the next identical request: the tool's own retry.
pub(super) struct Lease<'a> {
    keys: &'a RequestKeys,
    key: Id,
    fingerprint: Option<u64>,
}

impl Lease<'_> {
    pub(super) fn key(&self) -> Id {
        self.key
    }

    pub(super) fn use_up(mut self) {
        self.fingerprint = None;
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        if let Some(request) = self.fingerprint {
            lock(&self.keys.0).reusable.entry(request).or_default().push(self.key);
        }
    }
}
