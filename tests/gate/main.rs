//! The gate that every write passes: nothing happens twice, and honest work is not held back.

mod airline;
mod crashes;
mod fallbacks;
mod found;
mod gateway;
mod holds;
mod honest_work;
mod http_requests;
mod lookups;
mod memory;
mod races;
mod repeats;
mod saved_conversations;
mod saved_journal;
mod scopes;
mod shop;
mod stored_results;
mod support;
mod world;
