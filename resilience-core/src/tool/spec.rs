use std::fmt;
use std::sync::Arc;

use resilience_rules::Options;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::custom::AnyPolicy;
use super::hooks::Hooks;
use super::{BuildError, Context, Effect, Function, ToolBuilder};
use crate::arguments::{Definition, Parameters};
use crate::error::{ToolError, scrub_secrets};

/// A function with its schema and its policies. Put it in a [`Toolbox`](super::Toolbox) to call it.
#[derive(Clone)]
pub struct Tool(pub(super) Arc<Spec>);

#[derive(Clone)]
pub(super) struct Spec {
    pub(super) options: Options,
    pub(super) parameters: Arc<Parameters>,
    pub(super) function: Function,
    pub(super) hooks: Hooks,
    pub(super) fallbacks: Vec<Tool>,
    pub(super) policies: Vec<Arc<dyn AnyPolicy>>,
}

impl Tool {
    /// A tool that is known only at run time. Its schema is obeyed as written.
    ///
    /// It is a write with no policies, until [`configure`](Self::configure) says otherwise.
    pub fn from_schema<T, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        schema: Value,
        function: impl Fn(Value) -> Fut + Send + Sync + 'static,
    ) -> Result<Self, BuildError>
    where
        T: Serialize + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        ToolBuilder::new(
            name,
            description,
            Parameters::from_schema(schema),
            Function::plain(function),
        )
        .build()
    }

    /// Starts a tool from a closure. The schema comes from the type of its arguments,
    /// unless [`ToolBuilder::schema`] states one.
    pub fn builder<A, T, Fut>(
        name: impl Into<String>,
        description: impl Into<String>,
        function: impl Fn(A, Context) -> Fut + Send + Sync + 'static,
    ) -> ToolBuilder
    where
        A: DeserializeOwned + JsonSchema + Send + 'static,
        T: Serialize + 'static,
        Fut: Future<Output = Result<T, ToolError>> + Send + 'static,
    {
        ToolBuilder::new(name, description, Parameters::of::<A>(), Function::with_context(function))
    }

    /// Reopens the tool to change its options.
    pub fn configure(self) -> ToolBuilder {
        ToolBuilder::from_spec(Arc::unwrap_or_clone(self.0))
    }

    /// The name that the model calls.
    pub fn name(&self) -> &str {
        &self.0.options.name
    }

    /// What a call does to the world.
    pub fn effect(&self) -> Effect {
        self.0.options.effect()
    }

    /// Whether each call has to be approved.
    pub fn needs_approval(&self) -> bool {
        self.0.options.approval
    }

    /// What the model is shown.
    pub fn definition(&self) -> Definition {
        let Spec { options, parameters, .. } = &*self.0;
        Definition {
            name: options.name.clone(),
            description: scrub_secrets(&options.description).into_owned(),
            schema: without_secrets(parameters.schema()),
        }
    }

    /// Whether a fallback at any depth has this name.
    pub(super) fn falls_back_to(&self, name: &str) -> bool {
        self.0
            .fallbacks
            .iter()
            .any(|fallback| fallback.name() == name || fallback.falls_back_to(name))
    }

    /// Puts `policy` around this tool and its fallbacks.
    pub(super) fn wrapped(self, policy: &Arc<dyn AnyPolicy>) -> Self {
        let mut spec = Arc::unwrap_or_clone(self.0);
        spec.policies.push(Arc::clone(policy));
        spec.fallbacks =
            spec.fallbacks.into_iter().map(|fallback| fallback.wrapped(policy)).collect();
        Self(Arc::new(spec))
    }
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool")
            .field("name", &self.name())
            .field("effect", &self.effect())
            .finish_non_exhaustive()
    }
}

/// A description, a default or an example may quote a registered secret.
fn without_secrets(schema: &Value) -> Value {
    match schema {
        Value::String(text) => scrub_secrets(text).into(),
        Value::Array(items) => items.iter().map(without_secrets).collect(),
        Value::Object(members) => {
            members.iter().map(|(key, value)| (key, without_secrets(value))).collect()
        }
        other => other.clone(),
    }
}
