//! The table `spending`.

use resilience_core::journal::Charge;
use rusqlite::Connection;

use super::error::Result;
use super::record::{execute, one};
use crate::Id;

pub(super) fn add(db: &Connection, Charge { account, minute, amount }: Charge) -> Result<()> {
    let (last, total) = latest(db, account, i64::MAX)?;
    let total = total.saturating_add_unsigned(amount);
    // The totals have to grow with the minutes, also where a clock is behind.
    let row = (account.to_string(), last.max(minute), total);
    execute(db, "INSERT OR REPLACE INTO spending VALUES (?, ?, ?)", row).map(drop)
}

pub(super) fn since(db: &Connection, account: Id, minute: i64) -> Result<u64> {
    // A journal of format 1 gets the table with its first change.
    if !db.table_exists(None, "spending")? {
        return Ok(0);
    }
    Ok(latest(db, account, i64::MAX)?.1.abs_diff(latest(db, account, minute)?.1))
}

/// The last minute before `minute` in which the account spent, and its total then.
fn latest(db: &Connection, account: Id, minute: i64) -> Result<(i64, i64)> {
    let sql = "SELECT minute, total FROM spending WHERE account = ? AND minute < ?
               ORDER BY minute DESC LIMIT 1";
    Ok(one(db, sql, (account.to_string(), minute), |row| Ok(row.try_into()?))?.unwrap_or_default())
}
