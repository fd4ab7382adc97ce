//! Tasks of which a bounded number work at once, at most one for each run or write.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::{self, JoinError, JoinSet};

use crate::sync::lock;

pub(super) struct Crew<K> {
    tasks: JoinSet<()>,
    keys: HashMap<task::Id, K>,
    at_work: HashSet<K>,
    room: Arc<Semaphore>,
}

/// The room that one task takes up, until it ends or makes way.
#[derive(Clone)]
pub(super) struct Slot(Arc<Mutex<Option<OwnedSemaphorePermit>>>);

impl Slot {
    pub(super) fn make_way(&self) {
        lock(&self.0).take();
    }
}

impl<K: Clone + Eq + Hash> Crew<K> {
    pub(super) fn new(size: usize) -> Self {
        let room = Arc::new(Semaphore::new(size.min(Semaphore::MAX_PERMITS)));
        Self { tasks: JoinSet::new(), keys: HashMap::new(), at_work: HashSet::new(), room }
    }

    pub(super) fn is_at(&mut self, key: &K) -> bool {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.dismiss(ended);
        }
        self.at_work.contains(key)
    }

    pub(super) async fn slot(&self) -> Slot {
        Slot(Arc::new(Mutex::new(Arc::clone(&self.room).acquire_owned().await.ok())))
    }

    pub(super) fn spawn(
        &mut self,
        key: K,
        slot: Slot,
        work: impl Future<Output = ()> + Send + 'static,
    ) {
        let task = self.tasks.spawn(async move {
            work.await;
            slot.make_way();
        });
        self.keys.insert(task.id(), key.clone());
        self.at_work.insert(key);
    }

    pub(super) async fn finish(mut self) {
        while let Some(ended) = self.tasks.join_next_with_id().await {
            self.dismiss(ended);
        }
    }

    fn dismiss(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        let ended = ended.map(|(id, ())| id).unwrap_or_else(|panic| {
            tracing::error!(target: "resilience", "a task of recovery panicked");
            panic.id()
        });
        self.keys.remove(&ended).inspect(|key| _ = self.at_work.remove(key));
    }
}
