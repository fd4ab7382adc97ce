//! The Model Context Protocol in both directions: a [`Server`] offers a toolbox to other programs,
//! and a [`Client`] mounts the tools of another server.
//!
#![doc = include_str!("../../docs/mcp.md")]

mod client;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod proxy;
mod server;

pub use client::{Client, MountError, Mounted, Skipped};
pub use server::{Content, Server, progress};
