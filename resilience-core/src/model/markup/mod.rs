//! Markup in a model's text: reasoning in tags, tokens of its chat template, and calls that the
//! server failed to parse. To teach the library another format, add it to `formats`.
//!
//! `scanner` separates prose from markup, for a stream (`sieve`) as for a whole reply (`reading`).
//! Only the latter parses calls (`calls`) and decides whether they are meant (`cues`, `copies`).

mod ahead;
mod calls;
mod copies;
mod cues;
mod envelope;
mod formats;
mod offer;
mod opening;
mod position;
mod reading;
mod scanner;
mod sieve;
mod tag;

pub(super) use cues::announces_work;
pub(super) use reading::{Reading, Unusable, read};
pub(super) use sieve::{Sieve, Sifted};
