//! A journal in any database that can compare and swap records.
//!
//! The adapter turns each operation of the journal into a job. The committer runs the jobs that have
//! queued up, in order, against what it has read, and commits their changes together.

mod adapter;
mod cache;
mod changes;
mod committer;
mod contract;
mod driver;
mod job;
mod keys;
mod link;
mod listing;
mod options;
mod outage;
mod runs;
mod shelf;
mod spending;
mod transaction;
mod value;
mod writes;

pub use self::contract::{Change, Error, Record, Scan, Store};
pub use self::options::{Options, open};
