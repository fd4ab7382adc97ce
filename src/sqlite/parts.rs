//! The table `parts`. Each run of a chat has all earlier messages in its input, and they are stored once.
//!
//! A part names the one before it, and its id covers both. So a run needs only the id of its last part.

use rusqlite::Connection;
use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::record::{execute, one};
use crate::Id;

/// How a message begins in JSON. Parts end only here, so that the runs of a chat cut theirs alike.
const MESSAGE: &str = r#"{"role":"#;

/// A part is this long at least.
const PART_BYTES: usize = 2000;

/// What was taken out of an input.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Shared {
    /// Where it stood.
    at: usize,
    pub(super) last: Id,
}

/// Stores those parts of `input` that are new. Returns the rest of it, unless it has no parts.
pub(super) fn share(
    db: &Connection,
    input: &str,
    scope: Option<&str>,
) -> Result<Option<(String, Shared)>> {
    let Some(at) = input.find(MESSAGE) else { return Ok(None) };
    let (mut parts, mut rest) = (Vec::<(Id, Option<Id>, &str)>::new(), &input[at..]);
    while let least = rest.ceil_char_boundary(PART_BYTES)
        && let Some(more) = rest[least..].find(MESSAGE)
    {
        let (text, before) = (&rest[..least + more], parts.last().map(|(id, ..)| *id));
        parts.push((id_of(scope, before, text), before, text));
        rest = &rest[text.len()..];
    }
    for (id, before, text) in parts.iter().rev() {
        let row = (id.to_string(), before.map(|before| before.to_string()), text);
        // A part that is stored has all of its predecessors.
        if execute(db, "INSERT OR IGNORE INTO parts VALUES (?, ?, ?)", row)? == 0 {
            break;
        }
    }
    Ok(parts.last().map(|&(last, ..)| ([&input[..at], rest].concat(), Shared { at, last })))
}

/// No scope shares a part with another.
fn id_of(scope: Option<&str>, before: Option<Id>, text: &str) -> Id {
    before.unwrap_or_else(|| Id::of(&[scope.unwrap_or_default()])).and(text)
}

/// The input of which [`share`] left `rest`.
pub(super) fn restore(
    db: &Connection,
    rest: &str,
    shared: Shared,
    scope: Option<&str>,
) -> Result<String> {
    let damaged = || Error::Damaged("a part of a conversation is missing or altered".to_owned());
    let (head, tail) = rest.split_at_checked(shared.at).ok_or_else(damaged)?;
    let (mut texts, mut next) = (vec![tail.to_owned()], Some(shared.last));
    while let Some(id) = next {
        let sql = "SELECT before, text FROM parts WHERE id = ?";
        let row =
            one(db, sql, [id.to_string()], |row| Ok(<(Option<String>, String)>::try_from(row)?))?;
        let (before, text) = row.ok_or_else(damaged)?;
        next = before.and_then(|before| before.parse().ok());
        if id_of(scope, next, &text) != id {
            return Err(damaged());
        }
        texts.push(text);
    }
    Ok([head].into_iter().chain(texts.iter().rev().map(String::as_str)).collect())
}

/// Deletes the parts up to `last` that no run needs any more.
pub(super) fn release(db: &Connection, mut last: Option<String>) -> Result<()> {
    let sql = "DELETE FROM parts WHERE id = ?1
               AND NOT EXISTS (SELECT 1 FROM runs WHERE part = ?1)
               AND NOT EXISTS (SELECT 1 FROM parts WHERE before = ?1) RETURNING before";
    while let Some(id) = last {
        last = one(db, sql, [id], |row| Ok(row.get(0)?))?.flatten();
    }
    Ok(())
}
