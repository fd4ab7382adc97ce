//! The tools of a request, as far as reading calls needs them.

use serde_json::Value;

use super::ahead::{Ahead, Undecided};
use super::formats::{NAME_KEYS, NAMESPACES, WRAPPER_KEYS};
use crate::arguments::{Definition, means};
use crate::model::Request;

#[derive(Clone, Copy)]
pub(super) struct Offer<'a> {
    tools: &'a [Definition],
    output: Option<&'a Definition>,
}

impl<'a> Offer<'a> {
    pub(super) fn of(request: Request<'a>) -> Self {
        Self { tools: request.tools, output: request.output }
    }

    pub(super) fn is_empty(self) -> bool {
        self.tools.is_empty()
    }

    /// The one tool that `name` means, as the toolbox would repair it.
    pub(super) fn find(self, name: &str) -> Option<&'a Definition> {
        self.tools.iter().find(|tool| tool.name == name).or_else(|| {
            let mut meant = self.tools.iter().filter(|tool| means(name, &tool.name));
            meant.next().filter(|_| meant.next().is_none())
        })
    }

    pub(super) fn has_name(self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name.eq_ignore_ascii_case(name))
    }

    /// What follows a tool's name, if one is next.
    pub(super) fn after_name(self, ahead: Ahead<'_>) -> Result<Option<Ahead<'_>>, Undecided> {
        let ahead = ahead.after_any(NAMESPACES)?.unwrap_or(ahead);
        for tool in self.tools {
            if let Some(after) = ahead.after_any_case(&tool.name)?
                && !after.first()?.is_some_and(|next| next.is_alphanumeric() || next == '_')
            {
                return Ok(Some(after));
            }
        }
        Ok(None)
    }

    pub(super) fn is_named_in(self, text: &str) -> bool {
        self.tools.iter().any(|tool| text.contains(&tool.name))
    }

    /// Whether the typed answer has a field that would make it look like a call.
    pub(super) fn answer_resembles_call(self) -> bool {
        NAME_KEYS.iter().chain(WRAPPER_KEYS).any(|key| self.answer_has(key))
    }

    pub(super) fn answer_has(self, field: &str) -> bool {
        self.output.is_some_and(|output| parameter(output, field).is_some())
    }
}

pub(super) fn parameter<'a>(tool: &'a Definition, name: &str) -> Option<&'a Value> {
    tool.schema.get("properties")?.get(name)
}

pub(super) fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-.:".contains(c)
}
