//! Reads what a model sent against the schema that it was shown.

use std::borrow::Cow;
use std::collections::HashMap;
use std::fmt;

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What a model is shown of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The name that the model calls.
    pub name: String,
    /// What the tool does.
    pub description: String,
    /// The JSON Schema of the arguments.
    pub schema: Value,
}

impl Definition {
    /// The schema alone, in a provider's dialect.
    pub fn parameters(&self, _dialect: Dialect) -> Value {
        self.schema.clone()
    }

    /// The whole entry of a provider's `tools` list.
    pub fn export(&self, dialect: Dialect) -> Value {
        let (name, description, schema) = (&self.name, &self.description, self.parameters(dialect));
        match dialect {
            Dialect::OpenAi | Dialect::OpenAiStrict => {
                json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}})
            }
            Dialect::Anthropic => {
                json!({"name": name, "description": description, "input_schema": schema})
            }
            Dialect::Gemini => {
                json!({"name": name, "description": description, "parameters": schema})
            }
            Dialect::Mcp => {
                json!({"name": name, "description": description, "inputSchema": schema})
            }
        }
    }
}

/// The subset of JSON Schema that a provider takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI chat completions and compatible servers.
    OpenAi,
    /// OpenAI with `strict: true`.
    OpenAiStrict,
    /// Anthropic messages.
    Anthropic,
    /// A Gemini function declaration.
    Gemini,
    /// The Model Context Protocol.
    Mcp,
}

/// Bounds on what is read from a model and said back to it.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The longest arguments.
    pub argument_bytes: usize,
    /// The deepest nesting.
    pub depth: usize,
    /// The longest feedback.
    pub feedback_bytes: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { argument_bytes: 8 << 20, depth: 64, feedback_bytes: 2000 }
    }
}

/// A compiled schema.
#[derive(Debug)]
pub struct Parameters {
    schema: Value,
    validator: jsonschema::Validator,
}

impl Parameters {
    /// The schema of a type.
    pub fn of<T: JsonSchema>() -> Result<Self, String> {
        Self::from_schema(schemars::schema_for!(T).to_value())
    }

    /// A schema, obeyed as written.
    pub fn from_schema(schema: Value) -> Result<Self, String> {
        let validator =
            jsonschema::options().offline().build(&schema).map_err(|error| error.to_string())?;
        Ok(Self { schema, validator })
    }

    /// The schema that is shown and enforced.
    pub fn schema(&self) -> &Value {
        &self.schema
    }

    /// Validates `raw` and hands it to `bind`.
    pub fn read<'a, B>(
        &self,
        raw: &'a str,
        _limits: &Limits,
        _repair: bool,
        mut bind: impl FnMut(Input<'_>) -> Result<B, Mismatch>,
    ) -> Result<Accepted<'a, B>, Refusal> {
        let refuse = |feedback: String| Refusal { feedback, cut_off: false };
        let value: Value = serde_json::from_str(raw).map_err(|error| refuse(error.to_string()))?;
        self.validator
            .validate(&value)
            .map_err(|error| refuse(format!("{}: {error}", error.instance_path())))?;
        let bound = bind(Input::accepted(raw)).map_err(|mismatch| refuse(mismatch.0))?;
        Ok(Accepted { text: Cow::Borrowed(raw), repairs: Vec::new(), bound })
    }

    /// One spelling for calls that mean the same.
    pub fn canonical(&self, accepted: &str) -> String {
        serde_json::from_str::<Value>(accepted)
            .map_or_else(|_| accepted.to_owned(), |value| value.to_string())
    }
}

/// Arguments that satisfy the schema.
#[derive(Debug)]
pub struct Accepted<'a, B> {
    /// Strict JSON, borrowed if untouched.
    pub text: Cow<'a, str>,
    /// What was repaired.
    pub repairs: Vec<Repair>,
    /// What `bind` returned.
    pub bound: B,
}

/// Argument text on its way into a type.
#[derive(Debug)]
pub struct Input<'a>(&'a str);

impl<'a> Input<'a> {
    /// Text that was accepted before.
    pub fn accepted(text: &'a str) -> Self {
        Self(text)
    }

    /// Builds the typed arguments.
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Mismatch> {
        serde_json::from_str(self.0).map_err(|error| Mismatch(error.to_string()))
    }
}

/// The text does not fit the type.
#[derive(Debug)]
pub struct Mismatch(String);

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Why a call does not run.
#[derive(Debug)]
pub struct Refusal {
    /// Complete text for the model.
    pub feedback: String,
    /// The call ended before its arguments did.
    pub cut_off: bool,
}

/// One thing that was repaired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    /// Where.
    pub path: String,
    /// What.
    pub kind: RepairKind,
}

impl fmt::Display for Repair {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}", self.path, self.kind)
    }
}

/// The kinds of repair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum RepairKind {
    /// The tool's name.
    ToolName,
}

/// The names of a toolbox.
#[derive(Debug)]
pub struct Names(HashMap<String, usize>);

impl Names {
    /// Indexes `names` by position.
    pub fn new(names: Vec<String>) -> Self {
        Self(names.into_iter().zip(0..).collect())
    }

    /// The position of the tool that `raw` names.
    pub fn resolve(&self, raw: &str, _limits: &Limits) -> Result<(usize, Option<Repair>), Refusal> {
        let unknown = || Refusal { feedback: "There is no such tool.".to_owned(), cut_off: false };
        self.0.get(raw).map(|&index| (index, None)).ok_or_else(unknown)
    }
}
