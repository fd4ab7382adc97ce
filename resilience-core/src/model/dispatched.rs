//! Shows a model its calls of tools that are not on offer as it made them: through the dispatcher.

use std::borrow::Cow;

use serde_json::Value;

use super::{Message, ToolCall};
use crate::arguments::Definition;

/// The transcript holds the calls themselves, so it suits an agent with any tools.
pub(super) fn as_dispatched<'a>(
    messages: &'a [Message],
    offered: &[Definition],
    dispatcher: Option<&str>,
) -> Cow<'a, [Message]> {
    let Some(dispatcher) = dispatcher else { return messages.into() };
    let is_deferred = |name: &str| offered.iter().all(|tool| tool.name != name);
    let mut messages = messages.to_vec();
    for message in &mut messages {
        match message {
            Message::Assistant(reply) => {
                for ToolCall { name, arguments, .. } in &mut reply.calls {
                    if is_deferred(name) {
                        let name = Value::from(std::mem::replace(name, dispatcher.to_owned()));
                        *arguments = format!(r#"{{"name":{name},"arguments":{arguments}}}"#);
                    }
                }
            }
            Message::Tool(result) if is_deferred(&result.name) => {
                dispatcher.clone_into(&mut result.name);
            }
            _ => {}
        }
    }
    messages.into()
}
