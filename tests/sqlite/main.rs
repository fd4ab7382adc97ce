//! The journal in a file.

mod changes;
mod chats;
mod failures;
mod files;
mod fixture;
mod formats;
#[path = "../testing/map.rs"]
mod map;
mod memo;
mod migration;
#[cfg(unix)]
mod processes;
mod pruning;
mod recovery;
mod runs;
mod secrets;
mod shop;
mod stored_types;
mod waiting;
