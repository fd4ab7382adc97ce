//! Keeps the inputs of runs. Each run of a chat has the earlier messages and keys in its input, and
//! those are stored once.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use super::backend::{Backend, missing};
use super::parts;
use super::record::RunRecord;
use super::shelf::{Result, Shelf, ShelfAccess, damaged, transact};
use super::spool::{KEYS, MESSAGES, Spool};
use crate::id::Id;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Piece {
    Text(String),
    /// The chain that ends with this part.
    Parts(Id),
}

/// The thread of a run, and its input.
type Kept = (Id, Vec<Piece>);

fn key(run: &str) -> String {
    format!("input/{}", Id::digest(run))
}

fn last_turn_key(thread: Id) -> String {
    format!("turn/{thread}")
}

/// The agent's run that was created last in a [`thread`](RunRecord::thread).
pub(crate) async fn last_turn(store: &dyn Backend, thread: Id) -> Result<Option<RunRecord>> {
    let key = last_turn_key(thread);
    match transact(store, ShelfAccess::Read, move |shelf| shelf.read::<String>(&key)).await? {
        Some(run) => store.run(&run).await,
        None => Ok(None),
    }
}

/// Stores the input of a run that is being created, if it has one, and notes it as the last turn.
/// It fails, and changes nothing, if the messages that the input omits are not on the shelf.
pub fn keep_input(shelf: &mut dyn Shelf, run: &RunRecord) -> Result<()> {
    let Some(mut rest) = run.input.clone() else { return Ok(()) };
    let mut pieces = Vec::new();
    for (list, omitted) in [(MESSAGES, run.omitted.as_deref()), (KEYS, None)] {
        let Some(start) = rest.find(list.opening) else { continue };
        let mut spool = omitted.cloned().unwrap_or_else(|| Spool::new(list, run.scope.as_deref()));
        let texts = spool.push(&rest[start + list.opening.len()..]);
        rest.truncate(start);
        if let Some(&last) = spool.ids.last() {
            parts::hold(shelf, &spool.ids, &Vec::from_iter(texts.iter().map(String::as_str)))?;
            pieces.extend([Piece::Text(std::mem::take(&mut rest)), Piece::Parts(last)]);
        }
        rest += &spool.rest;
    }
    pieces.push(Piece::Text(rest));
    shelf.write(&last_turn_key(run.thread), &run.id)?;
    shelf.write(&key(&run.id), &(run.thread, pieces))
}

/// Deletes the input of a run, if it has one.
pub fn delete_input(shelf: &mut dyn Shelf, run: &str) -> Result<()> {
    let Some((thread, pieces)) = shelf.read::<Kept>(&key(run))? else { return Ok(()) };
    if shelf.read::<String>(&last_turn_key(thread))?.is_some_and(|last| last == run) {
        shelf.delete(&last_turn_key(thread))?;
    }
    for piece in pieces {
        if let Piece::Parts(last) = piece {
            parts::release(shelf, last)?;
        }
    }
    shelf.delete(&key(run))
}

/// The record that a store gave, with its input.
pub(crate) async fn with_input(store: &dyn Backend, mut run: RunRecord) -> Result<RunRecord> {
    if run.prompt.is_some() && run.input.is_none() {
        run.input = match read(store, &run.id).await {
            Err(_) if store.run(&run.id).await?.is_none() => return Err(missing(&run.id)),
            input => Some(input?),
        };
    }
    Ok(run)
}

async fn read(store: &dyn Backend, run: &str) -> Result<String> {
    let key = key(run);
    let pieces = transact(store, ShelfAccess::Read, move |shelf| {
        shelf.read::<Kept>(&key)?.ok_or_else(|| damaged(&key, "is missing"))
    });
    let mut input = String::new();
    for piece in pieces.await?.1 {
        match piece {
            Piece::Text(text) => input += &text,
            Piece::Parts(last) => {
                let (_, parts) = parts::read(store, last, &HashSet::new()).await?;
                input.extend(parts.into_iter().map(|(_, text)| text));
            }
        }
    }
    Ok(input)
}
