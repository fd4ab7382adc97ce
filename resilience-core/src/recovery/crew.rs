//! A bounded number of tasks, at most one for each run or write.

use std::collections::HashMap;
use std::hash::Hash;

use tokio::task::{self, JoinError, JoinSet};

pub(super) struct Crew<K> {
    tasks: JoinSet<()>,
    at_work: HashMap<K, task::Id>,
    size: usize,
}

impl<K: Eq + Hash> Crew<K> {
    pub(super) fn new(size: usize) -> Self {
        Self { tasks: JoinSet::new(), at_work: HashMap::new(), size }
    }

    pub(super) fn is_at(&mut self, key: &K) -> bool {
        while let Some(ended) = self.tasks.try_join_next_with_id() {
            self.dismiss(ended);
        }
        self.at_work.contains_key(key)
    }

    pub(super) async fn has_room(&mut self) {
        self.shrink_to(self.size - 1).await;
    }

    pub(super) fn spawn(&mut self, key: K, work: impl Future<Output = ()> + Send + 'static) {
        self.at_work.insert(key, self.tasks.spawn(work).id());
    }

    pub(super) async fn finish(mut self) {
        self.shrink_to(0).await;
    }

    async fn shrink_to(&mut self, size: usize) {
        while self.tasks.len() > size
            && let Some(ended) = self.tasks.join_next_with_id().await
        {
            self.dismiss(ended);
        }
    }

    fn dismiss(&mut self, ended: Result<(task::Id, ()), JoinError>) {
        let ended = ended.map(|(id, ())| id).unwrap_or_else(|panic| {
            tracing::error!(target: "resilience", "a task of recovery panicked");
            panic.id()
        });
        self.at_work.retain(|_, task| *task != ended);
    }
}
