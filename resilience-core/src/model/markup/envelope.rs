//! Calls in JSON, such as `{"name": "add", "arguments": {"a": 1}}`.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::formats::{ARGUMENT_KEYS, IDLE_KEYS, NAME_KEYS, WRAPPER_KEYS};
use super::offer::{Offer, parameter};
use crate::model::ToolCall;

/// Lists and wrappers around a call, as in `{"tool_calls": [{"function": …}]}`.
const LEVELS: usize = 4;

/// Values stay as text, so that a long number keeps its digits.
type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// The calls that `json` consists of. `None` if it holds anything else.
pub(super) fn calls(json: &str, needs_arguments: bool) -> Option<Vec<ToolCall>> {
    let mut calls = Vec::new();
    collect(json, needs_arguments, LEVELS, &mut calls)?;
    Some(calls).filter(|calls| !calls.is_empty())
}

fn collect(
    json: &str,
    needs_arguments: bool,
    levels: usize,
    calls: &mut Vec<ToolCall>,
) -> Option<()> {
    let inner = levels.checked_sub(1)?;
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(json) {
        return items
            .iter()
            .try_for_each(|item| collect(item.get(), needs_arguments, inner, calls));
    }
    let mut fields: Fields<'_> = serde_json::from_str(json).ok()?;
    fields.retain(|key, _| !IDLE_KEYS.contains(&key.as_str()));
    let mut take =
        |keys: &[&str]| keys.iter().find_map(|key| fields.remove(*key)).map(RawValue::get);
    let (named, arguments) = (take(NAME_KEYS).or_else(|| take(WRAPPER_KEYS))?, take(ARGUMENT_KEYS));
    if !fields.is_empty() {
        return None;
    }
    let Ok(name) = serde_json::from_str(named) else {
        return arguments.is_none().then(|| collect(named, needs_arguments, inner, calls))?;
    };
    let arguments = match arguments {
        None if needs_arguments => return None,
        None | Some("null") => "{}".to_owned(),
        Some(json) if is_schema(json) => return None,
        Some(json) => serde_json::from_str(json).unwrap_or_else(|_| json.to_owned()),
    };
    calls.push(ToolCall { id: String::new(), name, arguments });
    Some(())
}

/// Whether an object that is no call still names a tool and gives it arguments, as
/// `{"tool": "add", "a": 1}` and `{"add": {"a": 1}}` do.
pub(super) fn is_misshapen_call(json: &str, offer: Offer<'_>) -> bool {
    let Ok(fields) = serde_json::from_str::<Fields<'_>>(json) else { return false };
    let holds_arguments = |(key, value): (&String, &&RawValue)| {
        let inner: Fields<'_> = serde_json::from_str(value.get()).unwrap_or_default();
        offer.find(key).is_some_and(|tool| inner.keys().any(|key| parameter(tool, key).is_some()))
    };
    if fields.len() == 1 {
        return fields.iter().any(holds_arguments);
    }
    let named = |key: &&str| offer.find(serde_json::from_str(fields.get(*key)?.get()).ok()?);
    let Some(tool) = NAME_KEYS.iter().find_map(named) else { return false };
    let is_argument = |(key, value): (&String, &&RawValue)| {
        ARGUMENT_KEYS.contains(&key.as_str()) && !is_schema(value.get())
            || !NAME_KEYS.contains(&key.as_str()) && parameter(tool, key).is_some()
    };
    !fields.contains_key("description") && fields.iter().any(is_argument)
}

/// A tool's definition has `parameters` too.
fn is_schema(json: &str) -> bool {
    serde_json::from_str::<Fields<'_>>(json).is_ok_and(|fields| {
        fields.contains_key("properties")
            && fields.get("type").is_some_and(|kind| kind.get() == "\"object\"")
    })
}
