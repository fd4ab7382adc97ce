//! Which of a run's writes have last changed, so that a reader who has the others need not read them.
//!
//! A run gets this log when it is first resumed. One that ends in a single go pays nothing for it.

use serde::{Deserialize, Serialize};

use super::keys;
use super::runs::Head;
use super::transaction::Transaction;
use super::value::Result;
use crate::id::Id;

/// A reader that is more writes behind reads them all.
const KEPT: usize = 16;

#[derive(Serialize, Deserialize)]
pub(super) struct Changes {
    /// Tells the log from that of an earlier run of the same id.
    origin: Id,
    /// The number of the last change that has dropped out.
    forgotten: u64,
    /// Each write with the number of its last change, oldest first.
    latest: Vec<(u64, Id)>,
}

/// A point in a log.
#[derive(Clone, Copy)]
pub(super) struct Mark(Id, u64);

impl Changes {
    pub(super) fn mark(&self) -> Mark {
        Mark(self.origin, self.latest.last().map_or(0, |(number, _)| *number))
    }

    /// The writes that have changed since, if the log reaches back so far.
    pub(super) fn since(&self, Mark(origin, seen): Mark) -> Option<Vec<Id>> {
        let later = self.latest.iter().filter(|(number, _)| *number > seen);
        (origin == self.origin && (self.forgotten..=self.mark().1).contains(&seen))
            .then(|| later.map(|(_, write)| *write).collect())
    }
}

/// Gives a run its log, unless it has one. The same change has to replace its head.
pub(super) fn begin(transaction: &mut Transaction<'_>, run: keys::Run, origin: Id) -> Result<()> {
    match transaction.record(&run.changes()) {
        Some(_) => Ok(()),
        None => transaction.put(&run.changes(), &Changes { origin, forgotten: 0, latest: vec![] }),
    }
}

pub(super) fn note(transaction: &mut Transaction<'_>, run: &str, write: Id) -> Result<()> {
    let run = keys::Run::of(run);
    let Some(mut changes) = transaction.recall::<Changes>(&run.changes(), false)? else {
        // Replacing the head keeps a log from being begun before this change is committed.
        let head = transaction.get::<Head>(&run.head())?;
        return head.map_or(Ok(()), |head| transaction.put(&run.head(), &head));
    };
    let number = changes.mark().1 + 1;
    changes.latest.retain(|(_, other)| *other != write);
    changes.latest.push((number, write));
    if changes.latest.len() > KEPT {
        changes.forgotten = changes.latest.remove(0).0;
    }
    transaction.put(&run.changes(), &changes)
}
