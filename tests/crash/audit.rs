//! Compares the ledger with what a run that was never killed leaves there.

use std::collections::BTreeSet;

use resilience::Stop;
use resilience::journal::WriteState;

use crate::service::{FIRST_ROWS, Ledger};
use crate::victim::{Ending, NEW_ROWS, Script};

const WRITES: [&str; 5] = ["reserve", "charge", "post", "post", "replace"];
const UNDOS: [&str; 4] = ["undo post", "undo post", "undo charge", "undo reserve"];

#[derive(Debug)]
#[expect(dead_code, reason = "a failed test prints the details")]
pub(crate) enum Fault {
    Doubled(String),
    Lost(String),
    /// A model or tool call that had finished was made again.
    Repeated(String),
    Other(String),
}

pub(crate) fn audit(script: Script, ledger: &Ledger, ending: &Ending) -> Vec<Fault> {
    let mut faults: Vec<_> = ledger.repeated.iter().cloned().map(Fault::Repeated).collect();
    let names = || ledger.entries.iter().map(|entry| entry.name.as_str());
    let undos = if script.aborts { &UNDOS[..] } else { &[] };
    let expected = [&WRITES[..], undos].concat();

    // `notify` has no `verify`, so a kill may leave it or its compensation in doubt. The report must
    // then say so, and nothing else may be in doubt.
    let doubts: Vec<_> =
        ending.report.doubts.iter().map(|write| (write.tool.as_str(), write.state)).collect();
    let undone = usize::from(script.aborts);
    let (notified, retracted) = match doubts[..] {
        [("notify", WriteState::InDoubt)] => (0..=1, 0..=0),
        [("notify", WriteState::UndoInDoubt)] => (1..=1, 0..=undone),
        [] => (1..=1, undone..=undone),
        _ => {
            faults.push(Fault::Other(format!("in doubt: {doubts:?}")));
            (0..=1, 0..=1)
        }
    };
    let exactly = |name| {
        let count = expected.iter().filter(|other| **other == name).count();
        (name, count..=count)
    };
    let counts = BTreeSet::from_iter(WRITES.into_iter().chain(UNDOS)).into_iter().map(exactly);
    for (name, allowed) in counts.chain([("notify", notified), ("undo notify", retracted)]) {
        let count = names().filter(|other| *other == name).count();
        if count > *allowed.end() {
            faults.push(Fault::Doubled(name.to_owned()));
        } else if count < *allowed.start() {
            faults.push(Fault::Lost(name.to_owned()));
        }
    }

    // Each try of `replace` clears the table and may have a snapshot of its own to restore.
    let mut restored = BTreeSet::new();
    for entry in ledger.entries.iter().filter(|entry| entry.name == "undo replace") {
        if !restored.insert(&entry.key) {
            faults.push(Fault::Doubled(entry.name.clone()));
        }
    }
    if ledger.rows() != if script.aborts { FIRST_ROWS } else { NEW_ROWS } {
        faults.push(Fault::Lost(format!("the table holds {:?}", ledger.rows())));
    }
    if !names().filter(|name| expected.contains(name)).eq(expected.iter().copied()) {
        faults.push(Fault::Other("the effects are out of order".to_owned()));
    }
    match (&ending.stop, script.aborts) {
        (None, false) | (Some(Stop::RolledBack(_)), true) => {}
        (stop, _) => faults.push(Fault::Other(format!("it ended with {stop:?}"))),
    }
    faults
}
