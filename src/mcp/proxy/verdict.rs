//! Reads the answer of a lookup. A wrong "no" repeats a write and a wrong "yes" loses one, so an
//! answer that the configuration does not account for leaves the doubt.

use rmcp::model::CallToolResult;
use serde_json::Value;

use super::config::{Field, Reading, at, spelled};
use crate::{Signal, ToolError, Verdict};

fn text_of(result: &CallToolResult) -> String {
    texts(result).collect::<Vec<_>>().join("\n")
}

fn texts(result: &CallToolResult) -> impl Iterator<Item = &str> {
    result.content.iter().filter_map(|block| Some(block.as_text()?.text.as_str()))
}

/// A result as data: its structured content, or else its text, as JSON where it is that.
pub(super) fn data_of(result: &CallToolResult) -> Value {
    let read = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| Value::from(text));
    let Some(data) = &result.structured_content else {
        // The Python SDK sends a list as one block for each item.
        return match &texts(result).collect::<Vec<_>>()[..] {
            [] if result.content.is_empty() => Value::Null,
            [text] => read(text),
            texts => match texts.iter().map(|text| serde_json::from_str::<Value>(text)).collect() {
                Ok(items) if !texts.is_empty() => items,
                _ => texts.join("\n").into(),
            },
        };
    };
    // It also wraps a result that is no object.
    match data.get("result").filter(|_| data.as_object().is_some_and(|all| all.len() == 1)) {
        Some(Value::String(text)) => read(text),
        wrapped => wrapped.unwrap_or(data).clone(),
    }
}

fn unclear(why: impl std::fmt::Display) -> ToolError {
    ToolError::new(Signal::Unknown, format!("the lookup's answer cannot be read: {why}"))
}

fn filled(field: &Field, facts: &Value) -> Result<String, ToolError> {
    let value = field.value.fill(facts).as_ref().map(spelled);
    value.ok_or_else(|| unclear(format!("the call lacks a value for `{}`", field.name)))
}

/// Whether `words` stand in `text` by themselves, so that `A-1` is not found in `A-17`.
fn holds(text: &str, words: &str) -> bool {
    let (text, words) = (text.to_lowercase(), words.to_lowercase());
    let joins = |a: Option<char>, b: Option<char>| {
        a.zip(b).is_some_and(|(a, b)| a.is_alphanumeric() && b.is_alphanumeric())
    };
    text.match_indices(&words).any(|(start, _)| {
        !joins(text[..start].chars().next_back(), words.chars().next())
            && !joins(words.chars().next_back(), text[start + words.len()..].chars().next())
    })
}

/// A service may give `12` back as `"12"` or `12.00`. Whole numbers are compared digit by digit.
fn is_same(one: &str, other: &str) -> bool {
    let amount = |text: &str| text.parse::<f64>().ok();
    let has_fraction = one.contains('.') || other.contains('.');
    one == other || has_fraction && amount(one).is_some() && amount(one) == amount(other)
}

impl Reading {
    /// `facts` are the write's arguments.
    pub(super) fn judge(
        &self,
        answer: &CallToolResult,
        facts: &Value,
    ) -> Result<Verdict<Value>, ToolError> {
        let text = text_of(answer);
        let says = |field: &Option<Field>| {
            field
                .as_ref()
                .map(|field| Ok::<_, ToolError>(holds(&text, &filled(field, facts)?)))
                .transpose()
        };
        let (is_present, is_absent) = (says(&self.present)?, says(&self.absent)?);
        match (answer.is_error == Some(true), is_present, is_absent) {
            (false, Some(true), Some(true)) => Err(unclear("it has both `present` and `absent`")),
            (_, _, Some(true)) | (false, Some(false), None) => Ok(Verdict::DidNotHappen),
            // A lookup changes nothing, so any failure is worth another try.
            (true, ..) => Err(ToolError::from(text).with_signal(Signal::Transient)),
            (false, Some(true), _) => Ok(Verdict::Happened(data_of(answer))),
            (false, Some(false), Some(false)) => {
                Err(unclear("it has neither `present` nor `absent`"))
            }
            (false, None, _) => self.records(&data_of(answer), facts).map(Verdict::from),
        }
    }

    fn records(&self, data: &Value, facts: &Value) -> Result<Vec<Value>, ToolError> {
        let path = self.found.as_deref().unwrap_or_default();
        let found = at(data, path).ok_or_else(|| unclear(format!("it has no `{path}`")))?;
        let is_explained =
            self.found.is_some() || self.absent.is_some() || !self.matching.is_empty();
        let records = match found {
            Value::Null | Value::Bool(false) => return Ok(Vec::new()),
            Value::Array(records) => records,
            Value::Number(count) if count.as_f64() == Some(0.0) => return Ok(Vec::new()),
            Value::String(text) if text.is_empty() => return Ok(Vec::new()),
            Value::Object(members) if members.is_empty() => return Ok(Vec::new()),
            record if is_explained || record == true => std::slice::from_ref(record),
            _ => return Err(unclear("state `found`, `matching`, `present` or `absent`")),
        };
        let mut kept = Vec::new();
        for record in records {
            let mut is_ours = true;
            for field in &self.matching {
                let missing = || unclear(format!("a record has no `{}`", field.name));
                let (has, wanted) =
                    (at(record, &field.name).ok_or_else(missing)?, filled(field, facts)?);
                is_ours &= is_same(&spelled(has), &wanted);
            }
            kept.extend(is_ours.then(|| record.clone()));
        }
        Ok(kept)
    }
}
