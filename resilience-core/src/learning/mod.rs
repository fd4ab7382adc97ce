//! What the options that adapt are told from outside a call: a journal's history, and scores.

mod history;
mod scores;
