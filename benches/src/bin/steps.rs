//! The cost of one agent step, early and late in a run: a scripted reply, and the call that it asks for.
//!
//! `cargo run --release -p resilience-bench --bin steps -- [ROW [CONTENDER]]`
//!
//! A step lasts from one request to the model until the next. `steps.py` times LangChain's.

use std::sync::mpsc::{Sender, channel};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use resilience::Agent;
use resilience::model::{Message, Reply, ScriptedModel};
use resilience_bench::peers::RigTool;
use resilience_bench::table;
use resilience_bench::timing::{self, Filter, median};
use resilience_bench::workloads::{self, Weather, Workload};
use rig_agent::bus::Bus;
use rig_core::completion::{AssistantContent, CompletionResponse, Usage};
use rig_core::effect::{self, EffectKind, FamilyDescriptor, HandlerDescriptor};
use rig_core::message::{self, Api, Origin, ToolCall, ToolFunction, UserContent};
use rig_core::serve::{self, Dispatch, Serve};
use rig_core::tool::tool_name;
use serde_json::Value;

/// The steps that are timed on each side of the one that a row names.
const SPREAD: usize = 5;
const TIME_PER_ROW: Duration = Duration::from_secs(5);
const MIN_RUNS: usize = 2;
const PROMPT: &str = "What is the weather everywhere?";
const ANSWER: &str = "It is dry.";

fn main() -> Result<()> {
    let filter = Filter::from_args()?;
    let runtime = timing::runtime()?;
    table::header(&["Time of a step", "resilience", "rig", "rig's over ours"]);
    for (row, step) in [("Step 10", 10), ("Step 1,000", 1000)] {
        if filter.wants_row(row) {
            let [ours, rig] = runtime.block_on(time_step(&filter, step))?;
            let [our_time, rig_time] = [ours, rig].map(|nanos| table::cell(nanos, table::time));
            table::row(row, [our_time, rig_time, table::ratio(rig, ours)]);
        }
    }
    Ok(())
}

/// Alternates between our runs and rig's, and gives the median of each.
async fn time_step(filter: &Filter, step: usize) -> Result<[Option<f64>; 2]> {
    let (mut ours, mut rig) = (Vec::new(), Vec::new());
    let (start, mut runs) = (Instant::now(), 0);
    while runs < MIN_RUNS || start.elapsed() < TIME_PER_ROW {
        if filter.wants_contender("resilience") {
            ours.extend(last_steps(step + SPREAD, run_ours).await?);
        }
        if filter.wants_contender("rig") {
            rig.extend(last_steps(step + SPREAD, run_rig).await?);
        }
        runs += 1;
    }
    Ok([ours, rig].map(median))
}

/// Runs an agent for so many steps, and gives the nanoseconds that its last ones took.
async fn last_steps(steps: usize, run: impl AsyncFn(Script) -> Result<String>) -> Result<Vec<f64>> {
    let (requests, times) = channel();
    let answer = run(Script { steps, requests }).await?;
    ensure!(answer == ANSWER, "the agent answered {answer:?}");
    let times: Vec<_> = times.try_iter().collect();
    ensure!(times.len() == steps + 1, "the model was asked {} times", times.len());
    let pairs = times.windows(2).rev().take(2 * SPREAD);
    Ok(pairs.map(|pair| (pair[1] - pair[0]).as_secs_f64() * 1e9).collect())
}

/// Asks for the weather in one city after another, and notes when it is asked.
struct Script {
    steps: usize,
    requests: Sender<Instant>,
}

impl Script {
    /// The arguments of the next call, or else the final answer.
    fn reply(&self, messages: usize, last_result: Option<&str>) -> Result<String, String> {
        let _ = self.requests.send(Instant::now());
        let step = messages / 2;
        let echoed = last_result.and_then(|text| text.strip_prefix("City ")?.parse().ok());
        if echoed != step.checked_sub(1) {
            Err(format!("After step {step} the result was {last_result:?}."))
        } else if step == self.steps {
            Err(ANSWER.to_owned())
        } else {
            Ok(format!(r#"{{"city":"City {step}","days":10,"unit":"fahrenheit"}}"#))
        }
    }
}

async fn run_ours(script: Script) -> Result<String> {
    let limit = u32::try_from(script.steps + 1)?;
    let model = ScriptedModel::from_fn(move |request| {
        let last_result = match request.messages.last() {
            Some(Message::Tool(result)) => Some(result.text.as_str()),
            _ => None,
        };
        let reply = script.reply(request.messages.len(), last_result);
        Ok(reply.map_or_else(Reply::text, |arguments| Reply::call(Weather::NAME, arguments)))
    });
    let tools = workloads::weather_toolbox();
    let agent =
        Agent::builder(model).tools(tools).max_steps(limit).max_tool_calls(limit).build()?;
    Ok(agent.run(PROMPT).await?.output)
}

/// The script serves rig's bus directly. rig's own mock would keep a copy of every request.
async fn run_rig(script: Script) -> Result<String> {
    let (limit, model) = (script.steps + 1, script.descriptor().key);
    let (dispatcher, registrar, mut driver) = Bus::channel();
    driver.register(model.clone(), script)?;
    let driver = tokio::spawn(driver);
    let agent = rig_agent::AgentBuilder::over_bus(dispatcher, registrar, "steps", model)
        .tool(RigTool::<Weather>::default())
        .default_max_turns(limit)
        .build();
    let response = agent.prompt(PROMPT).await;
    driver.abort();
    Ok(response?.output().to_owned())
}

impl Serve for Script {
    type Family = effect::family::Completion;

    fn descriptor(&self) -> HandlerDescriptor {
        let (model, capabilities) = ("script".into(), Default::default());
        let family = FamilyDescriptor::Completion { model, capabilities };
        HandlerDescriptor { key: effect::model_key("script"), family, layers: Vec::new() }
    }

    async fn serve(&self, kind: EffectKind, _: Dispatch) -> serve::Reply {
        let history = match &kind {
            EffectKind::Completion { request, .. } => request.chat_history.as_slice(),
            _ => &[],
        };
        let content = match self.reply(history.len(), history.last().and_then(result_in)) {
            Ok(arguments) => {
                let arguments: Value = serde_json::from_str(&arguments).unwrap_or_default();
                let function = ToolFunction::new(tool_name::<RigTool<Weather>>(), arguments);
                let id = format!("call_{}", history.len());
                AssistantContent::ToolCall(ToolCall::from_wire(id, function))
            }
            Err(answer) => AssistantContent::text(answer),
        };
        let origin = Origin::new(Api::from_static("script"), "script", "script");
        let response =
            CompletionResponse::new(vec![content], Usage::default(), origin, Value::Null);
        serve::Reply::Outcome(Ok(effect::Outcome::Completion(response)))
    }
}

fn result_in(message: &message::Message) -> Option<&str> {
    let message::Message::User { content, .. } = message else { return None };
    let UserContent::ToolResult(result) = content.first()? else { return None };
    result.content.first()?.as_text()
}
