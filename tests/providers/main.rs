//! The provider clients, against servers on loopback.

mod cases;
mod desk;
mod failures;
mod fixtures;
mod live;
mod markup;
mod quirks;
mod reasoning;
mod replies;
mod requests;
mod samples;
mod server;
mod setup;
mod transcripts;
