//! Unwraps arguments that a model nested in an envelope, such as `{"name": .., "arguments": ..}`.

use super::{Fault, Fit, Fitter};
use crate::arguments::schema::{NodeIndex, Shape};
use crate::arguments::spelling::{only, same_but_for_style};
use crate::arguments::syntax::{Document, Json, Member, SyntaxError};
use crate::arguments::{RepairKind, names};

const WRAPPER_KEYS: [&str; 11] = [
    "arguments",
    "args",
    "parameters",
    "params",
    "input",
    "kwargs",
    "properties",
    "function",
    "tool_input",
    "action_input",
    "tool_args",
];
const NAME_KEYS: [&str; 5] = ["name", "tool", "tool_name", "function", "action"];
const MOST_LAYERS: usize = 4;

impl Fitter<'_> {
    /// Fits the arguments as a whole, for the tool of this name.
    pub(in crate::arguments) fn arguments(
        &mut self,
        value: &Json,
        tool: Option<&str>,
    ) -> Result<Fit, SyntaxError> {
        self.unwrapped(value, tool, if self.may_repair { MOST_LAYERS } else { 0 })
    }

    fn unwrapped(
        &mut self,
        value: &Json,
        tool: Option<&str>,
        layers: usize,
    ) -> Result<Fit, SyntaxError> {
        let not_an_object = || Fit::fault(Fault::Worded("must be one JSON object".to_owned()));
        let (inner, repairs) = match value {
            Json::Object(members) => match self.fit(self.graph.root, value) {
                fit if fit.is_valid() || layers == 0 => return Ok(fit),
                fit => match self.contents(members, tool) {
                    Some(inner) => (inner.clone(), vec![RepairKind::Wrapper]),
                    None => return Ok(fit),
                },
            },
            _ if layers == 0 => return Ok(not_an_object()),
            Json::Null => (Json::object(Vec::new()), vec![RepairKind::Empty]),
            Json::Array(items) if items.is_empty() => {
                (Json::object(Vec::new()), vec![RepairKind::Empty])
            }
            Json::String(text) if text.trim().is_empty() => {
                (Json::object(Vec::new()), vec![RepairKind::Empty])
            }
            Json::String(text)
                if text.trim_start().starts_with(['{', '"', '`']) || &**text == "null" =>
            {
                let Document { value, mut repairs } = Document::parse(text, self.levels)?;
                repairs.push(RepairKind::Encoded);
                (value, repairs)
            }
            Json::Array(items) if matches!(items[..], [Json::Object(_)]) => {
                (items[0].clone(), vec![RepairKind::Wrapper])
            }
            _ => return Ok(not_an_object()),
        };
        let mut fit = self.unwrapped(&inner, tool, layers - 1)?;
        fit.value.get_or_insert(inner);
        repairs.into_iter().for_each(|kind| fit.note(kind));
        Ok(fit)
    }

    /// The one member that holds the arguments, if the others only say which tool they are for.
    fn contents<'m>(&self, members: &'m [Member], tool: Option<&str>) -> Option<&'m Json> {
        let is_this_tool = |name: &str| tool.is_some_and(|tool| names::means(name, tool));
        let is_among =
            |keys: &[&str], key: &str| keys.iter().any(|known| same_but_for_style(known, key));
        let is_label = |(key, value): &&Member| match value {
            Json::String(text) if &**key == "type" => matches!(&**text, "function" | "tool_use"),
            Json::String(text) => is_among(&NAME_KEYS, key) && is_this_tool(text),
            _ => false,
        };
        let (key, value) = only(members.iter().filter(|member| !is_label(member)))?;
        let holds_object = match value {
            Json::String(text) if text.trim_start().starts_with('{') => true,
            // Only `arguments` may be empty or null. Under a key such as `input`, that may be a
            // value that the model meant.
            Json::String(text) => text.is_empty() && &**key == "arguments",
            Json::Null => &**key == "arguments",
            other => matches!(other, Json::Object(_)),
        };
        let is_wrapper = is_among(&WRAPPER_KEYS, key) || is_this_tool(key);
        (holds_object && is_wrapper && !self.declares(self.graph.root, key)).then_some(value)
    }

    pub(super) fn declares(&self, id: NodeIndex, key: &str) -> bool {
        match &self.graph[id].shape {
            Shape::Plain => {
                self.graph[id].fields.iter().any(|field| same_but_for_style(&field.name, key))
            }
            Shape::Same(inner) | Shape::Nullable(inner) => self.declares(*inner, key),
            Shape::All(parts) | Shape::Any(parts) => {
                parts.iter().any(|&part| self.declares(part, key))
            }
        }
    }
}
