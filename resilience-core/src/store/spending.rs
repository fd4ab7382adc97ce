//! What each scope has spent, as running totals by the minute.

use serde::{Deserialize, Serialize};

use super::contract::Scan;
use super::keys;
use super::transaction::Transaction;
use super::value::{Result, decode};
use crate::id::Id;
use crate::journal::Charge;

/// An account has this many totals, so that drivers seldom add to the same.
const LANES: u64 = 8;

#[derive(Default, Serialize, Deserialize)]
struct Total {
    minute: u64,
    amount: u64,
}

pub(super) fn add(transaction: &mut Transaction<'_>, charge: Charge) -> Result<()> {
    let key = keys::spending(charge.account, transaction.lane % LANES);
    let last: Total = transaction.recall(&key, false)?.unwrap_or_default();
    // The totals have to grow with the minutes, also where a clock is behind.
    let minute = last.minute.max(charge.minute.try_into().unwrap_or(0));
    if minute > last.minute && last.amount > 0 {
        transaction.put(&keys::numbered(&format!("{key}/"), !last.minute), &last)?;
    }
    transaction.put(&key, &Total { minute, amount: last.amount.saturating_add(charge.amount) })
}

pub(super) fn since(transaction: &mut Transaction<'_>, account: Id, minute: i64) -> Result<u64> {
    let (minute, mut sum) = (minute.try_into().unwrap_or(0), 0_u64);
    for key in (0..LANES).map(|lane| keys::spending(account, lane)) {
        let minutes = Scan::under(&format!("{key}/"), 1);
        let earlier = transaction.scan(&minutes.after(&keys::numbered(&minutes.first, !minute)));
        let earlier: Option<Total> = earlier.first().map(|record| decode(record)).transpose()?;
        if let Some(last) = transaction.get::<Total>(&key)?.filter(|last| last.minute >= minute) {
            sum =
                sum.saturating_add(last.amount.saturating_sub(earlier.unwrap_or_default().amount));
        }
    }
    Ok(sum)
}
