//! The provider clients, against servers on loopback.

mod caching;
mod claude;
mod failures;
mod fixtures;
mod live;
mod reasoning;
mod recorded;
mod rejections;
mod replies;
mod requests;
mod responses;
mod server;
mod settings;
mod setup;
mod transcripts;
mod usage;
