//! Tools for other crates to list and to fall back to. One has the name of this crate.
#![deny(warnings, clippy::pedantic)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use resilience::{tool, toolbox, tools, Context, Signal, ToolError, Toolbox};

/// Looks a word up.
#[tool(effect = read)]
pub async fn lookup(#[schemars(length(min = 1))] word: &str) -> String {
    format!("{word}: a word")
}

/// Always down.
#[tool(effect = read, fallback = lookup)]
pub async fn remote(word: &str) -> Result<String, ToolError> {
    Err(ToolError::new(Signal::Transient, word))
}

/// Has a parameter whose name the next edition reserves, and one that needs the derives.
#[tool(effect = read)]
pub async fn generation(gen: u8, #[serde(default)] step: u8, context: &Context) -> u32 {
    u32::from(gen + step) * context.attempt()
}

/// A total that loses the reply to each addition.
#[derive(Debug, Default)]
pub struct Total(AtomicU32);

#[tools]
impl Total {
    /// Adds.
    #[tool(effect = write, verify = Self::find)]
    pub async fn add(&self, gen: u32) -> Result<u32, ToolError> {
        self.0.fetch_add(gen, Relaxed);
        Err(ToolError::new(Signal::Transient, "lost"))
    }

    fn find(&self, gen: u32) -> Option<u32> {
        Some(self.0.load(Relaxed)).filter(|total| *total >= gen)
    }
}

/// Every tool, listed in this crate.
#[must_use]
pub fn all() -> Toolbox {
    toolbox![lookup, remote, generation, Total::default()]
}
