//! Random identifiers and fingerprints.

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::num::ParseIntError;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use xxhash_rust::xxh3::xxh3_128;

/// Names a write or a run. It is written as 32 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u128);

impl Id {
    #[doc(hidden)]
    pub fn random() -> Self {
        Self(u128::from(random()) << 64 | u128::from(random()))
    }

    /// A fingerprint of `parts`. Journals store these, so the function must never change.
    #[doc(hidden)]
    pub fn of(parts: &[&str]) -> Self {
        parts.iter().fold(Self(0), |id, part| id.and(part))
    }

    /// The fingerprint of this one followed by `part`.
    pub(crate) fn and(self, part: &str) -> Self {
        let pair = [self.0.to_le_bytes(), xxh3_128(part.as_bytes()).to_le_bytes()];
        Self(xxh3_128(pair.as_flattened()))
    }
}

/// Each `RandomState` has keys of its own, which come from the operating system.
pub(crate) fn random() -> u64 {
    RandomState::new().hash_one(())
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Id {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}
