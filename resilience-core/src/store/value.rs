//! Values as JSON with a checksum, so that damage is never taken for data.

use std::fmt::Display;

use serde::Serialize;
use serde::de::DeserializeOwned;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::contract::Record;
use crate::write::JournalError;

pub(super) type Result<T> = std::result::Result<T, JournalError>;

pub(super) fn json(value: &impl Serialize) -> Result<String> {
    serde_json::to_string(value).map_err(JournalError::new)
}

/// The value to store for `json`, which is JSON too: `["checksum",json]`.
pub(super) fn wrap(key: &str, json: &str) -> String {
    format!("[\"{:016x}\",{json}]", checksum(key, json))
}

pub(super) fn decode<T: DeserializeOwned>(record: &Record) -> Result<T> {
    serde_json::from_str(checked(record)?)
        .map_err(|error| damaged(&record.key, format!("cannot be read: {error}")))
}

/// The JSON that was wrapped.
pub(super) fn checked(Record { key, value, .. }: &Record) -> Result<&str> {
    let parts = || value.strip_prefix("[\"")?.strip_suffix(']')?.split_once("\",");
    let (_, json) = parts()
        .filter(|(sum, json)| u64::from_str_radix(sum, 16) == Ok(checksum(key, json)))
        .ok_or_else(|| damaged(key, "does not match its checksum"))?;
    Ok(json)
}

pub(super) fn damaged(key: &str, how: impl Display) -> JournalError {
    JournalError::new(format_args!("the journal is damaged: the record `{key}` {how}"))
}

fn checksum(key: &str, json: &str) -> u64 {
    xxh3_64_with_seed(json.as_bytes(), xxh3_64(key.as_bytes()))
}
