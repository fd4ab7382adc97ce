use std::fmt;
use std::sync::Arc;

use resilience_rules::{Effect, Options};
use serde_json::Value;

use super::custom::AnyPolicy;
use super::function::Function;
use super::hooks::Hooks;
use crate::arguments::{Definition, Parameters};
use crate::secrets::scrub_secrets;

/// A function with its schema and its policies. Put it in a [`Toolbox`](crate::toolbox::Toolbox) to call it.
#[derive(Clone)]
pub struct Tool(pub(crate) Arc<Spec>);

#[derive(Clone)]
pub(crate) struct Spec {
    pub(crate) options: Options,
    pub(crate) parameters: Arc<Parameters>,
    pub(crate) function: Function,
    pub(crate) hooks: Hooks,
    pub(crate) fallbacks: Vec<Tool>,
    pub(crate) policies: Vec<Arc<dyn AnyPolicy>>,
}

impl Tool {
    /// The name that the model calls.
    pub fn name(&self) -> &str {
        &self.0.options.name
    }

    /// What a call does to the world.
    pub fn effect(&self) -> Effect {
        self.0.options.effect()
    }

    /// Whether its calls have to be approved, all or some of them.
    pub fn needs_approval(&self) -> bool {
        self.0.options.approval
    }

    #[doc(hidden)]
    pub fn always_needs_approval(&self) -> bool {
        self.0.options.approval && !self.0.options.approval_if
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

    #[doc(hidden)]
    pub fn output_schema(&self) -> Option<Value> {
        Some(without_secrets(&self.0.function.output_schema.as_ref()?()))
    }

    /// Whether a fallback at any depth has this name.
    pub(crate) fn falls_back_to(&self, name: &str) -> bool {
        self.0
            .fallbacks
            .iter()
            .any(|fallback| fallback.name() == name || fallback.falls_back_to(name))
    }

    /// Puts `policy` around this tool and its fallbacks.
    pub(crate) fn wrapped(self, policy: &Arc<dyn AnyPolicy>) -> Self {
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
