//! Finds runs by status, scope and time.

use super::contract::Scan;
use super::keys;
use super::transaction::Transaction;
use super::value::Result;
use crate::journal::{Filter, RunRecord};

/// The runs among the next `count` entries from the place `first` on, and the place to go on from.
pub(super) fn page(
    transaction: &mut Transaction<'_>,
    filter: &Filter,
    first: &str,
    count: u32,
) -> Result<(Vec<RunRecord>, Option<String>)> {
    let lists = match (filter.scope.as_deref(), filter.statuses.is_empty()) {
        (None, true) => vec![keys::RUNS.to_owned()],
        (scope, _) => filter.lanes().iter().map(|status| keys::lane(scope, *status)).collect(),
    };
    let mut places = Vec::new();
    for list in lists {
        let (first, last) = (format!("{list}{first}"), list.clone() + &keys::moment(filter.end));
        let entries = transaction.scan(&Scan { first, last, limit: count });
        places.extend(entries.iter().map(|entry| entry.key[list.len()..].to_owned()));
    }
    places.sort();
    places.dedup();
    places.truncate(count as usize);
    let mut runs = Vec::new();
    for place in &places {
        let run = transaction.get::<RunRecord>(&format!("{}{place}", keys::RUNS))?;
        runs.extend(run.filter(|run| filter.admits(run)));
    }
    Ok((runs, places.get(count as usize - 1).map(|last| format!("{last} "))))
}

/// The keys of the entries that list `run` under its status.
pub(super) fn entries(run: &RunRecord) -> Vec<String> {
    let place = keys::place(run.started.as_micros(), &run.id);
    let scopes = [None].into_iter().chain(run.scope.as_deref().map(Some));
    scopes.map(|scope| keys::lane(scope, run.status) + &place).collect()
}
