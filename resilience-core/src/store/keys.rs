//! The key of every record. Numbers have a fixed width, so that keys sort as they do.

use crate::id::Id;

/// The version of the keys and of their values.
pub(super) const FORMAT: &str = "format";

/// For each journal that has made a change, the length of its leases in milliseconds.
pub(super) const DRIVERS: &str = "driver/";

/// Each run without its input, oldest first.
pub(super) const RUNS: &str = "run/";

/// The ids of the writes in doubt.
pub(super) const DOUBTS: &str = "doubt/";

/// The ids of the writes that conversations brought along.
pub(super) const IMPORTS: &str = "import/";

pub(super) fn driver(driver: Id) -> String {
    format!("{DRIVERS}{driver}")
}

pub(super) fn driver_of(key: &str) -> Option<Id> {
    key.strip_prefix(DRIVERS)?.parse().ok()
}

/// The keys of one run. They hold a fingerprint, since its id may be any text.
#[derive(Clone, Copy)]
pub(super) struct Run(Id);

impl Run {
    pub(super) fn of(id: &str) -> Self {
        Self(Id::digest(id))
    }

    pub(super) fn head(self) -> String {
        format!("head/{}", self.0)
    }

    pub(super) fn record(self, started: i64) -> String {
        format!("{RUNS}{started:016x}/{}", self.0)
    }

    pub(super) fn input(self) -> String {
        format!("input/{}", self.0)
    }

    pub(super) fn steps(self) -> String {
        format!("step/{}/", self.0)
    }

    pub(super) fn events(self) -> String {
        format!("event/{}/", self.0)
    }

    /// The ids of its writes.
    pub(super) fn writes(self) -> String {
        format!("made/{}/", self.0)
    }
}

pub(super) fn numbered(prefix: &str, number: u64) -> String {
    format!("{prefix}{number:016x}")
}

pub(super) fn write(write: Id) -> String {
    format!("write/{write}")
}

/// The id of the write that has the claim.
pub(super) fn claim(claim: Id) -> String {
    format!("claim/{claim}")
}

/// The ids of a family's writes, the latest first.
pub(super) fn family(family: Id) -> String {
    format!("family/{family}/")
}

/// The latest total of one lane. Below it are its totals by the minute, the latest first.
pub(super) fn spending(account: Id, lane: u64) -> String {
    format!("spent/{account}/{lane:x}")
}
