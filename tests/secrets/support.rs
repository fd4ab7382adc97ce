//! A file with tools around it, and made-up credentials.

use std::sync::{Arc, Mutex};

use resilience::{Effect, Secrets, Tool, ToolBuilder, Toolbox};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Text {
    #[serde(default)]
    pub(crate) text: String,
}

pub(crate) fn text(text: &str) -> String {
    json!({ "text": text }).to_string()
}

#[derive(Clone)]
pub(crate) struct File(Arc<Mutex<String>>);

impl File {
    pub(crate) fn new(content: &str) -> Self {
        Self(Arc::new(Mutex::new(content.to_owned())))
    }

    pub(crate) fn get(&self) -> String {
        self.0.lock().unwrap().clone()
    }

    pub(crate) fn set(&self, content: String) {
        *self.0.lock().unwrap() = content;
    }

    pub(crate) fn reader(&self) -> ToolBuilder {
        let file = self.clone();
        Tool::builder("read", "Reads.", move |_: Text, _| std::future::ready(Ok(file.get())))
            .effect(Effect::Read)
    }

    pub(crate) fn writer(&self) -> ToolBuilder {
        let file = self.clone();
        let write = move |Text { text }, _| {
            file.set(text);
            std::future::ready(Ok("written"))
        };
        Tool::builder("write", "Writes.", write).effect(Effect::Write)
    }

    pub(crate) fn tools(&self, secrets: Secrets) -> Toolbox {
        toolbox([self.reader(), self.writer().secrets(secrets)])
    }
}

pub(crate) fn toolbox(tools: impl IntoIterator<Item = ToolBuilder>) -> Toolbox {
    Toolbox::new(tools.into_iter().map(|tool| tool.build().unwrap())).unwrap()
}

pub(crate) fn first_placeholder(text: &str) -> &str {
    let rest = &text[text.find("[redacted:").expect(text)..];
    &rest[..=rest.find(']').unwrap()]
}

/// Fills each `‹a40›` with random characters: `a` for letters and digits, `u` for capitals and digits,
/// `h` for hexadecimal, `d` for digits, `b` for base64. Also returns the last filling.
pub(crate) fn assemble(template: &str, rng: &mut fastrand::Rng) -> (String, String) {
    let mut parts = template.split('‹');
    let (mut whole, mut last) = (parts.next().unwrap().to_owned(), String::new());
    for part in parts {
        let (slot, rest) = part.split_once('›').unwrap();
        let pick = |_| match &slot[..1] {
            "b" if rng.u8(..32) == 0 => ['+', '/'][rng.usize(..2)],
            "a" | "b" => rng.alphanumeric(),
            "u" => rng.alphanumeric().to_ascii_uppercase(),
            "h" => rng.digit(16),
            _ => rng.digit(10),
        };
        last = (0..slot[1..].parse().unwrap()).map(pick).collect();
        whole.extend([&last, rest]);
    }
    (whole, last)
}
