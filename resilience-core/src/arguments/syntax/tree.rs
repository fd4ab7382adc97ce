//! Parsed arguments. Unlike a `serde_json::Value`, numbers keep their text and clones are cheap,
//! so a repair can be tried against each branch of a union without copying.

use std::borrow::Cow;
use std::ops::{Deref, Range};
use std::rc::Rc;

use serde_json::Value;
use smallvec::SmallVec;

use super::number::{self, Number};

/// Longer numbers are compared by their text alone. Otherwise each duplicate key would normalise a
/// huge number again.
const LONGEST_RESPELLED: usize = 64;

/// A piece of a shared string.
#[derive(Clone, Debug)]
pub(in crate::arguments) struct Text {
    source: Rc<Source>,
    range: Range<usize>,
}

#[derive(Debug)]
struct Source {
    text: String,
    /// The escaped text that the string was decoded from. Writing it out again saves re-encoding a
    /// long string.
    escaped: Option<Text>,
}

impl Text {
    fn new(text: String, escaped: Option<Self>) -> Self {
        Self { range: 0..text.len(), source: Rc::new(Source { text, escaped }) }
    }

    /// The string that `escaped`, the inside of a strict JSON string, stands for.
    pub(super) fn decoded(text: String, escaped: Self) -> Self {
        Self::new(text, Some(escaped))
    }

    /// The string's original escaped text, if encoding the string would give the same.
    fn plainly_escaped(&self) -> Option<&str> {
        let escaped = self.source.escaped.as_deref()?;
        let is_whole = self.len() == self.source.text.len();
        (is_whole && !escaped.contains("\\u") && !escaped.contains("\\/")).then_some(escaped)
    }

    pub(super) fn slice(&self, range: Range<usize>) -> Self {
        Self {
            source: Rc::clone(&self.source),
            range: self.range.start + range.start..self.range.start + range.end,
        }
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.source.text[self.range.clone()]
    }
}

impl<S: Into<String>> From<S> for Text {
    fn from(text: S) -> Self {
        Self::new(text.into(), None)
    }
}

pub(in crate::arguments) type Member = (Text, Json);

#[derive(Clone, Debug)]
pub(in crate::arguments) enum Json {
    Null,
    Bool(bool),
    Number(Text),
    /// Digits with a leading zero or plus. They are not JSON, and only the schema can say what they are.
    Digits(Text),
    String(Text),
    Array(Rc<Vec<Json>>),
    Object(Rc<Vec<Member>>),
}

impl Json {
    pub(in crate::arguments) fn array(items: Vec<Self>) -> Self {
        Self::Array(Rc::new(items))
    }

    pub(in crate::arguments) fn object(members: Vec<Member>) -> Self {
        Self::Object(Rc::new(members))
    }

    pub(in crate::arguments) fn is_empty_object(&self) -> bool {
        matches!(self, Self::Object(members) if members.is_empty())
    }

    pub(in crate::arguments) fn depth(&self) -> usize {
        match self {
            Self::Array(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Object(members) => {
                1 + members.iter().map(|(_, value)| value.depth()).max().unwrap_or(0)
            }
            _ => 0,
        }
    }

    /// Whether the values are equal, ignoring key order and the spelling of numbers.
    pub(in crate::arguments) fn means(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Null, Self::Null) => true,
            (Self::Bool(a), Self::Bool(b)) => a == b,
            (Self::Number(a), Self::Number(b)) => {
                **a == **b
                    || a.len().max(b.len()) <= LONGEST_RESPELLED
                        && one_spelling(a) == one_spelling(b)
            }
            (Self::Digits(a), Self::Digits(b)) | (Self::String(a), Self::String(b)) => **a == **b,
            (Self::Array(a), Self::Array(b)) => {
                Rc::ptr_eq(a, b)
                    || a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.means(b))
            }
            (Self::Object(a), Self::Object(b)) => {
                let agree = |(a, b): (&Member, &Member)| *a.0 == *b.0 && a.1.means(&b.1);
                Rc::ptr_eq(a, b) || a.len() == b.len() && sorted(a).zip(sorted(b)).all(agree)
            }
            _ => false,
        }
    }

    /// Strict JSON without whitespace, in a string with room for `bytes`.
    pub(in crate::arguments) fn to_text(&self, bytes: usize) -> String {
        let mut text = String::with_capacity(bytes);
        self.write(&mut text);
        text
    }

    fn write(&self, out: &mut String) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(text) => out.push_str(text),
            Self::Digits(text) | Self::String(text) => write_string(text, out),
            Self::Array(items) => write_list(['[', ']'], items.iter(), out, Self::write),
            Self::Object(members) => write_list(['{', '}'], members.iter(), out, |member, out| {
                write_string(&member.0, out);
                out.push(':');
                member.1.write(out);
            }),
        }
    }

    /// Converts the value for validation. Integers beyond 64 bits are rounded, so the tool must not
    /// get the result.
    pub(in crate::arguments) fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Number(text) => match number::parse(text) {
                Some(Number::Unsigned(value)) => value.into(),
                Some(Number::Negative(value)) => value.into(),
                Some(Number::Wide(value) | Number::Float(value)) => value.into(),
                None => Value::Null,
            },
            Self::Digits(text) | Self::String(text) => Value::from(&**text),
            Self::Array(items) => items.iter().map(Self::to_value).collect(),
            Self::Object(members) => {
                members.iter().map(|(key, value)| (&**key, value.to_value())).collect()
            }
        }
    }

    pub(in crate::arguments) fn from_value(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Bool(value) => Self::Bool(*value),
            Value::Number(number) => Self::Number(number.to_string().into()),
            Value::String(text) => Self::String(text.into()),
            Value::Array(items) => Self::array(items.iter().map(Self::from_value).collect()),
            Value::Object(map) => {
                Self::object(map.iter().map(|(k, v)| (k.into(), Self::from_value(v))).collect())
            }
        }
    }
}

fn sorted(members: &[Member]) -> impl Iterator<Item = &Member> {
    let mut members: SmallVec<[_; 16]> = members.iter().collect();
    members.sort_unstable_by(|a, b| str::cmp(&a.0, &b.0));
    members.into_iter()
}

fn one_spelling(text: &str) -> Cow<'_, str> {
    number::parse(text).map_or(text.into(), |value| number::one_spelling(text, value))
}

fn write_list<T>(
    [open, close]: [char; 2],
    items: impl Iterator<Item = T>,
    out: &mut String,
    write: impl Fn(T, &mut String),
) {
    out.push(open);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

fn write_string(text: &Text, out: &mut String) {
    let is_plain = |text: &&str| super::string::plain_end(text.as_bytes(), 0) == text.len();
    if let Some(inside) = text.plainly_escaped().or_else(|| Some(&**text).filter(is_plain)) {
        out.push('"');
        out.push_str(inside);
        out.push('"');
    } else if let Ok(escaped) = serde_json::to_string(&**text) {
        out.push_str(&escaped);
    }
}
