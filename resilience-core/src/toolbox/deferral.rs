//! Keeps tools out of a request until the model searches for them.
//!
//! Providers put the tools before the conversation, so a list that grew would void the cached prefix,
//! and Claude's signed thinking with it. So the list is fixed: a search gives definitions in its
//! result, and a second tool, the dispatcher, calls any of them by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use resilience_rules::{Effect, Secrets};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::{Candidate, Inner, Toolbox};
use crate::arguments::Dialect;
use crate::error::{Signal, ToolError};
use crate::model::ToolCall;
use crate::tool::{BuildError, OnError, Tool, ToolBuilder};

const USUAL_RESULTS: usize = 5;
const MOST_RESULTS: usize = 20;

#[derive(Clone)]
pub(crate) struct Deferral {
    /// The toolbox without the two tools that follow.
    pub(crate) searched: Toolbox,
    pub(super) search: String,
    pub(crate) dispatcher: String,
    /// The tools that need no search.
    offered: Arc<BTreeSet<String>>,
}

impl Toolbox {
    /// A toolbox that offers a search in place of all tools but those in `offered`.
    pub(crate) fn deferring(&self, offered: BTreeSet<String>) -> Result<Self, BuildError> {
        let unknown = offered.iter().filter(|name| self.tools().all(|tool| tool.name() != *name));
        let problem =
            |name| format!("`always_offer` names `{name}`, which is no tool of this agent");
        BuildError::if_any(unknown.map(problem).collect())?;
        let (search, dispatcher) = (self.free_name("search_tools"), self.free_name("call_tool"));
        Deferral { searched: self.clone(), search, dispatcher, offered: offered.into() }.toolbox()
    }

    /// Turns a call of the dispatcher into the call that it stands for, so that everything else sees
    /// only that. One that cannot be read stays, and is refused with feedback like any other.
    pub(crate) fn dispatch(&self, call: &mut ToolCall) {
        let Some(deferral) = &self.0.deferral else { return };
        let is_dispatcher = |tool: &&Candidate| tool.name() == deferral.dispatcher;
        let Some(dispatcher) = self.find(&call.name).filter(is_dispatcher) else { return };
        let repaired = || {
            let accepted = dispatcher.read(&call.arguments, self.limits()).ok()?.ok()?;
            let inner = inner_call(&accepted.text)?;
            let is_strict = self.find(&inner.0).is_some_and(|it| it.options.repair == Some(false));
            (!is_strict).then_some(inner)
        };
        if let Some(inner) = inner_call(&call.arguments).or_else(repaired) {
            (call.name, call.arguments) = inner;
        }
    }
}

impl Deferral {
    pub(super) fn offers(&self, name: &str) -> bool {
        name == self.search || name == self.dispatcher || self.offered.contains(name)
    }

    /// The same search, over fewer tools.
    pub(super) fn over(&self, searched: Toolbox) -> Toolbox {
        // The same two tools have been built before, under the same defaults.
        Self { searched: searched.clone(), ..self.clone() }.toolbox().unwrap_or(searched)
    }

    fn toolbox(self) -> Result<Toolbox, BuildError> {
        if self.searched.tools().all(|tool| self.offers(tool.name())) {
            return Ok(self.searched);
        }
        let build =
            |tool: ToolBuilder| tool.effect(Effect::Read).on_error(|_| OnError::Recover).build();
        let added = [build(self.search_tool())?, build(self.dispatching_tool())?];
        let chains = self.searched.chains_with(&added)?;
        let finder = self.searched.0.finder.among(0..self.searched.tools().len());
        let inner = self.searched.0.with(chains, finder);
        Ok(Toolbox(Arc::new(Inner { deferral: Some(self), ..inner })))
    }

    fn search_tool(&self) -> ToolBuilder {
        let description = format!(
            "Find tools. You have many more than are listed here, so search before you say that \
             something cannot be done. It gives their definitions; call one with `{}`.",
            self.dispatcher
        );
        let schema = json!({
            "type": "object",
            "properties": {
                "query": {"type": "string", "minLength": 1, "description": "One thing to do, in a few words, or a tool's name."},
                "limit": {"type": "integer", "minimum": 1, "maximum": MOST_RESULTS, "description": format!("How many tools to give: {USUAL_RESULTS} by default.")},
            },
            "required": ["query"],
            "additionalProperties": false,
        });
        let (tools, dispatcher) = (self.searched.clone(), self.dispatcher.clone());
        let search = move |asked: Value, _| {
            let (tools, dispatcher) = (tools.clone(), dispatcher.clone());
            async move {
                let limit = asked["limit"].as_f64().map_or(USUAL_RESULTS, |limit| limit as usize);
                let query = asked["query"].as_str().unwrap_or_default();
                Ok(listing(&tools.search_by_meaning(query, limit).await, &dispatcher))
            }
        };
        // A definition reads the same as in a request's list, and the search has its own time limit.
        Tool::builder(&self.search, description, search)
            .schema(schema)
            .secrets(Secrets::Show)
            .timeout(None)
    }

    fn dispatching_tool(&self) -> ToolBuilder {
        let description = format!("Call a tool that `{}` has found.", self.search);
        let schema = json!({
            "type": "object",
            "properties": {
                "name": {"type": "string", "minLength": 1, "description": "The tool's name."},
                "arguments": {"type": "object", "additionalProperties": true, "description": "Its arguments, which have to fit its parameters."},
            },
            "required": ["name", "arguments"],
            "additionalProperties": false,
        });
        let undispatched = async |_: Value, _| {
            let why = "nothing was run: send exactly `name` and `arguments`, once, as valid JSON";
            Err::<(), _>(ToolError::new(Signal::InvalidInput, why).refused())
        };
        Tool::builder(&self.dispatcher, description, undispatched).schema(schema)
    }
}

/// The name and the arguments as they were written. Restricted dialects ask for those as JSON text.
fn inner_call(json: &str) -> Option<(String, String)> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Call<'a> {
        name: String,
        #[serde(borrow)]
        arguments: &'a RawValue,
    }
    let Call { name, arguments } = serde_json::from_str(json).ok()?;
    Some((
        name,
        serde_json::from_str(arguments.get()).unwrap_or_else(|_| arguments.get().to_owned()),
    ))
}

/// One line of JSON for each tool, so that no description can pass for another tool's.
fn listing(found: &[&Tool], dispatcher: &str) -> String {
    if found.is_empty() {
        return "No tool matches. Try other words.".to_owned();
    }
    let mut text = format!("Call one of these with `{dispatcher}`, or search with other words.");
    for tool in found {
        text.extend(["\n", &tool.definition().export(Dialect::OpenAi)["function"].to_string()]);
    }
    text
}
