//! Reads the model's final text as the agent's output type.

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::arguments::{Definition, Input, Limits, Mismatch, Parameters};
use crate::policy::contain_call;

pub(super) enum Reader<T> {
    Text(fn(String) -> T),
    Json(Parameters, fn(Input<'_>) -> Result<T, Mismatch>),
    /// Another agent's reader, with its output converted.
    Other(Box<Read<T>>),
}

type Read<T> = dyn Fn(&str, &Limits) -> Result<(T, String), String> + Send + Sync;

/// Providers take only an object for a schema's root.
#[derive(Deserialize, JsonSchema)]
struct Wrapped<T> {
    answer: T,
}

impl<T> Reader<T> {
    pub(super) fn json() -> Result<Self, String>
    where
        T: DeserializeOwned + JsonSchema,
    {
        if schemars::schema_for!(T).get("type").is_some_and(|root| root == "object") {
            return Ok(Self::Json(Parameters::of_answer::<T>()?, |input| input.parse()));
        }
        Ok(Self::Json(Parameters::of_answer::<Wrapped<T>>()?, |input| {
            input.parse().map(|Wrapped { answer }| answer)
        }))
    }

    pub(super) fn definition(&self) -> Option<Definition> {
        let Self::Json(parameters, _) = self else { return None };
        Some(Definition {
            name: "answer".to_owned(),
            description: "The final answer.".to_owned(),
            schema: parameters.schema().clone(),
        })
    }

    /// The output with the text that guardrails judge, or else feedback for the model.
    pub(super) fn read(&self, text: &str, limits: &Limits) -> Result<(T, String), String> {
        let (parameters, parse) = match self {
            Self::Text(wrap) => return Ok((wrap(text.to_owned()), text.to_owned())),
            Self::Other(read) => return read(text, limits),
            Self::Json(parameters, parse) => (parameters, parse),
        };
        let read = contain_call(|| parameters.read(text, limits, true, parse))
            .map_err(|bug| bug.feedback())?;
        let accepted = read.map_err(|refusal| refusal.feedback)?;
        Ok((accepted.bound, words(&accepted.text)))
    }
}

/// What guardrails judge of an answer. The escapes of JSON must not hide a phrase from them.
pub(super) fn words(answer: &str) -> String {
    let Ok(value) = serde_json::from_str(answer) else { return answer.to_owned() };
    let mut words = Vec::new();
    collect_words(&value, &mut words);
    words.join("\n")
}

fn collect_words(value: &Value, words: &mut Vec<String>) {
    match value {
        Value::Null => {}
        Value::String(text) => words.push(text.clone()),
        Value::Array(items) => items.iter().for_each(|item| collect_words(item, words)),
        Value::Object(fields) => {
            for (name, field) in fields {
                words.push(format!("{name}:"));
                collect_words(field, words);
            }
        }
        other => words.push(other.to_string()),
    }
}
