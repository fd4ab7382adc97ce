//! The provider clients, against servers on loopback.

mod failures;
mod fixtures;
mod images;
mod live;
mod reasoning;
mod replies;
mod requests;
mod server;
mod setup;
mod transcripts;
