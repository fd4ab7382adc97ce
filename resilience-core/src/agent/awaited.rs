//! Notices a model that asks again, in other words, for a write that awaits approval.
//!
//! An approver would take the two for two, and without a key both would run. The likeness is only a
//! guess, so the model is told once, and gets its way if it insists.

use std::collections::HashSet;

use serde_json::Value;

use crate::id::Id;
use crate::model::ToolCall;
use crate::secrets::hide_secrets;
use crate::toolbox::Toolbox;

/// Parts of the names of parameters that say how much or why, and not to what.
const DETAILS: &str = "amount body cents comment description memo message note price quantity \
    reason subject text title total";

/// How much the model is shown of the arguments that await approval.
const SHOWN_ARGUMENTS: usize = 300;

/// The calls that awaited approval when the user last wrote.
#[derive(Default)]
pub(super) struct Awaited {
    calls: Vec<ToolCall>,
    /// They are this agent's own, so that the very same call shares its request.
    are_own: bool,
    /// The fingerprints of the calls that have been turned away.
    told: HashSet<Id>,
}

impl Awaited {
    pub(super) fn new(calls: Vec<ToolCall>) -> Self {
        Self { calls, are_own: true, told: HashSet::new() }
    }

    /// The same calls, as a sub-agent has to mind them.
    pub(super) fn below(&self) -> Self {
        Self { calls: self.calls.clone(), ..Self::default() }
    }

    /// The call that `call` seems to reword, unless the model has been told so.
    pub(super) fn original_of(&self, tools: &Toolbox, call: &ToolCall) -> Option<&ToolCall> {
        if self.calls.is_empty() || tools.is_harmless(&call.name) {
            return None;
        }
        let fingerprint = |call: &ToolCall| tools.fingerprint(&call.name, &call.arguments);
        let (tool, own) = (tools.find(&call.name)?, fingerprint(call)?);
        let is_same = |other: &ToolCall| fingerprint(other) == Some(own);
        if self.told.contains(&own) || self.are_own && self.calls.iter().any(is_same) {
            return None;
        }
        let read = |call: &ToolCall| -> Option<Value> {
            serde_json::from_str(&tool.read(&call.arguments, tools.limits()).ok()?.ok()?.text).ok()
        };
        let (new, key) = (read(call)?, &tool.options.key);
        let is_alike = |old: Value| match key.iter().any(|name| !new[name].is_null()) {
            true => key.iter().all(|name| old[name] == new[name]),
            false => !name_different_things(&old, &new),
        };
        self.calls.iter().find(|other| {
            tools.find(&other.name).is_some_and(|found| found.name() == tool.name())
                && read(other).is_some_and(is_alike)
        })
    }

    /// Why `call` is turned away this once, if it is.
    pub(super) fn object_to(&mut self, tools: &Toolbox, call: &ToolCall) -> Option<String> {
        let arguments = hide_secrets(&self.original_of(tools, call)?.arguments).into_owned();
        self.told.extend(tools.fingerprint(&call.name, &call.arguments));
        Some(format!(
            "This call was not run. It looks like an earlier one that is with an approver, and that \
             runs by itself once it is approved: {}\nThis one would not replace it. Only if you \
             mean a further one as well, make this very call again.",
            &arguments[..arguments.floor_char_boundary(SHOWN_ARGUMENTS)]
        ))
    }
}

/// Whether two values differ in an id, an address or the like. Prose and amounts do not count.
fn name_different_things(old: &Value, new: &Value) -> bool {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => old.iter().any(|(name, old)| {
            !is_detail(name) && new.get(name).is_some_and(|new| name_different_things(old, new))
        }),
        (Value::Array(old), Value::Array(new)) => {
            old.iter().zip(new).any(|(old, new)| name_different_things(old, new))
        }
        (Value::String(old), Value::String(new)) => {
            let letters =
                |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
            [old, new].iter().all(|text| !text.trim().contains(char::is_whitespace))
                && letters(old) != letters(new)
        }
        (Value::Number(old), Value::Number(new)) => old != new,
        _ => false,
    }
}

fn is_detail(name: &str) -> bool {
    let name = name.to_lowercase();
    !name.ends_with("id") && DETAILS.split(' ').any(|word| name.contains(word))
}
