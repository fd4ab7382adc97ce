//! Reads a run's steps. Each approval has them read several times, so only the new ones are.

use std::any::Any;
use std::sync::Arc;

use super::backend::Backend;
use super::feed::Earlier;
use super::memory::size;
use super::recent::Recent;
use super::record::{RunRecord, StepKind, StepRecord};
use crate::id::Id;
use crate::write::JournalError;

/// What a store's readers remember of the runs that have asked for approval.
#[derive(Debug, Default)]
pub struct RecentRuns {
    /// With their size.
    steps: Recent<(Arc<Vec<StepRecord>>, usize)>,
    pub(super) events: Recent<Earlier>,
    /// Their conversations, by thread. The type is the agent's.
    pub(crate) stories: Recent<Arc<dyn Any + Send + Sync>>,
}

pub(super) fn asks_approval(steps: &[StepRecord]) -> bool {
    steps.iter().any(|record| record.kind == StepKind::Approval)
}

/// A run, and its steps in the order in which they were appended.
pub(crate) async fn steps_of(
    store: &dyn Backend,
    run: &str,
) -> Result<Option<(RunRecord, Arc<Vec<StepRecord>>)>, JournalError> {
    let (recent, key) = (&store.recent().steps, Id::digest(run));
    let (mut steps, mut bytes) = recent.take(key).unwrap_or_default();
    loop {
        // The last known step is read again, to notice a run that was pruned and started anew.
        let skipped = steps.len().saturating_sub(1);
        let Some((record, new)) = store.steps(run, skipped as u64).await? else { return Ok(None) };
        if steps.last().is_some_and(|last| new.first() != Some(last)) {
            (steps, bytes) = Default::default();
            continue;
        }
        let known = steps.len();
        if skipped + new.len() > known {
            Arc::make_mut(&mut steps).extend(new.into_iter().skip(known - skipped));
        }
        if known > 0 || asks_approval(&steps) {
            bytes += steps[known..].iter().map(size).sum::<usize>();
            recent.put(key, (Arc::clone(&steps), bytes), bytes);
        }
        return Ok(Some((record, steps)));
    }
}
