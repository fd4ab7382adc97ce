//! The tools, the agent and the workflow that every host runs.
//!
//! Both follow a plan such as `quote a, quote b; charge a`, which has two turns, and answer with the
//! results of its calls, one on each line.

use std::net::SocketAddr;
use std::time::Duration;

use resilience::adaptive::Routing;
use resilience::model::{self, Message, Model, Reply};
use resilience::{
    Agent, AgentBuilder, Context, Effect, Host, OnError, Run, Signal, Stop, Tool, ToolBuilder,
    ToolError, Toolbox, Undo, Verdict,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::service::{Request, Verb};

/// Every worker registers it.
pub(crate) const SECRET: &str = "sk-live-5b1e7d20c94f";

#[derive(Deserialize, JsonSchema)]
struct Item {
    item: String,
}

#[derive(Clone, Copy)]
pub(crate) struct Shop {
    pub(crate) service: SocketAddr,
}

/// Each call's tool and arguments. The item `SECRET` stands for the secret itself.
fn calls(turn: &str) -> impl Iterator<Item = (&str, String)> {
    let calls = turn.split(", ").filter_map(|call| call.split_once(' '));
    calls.map(|(tool, item)| (tool, json!({ "item": item.replace("SECRET", SECRET) }).to_string()))
}

pub(crate) async fn follow<H: Host>(run: &Run<H>, plan: String) -> Result<String, Stop> {
    let mut results = Vec::new();
    for turn in plan.split("; ") {
        match turn {
            "nap" => run.sleep(Duration::from_millis(300)).await?,
            "panic" => panic!("the plan has a bug"),
            _ => {}
        }
        let calls = calls(turn).map(async |(tool, arguments)| run.call(tool, &arguments).await);
        for outcome in run.join_all(calls).await {
            results.push(outcome?.into_text());
        }
    }
    Ok(results.join("\n"))
}

impl Model for Shop {
    fn name(&self) -> &str {
        "planner"
    }

    async fn complete(&self, request: model::Request<'_>) -> Result<Reply, ToolError> {
        let (mut plan, mut turns, mut results) = ("", 0, Vec::new());
        for message in request.messages {
            match message {
                Message::User { text, .. } => (plan, turns, results) = (text, 0, Vec::new()),
                Message::Assistant(_) => turns += 1,
                Message::Tool(result) => results.push(result.text.as_str()),
            }
        }
        self.send(Verb::Read, format!("model {turns}"), &Context::default()).await?;
        Ok(match plan.split("; ").nth(turns) {
            Some(turn) => {
                calls(turn).fold(Reply::default(), |reply, (tool, json)| reply.and_call(tool, json))
            }
            // The end of each says whether it was cut.
            None => {
                Reply::text(results.iter().map(|text| ending(text)).collect::<Vec<_>>().join("\n"))
            }
        })
    }
}

fn ending(text: &str) -> &str {
    &text[text.len().saturating_sub(300)..]
}

impl Shop {
    pub(crate) fn agent(self) -> AgentBuilder {
        Agent::builder(self)
            .tools(self.tools())
            .retry(0)
            .cooldown(Duration::ZERO)
            .max_steps(5000)
            .max_tool_calls(5000)
    }

    pub(crate) fn tools(self) -> Toolbox {
        let read = move |Item { item }, context: Context| async move {
            self.send(Verb::Read, format!("quote {item}"), &context).await?;
            Ok::<_, ToolError>(format!("quoted {item}"))
        };
        let reveal = async |_: Item, context: Context| {
            Ok::<_, ToolError>(format!(
                "{} has the key {SECRET}",
                context.data::<String>().map_or("", String::as_str)
            ))
        };
        let abort =
            async |_: Item, _| Err::<(), _>(ToolError::new(Signal::Rejected, "out of stock"));
        let block = async |_: Item, _| {
            std::thread::sleep(Duration::from_secs(5));
            Ok::<_, ToolError>("unblocked".to_owned())
        };
        let tools = [
            Tool::builder("block", "Blocks its thread.", block),
            Tool::builder("quote", "Reads.", read).effect(Effect::Read),
            Tool::builder("reveal", "Returns a secret.", reveal).effect(Effect::Read),
            Tool::builder("abort", "Fails for good.", abort)
                .effect(Effect::Read)
                .on_error(|_| OnError::Fail),
            self.checked("post"),
            self.checked("charge").key(["item"]),
            self.checked("refund").approval(),
            self.checked("credit")
                .approval_if(async |Item { item }, _| Ok(item.starts_with("large"))),
            self.checked("offer").approval().approval_expires(Duration::from_secs(5)),
            self.checked("hurry").timeout(Duration::from_secs(1)).retry(1),
            // Nobody can look these up, or undo them.
            self.write("notify").key(["item"]),
            self.write("wire").key(["item"]).timeout(Duration::from_secs(1)),
            self.checked("ship")
                .fallback(self.checked("courier").build().unwrap())
                .route(Routing::Latency),
            self.export("export"),
            self.export("summarise").max_output(10),
        ];
        Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap()
    }

    fn write(self, name: &'static str) -> ToolBuilder {
        let write = move |Item { item }, context: Context| async move {
            self.send(Verb::Apply, format!("{name} {item}"), &context).await?;
            Ok::<_, ToolError>(format!("did {name} {item}"))
        };
        Tool::builder(name, "Writes.", write).effect(Effect::Write)
    }

    /// A write with `verify` and a compensation, which has a `verify` too.
    fn checked(self, name: &'static str) -> ToolBuilder {
        self.write(name)
            .settle(Duration::from_secs(1))
            .verify(move |Item { item }, context: Context| async move {
                let happened = self.send(Verb::Find, format!("{name} {item}"), &context).await?;
                Ok(Verdict::from(happened.then(|| format!("did {name} {item}"))))
            })
            .compensate(move |Item { item }, context: Context, _: Undo<String>| async move {
                self.send(Verb::Apply, format!("undo {name} {item}"), &context).await.map(drop)
            })
            .verify_compensation(move |Item { item }, context: Context| async move {
                let happened =
                    self.send(Verb::Find, format!("undo {name} {item}"), &context).await?;
                Ok(Verdict::from(happened.then_some(())))
            })
    }

    /// A write whose result has as many bytes as its item says.
    fn export(self, name: &'static str) -> ToolBuilder {
        let export = move |Item { item }, context: Context| async move {
            self.send(Verb::Apply, format!("{name} {item}"), &context).await?;
            Ok::<_, ToolError>("x".repeat(item.parse().unwrap()))
        };
        Tool::builder(name, "Writes, and says much.", export).effect(Effect::Write)
    }

    async fn send(self, verb: Verb, entry: String, context: &Context) -> Result<bool, ToolError> {
        let run = context.run_id().unwrap_or_default().to_owned();
        Request { verb, run, entry, process: std::process::id() }.send(self.service).await
    }
}
