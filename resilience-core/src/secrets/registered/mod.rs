//! The secrets that the application has named.

mod forms;
mod index;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Mutex, OnceLock};

use aho_corasick::AhoCorasick;

use self::forms::DISTINCTIVE_BYTES;
use self::index::{Index, MIN_BYTES};
use super::span::Span;
use crate::sync::lock;

/// Dummy keys that people pass to servers that need none, in lower case and without punctuation.
const DUMMIES: &str = "anything apikey changeme default dummy dummykey empty example fake false \
    llamacpp lmstudio local localhost nokey none notneeded notrequired notused null ollama password \
    placeholder redacted secret test testkey token true undefined unused vllm xxxx";

/// Only those who register or unregister take this lock.
static VALUES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
static INDEX: OnceLock<Index> = OnceLock::new();
static REGISTRATIONS: AtomicU64 = AtomicU64::new(0);

/// Keeps a value out of every error, result and journal, until it is [unregistered](unregister_secret).
///
/// Its JSON-, `Debug`-, HTML- and percent-escaped forms, its base64 forms and the lines of a key in
/// PEM are covered too. A value under 8 bytes matches only as a whole word. One under 4 bytes is
/// ignored, and so is a dummy such as `none` or `ollama`.
pub fn register_secret(value: impl AsRef<str>) {
    let value = value.as_ref().trim();
    if value.len() < MIN_BYTES || is_dummy(value) || lock(&VALUES).contains(value) {
        return;
    }
    let (forms, index) = (forms::of(value), INDEX.get_or_init(Index::new));
    let mut values = lock(&VALUES);
    if values.insert(value.to_owned()) {
        forms.iter().for_each(|form| index.add(form));
        REGISTRATIONS.fetch_add(1, SeqCst);
    }
}

/// A text that was scrubbed stays clean until this count changes.
pub(crate) fn registrations() -> u64 {
    REGISTRATIONS.load(SeqCst)
}

/// Forgets a value, however often it was [registered](register_secret). Call it once a key is revoked.
pub fn unregister_secret(value: impl AsRef<str>) {
    let value = value.as_ref().trim();
    let Some(index) = INDEX.get() else { return };
    let forms = forms::of(value);
    let mut values = lock(&VALUES);
    if values.remove(value) {
        forms.iter().for_each(|form| index.remove(form));
    }
}

fn is_dummy(value: &str) -> bool {
    let bare: String = value.chars().filter(|c| !matches!(c, '-' | '_' | ' ' | '.')).collect();
    DUMMIES.split(' ').any(|dummy| dummy.eq_ignore_ascii_case(&bare))
}

/// Overlapping matches are all found, or the tail of one secret could survive the removal of another.
#[inline]
pub(super) fn find(text: &str) -> Vec<Span> {
    let Some(index) = INDEX.get() else { return Vec::new() };
    let mut spans = index.find(text.as_bytes());
    spans.retain(|span| counts(text, span));
    spans
}

/// Finds `values` as if they were registered.
pub(super) fn find_values(text: &str, values: &[String]) -> Vec<Span> {
    match AhoCorasick::new(values.iter().flat_map(|value| forms::of(value))) {
        Ok(searcher) => {
            let spans = searcher.find_overlapping_iter(text).map(|found| found.range());
            spans.filter(|span| counts(text, span)).collect()
        }
        // They are too large to search for, so nothing can be shown to be free of them.
        Err(_) => std::iter::once(0..text.len()).collect(),
    }
}

fn counts(text: &str, span: &Span) -> bool {
    span.len() >= DISTINCTIVE_BYTES || is_word(text, span)
}

fn is_word(text: &str, span: &Span) -> bool {
    let starts_word = match text.as_bytes()[..span.start] {
        // The end of an escape such as `\n` or `%20` is not part of the word.
        [] | [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    };
    starts_word && !text[span.end..].starts_with(|after: char| after.is_ascii_alphanumeric())
}
