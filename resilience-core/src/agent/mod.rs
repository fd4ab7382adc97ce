//! The agent loop: ask the model, run its calls, and go on until it answers.

mod answer;
mod asking;
mod awaited;
mod builder;
mod caps;
mod chat;
mod conversation;
mod cuts;
mod driver;
mod guardrail;
mod input;
mod joining;
mod limits;
mod memo;
mod meter;
mod output;
mod overrides;
mod repeats;
mod showing;
mod sub_agent;
mod succession;
mod task;
mod team;
mod trace;
mod transcript;
mod turn;
mod waiting;

pub use answer::{Answer, Stopped, StoppedRun};
pub use builder::AgentBuilder;
pub use chat::StoredConversation;
pub use conversation::Conversation;
pub use guardrail::Guardrail;
pub use input::Input;
pub use showing::ending;
pub use task::{Agent, Rollback, Task};
