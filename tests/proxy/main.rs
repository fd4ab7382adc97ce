//! `resilience proxy` as a process, between a client and `shop.py`. `.ci/proxy` adds official ones.

mod config;
mod defaults;
mod hooks;
mod http;
mod passing;
mod support;
