//! One subschema, and its rules for a single value.

use std::ops::{BitAnd, BitOr, Bound, RangeBounds, RangeInclusive};

use regex::Regex;
use serde_json::Value;

use super::formats::Format;
use crate::arguments::syntax::number::Number;
use crate::arguments::syntax::string::plain_end;

/// A node's position in its graph.
pub(in crate::arguments) type NodeIndex = usize;

/// The schema `true`.
pub(in crate::arguments) const ANY: NodeIndex = 0;
/// The schema `false`.
pub(in crate::arguments) const NEVER: NodeIndex = 1;

/// Up to this many fields, a scan beats a binary search.
const FEW_FIELDS: usize = 16;

/// A set of JSON types.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::arguments) struct Types(u8);

impl Types {
    pub(in crate::arguments) const NONE: Self = Self(0);
    pub(in crate::arguments) const NULL: Self = Self(1);
    pub(in crate::arguments) const BOOLEAN: Self = Self(2);
    pub(in crate::arguments) const INTEGER: Self = Self(4);
    pub(in crate::arguments) const FRACTION: Self = Self(8);
    pub(in crate::arguments) const NUMBER: Self = Self(4 | 8);
    pub(in crate::arguments) const STRING: Self = Self(16);
    pub(in crate::arguments) const ARRAY: Self = Self(32);
    pub(in crate::arguments) const OBJECT: Self = Self(64);
    pub(in crate::arguments) const ALL: Self = Self(127);

    /// Whether the sets overlap.
    #[inline]
    pub(in crate::arguments) fn has(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }
}

impl BitOr for Types {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for Types {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// How a node refers to or combines other nodes. Only a `Plain` node has constraints of its own.
#[derive(Debug)]
pub(in crate::arguments) enum Shape {
    Plain,
    Same(NodeIndex),
    Nullable(NodeIndex),
    All(Vec<NodeIndex>),
    Any(Vec<NodeIndex>),
}

#[derive(Debug)]
pub(in crate::arguments) struct Field {
    pub(in crate::arguments) name: String,
    pub(in crate::arguments) node: NodeIndex,
    pub(in crate::arguments) required: bool,
    pub(in crate::arguments) default: Option<Value>,
    /// The quoted name packed into a `u128`, and the mask of its bytes, so that a key matches in
    /// one comparison. A name that is too long or needs escapes never matches this way.
    quoted: (u128, u128),
}

impl Field {
    pub(super) fn new(name: &str, node: NodeIndex, required: bool, default: Option<Value>) -> Self {
        let bytes = [b"\"", name.as_bytes(), b"\""].concat();
        let quoted = if bytes.len() <= 16 && plain_end(name.as_bytes(), 0) == name.len() {
            let word = bytes.iter().rev().fold(0, |word, &byte| word << 8 | u128::from(byte));
            (word, u128::MAX >> (128 - 8 * bytes.len()))
        } else {
            (1, 0)
        };
        Self { name: name.to_owned(), node, required, default, quoted }
    }
}

#[derive(Debug)]
pub(in crate::arguments) struct Node {
    pub(in crate::arguments) shape: Shape,
    /// Whether the subschema has a keyword that only the full validator checks.
    pub(in crate::arguments) uncommon: bool,
    pub(in crate::arguments) types: Types,
    /// The scalars of `enum` or `const`.
    pub(in crate::arguments) choices: Option<Vec<Value>>,

    pub(in crate::arguments) integers: RangeInclusive<i128>,
    pub(in crate::arguments) floats: (Bound<f64>, Bound<f64>),

    pub(in crate::arguments) length: RangeInclusive<usize>,
    pub(in crate::arguments) format: Option<&'static Format>,
    pub(in crate::arguments) pattern: Option<Box<Pattern>>,

    pub(in crate::arguments) count: RangeInclusive<usize>,
    pub(in crate::arguments) prefix: Vec<NodeIndex>,
    pub(in crate::arguments) items: NodeIndex,

    /// Sorted by name.
    pub(in crate::arguments) fields: Vec<Field>,
    pub(in crate::arguments) required: usize,
    /// Whether one of its fields has a default other than null.
    pub(in crate::arguments) has_defaults: bool,
    pub(in crate::arguments) patterned: Vec<(Pattern, NodeIndex)>,
    /// The schema for keys that match neither a field nor a pattern.
    pub(in crate::arguments) others: NodeIndex,
}

#[derive(Debug)]
pub(in crate::arguments) struct Pattern {
    pub(in crate::arguments) source: String,
    regex: Regex,
}

impl Pattern {
    /// `None` if the pattern is malformed or needs backtracking.
    pub(super) fn new(source: &str) -> Option<Self> {
        let regex = Regex::new(&jsonschema_regex::to_standard_regex(source).ok()?).ok()?;
        Some(Self { source: source.to_owned(), regex })
    }
}

impl Node {
    pub(in crate::arguments) const fn anything() -> Self {
        Self {
            shape: Shape::Plain,
            uncommon: false,
            types: Types::ALL,
            choices: None,
            integers: i128::MIN..=i128::MAX,
            floats: (Bound::Unbounded, Bound::Unbounded),
            length: 0..=usize::MAX,
            format: None,
            pattern: None,
            count: 0..=usize::MAX,
            prefix: Vec::new(),
            items: ANY,
            fields: Vec::new(),
            required: 0,
            has_defaults: false,
            patterned: Vec::new(),
            others: ANY,
        }
    }

    pub(super) fn with_shape(shape: Shape) -> Self {
        Self { shape, ..Self::anything() }
    }

    #[inline]
    fn offers(&self, is_it: impl Fn(&Value) -> bool) -> bool {
        self.choices.as_ref().is_none_or(|choices| choices.iter().any(is_it))
    }

    #[inline]
    pub(in crate::arguments) fn admits_bool(&self, value: bool) -> bool {
        self.types.has(Types::BOOLEAN) && self.offers(|choice| *choice == value)
    }

    /// Whether the number is valid here. `5.0` is not valid as an integer, so that repair rewrites
    /// it.
    #[inline(always)]
    pub(in crate::arguments) fn admits_number(&self, number: Number, text: &str) -> bool {
        let integer = match number {
            Number::Unsigned(value) => value.into(),
            Number::Negative(value) => value.into(),
            Number::Wide(value) if value.is_finite() => text.parse().unwrap_or(value as i128),
            Number::Wide(_) => return false,
            Number::Float(value) => return self.admits_float(value),
        };
        self.types.has(Types::INTEGER)
            && (*self.integers.start()..=*self.integers.end()).contains(&integer)
            && self.offers(|choice| as_integer(choice) == Some(integer))
    }

    #[inline]
    fn admits_float(&self, value: f64) -> bool {
        /// Whole numbers from this size on have too many digits to be rewritten as integers.
        const UNSPELLABLE: f64 = 1e39;
        self.types.has(if value.abs() < UNSPELLABLE { Types::FRACTION } else { Types::NUMBER })
            && value.is_finite()
            && self.floats.contains(&value)
            && self.offers(|choice| match as_integer(choice) {
                Some(integer) => value.fract() == 0.0 && integer == value as i128,
                None => choice.as_f64() == Some(value),
            })
    }

    #[inline(always)]
    pub(in crate::arguments) fn admits_string(&self, text: &str) -> bool {
        // A character takes one to four bytes, so the byte length usually decides without a count.
        let surely_fits =
            text.len().div_ceil(4) >= *self.length.start() && text.len() <= *self.length.end();
        self.types.has(Types::STRING)
            && (surely_fits || self.length.contains(&text.chars().count()))
            && self.offers(|choice| choice.as_str() == Some(text))
            && self.format.is_none_or(|format| (format.check)(text))
            && self.pattern.as_ref().is_none_or(|pattern| pattern.regex.is_match(text))
    }

    #[inline]
    pub(in crate::arguments) fn item(&self, index: usize) -> NodeIndex {
        self.prefix.get(index).copied().unwrap_or(self.items)
    }

    #[inline]
    pub(in crate::arguments) fn position(&self, key: &str) -> Option<usize> {
        if self.fields.len() <= FEW_FIELDS {
            self.fields.iter().position(|field| field.name == key)
        } else {
            self.fields.binary_search_by(|field| field.name.as_str().cmp(key)).ok()
        }
    }

    /// The fast lookup of the field whose quoted name starts `text`. After `None`, the key may
    /// still be a field.
    #[inline]
    pub(in crate::arguments) fn leading_field(&self, text: &[u8]) -> Option<(usize, &Field)> {
        let word = u128::from_le_bytes(*text.first_chunk()?);
        let mut fields = self.fields.iter().take(FEW_FIELDS).enumerate();
        fields.find(|(_, field)| word & field.quoted.1 == field.quoted.0)
    }

    pub(in crate::arguments) fn field(&self, key: &str) -> Option<&Field> {
        self.position(key).map(|position| &self.fields[position])
    }

    /// The schema of the value under a key that is not a field.
    pub(in crate::arguments) fn other(&self, key: &str) -> NodeIndex {
        self.patterned
            .iter()
            .find(|(pattern, _)| pattern.regex.is_match(key))
            .map_or(self.others, |&(_, id)| id)
    }

    pub(in crate::arguments) fn member(&self, key: &str) -> NodeIndex {
        self.field(key).map_or_else(|| self.other(key), |field| field.node)
    }

    /// Whether the node is a map: an object with arbitrary keys and no declared fields.
    pub(in crate::arguments) fn is_map(&self) -> bool {
        self.types.has(Types::OBJECT)
            && self.fields.is_empty()
            && (self.others != NEVER || !self.patterned.is_empty())
    }
}

/// The exact value of a number that is whole.
pub(super) fn as_integer(value: &Value) -> Option<i128> {
    let number = value.as_number()?;
    let whole = || number.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 1e38);
    number.as_i128().or_else(|| whole().map(|float| float as i128))
}
