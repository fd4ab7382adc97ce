//! MCP in both directions, on loopback sockets and child processes.
//! The tests that need Python or Node.js are ignored here, and run by `.ci/mcp`.

mod client;
mod conformance;
mod processes;
mod python;
mod server;
mod support;
