//! What an option that adapts has chosen, and why.

use std::fmt;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::time::spell;

/// What an option that adapts has chosen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Choice {
    /// The limit of an attempt.
    Timeout(Duration),
    /// How long a request runs before a second one starts.
    Hedge(Duration),
    /// How many attempts may run at once, or `None` for any number.
    Concurrency(Option<u32>),
    /// The tool or model that gets the request.
    Route(String),
}

/// Why a [`Choice`] was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reason {
    /// Too little is known yet, so the stated bound or order applies.
    Unmeasured,
    /// It follows the latencies that were seen.
    Latency,
    /// The latencies call for a value beyond this bound.
    Bound,
    /// An attempt has timed out, and may only have been slow.
    TimedOut,
    /// The others fail more often.
    Health,
    /// Its results are judged better.
    Quality,
    /// It is nearly as good as the best, and takes a part of the load.
    Sharing,
    /// It is tried to find out whether what is known still holds.
    Exploring,
    /// The same write has been begun there.
    Pinned,
    /// Another was picked, but cannot take these arguments or was stopped by `before`.
    Required,
    /// The service shows signs of overload.
    Overload,
    /// The service keeps up.
    Headroom,
    /// A lower limit brought no relief, so load is not the cause of the trouble.
    NoRelief,
}

impl Choice {
    /// The name of the option.
    pub(crate) fn option(&self) -> &'static str {
        match self {
            Self::Timeout(_) => "timeout",
            Self::Hedge(_) => "hedge",
            Self::Concurrency(_) => "concurrency",
            Self::Route(_) => "route",
        }
    }
}

impl Reason {
    /// Its label in logs and metrics, and its words for people.
    fn spellings(self) -> (&'static str, &'static str) {
        match self {
            Self::Unmeasured => ("unmeasured", "too little is known yet"),
            Self::Latency => ("latency", "by the latencies seen"),
            Self::Bound => ("bound", "that is its bound"),
            Self::TimedOut => ("timed_out", "an attempt has timed out"),
            Self::Health => ("health", "it fails least"),
            Self::Quality => ("quality", "its results are judged best"),
            Self::Sharing => ("sharing", "it is nearly as good as the best"),
            Self::Exploring => ("exploring", "to see whether things have changed"),
            Self::Pinned => ("pinned", "the same write was begun there"),
            Self::Required => ("required", "no other may take this call"),
            Self::Overload => ("overload", "the service is overloaded"),
            Self::Headroom => ("headroom", "the service keeps up"),
            Self::NoRelief => ("no_relief", "a lower limit did not help"),
        }
    }

    pub(crate) fn label(self) -> &'static str {
        self.spellings().0
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Timeout(limit) => write!(f, "a timeout of {}", spell(*limit)),
            Self::Hedge(delay) => write!(f, "to hedge after {}", spell(*delay)),
            Self::Concurrency(Some(slots)) => write!(f, "a concurrency of {slots}"),
            Self::Concurrency(None) => f.write_str("no limit on concurrency"),
            Self::Route(to) => f.write_str(to),
        }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.spellings().1)
    }
}
