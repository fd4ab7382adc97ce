//! The values behind placeholders, for tools that have them restored. They are only ever in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Mutex;

use super::json;
use super::placeholder::{self, Audience, Tag};
use crate::sync::lock;

const BUDGET_BYTES: usize = 16 << 20;
/// What an entry costs beyond its value.
const OVERHEAD_BYTES: usize = 192;
/// A larger value is not kept, since it would push out those of many other conversations.
const LARGEST_BYTES: usize = BUDGET_BYTES / 64;
/// How much one call may grow by, since it can repeat a placeholder at will.
const GROWTH_BYTES: usize = BUDGET_BYTES;

static VAULT: Mutex<Vault> =
    Mutex::new(Vault { entries: BTreeMap::new(), by_age: BTreeMap::new(), clock: 0, bytes: 0 });

#[derive(Clone)]
pub(super) struct Kept {
    pub(super) value: String,
    /// It was a number in JSON, so the quotes around its placeholder are ours.
    pub(super) was_unquoted: bool,
}

/// The values that were longest out of use make room.
struct Vault {
    entries: BTreeMap<(Audience, Tag), (Kept, u64)>,
    by_age: BTreeMap<u64, (Audience, Tag)>,
    clock: u64,
    bytes: usize,
}

impl Vault {
    fn put(&mut self, key: (Audience, Tag), kept: Kept) {
        self.take(key);
        self.clock += 1;
        self.bytes += kept.value.len() + OVERHEAD_BYTES;
        self.entries.insert(key, (kept, self.clock));
        self.by_age.insert(self.clock, key);
        while self.bytes > BUDGET_BYTES
            && let Some((_, oldest)) = self.by_age.pop_first()
        {
            self.take(oldest);
        }
    }

    fn take(&mut self, key: (Audience, Tag)) -> Option<Kept> {
        let (kept, age) = self.entries.remove(&key)?;
        self.by_age.remove(&age);
        self.bytes -= kept.value.len() + OVERHEAD_BYTES;
        Some(kept)
    }

    fn get(&mut self, key: (Audience, Tag)) -> Option<Kept> {
        let kept = self.take(key)?;
        self.put(key, kept.clone());
        Some(kept)
    }
}

pub(super) fn keep(audience: Audience, tag: Tag, kept: Kept) {
    if kept.value.len() <= LARGEST_BYTES {
        lock(&VAULT).put((audience, tag), kept);
    }
}

/// Arguments in which secrets stand again, so they must not be stored or shown.
pub(crate) struct Restored {
    pub(crate) arguments: String,
    pub(crate) values: Vec<String>,
}

/// A placeholder that this audience was not shown, or whose value is forgotten. It displays as advice.
pub(crate) struct Unknown(Tag);

impl fmt::Display for Unknown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "This call was not run, because the value behind the placeholder {} is not known here. \
             Read its source again and use the new placeholder, or edit around that line.",
            self.0
        )
    }
}

pub(crate) fn restore(arguments: &str, audience: Audience) -> Result<Restored, Unknown> {
    let mut restored = Restored { arguments: String::new(), values: Vec::new() };
    let (mut copied, mut room) = (0, GROWTH_BYTES);
    for (token, string) in placeholder::strings_in(arguments) {
        let (mut whole, mut read) = (String::new(), 0);
        for (mut span, tag) in placeholder::find(&string) {
            let Kept { value, was_unquoted } =
                lock(&VAULT).get((audience, tag)).ok_or(Unknown(tag))?;
            room = room.checked_sub(value.len()).ok_or(Unknown(tag))?;
            if was_unquoted
                && string[read..span.start].ends_with('"')
                && string[span.end..].starts_with('"')
            {
                span = span.start - 1..span.end + 1;
            }
            whole.extend([&string[read..span.start], &value]);
            read = span.end;
            restored.values.push(value);
        }
        let escaped = json::escape(&(whole + &string[read..]));
        restored.arguments.extend([&arguments[copied..token.start], "\"", &escaped, "\""]);
        copied = token.end;
    }
    restored.arguments.push_str(&arguments[copied..]);
    restored.values.sort_unstable();
    restored.values.dedup();
    Ok(restored)
}
