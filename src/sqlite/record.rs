//! Records as JSON with a checksum, so that damage is never taken for data.

use rusqlite::{Connection, Params, Row};
use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::xxh3_64;

use super::error::{Error, Result};

/// The values of the columns `record` and `checksum`.
pub(super) fn encode(record: &impl Serialize) -> Result<(String, i64)> {
    let json = serde_json::to_string(record).map_err(|error| Error::Other(error.to_string()))?;
    let checksum = checksum(json.as_bytes());
    Ok((json, checksum))
}

/// Reads a row that begins with `record` and `checksum`.
pub(super) fn decode<T: DeserializeOwned>(row: &Row<'_>) -> Result<T> {
    serde_json::from_slice(checked(row)?)
        .map_err(|error| Error::Damaged(format!("a record cannot be read: {error}")))
}

/// The JSON of such a row.
pub(super) fn checked<'a>(row: &'a Row<'_>) -> Result<&'a [u8]> {
    let damaged = |what: &str| Error::Damaged(format!("a record {what}"));
    let json = row.get_ref(0)?.as_bytes().map_err(|_| damaged("is missing"))?;
    if row.get_ref(1)?.as_i64().ok() != Some(checksum(json)) {
        return Err(damaged("does not match its checksum"));
    }
    Ok(json)
}

pub(super) fn checksum(json: &[u8]) -> i64 {
    xxh3_64(json).cast_signed()
}

/// Every row of a query, as `read` reads it.
pub(super) fn all<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.collect()
}

/// The row of a query that has at most one.
pub(super) fn one<T>(
    db: &Connection,
    sql: &str,
    params: impl Params,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Option<T>> {
    db.prepare_cached(sql)?.query_and_then(params, read)?.next().transpose()
}

/// Runs a statement, and returns how many rows it changed.
pub(super) fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<usize> {
    Ok(db.prepare_cached(sql)?.execute(params)?)
}
