//! What an answer of `verify` proves.

use super::apply::Event;
use super::record::{Write, WriteState};
use crate::error::{Signal, ToolError};
use crate::output::{Output, Verdict};
use crate::time::Timestamp;

/// How many of a tool's latest writes are compared with what `verify` finds.
pub(super) const COMPARED: u16 = 256;

/// One answer of `verify`.
pub(crate) struct Finding {
    pub(crate) verdict: Verdict<Output>,
    /// It was looked up by the idempotency key, so it cannot be another write's.
    pub(crate) is_exact: bool,
    /// What `check` says against the result.
    pub(crate) objection: Option<ToolError>,
}

pub(super) enum Proof {
    Event(Event<'static>),
    /// Nothing was found, but the write may land until then.
    TooEarly(Timestamp),
    Nothing,
}

/// Judges a lookup that began at `looked`, beside the other writes of the `family`.
pub(super) fn weigh(write: &Write, finding: Finding, family: &[Write], looked: Timestamp) -> Proof {
    let is_early = looked < write.settles_at();
    match (finding.verdict, finding.objection) {
        (Verdict::CannotTell, _) => Proof::Nothing,
        // A lookup that finds an earlier write may find it first even if this one happened too.
        (Verdict::Happened(found), _) if !finding.is_exact && is_earlier(write, &found, family) => {
            if is_early {
                Proof::TooEarly(write.settles_at())
            } else {
                Proof::Nothing
            }
        }
        (Verdict::Happened(found), None) => Proof::Event(Event::Found(found)),
        (Verdict::Happened(found), Some(error)) => Proof::Event(Event::Unfit(found, error)),
        (Verdict::DidNotHappen, _) if is_early => Proof::TooEarly(write.settles_at()),
        (Verdict::DidNotHappen, _) if write.state == WriteState::NotDone => Proof::Nothing,
        (Verdict::DidNotHappen, _) => Proof::Event(Event::NotFound(Some(looked))),
    }
}

/// Whether an earlier write accounts for what was `found`.
fn is_earlier(write: &Write, found: &Output, family: &[Write]) -> bool {
    let earlier = || family.iter().filter(|other| other.id != write.id && other.result.is_some());
    let twins = || earlier().filter(|other| other.stands() && other.digest() == write.digest());
    let has_it = |other: &&Write| other.result.as_ref() == Some(found);
    // "ok" says nothing about which write it came from, and neither does a result that several had.
    let is_identifying = found.text().contains(|letter: char| letter.is_ascii_digit())
        && earlier().filter(has_it).count() == 1;
    // A record can change between a write and a lookup, so after a sure refusal any result is the twin's.
    let was_surely_refused = write.state == WriteState::NotDone
        && !write.was_settled
        && write.error.as_ref().is_none_or(|error| error.signal() != Signal::Transient);
    // A twin that has no result yet is still a likelier cause than a write that did not happen.
    let is_open_twin = |other: &Write| other.is_in_doubt() && other.digest() == write.digest();
    let has_open_twin = write.state == WriteState::NotDone && family.iter().any(is_open_twin);
    write.state != WriteState::UndoInDoubt
        && (is_identifying
            || has_open_twin
            || twins().any(|twin| was_surely_refused || has_it(&twin)))
}
