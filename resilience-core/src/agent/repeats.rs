//! Notices a model that keeps making one failing call.

use std::collections::HashMap;

use serde_json::Value;

use crate::id::Id;
use crate::model::ToolCall;

const WARN_AT: u32 = 3;
const STOP_AT: u32 = 5;

/// How often each call has failed since it last succeeded, or since anything changed.
#[derive(Default)]
pub(super) struct Repeats(HashMap<Id, u32>);

impl Repeats {
    /// Counts a failure, and adds a warning to its feedback. Returns whether it is time to stop.
    pub(super) fn fail(&mut self, call: &ToolCall, feedback: &mut String) -> bool {
        let failures = self.0.entry(fingerprint(call)).or_default();
        *failures += 1;
        if *failures >= WARN_AT {
            feedback.push_str(&format!(
                "\nThis same call has now failed {failures} times. Do not repeat it: change it, try another way, or answer."
            ));
        }
        *failures >= STOP_AT
    }

    /// A write that succeeds changes the world, so every call deserves a new try.
    pub(super) fn succeed(&mut self, call: &ToolCall, wrote: bool) {
        if wrote {
            self.0.clear();
        } else if !self.0.is_empty() {
            self.0.remove(&fingerprint(call));
        }
    }
}

fn fingerprint(call: &ToolCall) -> Id {
    let tidy = serde_json::from_str(&call.arguments).map(|mut value: Value| {
        value.sort_all_objects();
        value.to_string()
    });
    Id::of(&[&call.name, tidy.as_ref().unwrap_or(&call.arguments)])
}
