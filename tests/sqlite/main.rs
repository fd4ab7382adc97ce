//! The journal in a file.

mod changes;
mod chats;
mod failures;
mod files;
mod fixture;
#[cfg(unix)]
mod memo;
mod migration;
mod processes;
mod pruning;
mod recovery;
mod runs;
mod secrets;
mod shop;
mod waiting;
