#![doc = include_str!("../../docs/providers.md")]

mod anthropic;
mod body;
mod client;
mod decoder;
mod endpoint;
mod exchange;
mod fragments;
mod gemini;
mod known;
mod openai;
mod rejection;
mod response;
mod settings;
mod transcript;

pub use anthropic::{Anthropic, Messages};
pub use client::Client;
pub use gemini::{Gemini, GenerateContent};
pub use openai::{OpenAi, OpenAiApis, Vendor};
pub use settings::{Reasoning, ToolChoice};
