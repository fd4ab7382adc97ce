//! Who makes a request of a run: its own agent as the task has set it up, or a sub-agent.

use std::collections::HashSet;
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};

use super::stop::Stop;
use super::worker::Worker;
use crate::error::{Signal, ToolError};
use crate::telemetry::ActorSpan;
use crate::tool::Tool;

/// Separates the names in the path of a sub-agent. No tool's name holds it.
pub(super) const SEPARATOR: char = '/';

/// How a worker differs from that of the run's agent. With it, another process arrives at the same one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Role {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) system: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    /// The tools of the run's agent that may be called.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Vec<String>>,
    /// The names by which it is reached from the run's agent, if it is a sub-agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) path: Option<String>,
}

impl Role {
    /// Whether it is the run's agent just as that was built.
    pub fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    /// Withholds every tool but these. It never gives one back.
    pub(crate) fn narrow(&mut self, mut tools: Vec<String>) {
        if let Some(earlier) = &self.tools {
            tools.retain(|tool| earlier.contains(tool));
        }
        self.tools = Some(tools);
    }

    /// Puts what `later` states over this.
    pub(crate) fn amend(&mut self, later: Self) {
        self.system = later.system.or(self.system.take());
        self.model = later.model.or(self.model.take());
        later.tools.into_iter().for_each(|tools| self.narrow(tools));
    }

    /// The role of this one's sub-agent `name`.
    pub(super) fn below(&self, name: &str) -> Self {
        let path = match &self.path {
            Some(path) => format!("{path}{SEPARATOR}{name}"),
            None => name.to_owned(),
        };
        Self { tools: self.tools.clone(), path: Some(path), ..Self::default() }
    }
}

impl Worker {
    /// The worker for `role`. It shares its breakers, queues and caches with this one.
    pub fn in_role(self: &Arc<Self>, role: &Role) -> Result<Arc<Self>, Stop> {
        if role.is_plain() {
            return Ok(Arc::clone(self));
        }
        let path = role.path.as_deref();
        let agent = self.at(path).ok_or_else(|| {
            Stop::Diverged(format!("there is no sub-agent `{}`", path.unwrap_or_default()))
        })?;
        let mut worker = Self { path: role.path.clone(), ..agent.clone() };
        if let Some(system) = &role.system {
            worker.system = Some(worker.instructions(system));
        }
        if let Some(model) = &role.model {
            let chain = worker.choices.get(model).ok_or_else(|| {
                let known = Vec::from_iter(worker.choices.keys().map(String::as_str)).join("`, `");
                let why = format!("the agent has no model `{model}`, only `{known}`");
                Stop::Model(ToolError::new(Signal::Bug, why))
            })?;
            worker.models = Some(Arc::clone(chain));
        }
        if let Some(allowed) = &role.tools {
            // What the run's agent may not call, it may not have a sub-agent call either.
            let mut withheld: HashSet<_> = self.tools.given().tools().map(Tool::name).collect();
            allowed.iter().for_each(|name| _ = withheld.remove(name.as_str()));
            worker.all_tools = Some(worker.tools.clone());
            worker.tools = worker.tools.only(&|name| !withheld.contains(name));
            worker.definitions_with_pager = OnceLock::new();
        }
        Ok(Arc::new(worker))
    }

    /// The sub-agent that `path` leads to, or this worker if there is no path.
    pub(crate) fn at(&self, path: Option<&str>) -> Option<&Self> {
        let mut names = path.into_iter().flat_map(|path| path.split(SEPARATOR));
        names.try_fold(self, |worker, name| worker.sub_agents.get(name).map(Arc::as_ref))
    }

    /// This worker and those of its sub-agents at any depth.
    pub(crate) fn team(&self) -> Vec<&Self> {
        let (mut team, mut seen, mut next) = (vec![self], HashSet::new(), 0);
        while let Some(&worker) = team.get(next) {
            let members = worker.sub_agents.values().filter(|sub| seen.insert(Arc::as_ptr(sub)));
            team.extend(members.map(Arc::as_ref));
            next += 1;
        }
        team
    }
}

/// The maker of a request.
#[derive(Clone, Debug)]
pub struct Actor {
    /// How it differs from the run's agent.
    pub role: Role,
    /// What does its work.
    pub worker: Arc<Worker>,
    /// The step that gave it its task, if it is a sub-agent.
    pub parent: Option<u64>,
    pub(crate) span: ActorSpan,
}
