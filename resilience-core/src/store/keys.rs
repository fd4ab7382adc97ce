//! The key of every record. Numbers have a fixed width, so that keys sort as they do.

use crate::id::Id;
use crate::journal::RunStatus;

/// The version of the keys and of their values.
pub(super) const FORMAT: &str = "format";

/// For each journal that has made a change, the length of its leases in milliseconds.
pub(super) const DRIVERS: &str = "driver/";

/// Each run without its input, oldest first.
pub(super) const RUNS: &str = "run/";

/// The ids of the writes that are in doubt, or are to be looked at again.
pub(super) const DOUBTS: &str = "doubt/";

/// The ids of the writes that conversations brought along.
pub(super) const IMPORTS: &str = "import/";

/// The parts whose release has been postponed.
pub(super) const RELEASES: &str = "release/";

pub(super) fn shelf(key: &str) -> String {
    format!("shelf/{key}")
}

/// The record of a run.
pub(super) fn run(started: i64, id: &str) -> String {
    format!("{RUNS}{}", place(started, id))
}

/// The places of the runs of a status, in one scope or in all.
pub(super) fn lane(scope: Option<&str>, status: RunStatus) -> String {
    let scope = scope.map_or_else(|| "all".to_owned(), |scope| Id::digest(scope).to_string());
    format!("listed/{scope}/{}/", status.code())
}

/// Sorts runs by their start, and then by the first 40 bytes of their id.
pub(super) fn place(started: i64, id: &str) -> String {
    let beginning: String = id.bytes().take(40).map(|byte| format!("{byte:02x}")).collect();
    format!("{}/{beginning}/{}", moment(started), Id::digest(id))
}

/// Sorts before the place of every run that started then.
pub(super) fn moment(micros: i64) -> String {
    format!("{:016x}", micros.max(0))
}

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

    pub(super) fn steps(self) -> String {
        format!("step/{}/", self.0)
    }

    pub(super) fn events(self) -> String {
        format!("event/{}/", self.0)
    }

    pub(super) fn changes(self) -> String {
        format!("changed/{}", self.0)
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
