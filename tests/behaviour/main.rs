//! Policies, side effects, runs and the agent loop, on a paused clock.

mod agent;
mod approval;
mod budgets;
mod calls;
mod combinations;
mod doubt;
mod duplicates;
mod fallback;
mod hooks;
mod images;
mod keys;
mod long_chats;
mod loops;
mod models;
mod protection;
mod recovery;
mod retry;
mod rollback;
mod runs;
mod service;
mod size;
mod streaming;
mod sub_agents;
mod tasks;
mod threads;
mod waiting;
