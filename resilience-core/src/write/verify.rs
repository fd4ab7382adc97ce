//! What an answer of `verify` proves.

use std::collections::HashSet;

use super::apply::Event;
use super::record::{Write, WriteState};
use crate::error::{Ending, ToolError};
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

impl Proof {
    /// Voids a "did not happen" that was `looked` up before the write `settles`, or with no end in sight.
    pub(super) fn unless_before(self, looked: Timestamp, settles: Option<Timestamp>) -> Self {
        match (self, settles) {
            (Self::Event(Event::NotFound(_)), None) => Self::Nothing,
            (Self::Event(Event::NotFound(_)), Some(at)) if looked < at => Self::TooEarly(at),
            (proof, _) => proof,
        }
    }
}

/// Judges a lookup that began at `looked`, beside the other writes of the `family`.
pub(super) fn weigh(write: &Write, finding: Finding, family: &[Write], looked: Timestamp) -> Proof {
    let is_early = looked < write.settles_at();
    match (finding.verdict.single(), finding.objection) {
        (Verdict::CannotTell | Verdict::Several(_), _) => Proof::Nothing,
        // A lookup that finds an earlier write may find it first even if this one happened too.
        (Verdict::Happened(found), _)
            if !finding.is_exact && is_anothers(write, &found, family, looked) =>
        {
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

/// Whether another write accounts for what was `found`.
fn is_anothers(write: &Write, found: &Output, family: &[Write], looked: Timestamp) -> bool {
    let others = || family.iter().filter(|other| other.id != write.id);
    let twins = || others().filter(|other| other.digest() == write.digest());
    let has_it = |other: &&Write| other.result.as_ref() == Some(found);
    let (given, named) = (serials(&write.arguments), serials(found.text()));
    // "ok" does not say which write it came from, nor does an echo or a result that several had.
    let is_identifying = !write.has_key()
        && !write.was_unseen
        && !named.is_subset(&given)
        && others().filter(has_it).count() == 1;
    // A record can change between a write and a lookup, but it keeps its ids.
    let is_named = |twin: &Write| {
        let own = &serials(twin.result.as_ref().map_or("", Output::text)) - &given;
        !own.is_empty() && own.is_subset(&named)
    };
    let is_not_done = write.state == WriteState::NotDone;
    let is_a_no = |error: &ToolError| matches!(error.ending(), Ending::Refused | Ending::Answered);
    let was_surely_refused =
        is_not_done && !write.was_settled && write.error.as_ref().is_none_or(is_a_no);
    let accounts_for_it = |twin: &Write| match twin.result {
        _ if is_named(twin) => true,
        Some(_) if twin.stands() => was_surely_refused || has_it(&twin),
        // A twin's compensation may not have happened, or only since the lookup began.
        Some(_) if has_it(&twin) => twin.is_in_doubt() || twin.ends >= Some(looked),
        // A twin in doubt is still a likelier cause than a write that did not happen.
        _ => is_not_done && twin.is_in_doubt(),
    };
    write.state != WriteState::UndoInDoubt && (is_identifying || twins().any(accounts_for_it))
}

/// The words of `text` that hold a digit, as ids and receipt numbers do.
pub(super) fn serials(text: &str) -> HashSet<&str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter));
    words.filter(|word| word.contains(|letter: char| letter.is_ascii_digit())).collect()
}
