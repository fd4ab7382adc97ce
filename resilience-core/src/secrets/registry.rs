//! The process's registered secrets.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use aho_corasick::AhoCorasick;

use super::forms::{self, DISTINCTIVE_BYTES};
use super::json;
use super::span::{Span, merge, redact};

/// Shorter values are ignored: they would match everywhere.
const MIN_BYTES: usize = 4;

/// Dummy keys that people pass to servers that need none, in lower case and without punctuation.
const PLACEHOLDERS: &str = "anything apikey changeme default dummy dummykey empty example fake false \
    llamacpp lmstudio local localhost nokey none notneeded notrequired notused null ollama password \
    placeholder redacted secret test testkey token true undefined unused vllm xxxx";

struct Registry {
    forms: BTreeSet<String>,
    /// Built on first use, so that registering many secrets builds it once.
    matcher: Option<Arc<Matcher>>,
}

static REGISTRY: Mutex<Registry> = Mutex::new(Registry { forms: BTreeSet::new(), matcher: None });

/// The number of registered forms. It only grows, so it tells a thread whether its matcher is current.
static VERSION: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static MATCHER: RefCell<Option<Arc<Matcher>>> = const { RefCell::new(None) };
}

/// Keeps a value out of every error, and of every result that a model reads, for the life of the process.
///
/// Its JSON-, `Debug`-, HTML- and percent-escaped forms and its base64 forms are covered too.
/// A value under 8 bytes matches only as a whole word. One under 4 bytes is ignored, and so is a
/// placeholder such as `none` or `ollama`.
pub fn register_secret(value: impl AsRef<str>) {
    let value = value.as_ref().trim();
    if value.len() < MIN_BYTES || is_placeholder(value) {
        return;
    }
    let forms = forms::of(value);
    let mut registry = registry();
    registry.forms.extend(forms);
    VERSION.store(registry.forms.len(), Ordering::Release);
}

/// Replaces every registered secret in `text` with `[redacted]`. Valid JSON stays valid.
#[inline]
pub fn scrub_secrets(text: &str) -> Cow<'_, str> {
    match VERSION.load(Ordering::Acquire) {
        0 => text.into(),
        version => scrub_at(version, text),
    }
}

fn scrub_at(version: usize, text: &str) -> Cow<'_, str> {
    MATCHER
        .try_with(|cached| {
            let mut cached = cached.borrow_mut();
            cached.take_if(|matcher| matcher.version < version);
            cached.get_or_insert_with(current_matcher).scrub(text)
        })
        // The thread-local is already destroyed: this call comes from a destructor as the thread
        // exits.
        .unwrap_or_else(|_| current_matcher().scrub(text))
}

fn is_placeholder(value: &str) -> bool {
    let bare: String = value.chars().filter(|c| !matches!(c, '-' | '_' | ' ' | '.')).collect();
    PLACEHOLDERS.split(' ').any(|placeholder| placeholder.eq_ignore_ascii_case(&bare))
}

fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

fn current_matcher() -> Arc<Matcher> {
    let Registry { forms, matcher } = &mut *registry();
    matcher.take_if(|matcher| matcher.version < forms.len());
    let build = || Matcher { version: forms.len(), automaton: AhoCorasick::new(&*forms).ok() };
    Arc::clone(matcher.get_or_insert_with(|| Arc::new(build())))
}

struct Matcher {
    version: usize,
    /// `None` if the secrets were too large to build it. All text is then redacted.
    automaton: Option<AhoCorasick>,
}

impl Matcher {
    fn scrub<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.find(text);
        let clean = redact(text, &spans);
        if spans.is_empty() || !json::is_valid(text) || json::is_valid(&clean) {
            return clean;
        }
        json::redact_tokens(text, &spans, |string| redact(string, &self.find(string))).into()
    }

    fn find(&self, text: &str) -> Vec<Span> {
        let Some(automaton) = &self.automaton else {
            return std::iter::once(0..text.len()).collect();
        };
        if !automaton.is_match(text) {
            return Vec::new();
        }
        // Find overlapping matches too. Otherwise the tail of one secret could survive the
        // redaction of another.
        let spans = automaton.find_overlapping_iter(text).map(|found| found.range());
        merge(spans.filter(|span| span.len() >= DISTINCTIVE_BYTES || is_word(text, span)).collect())
    }
}

fn is_word(text: &str, span: &Span) -> bool {
    let starts_word = match text.as_bytes()[..span.start] {
        // The end of an escape such as `\n` or `%20` is not part of the word.
        [] | [.., b'\\', _] | [.., b'%', _, _] | [.., b'\\', b'u', _, _, _, _] => true,
        [.., before] => !before.is_ascii_alphanumeric(),
    };
    starts_word && !text[span.end..].starts_with(|after: char| after.is_ascii_alphanumeric())
}
