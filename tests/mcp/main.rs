//! MCP in both directions, on loopback sockets and child processes.
//! The tests that need Python or Node.js are ignored here, and run by `.ci/mcp`.

mod approval;
mod callers;
mod changes;
mod client;
mod conformance;
mod guest;
mod output;
mod processes;
mod python;
mod reference;
mod restart;
mod scripted;
mod server;
mod support;
