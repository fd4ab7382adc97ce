//! The provider clients, against servers on loopback.

mod caching;
mod cases;
mod claude;
mod closing;
mod desk;
mod embeddings;
mod failures;
mod fixtures;
mod images;
mod live;
mod markup;
mod quirks;
mod reasoning;
mod recorded;
mod rejections;
mod replies;
mod requests;
mod responses;
mod samples;
mod server;
mod settings;
mod setup;
mod transcripts;
mod usage;
