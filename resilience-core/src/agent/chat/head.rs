//! The one record of a conversation that changes.

use serde::{Deserialize, Serialize};

use crate::id::Id;
use crate::journal::shelf::{Result, Shelf, transact};
use crate::journal::{Backend, ShelfAccess};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Head {
    /// The last part of its story.
    pub(super) last: Option<Id>,
    /// The runs whose turns have yet to be stored, in the order in which they came.
    pub(super) queue: Vec<String>,
}

/// Names a conversation in the journal. Each scope has its own ids.
pub(in crate::agent) fn thread_of(scope: Option<&str>, id: &str) -> Id {
    scope.into_iter().fold(Id::of(&["conversation", id]), Id::and)
}

fn key(thread: Id) -> String {
    format!("conversation/{thread}")
}

impl Head {
    pub(super) async fn read(store: &dyn Backend, thread: Id) -> Result<Self> {
        let read = move |shelf: &mut dyn Shelf| shelf.read(&key(thread));
        Ok(transact(store, ShelfAccess::Read, read).await?.unwrap_or_default())
    }

    /// Changes it in one transaction, and returns it as it then is.
    pub(super) async fn change(
        store: &dyn Backend,
        thread: Id,
        access: ShelfAccess,
        change: impl Fn(&mut Self, &mut dyn Shelf) -> Result<()> + Send + 'static,
    ) -> Result<Self> {
        let work = move |shelf: &mut dyn Shelf| {
            let old: Self = shelf.read(&key(thread))?.unwrap_or_default();
            let mut new = old.clone();
            change(&mut new, shelf)?;
            if new == Self::default() {
                shelf.delete(&key(thread))?;
            } else if new != old {
                shelf.write(&key(thread), &new)?;
            }
            Ok(new)
        };
        transact(store, access, work).await
    }

    /// Changes only the queue. A run's next step makes that as durable as itself.
    pub(super) async fn requeue(
        store: &dyn Backend,
        thread: Id,
        run: &str,
        change: impl Fn(&mut Self, &str) + Send + 'static,
    ) -> Result<Self> {
        let run = run.to_owned();
        let change = move |head: &mut Self, _: &mut dyn Shelf| {
            change(head, &run);
            Ok(())
        };
        Self::change(store, thread, ShelfAccess::Write, change).await
    }

    pub(super) fn has(&self, run: &str) -> bool {
        self.queue.iter().any(|queued| queued == run)
    }

    pub(super) fn is_led_by(&self, run: &str) -> bool {
        self.queue.first().is_some_and(|first| first == run)
    }

    pub(super) fn enter(&mut self, run: &str) {
        if !self.has(run) {
            self.queue.push(run.to_owned());
        }
    }

    pub(super) fn lead(&mut self, run: &str) {
        self.leave(run);
        self.queue.insert(0, run.to_owned());
    }

    pub(super) fn leave(&mut self, run: &str) {
        self.queue.retain(|queued| queued != run);
    }
}
