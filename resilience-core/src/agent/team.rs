//! Makes tools of an agent's sub-agents, and checks that they can all work in one run.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use resilience_rules::Effect;
use serde::Serialize;
use serde_json::{Value, json};

use super::Agent;
use super::output::Reader;
use super::task::{LastResort, Settings};
use crate::error::{Signal, ToolError};
use crate::run::Worker;
use crate::tool::{BuildError, Tool};
use crate::toolbox::Candidate;

/// How many levels of sub-agents an agent may have below it.
const DEEPEST: usize = 4;

/// The parameter in which a sub-agent gets its prompt.
pub(super) const TASK: &str = "task";

/// An agent as another one offers it to its model.
pub(super) struct Member {
    name: String,
    description: String,
    agent: Agent,
}

impl Member {
    pub(super) fn new<T: Serialize + 'static>(
        name: String,
        description: String,
        agent: Agent<T>,
    ) -> Self {
        Self { name, description, agent: agent.in_text() }
    }

    /// Its name, its schema and its effect. The run's logic does the work in place of the function.
    fn tool(&self) -> Result<Tool, BuildError> {
        let description = "The task, with all that is needed for it: the agent sees nothing else.";
        let schema = json!({
            "type": "object",
            "properties": {TASK: {"type": "string", "minLength": 1, "description": description}},
            "required": [TASK],
            "additionalProperties": false,
        });
        let unhosted = async |_: Value, _| {
            let why = "this worker takes it for a sub-agent, and the run's logic for a tool";
            Err::<(), _>(ToolError::new(Signal::Bug, why).refused())
        };
        let only_reads =
            self.agent.runner.tools().tools().all(|tool| tool.effect() == Effect::Read);
        let effect = if only_reads { Effect::Read } else { Effect::Write };
        Tool::builder(&self.name, &self.description, unhosted).schema(schema).effect(effect).build()
    }
}

/// Gives `worker` the tools and the workers of its sub-agents, and returns their logic.
pub(super) fn enlist(
    worker: &mut Worker,
    members: Vec<Member>,
) -> Result<BTreeMap<String, Agent>, BuildError> {
    if members.is_empty() {
        return Ok(BTreeMap::new());
    }
    let tools: Vec<_> = members.iter().map(Member::tool).collect::<Result<_, _>>()?;
    worker.tools = worker.tools.extended(&tools)?;
    let mut problems = Vec::new();
    for Member { name, agent, .. } in &members {
        let mut member = Worker::clone(agent.worker());
        member.name.get_or_insert_with(|| name.clone());
        if depth(&member) >= DEEPEST {
            problems.push(format!("with `{name}`, sub-agents are nested more than {DEEPEST} deep"));
        }
        worker.sub_agents.insert(name.clone(), Arc::new(member));
    }
    problems.extend(clashes(worker));
    BuildError::if_any(problems)?;
    Ok(members.into_iter().map(|member| (member.name, member.agent)).collect())
}

fn depth(worker: &Worker) -> usize {
    worker.sub_agents.values().map(|member| depth(member) + 1).max().unwrap_or(0)
}

/// Keys and doubts go by a tool's name, so one tool could be answered with the result of its namesake.
fn clashes(worker: &Worker) -> Vec<String> {
    let (mut first, mut clashes) = (HashMap::new(), BTreeMap::new());
    let is_gated = |tool: &&Candidate| !tool.is_harmless || !tool.options.key.is_empty();
    for (index, member) in worker.team().into_iter().enumerate() {
        let tools = member.tools.0.chains.iter().flat_map(|chain| chain.candidates());
        let is_function = |tool: &&Candidate| !member.sub_agents.contains_key(tool.name());
        for tool in tools.filter(is_function).filter(is_gated) {
            let identity = (tool.spec().function.code, tool.spec().parameters.schema());
            let (owner, known) = *first.entry(tool.name()).or_insert((index, identity));
            if owner != index && known != identity {
                let why = "would share their keys and doubts; give one of them another `name`";
                let name = tool.name();
                clashes.insert(
                    name,
                    format!("two agents have different tools named `{name}`, which {why}"),
                );
            }
        }
    }
    clashes.into_values().collect()
}

impl<T: Serialize + 'static> Agent<T> {
    /// The same agent, with its output as the text that a model reads.
    fn in_text(self) -> Agent {
        let Self { runner, settings } = self;
        let (reading, resorting) = (Arc::clone(&settings), Arc::clone(&settings));
        let reader = Reader::Other(Box::new(move |text, limits| {
            let (output, judged) = reading.reader.read(text, limits)?;
            Ok((as_text(&output)?, judged))
        }));
        let last_resort: LastResort<String> = Box::new(move |stopped| {
            let output = resorting.last_resort.as_ref().map(|answer| as_text(&answer(stopped)));
            output.and_then(Result::ok).unwrap_or_default()
        });
        let settings = Settings {
            stories: Default::default(),
            limits: settings.limits.clone(),
            input_guardrails: settings.input_guardrails.clone(),
            output_guardrails: settings.output_guardrails.clone(),
            sub_agents: settings.sub_agents.clone(),
            reader,
            last_resort: settings.last_resort.is_some().then_some(last_resort),
        };
        Agent { runner, settings: Arc::new(settings) }
    }
}

/// A string as it is, and anything else as JSON.
fn as_text(output: &impl Serialize) -> Result<String, String> {
    let json = serde_json::to_string(output).map_err(|error| error.to_string())?;
    Ok(serde_json::from_str(&json).unwrap_or(json))
}
