//! Text that is safe to keep in an error.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::unstored::Unstored;
use crate::secrets::{REDACTED, scrub_credentials, scrub_secrets, scrub_values};

const MAX_BYTES: usize = 4096;

const ELLIPSIS: &str = "…";

/// Scrubbed and bounded when it is made, and scrubbed again whenever it is read, since a secret may
/// be registered after an error has quoted it.
#[derive(Clone, PartialEq, Eq, Deserialize)]
#[serde(transparent)]
pub(super) struct Text {
    /// The start and the end, which is all that logs and journals get.
    abridged: Arc<str>,
    /// All of it, where that is more.
    #[serde(skip)]
    whole: Unstored,
}

impl Text {
    pub(super) fn new(raw: &str) -> Self {
        // Scrubbing comes before cutting, or half of a secret would go unrecognised.
        let text = scrub_secrets(raw);
        let text = scrub_credentials(&text);
        if text.len() <= MAX_BYTES {
            return Self { abridged: text.into(), whole: Unstored::default() };
        }
        let half = (MAX_BYTES - ELLIPSIS.len()) / 2;
        let (head, tail) =
            (text.floor_char_boundary(half), text.ceil_char_boundary(text.len() - half));
        let abridged = [&text[..head], ELLIPSIS, &text[tail..]].concat().into();
        Self { abridged, whole: Unstored(Some(text.into())) }
    }

    /// Forgets the middle of a long text.
    pub(super) fn abridged(self) -> Self {
        Self { whole: Unstored::default(), ..self }
    }

    pub(super) fn of(value: impl fmt::Display) -> Self {
        Self::new(&display(value))
    }

    pub(super) fn read(&self) -> Cow<'_, str> {
        scrub_secrets(&self.abridged)
    }

    pub(super) fn read_whole(&self) -> Cow<'_, str> {
        scrub_secrets(self.whole.0.as_ref().unwrap_or(&self.abridged))
    }

    pub(super) fn without(&self, values: &[String]) -> Self {
        Self::new(&scrub_values(&self.read_whole(), values))
    }

    /// The text, or only the mark of redaction if it holds a secret that was registered later.
    pub(super) fn borrow(&self) -> &str {
        match self.read() {
            Cow::Borrowed(text) => text,
            Cow::Owned(_) => REDACTED,
        }
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.read().fmt(f)
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.read())
    }
}

/// Like `to_string`, which would panic if the `Display` implementation failed.
pub(super) fn display(value: impl fmt::Display) -> String {
    let mut text = String::with_capacity(64);
    let _ = fmt::write(&mut text, format_args!("{value}"));
    text
}

/// At most `limit` bytes of `text`, the mark of a cut included.
pub(super) fn cut(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let end = text.floor_char_boundary(limit.saturating_sub(ELLIPSIS.len()));
    [&text[..end], ELLIPSIS].concat().into()
}

/// Cuts text that is not scrubbed yet. The end of the last word goes too, since half of a credential
/// would go unrecognised.
#[cfg(feature = "reqwest")]
pub(super) fn cut_at_word(text: &str, limit: usize) -> String {
    let head = &text[..text.floor_char_boundary(limit)];
    let word_start = head.trim_end_matches(|c: char| !c.is_whitespace() && c != '"').len();
    let end = word_start.max(head.floor_char_boundary(head.len().saturating_sub(MAX_BYTES)));
    [&head[..end], ELLIPSIS].concat()
}
