//! Type conversions for a value that does not fit as it is.

use std::collections::HashSet;

use super::fitter::{admits_scalar, names_nothing};
use super::{Fit, Fitter, date};
use crate::arguments::RepairKind;
use crate::arguments::path::Segment;
use crate::arguments::schema::{ANY, Node, NodeIndex, Types};
use crate::arguments::spelling::{only, same_but_for_style};
use crate::arguments::syntax::number::{self, Number};
use crate::arguments::syntax::{Json, Member, Text};

/// A string with one of these may be one item or several.
const LIST_SEPARATORS: [char; 7] = [',', ';', '|', '\n', '，', '；', '、'];

impl Fitter<'_> {
    /// Converts `value` to one of the node's types, or returns `None` if no conversion applies.
    pub(super) fn convert(&mut self, id: NodeIndex, value: &Json) -> Option<Fit> {
        let node = &self.graph[id];
        if let Json::Number(text) = value
            && let Some(whole) = as_number(node, text)
        {
            return Some(Fit::repaired(whole, RepairKind::WholeNumber));
        }
        if let Some(translated) = from_dialect(node, value) {
            return Some(self.fit(id, &translated).after(translated, RepairKind::Dialect));
        }
        if let Json::String(text) = value
            && text.trim_start().starts_with(['{', '[', '(', '"', '`'])
            && node.types.has(Types::ARRAY | Types::OBJECT)
        {
            return self.encoded(id, text);
        }
        if !self.may_repair {
            return None;
        }
        match as_scalar(node, value) {
            Some((scalar, kind)) => Some(Fit::repaired(scalar, kind)),
            None => self.single_item(node, value),
        }
    }

    fn encoded(&mut self, id: NodeIndex, text: &Text) -> Option<Fit> {
        let node = &self.graph[id];
        let mut document = self.decode(text)?;
        if let Json::String(twice) = &document.value {
            document = self.decode(&twice.clone())?;
        }
        // Dialects without free-form objects tell the model to send them as JSON strings.
        let is_asked_for = node.is_map() && node.others == ANY && document.repairs.is_empty();
        if !(self.may_repair || is_asked_for)
            || !matches!(document.value, Json::Array(_) | Json::Object(_))
        {
            return None;
        }
        let mut fit = self.fit(id, &document.value).after(document.value, RepairKind::Encoded);
        document.repairs.into_iter().for_each(|kind| fit.note(kind));
        Some(fit)
    }

    fn single_item(&mut self, node: &Node, value: &Json) -> Option<Fit> {
        let is_one_item = match value {
            Json::Null | Json::Array(_) => false,
            Json::String(text) => {
                !names_nothing(text) && !text.contains(LIST_SEPARATORS) && !text.contains("</")
            }
            // Where items may be anything, an object could as well be a wrapper around the list.
            Json::Object(members) => {
                node.item(0) != ANY && !self.may_hold_list(node.item(0), members)
            }
            _ => true,
        };
        if !(is_one_item
            && self.may_wrap
            && node.types.has(Types::ARRAY)
            && node.count.contains(&1))
        {
            return None;
        }
        let item = self.descend(node.item(0), value, false);
        let is_faulty_object =
            matches!(value, Json::Object(_)) && self.graph.types(node.item(0)).has(Types::OBJECT);
        (item.is_valid() || is_faulty_object).then(|| {
            let mut fit = Fit::default();
            let item = fit.absorb(Some(Segment::Index(0)), item).unwrap_or_else(|| value.clone());
            fit.after(Json::array(vec![item]), RepairKind::SingleItem)
        })
    }

    /// Whether the object may be a wrapper around the list, like `{"item": [..]}` or `{"0": {..}}`.
    /// It would otherwise pass as one item that allows extra keys.
    fn may_hold_list(&self, item: NodeIndex, members: &[Member]) -> bool {
        members.iter().all(|(key, value)| {
            matches!(value, Json::Array(_) | Json::Object(_)) && !self.declares(item, key)
        })
    }
}

fn admitted(node: &Node, value: Json) -> Option<Json> {
    admits_scalar(node, &value).then_some(value)
}

/// A strict number as it is or, for an integer, without its point.
fn as_number(node: &Node, text: &Text) -> Option<Json> {
    let is_wanted =
        |whole: &String| !node.types.has(Types::FRACTION) && !number::looks_rounded(text, whole);
    let whole = || number::whole(text).filter(is_wanted);
    admitted(node, Json::Number(text.clone()))
        .or_else(|| admitted(node, Json::Number(whole()?.into())))
}

fn as_scalar(node: &Node, value: &Json) -> Option<(Json, RepairKind)> {
    let spelled = |text: &str| as_number(node, &number::strict_spelling(text)?.into());
    let converted = match value {
        Json::String(text) => {
            let text = text.trim();
            if let Some(restyled) = as_other_string(node, text) {
                return Some(restyled);
            }
            if names_nothing(text) {
                return admitted(node, Json::Null).map(|null| (null, RepairKind::Placeholder));
            }
            if !node.types.has(Types::FRACTION) && may_be_thousands(text) {
                return None;
            }
            let boolean = [true, false]
                .into_iter()
                .find(|value| text.eq_ignore_ascii_case(if *value { "true" } else { "false" }));
            boolean.map_or_else(|| spelled(text), |value| admitted(node, Json::Bool(value)))
        }
        Json::Digits(text) if !node.types.has(Types::STRING) => spelled(text),
        // A number outside its bounds must not be accepted by converting it to a string.
        _ if node.types.has(Types::NUMBER) => None,
        // A float is not converted to a string, because a provider may have changed `1.10` to
        // `1.1`.
        Json::Number(text) if matches!(number::parse(text), Some(Number::Float(_))) => None,
        Json::Number(text) | Json::Digits(text) => admitted(node, Json::String(text.clone())),
        _ => None,
    };
    converted.map(|value| (value, RepairKind::Type))
}

/// Whether the point may be a thousands separator, as in `2.000`.
fn may_be_thousands(text: &str) -> bool {
    let thousands = text.trim_start_matches(['+', '-']).strip_suffix(".000");
    thousands.is_some_and(|thousands| thousands.len() <= 3 && thousands != "0")
}

fn as_other_string(node: &Node, text: &str) -> Option<(Json, RepairKind)> {
    let (text, kind) = match (&node.choices, node.format.map(|format| format.name)) {
        (Some(choices), _) => {
            let names = choices.iter().filter_map(|choice| choice.as_str());
            (
                only(names.filter(|name| same_but_for_style(name, text)))?.to_owned(),
                RepairKind::ChoiceStyle,
            )
        }
        (_, Some("date")) => (date::date(text)?, RepairKind::Date),
        (_, Some("date-time")) => (date::date_time(text)?, RepairKind::Date),
        (_, Some("partial-date-time")) => (date::local_date_time(text)?, RepairKind::Date),
        (_, Some("partial-time")) => (date::local_time(text), RepairKind::Date),
        _ => return None,
    };
    admitted(node, Json::String(text.into())).map(|value| (value, kind))
}

/// A map from a list of `{"key", "value"}`, or a tuple from an object with the keys `0`, `1`, ...
fn from_dialect(node: &Node, value: &Json) -> Option<Json> {
    match value {
        Json::Array(entries) if node.is_map() && node.others != ANY => {
            let members: Vec<Member> = entries.iter().map(entry).collect::<Option<_>>()?;
            let distinct = members.iter().map(|(key, _)| &**key).collect::<HashSet<_>>().len();
            (distinct == members.len()).then(|| Json::object(members))
        }
        Json::Object(members)
            if node.types.has(Types::ARRAY) && (1..=node.prefix.len()).contains(&members.len()) =>
        {
            let items =
                (0..members.len()).map(|index| member(members, &index.to_string()).cloned());
            items.collect::<Option<_>>().map(Json::array)
        }
        _ => None,
    }
}

fn entry(entry: &Json) -> Option<Member> {
    let Json::Object(members) = entry else { return None };
    match (members.len(), member(members, "key")?, member(members, "value")?) {
        (2, Json::String(key), value) => Some((key.clone(), value.clone())),
        _ => None,
    }
}

pub(super) fn member<'a>(members: &'a [Member], key: &str) -> Option<&'a Json> {
    members.iter().find(|(name, _)| **name == *key).map(|(_, value)| value)
}
