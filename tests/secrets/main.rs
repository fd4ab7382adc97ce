//! What is hidden from the model, what is not, and what becomes of placeholders.
//!
//! Every credential here is model-written. Those with a real format are assembled at run time.

mod formats;
mod placeholders;
mod places;
mod precision;
mod registry;
mod storage;
mod support;
