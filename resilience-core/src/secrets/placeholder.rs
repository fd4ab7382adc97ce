//! What the model reads in place of a secret, and how that is known when it comes back.

use std::borrow::Cow;
use std::fmt;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::json;
use super::span::{Gap, REDACTED, Span, replace};

const WORD: &str = "redacted:";
const DIGITS: usize = 12;

/// Keys that never leave the process, so that nobody can work out a tag from a guess.
static KEYS: LazyLock<RandomState> = LazyLock::new(RandomState::new);

/// The conversation that was shown a placeholder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Audience(u64);

impl Audience {
    pub(crate) fn of(identity: impl Hash) -> Self {
        Self(KEYS.hash_one(identity))
    }
}

/// Tells one placeholder from another. It displays as the whole placeholder.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Tag(u64);

impl fmt::Display for Tag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{WORD}{:0DIGITS$x}]", self.0)
    }
}

/// Makes the tags of one call's result.
///
/// A tag depends on the call and on the value's place in the result. So the same result reads the
/// same twice, yet a model that has its guesses echoed learns nothing by comparing tags.
pub(crate) struct Issuer {
    pub(super) audience: Audience,
    call: u64,
    issued: u64,
}

impl Issuer {
    pub(crate) fn new(audience: Audience, call: impl Hash) -> Self {
        Self { audience, call: KEYS.hash_one(call), issued: 0 }
    }

    pub(super) fn issue(&mut self, value: Option<&str>) -> Tag {
        self.issued += 1;
        Tag(KEYS.hash_one((self.audience, self.call, self.issued, value)) >> (64 - 4 * DIGITS))
    }
}

/// The placeholders in `text`. One counts without its brackets too, which a pattern would escape.
pub(super) fn find(text: &str) -> impl Iterator<Item = (Span, Tag)> {
    text.match_indices(WORD).filter_map(|(start, _)| {
        let rest = &text[start + WORD.len()..];
        let length = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let tag = u64::from_str_radix(&rest[..length], 16).ok().filter(|_| length == DIGITS)?;
        let (before, after) = (&text[..start], &rest[length..]);
        let (opening, closing) = match (before.ends_with('['), after.as_bytes()) {
            (true, [b']', ..]) => (1, 1),
            (true, [b'\\', b']', ..]) if before.ends_with("\\[") => (2, 2),
            _ => (0, 0),
        };
        Some((start - opening..start + WORD.len() + length + closing, Tag(tag)))
    })
}

/// The strings of JSON `arguments` that hold a placeholder, each with its place and decoded.
pub(super) fn strings_in(arguments: &str) -> impl Iterator<Item = (Span, String)> {
    json::tokens(arguments).filter(|token| may_hold_one(&arguments[token.clone()])).filter_map(
        |token| {
            let string: String = serde_json::from_str(&arguments[token.clone()]).ok()?;
            let holds_one = find(&string).next().is_some();
            holds_one.then_some((token, string))
        },
    )
}

#[inline]
fn may_hold_one(json: &str) -> bool {
    static SIGNS: LazyLock<[Finder<'_>; 2]> = LazyLock::new(|| [WORD, "\\u00"].map(Finder::new));
    json.len() >= WORD.len() + DIGITS && SIGNS.iter().any(|it| it.find(json.as_bytes()).is_some())
}

/// The first placeholder in the JSON `arguments` of a call.
#[inline]
pub(crate) fn first_in_arguments(arguments: &str) -> Option<Tag> {
    if !may_hold_one(arguments) {
        return None;
    }
    strings_in(arguments).find_map(|(_, string)| Some(find(&string).next()?.1))
}

/// Makes placeholders of the plain marks in an error.
pub(crate) fn tag_marks(feedback: &str, issuer: impl FnOnce() -> Issuer) -> Cow<'_, str> {
    let marks = feedback.match_indices(REDACTED).map(|(at, _)| at);
    let gaps: Vec<_> = marks.map(|at| Gap::from(at..at + REDACTED.len())).collect();
    if gaps.is_empty() {
        return feedback.into();
    }
    let mut issuer = issuer();
    replace(feedback, &gaps, |_, tagged| tagged.push_str(&issuer.issue(None).to_string())).into()
}
