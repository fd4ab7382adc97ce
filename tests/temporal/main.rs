//! The Temporal host. Tests that need a server are ignored: `.ci/temporal` starts one and runs them.

mod approvals;
mod changes;
mod client;
mod fixture;
mod history;
mod limits;
mod losses;
mod pool;
mod scenarios;
mod search;
mod service;
mod shop;
mod slow;
mod stage;
mod stored;
mod team;
