//! Runs, their leases, their steps and their events.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::changes;
use super::contract::{Record, Scan};
use super::driver::{is_alive, oust};
use super::keys;
use super::listing;
use super::shelf::Records;
use super::spending;
use super::transaction::Transaction;
use super::value::{Result, damaged};
use super::writes;
use crate::id::Id;
use crate::journal::{Amendment, Charge, RunRecord, delete_input, keep_input, missing};
use crate::time::Timestamp;

/// What changes with each step. Every change to a run replaces it, so no two can cross.
#[derive(Serialize, Deserialize)]
pub(super) struct Head {
    pub(super) started: i64,
    holder: Option<Holder>,
    /// Where its scope's spending is kept.
    account: Option<Id>,
    pub(super) steps: u64,
    pub(super) events: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct Holder {
    driver: Id,
    /// Tells the leases of one driver apart.
    lease: Id,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Taken {
    Created,
    Found,
    BusyHere,
    BusyElsewhere,
    Missing,
}

pub(super) fn take_lease(
    transaction: &mut Transaction<'_>,
    id: &str,
    lease: Id,
    new: Option<&RunRecord>,
) -> Result<Taken> {
    let (keys, driver) = (keys::Run::of(id), transaction.driver);
    let holder = Some(Holder { driver, lease });
    if let Some(head) = transaction.get::<Head>(&keys.head())? {
        return match head.holder {
            Some(other) if other.driver == driver => Ok(Taken::BusyHere),
            Some(other) if !oust(transaction, other.driver)? => Ok(Taken::BusyElsewhere),
            _ => {
                changes::begin(transaction, keys, lease)?;
                transaction.put(&keys.head(), &Head { holder, ..head }).map(|()| Taken::Found)
            }
        };
    }
    let Some(new) = new else { return Ok(Taken::Missing) };
    let (started, account) = (new.started.as_micros(), new.scope.as_deref().map(Charge::account));
    keep_input(&mut Records::new(transaction), new)?;
    transaction.put(&keys.head(), &Head { started, holder, account, steps: 0, events: 0 })?;
    put(transaction, &new.clone().without_input())?;
    Ok(Taken::Created)
}

pub(super) fn is_driven(transaction: &mut Transaction<'_>, keys: keys::Run) -> Result<bool> {
    let holder = transaction.get::<Head>(&keys.head())?.and_then(|head| head.holder);
    holder.map_or(Ok(false), |holder| is_alive(transaction, holder.driver))
}

pub(super) fn release(transaction: &mut Transaction<'_>, id: &str, lease: Id) -> Result<()> {
    let key = keys::Run::of(id).head();
    match transaction.recall::<Head>(&key, false)? {
        Some(head) if head.holder.is_some_and(|holder| holder.lease == lease) => {
            transaction.put(&key, &Head { holder: None, ..head })
        }
        _ => Ok(()),
    }
}

fn head(transaction: &mut Transaction<'_>, id: &str) -> Result<(keys::Run, Head)> {
    let keys = keys::Run::of(id);
    Ok((keys, transaction.recall(&keys.head(), false)?.ok_or_else(|| missing(id))?))
}

/// `cost` is the minute and the amount of what the step adds to the spending of its scope.
pub(super) fn append(
    transaction: &mut Transaction<'_>,
    id: &str,
    step: &str,
    (minute, amount): (i64, u64),
) -> Result<()> {
    let (keys, mut head) = head(transaction, id)?;
    if let Some(account) = head.account.filter(|_| amount > 0) {
        spending::add(transaction, Charge { account, minute, amount })?;
    }
    head.steps += 1;
    transaction.put_final(&keys::numbered(&keys.steps(), head.steps), step);
    transaction.put(&keys.head(), &head)
}

pub(super) fn add_event(transaction: &mut Transaction<'_>, id: &str, event: &str) -> Result<()> {
    let (keys, mut head) = head(transaction, id)?;
    head.events += 1;
    transaction.put_final(&keys::numbered(&keys.events(), head.events), event);
    transaction.put(&keys.head(), &head)
}

pub(super) fn amend(transaction: &mut Transaction<'_>, id: &str, change: &Amendment) -> Result<()> {
    let (keys, head) = head(transaction, id)?;
    let key = keys::run(head.started, id);
    let mut run: RunRecord = transaction.recall(&key, false)?.ok_or_else(|| missing(id))?;
    listing::entries(&run).iter().for_each(|key| transaction.delete(key));
    change(&mut run);
    put(transaction, &run)?;
    transaction.put(&keys.head(), &head)
}

fn put(transaction: &mut Transaction<'_>, run: &RunRecord) -> Result<()> {
    listing::entries(run).iter().try_for_each(|key| transaction.put(key, &()))?;
    transaction.put(&keys::run(run.started.as_micros(), &run.id), run)
}

pub(super) fn get(transaction: &mut Transaction<'_>, id: &str) -> Result<Option<RunRecord>> {
    let Some(head) = transaction.get::<Head>(&keys::Run::of(id).head())? else { return Ok(None) };
    let key = keys::run(head.started, id);
    match transaction.get::<RunRecord>(&key)? {
        Some(run) if run.id != id => Err(damaged(&key, "belongs to another run")),
        run => Ok(run),
    }
}

/// A run's steps or events from the number `first` on, with its head as of the same moment.
pub(super) fn page(
    transaction: &mut Transaction<'_>,
    keys: keys::Run,
    (list, length): (&str, fn(&Head) -> u64),
    (first, limit): (u64, u32),
) -> Result<Option<(Head, Vec<Arc<Record>>)>> {
    let scan = Scan { first: keys::numbered(list, first), ..Scan::under(list, limit) };
    let records = transaction.scan(&scan);
    let Some(head) = transaction.get::<Head>(&keys.head())? else { return Ok(None) };
    for (index, number) in (first..=length(&head)).take(limit as usize).enumerate() {
        let key = keys::numbered(list, number);
        if records.get(index).is_none_or(|record| record.key != key) {
            return Err(damaged(&key, "is missing"));
        }
    }
    Ok(Some((head, records)))
}

pub(super) fn is_old(run: &RunRecord, before: Timestamp) -> bool {
    run.ended().is_some_and(|ended| ended <= before)
}

/// Deletes a run that was over by `before`, unless it is open or has a doubt. Returns whether it did.
pub(super) fn prune(
    transaction: &mut Transaction<'_>,
    id: &str,
    before: Timestamp,
) -> Result<bool> {
    let keys = keys::Run::of(id);
    let mut all = |list: String| transaction.scan(&Scan::under(&list, u32::MAX));
    let (steps, events, entries) = (all(keys.steps()), all(keys.events()), all(keys.writes()));
    let writes = writes::named(transaction, &entries)?;
    let (Some(head), Some(run)) = (transaction.get::<Head>(&keys.head())?, get(transaction, id)?)
    else {
        return Ok(false);
    };
    if !is_old(&run, before)
        || writes.iter().any(|stored| stored.write.is_in_doubt())
        || !head.holder.map_or(Ok(true), |holder| oust(transaction, holder.driver))?
    {
        return Ok(false);
    }
    writes.iter().for_each(|write| write.delete(transaction));
    steps.iter().chain(&events).for_each(|record| transaction.delete(&record.key));
    for key in listing::entries(&run).into_iter().chain([keys.head(), keys::run(head.started, id)])
    {
        transaction.delete(&key);
    }
    transaction.delete(&keys.changes());
    delete_input(&mut Records::new(transaction), id)?;
    Ok(true)
}
