#![doc = include_str!("../../docs/providers.md")]

mod anthropic;
mod client;
mod endpoint;
mod fragments;
mod gemini;
mod openai;
mod protocol;
mod response;
mod settings;
mod transcript;

pub use anthropic::{Anthropic, Messages};
pub use client::Client;
pub use gemini::{Gemini, GenerateContent};
pub use openai::{ChatCompletions, OpenAi, Vendor};
pub use settings::Reasoning;
