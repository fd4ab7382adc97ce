//! Texts that grow at their end, as chains of parts. Texts that begin alike share their first parts.
//!
//! A part's id is a fingerprint of it and of all before it, so the id of the last part names a whole
//! text. A part stays for as long as a later part, a run or a conversation uses it.

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::shelf::{Result, Shelf, ShelfAccess, damaged, parse, transact};
use crate::id::Id;

/// How many of a chain's last parts are looked for before all others are.
const LIKELY_NEW: usize = 4;

#[derive(Serialize, Deserialize)]
struct Part<T> {
    /// The parts that lie 1, 2, 4 and so on before it, as far as that divides its position. With
    /// these, the number of reads for a chain grows only with the logarithm of its length.
    earlier: Vec<Id>,
    text: T,
}

/// Kept apart from the text, which never changes.
#[derive(Serialize, Deserialize)]
struct Uses {
    count: u64,
    before: Option<Id>,
}

fn part_key(part: &Id) -> String {
    format!("part/{part}")
}

fn uses_key(part: &Id) -> String {
    format!("uses/{part}")
}

/// Adds a use of the chain `ids`, and stores what is missing of it. `texts` are those of its last parts.
pub(crate) fn hold(shelf: &mut dyn Shelf, ids: &[Id], texts: &[&str]) -> Result<()> {
    let first_text = ids.len() - texts.len();
    let (oldest, mut stored) = (first_text.saturating_sub(1), 0);
    let recent = ids.len().saturating_sub(LIKELY_NEW).max(oldest);
    for range in [recent..ids.len(), oldest..recent] {
        let keys = Vec::from_iter(ids[range.clone()].iter().map(uses_key));
        let found = shelf.get(&keys)?.into_iter().enumerate();
        if let Some((index, Some(json))) = found.rev().find(|(_, json)| json.is_some()) {
            let uses: Uses = parse(&keys[index], &json)?;
            shelf.write(&keys[index], &Uses { count: uses.count + 1, ..uses })?;
            stored = range.start + index + 1;
            break;
        }
    }
    if stored < first_text {
        return Err(damaged(&uses_key(&ids[oldest]), "is missing"));
    }
    for (index, id) in ids.iter().enumerate().skip(stored) {
        let distances = (0..=(index + 1).trailing_zeros()).map(|power| 1 << power);
        let earlier = Vec::from_iter(distances.filter_map(|d| Some(ids[index.checked_sub(d)?])));
        shelf.write(&uses_key(id), &Uses { count: 1, before: earlier.first().copied() })?;
        shelf.write(&part_key(id), &Part { earlier, text: texts[index - first_text] })?;
    }
    Ok(())
}

/// Ends a use of the chain up to `last`, and deletes the parts that nothing uses any more.
pub(crate) fn release(shelf: &mut dyn Shelf, mut last: Id) -> Result<()> {
    while let Some(uses) = shelf.read::<Uses>(&uses_key(&last))? {
        if uses.count > 1 {
            return shelf.write(&uses_key(&last), &Uses { count: uses.count - 1, ..uses });
        }
        shelf.delete(&uses_key(&last))?;
        shelf.delete(&part_key(&last))?;
        match uses.before {
            Some(before) if !shelf.postpone_release(before)? => last = before,
            _ => break,
        }
    }
    Ok(())
}

/// The chain up to `last`, without the `known` parts at its start, and the last of those.
pub(crate) async fn read(
    store: &dyn Backend,
    last: Id,
    known: &HashSet<Id>,
) -> Result<(Option<Id>, Vec<(Id, String)>)> {
    let (mut parts, mut wanted) = (HashMap::new(), HashSet::from([last]));
    loop {
        let is_new = |id: &Id| !known.contains(id) && !parts.contains_key(id);
        let ids = Vec::from_iter(wanted.drain().filter(is_new));
        if ids.is_empty() {
            break;
        }
        let keys = Vec::from_iter(ids.iter().map(part_key));
        let found = transact(store, ShelfAccess::Read, move |shelf| shelf.get(&keys)).await?;
        for (id, json) in ids.into_iter().zip(found) {
            let key = part_key(&id);
            let part: Part<String> =
                parse(&key, &json.ok_or_else(|| damaged(&key, "is missing"))?)?;
            wanted.extend(&part.earlier);
            parts.insert(id, part);
        }
    }
    let (mut chain, mut next) = (Vec::new(), Some(last));
    while let Some((id, part)) = next.and_then(|id| parts.remove_entry(&id)) {
        next = part.earlier.first().copied();
        chain.push((id, part.text));
    }
    chain.reverse();
    Ok((next, chain))
}
