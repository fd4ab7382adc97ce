//! States in a description what a dialect's keywords cannot.

use serde_json::Value;

use crate::arguments::schema::normal::Keywords;

/// Adds a sentence to a subschema's description.
pub(super) fn remark(keywords: &mut Keywords, sentence: &str) {
    let description = match keywords.get("description").and_then(Value::as_str).map(str::trim_end) {
        None | Some("") => sentence.to_owned(),
        Some(text) => format!("{text}{}{sentence}", if text.ends_with('.') { " " } else { "\n" }),
    };
    keywords.insert("description".to_owned(), description.into());
}
