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
        // Each comes from the system, so that a forked process or a cloned machine repeats no key.
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes)
            .map_or_else(|_| Self::unique(), |()| Self(u128::from_le_bytes(bytes)))
    }

    /// One that needs no system call, for a request that is harmless to repeat.
    pub(crate) fn unique() -> Self {
        Self(u128::from(random()) << 64 | u128::from(random()))
    }

    /// A fingerprint of `parts`. Journals store these, so the function must never change.
    #[doc(hidden)]
    pub fn of(parts: &[&str]) -> Self {
        parts.iter().fold(Self(0), |id, part| id.and(part))
    }

    /// The fingerprint of this one followed by `part`.
    #[doc(hidden)]
    #[must_use]
    pub fn and(self, part: &str) -> Self {
        self.with(Self::digest(part))
    }

    /// The hash of one part, for a long one that goes into several fingerprints.
    pub(crate) fn digest(part: &str) -> Self {
        Self(xxh3_128(part.as_bytes()))
    }

    /// The fingerprint of this one followed by the part that has this [`digest`](Self::digest).
    pub(crate) fn with(self, digest: Self) -> Self {
        Self(xxh3_128([self.0.to_le_bytes(), digest.0.to_le_bytes()].as_flattened()))
    }
}

/// For versions and jitter, which need no system call. Each `RandomState` has keys of its own.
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
