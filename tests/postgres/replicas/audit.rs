//! Compares the bank's books and the journal with what the tickets asked for.

use std::collections::BTreeSet;
use std::time::Duration;

use resilience::journal::RunStatus;
use resilience::{EventKind, Journal};
use tokio::time::timeout;

use super::replica::effects;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Findings {
    pub(super) duplicated: Vec<String>,
    /// Effects that never happened, and runs that the journal lacks.
    pub(super) lost: Vec<String>,
    /// Runs that have not finished, or whose events do not end in the answer, and open doubts.
    pub(super) stuck: Vec<String>,
}

pub(super) async fn audit(
    tickets: u32,
    booked: &[(String, String)],
    journal: &Journal,
) -> Findings {
    let asked: BTreeSet<_> = (0..tickets).flat_map(effects).collect();
    let done: BTreeSet<_> = booked.iter().map(|(effect, _)| effect.clone()).collect();
    assert!(done.is_subset(&asked), "nobody asked for {:?}", &done - &asked);
    let (duplicated, lost) = (duplicates(booked), Vec::from_iter(&asked - &done));
    let mut findings = Findings { duplicated, lost, stuck: Vec::new() };
    for id in (0..tickets).map(|ticket| ticket.to_string()) {
        match journal.run(&id).await.unwrap() {
            None => findings.lost.push(format!("run {id}")),
            Some(run) if run.status != RunStatus::Finished => {
                findings.stuck.push(format!("run {id} is {:?}: {:?}", run.status, run.reason));
            }
            Some(_) if !shows_answer(journal, &id).await => {
                findings.stuck.push(format!("the events of run {id}"));
            }
            Some(_) => {}
        }
    }
    let doubts = journal.doubts().await.unwrap();
    findings.stuck.extend(doubts.iter().map(|write| format!("{} {}", write.tool, write.arguments)));
    findings
}

async fn shows_answer(journal: &Journal, id: &str) -> bool {
    let (mut events, mut last) = (journal.events(id), None);
    loop {
        match timeout(Duration::from_secs(5), events.next()).await {
            Ok(Some(event)) => last = Some(event.unwrap().kind),
            Ok(None) => return matches!(last, Some(EventKind::Answered { .. })),
            Err(_) => return false,
        }
    }
}

pub(super) fn duplicates(booked: &[(String, String)]) -> Vec<String> {
    let mut seen = BTreeSet::new();
    booked
        .iter()
        .map(|(effect, _)| effect)
        .filter(|effect| !seen.insert(*effect))
        .cloned()
        .collect()
}
