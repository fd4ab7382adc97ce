//! The second look at a write of which `verify` said "did not happen", since it may land all the same.

use std::collections::HashSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::apply::{Event, apply};
use super::ledger::{JournalError, Ledger};
use super::record::{Write, WriteState};
use super::verify::{COMPARED, Finding, serials};
use crate::output::{Output, Verdict};
use crate::time::Timestamp;

/// Marks a write that recovery has yet to look at again, or a duplicate that it has yet to report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Watch {
    /// How many attempts were taken not to have happened.
    pub(super) lost: u8,
    /// How many of the planned looks are behind it.
    pub(super) looks: usize,
    /// Until when one process has the report of a duplicate to itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) reserved_until: Option<Timestamp>,
}

/// What a lookup lists beyond what the ledger knows of.
struct Surplus {
    results: Vec<Output>,
    /// Each can be told from every result that a caller has had.
    is_distinct: bool,
}

impl Write {
    /// Whether it is in doubt, or is to be looked at again.
    #[doc(hidden)]
    pub fn is_unsettled(&self) -> bool {
        self.is_in_doubt() || self.watch.is_some()
    }

    /// Whether the next of the looks that `plan` puts after its last attempt is due.
    pub(crate) fn is_due_a_look(&self, plan: &[Duration], now: Timestamp) -> bool {
        let is_due =
            |watch: Watch| watch.looks >= plan.len() || self.looks_due(plan, now) > watch.looks;
        self.watch.is_some_and(|watch| match self.duplicate_of {
            Some(_) => watch.reserved_until <= Some(now),
            None => is_due(watch),
        })
    }

    /// The duplicate while one process reports it. Any may do so again from `until` on.
    pub(crate) fn being_reported(mut self, until: Timestamp) -> Self {
        self.watch.iter_mut().for_each(|watch| watch.reserved_until = Some(until));
        self
    }

    /// The write after a look that began at `looked`.
    pub(crate) fn looked_at(mut self, plan: &[Duration], looked: Timestamp) -> Self {
        let looks = self.looks_due(plan, looked);
        self.watch =
            self.watch.map(|watch| Watch { looks, ..watch }).filter(|_| looks < plan.len());
        self
    }

    fn looks_due(&self, plan: &[Duration], now: Timestamp) -> usize {
        plan.iter().filter(|delay| self.started.after(**delay) <= now).count()
    }

    /// The ids in its result.
    fn serials(&self) -> HashSet<&str> {
        &serials(self.result.as_ref().map_or("", Output::text)) - &serials(&self.arguments)
    }

    /// A record can change between a write and a lookup, but it keeps its ids.
    fn is_named_in(&self, found: &Output) -> bool {
        let own = self.serials();
        !own.is_empty() && own.is_subset(&serials(found.text()))
    }

    /// The record of a second effect. Its id follows from `name`, so that only one process stores it.
    fn duplicate(&self, name: &str, result: Output, is_undoable: bool, now: Timestamp) -> Self {
        Self {
            id: self.id.and("duplicate").and(name),
            state: WriteState::Done,
            duplicate_of: Some(self.id),
            watch: Some(Watch::default()),
            result: Some(result),
            started: now,
            ends: Some(now),
            is_shared: !is_undoable,
            version: 0,
            error: None,
            snapshot: None,
            previous: None,
            claims: Vec::new(),
            steps: Vec::new(),
            is_unreported: false,
            is_adopted: false,
            is_abandoned: false,
            ..self.clone()
        }
    }
}

impl dyn Ledger {
    /// Stores what a second look at `write` has found. If it has landed late and nothing had
    /// repeated it, it is done after all. Anything else beyond what is known is a duplicate.
    pub(crate) async fn reconcile(
        &self,
        write: &Write,
        finding: Finding,
        may_undo: bool,
    ) -> Result<(), JournalError> {
        let listed = match finding.verdict {
            Verdict::Happened(result) => vec![result],
            Verdict::Several(results) => results,
            Verdict::DidNotHappen | Verdict::CannotTell => return Ok(()),
        };
        let Some(family) = write.family else { return Ok(()) };
        let mut family = self.family(family, COMPARED).await?;
        let stored = family.iter().find(|other| other.id == write.id).map(|other| other.version);
        match stored {
            // The lookup may have seen an attempt that began since.
            Some(version) if version != write.version => return Ok(()),
            Some(_) => {}
            None => family.push(write.clone()),
        }
        let is_duplicate = |other: &Write| other.duplicate_of == Some(write.id);
        family.retain(|other| !finding.is_exact || other.id == write.id || is_duplicate(other));
        let Surplus { mut results, is_distinct } = surplus(write, listed, &family);

        let now = Timestamp::now();
        if write.state == WriteState::NotDone
            && !self.has_stand_in(write).await?
            && let Some(result) = results.pop()
        {
            let event = match finding.objection {
                Some(error) => Event::Unfit(result, error),
                None => Event::Found(result),
            };
            let found = apply(write.clone(), event, now).map_err(JournalError::new)?;
            return self.replace(found).await.map(drop);
        }
        let known = family.iter().filter(|other| is_duplicate(other)).count();
        // More than the lost attempts can explain, or than the ledger was asked for, may be somebody else's.
        let is_explained = known + results.len() <= write.watch.unwrap_or_default().lost.into();
        let is_undoable = may_undo && is_distinct && is_explained && stored.is_some();
        for (result, number) in results.into_iter().zip(known..) {
            let name = if is_distinct { result.text().to_owned() } else { number.to_string() };
            self.replace(write.duplicate(&name, result, is_undoable, now)).await?;
        }
        Ok(())
    }

    /// Whether a fallback or corrected arguments have done what `write` was asked for.
    async fn has_stand_in(&self, write: &Write) -> Result<bool, JournalError> {
        let others = self.writes(write.run.as_deref().unwrap_or_default()).await?;
        let made_it = |step| write.steps.contains(step);
        Ok(others
            .iter()
            .any(|other| other.state == WriteState::Done && other.steps.iter().any(made_it)))
    }
}

/// Takes from `listed` what the writes of the `family` account for.
fn surplus(write: &Write, mut listed: Vec<Output>, family: &[Write]) -> Surplus {
    let tests: [fn(&Write, &Output) -> bool; 2] =
        [|known, found| known.result.as_ref() == Some(found), Write::is_named_in];
    let mut unlisted = Vec::from_iter(family);
    for is_its_result in tests {
        unlisted.retain(|known| {
            let place = listed.iter().position(|found| is_its_result(known, found));
            place.map(|place| listed.remove(place)).is_none()
        });
    }
    // An identical call that is not recognised in the list is still presumed to be in it.
    let may_be_listed = |known: &&&Write| match known.state {
        WriteState::NotDone => false,
        WriteState::Undone => {
            let own = known.serials();
            own.is_empty() || listed.iter().any(|found| !own.is_disjoint(&serials(found.text())))
        }
        _ => true,
    };
    let twins = unlisted.iter().filter(|known| known.digest() == write.digest());
    let presumed = twins.filter(may_be_listed).count();
    let is_known = |found| family.iter().any(|known| tests.iter().any(|test| test(known, found)));
    let is_repeated = |(place, found)| listed[..place].contains(found);
    let is_distinct = presumed == 0
        && !listed.iter().any(is_known)
        && !listed.iter().enumerate().any(is_repeated);
    listed.truncate(listed.len().saturating_sub(presumed));
    Surplus { results: listed, is_distinct }
}
