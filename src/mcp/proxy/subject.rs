//! What a write is about: its order, its recipient or the like.
//!
//! All of a client's tasks share the proxy, so a lost write must not hold back its whole tool. It
//! holds back the calls with the same subject. Only parameters that are known to name something
//! count, since one that is missed makes the hold wider, which is the safe mistake.

use std::collections::BTreeSet;

use resilience_rules::words;
use serde_json::Value;

/// The last words of parameters that name something.
const NAMING: &str = "account branch bucket channel customer email file filename id invoice iban \
    order owner path payee phone project receipt recipient repo repository sku table ticket to uri \
    url user username uuid";

/// These name something only where the value is one word. Otherwise it may be prose.
const LOOSELY_NAMING: &str = "address destination name";

/// Words in the names of ids that a model makes up afresh for each try.
const MADE_UP: &str =
    "attempt call correlation dedup deduplication idempotency nonce request trace";

/// How deep in the arguments a subject is looked for. It also ends a schema that refers to itself.
const MAX_DEPTH: usize = 3;

/// The required parameters that name something. An optional one may come and go between tries.
pub(super) struct Subject(Vec<Parameter>);

struct Parameter {
    path: Vec<String>,
    is_loose: bool,
}

impl Subject {
    pub(super) fn in_schema(schema: &Value) -> Option<Self> {
        let mut found = Vec::new();
        collect(schema, schema, &[], &mut found);
        found.sort_by(|one, other| one.path.cmp(&other.path));
        (!found.is_empty()).then_some(Self(found))
    }

    pub(super) fn parameters(&self) -> Vec<String> {
        self.0.iter().map(|parameter| parameter.path.join(".")).collect()
    }

    /// The subject of a call, the same however it is spelled.
    pub(super) fn of(&self, arguments: &str) -> String {
        let arguments: Value = serde_json::from_str(arguments).unwrap_or_default();
        let names = self.0.iter().map(|Parameter { path, is_loose }| {
            let value = path.iter().fold(&arguments, |value, name| &value[name]);
            let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
            let names: BTreeSet<_> =
                items.iter().flat_map(|item| names_in(item, *is_loose)).collect();
            Vec::from_iter(names).join(",")
        });
        names.collect::<Vec<_>>().join(";")
    }
}

fn collect(root: &Value, object: &Value, above: &[String], found: &mut Vec<Parameter>) {
    let required = object["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    for name in required.collect::<BTreeSet<_>>() {
        let schema = &object["properties"][name];
        let target = schema["$ref"].as_str().and_then(|to| root.pointer(to.strip_prefix('#')?));
        let (schema, path) = (target.unwrap_or(schema), [above, &[name.to_owned()]].concat());
        if schema["properties"].is_object() {
            if path.len() < MAX_DEPTH {
                collect(root, schema, &path, found);
            }
        } else if let Some(is_loose) = looseness(name) {
            found.push(Parameter { path, is_loose });
        }
    }
}

/// Whether a parameter names something only loosely, if it does at all.
fn looseness(name: &str) -> Option<bool> {
    let has = |list: &str, word: &str| {
        let word = word.to_ascii_lowercase();
        list.split(' ').any(|known| word == known || word.strip_suffix('s') == Some(known))
    };
    match &words(name)[..] {
        words if words.iter().any(|word| has(MADE_UP, word)) => None,
        [.., last] if has(NAMING, last) => Some(false),
        // As in `issue_number`. A `number` by itself may be an amount.
        [_, .., last] if has("number", last) => Some(false),
        [.., last] if has(LOOSELY_NAMING, last) => Some(true),
        _ => None,
    }
}

/// What a value names, without case and punctuation. Of `Ann <ann@shop.example>` that is the address.
fn names_in(value: &Value, is_loose: bool) -> Vec<String> {
    let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    match value {
        Value::String(text) if text.contains('@') => {
            let parts = text.split(|c: char| c.is_whitespace() || ",;:<>".contains(c));
            parts.filter(|part| part.contains('@')).map(letters).collect()
        }
        Value::String(text) if is_loose && text.trim().contains(char::is_whitespace) => Vec::new(),
        Value::String(text) => vec![letters(text)],
        Value::Number(number) => vec![letters(&number.to_string())],
        Value::Object(fields) => (fields.iter())
            .filter_map(|(name, field)| Some(names_in(field, looseness(name)?)))
            .flatten()
            .collect(),
        _ => Vec::new(),
    }
}
