//! What one task changes about its agent: the system prompt, the model, the tools and the limits.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::limits::{RunLimits, limit_setters};
use super::{Agent, Input};
use crate::error::{Signal, ToolError};
use crate::run::{Role, Stop};
use crate::tool::Tool;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Overrides {
    pub(super) role: Role,
    pub(super) limits: RunLimits,
}

impl Overrides {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The setters of a type with a field `overrides: Overrides`.
macro_rules! override_setters {
    () => {
        /// Replaces the agent's system prompt for this run.
        pub fn system(mut self, prompt: impl AsRef<str>) -> Self {
            let prompt = $crate::secrets::scrub_secrets(prompt.as_ref());
            self.overrides.role.system = Some(prompt.into_owned());
            self
        }

        /// Has the agent's model of this name answer, before its fallbacks.
        /// [`alternative`](super::AgentBuilder::alternative) adds one to choose.
        pub fn model(mut self, name: impl Into<String>) -> Self {
            self.overrides.role.model = Some(name.into());
            self
        }

        /// Leaves this run only these of the agent's tools and sub-agents. The others are not offered,
        /// and a call of one is refused, also in a sub-agent. Stating it again can only narrow further.
        pub fn only_tools(mut self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
            let names = names.into_iter().map(|name| name.as_ref().to_owned());
            self.overrides.role.narrow(names.collect());
            self
        }

        limit_setters!();

        fn limits(&mut self) -> &mut RunLimits {
            &mut self.overrides.limits
        }
    };
}

pub(super) use override_setters;

impl Input {
    override_setters!();

    /// Puts what is stated on a resumed task over what the run was started with.
    pub(super) fn amend(&mut self, later: Overrides) {
        let Overrides { role, limits } = later.clone();
        self.overrides.role.amend(role);
        self.overrides.limits = limits.or(&self.overrides.limits);
        self.amendments = later;
    }
}

impl<T> Agent<T> {
    /// Refuses a new task that names a tool or a model which the agent lacks.
    #[doc(hidden)]
    pub fn check(&self, input: &Input) -> Result<(), Stop> {
        self.check_names(&input.overrides)
    }

    pub(super) fn check_names(&self, Overrides { role, limits }: &Overrides) -> Result<(), Stop> {
        let known = || self.runner.tools().tools().map(Tool::name);
        let is_unknown = |name: &&String| known().all(|known| known != *name);
        if let Some(tool) = role.tools.iter().flatten().find(is_unknown) {
            let known = Vec::from_iter(known()).join("`, `");
            let why = format!("`only_tools` names it, but the agent has only `{known}`");
            return Err(Stop::Tool { tool: tool.clone(), error: ToolError::new(Signal::Bug, why) });
        }
        if let Some(problem) = limits.problems(self.worker()).pop() {
            return Err(Stop::Model(ToolError::new(Signal::Bug, problem)));
        }
        self.worker().in_role(role).map(drop)
    }

    /// The time limit of a task, which the host enforces.
    #[doc(hidden)]
    pub fn time_limit(&self, input: &Input) -> Option<Duration> {
        input.overrides.limits.time.or(self.settings.limits.time)
    }
}
