//! Fills in the arguments of one tool from the call of another.

use serde_json::Value;

/// JSON whose strings may hold references: `{order_id}`, `{result.receipt}`, `{idempotency_key}`.
#[derive(Clone, Debug)]
pub(crate) struct Template(pub(super) Value);

enum Piece<'a> {
    Text(&'a str),
    Reference(&'a str),
}

/// The value at a path such as `data.charges.0`. A lone `.` is the whole.
pub(crate) fn at<'a>(value: &'a Value, path: &str) -> Option<&'a Value> {
    let mut steps = path.split('.').filter(|step| !step.is_empty());
    steps.try_fold(value, |value, step| match value {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => value.get(step),
    })
}

/// A string as it is, and any other value as JSON.
pub(crate) fn spelled(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

impl Template {
    pub(crate) fn reference(path: &str) -> Self {
        Self(format!("{{{path}}}").into())
    }

    pub(crate) fn references(&self) -> Vec<String> {
        let mut found = Vec::new();
        _ = fill(&self.0, &mut |path| {
            found.push(path.to_owned());
            Some(Value::Null)
        });
        found
    }

    /// `None` if `facts` lack a value. One that is filled in is never read for references again.
    pub(crate) fn fill(&self, facts: &Value) -> Option<Value> {
        fill(&self.0, &mut |path| at(facts, path).cloned())
    }
}

fn fill(template: &Value, find: &mut dyn FnMut(&str) -> Option<Value>) -> Option<Value> {
    match template {
        Value::String(text) => match &pieces(text)[..] {
            // A reference alone keeps its value's type.
            [Piece::Reference(path)] => find(path),
            pieces => {
                let texts = pieces.iter().map(|piece| match piece {
                    Piece::Text(text) => Some((*text).to_owned()),
                    Piece::Reference(path) => find(path).as_ref().map(spelled),
                });
                texts.collect::<Option<String>>().map(Value::from)
            }
        },
        Value::Array(items) => items.iter().map(|item| fill(item, find)).collect(),
        Value::Object(members) => {
            members.iter().map(|(name, member)| Some((name, fill(member, find)?))).collect()
        }
        plain => Some(plain.clone()),
    }
}

/// Braces around anything but a path are text, as in JSON or GraphQL.
fn pieces(text: &str) -> Vec<Piece<'_>> {
    let is_in_path = |letter: char| letter.is_alphanumeric() || "_-.".contains(letter);
    let (mut pieces, mut read) = (Vec::new(), 0);
    for (open, _) in text.match_indices('{') {
        let inside = &text[open + 1..];
        let length = inside.find(|letter| !is_in_path(letter)).unwrap_or(0);
        if length > 0 && inside[length..].starts_with('}') {
            pieces.extend((read < open).then(|| Piece::Text(&text[read..open])));
            pieces.push(Piece::Reference(&inside[..length]));
            read = open + length + 2;
        }
    }
    pieces.extend((read < text.len()).then(|| Piece::Text(&text[read..])));
    pieces
}
