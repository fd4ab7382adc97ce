//! The process that gets killed. It knows nothing of that, and always runs the same code.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use resilience::model::{self, Message, Model, Reply};
use resilience::{
    Agent, Context, Effect, Journal, OnError, Report, Runner, Signal, Stop, Tool, ToolBuilder,
    ToolError, Toolbox, Undo, Verdict,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::service::{BAD_ROWS, Entry, LATENESS, Request};

/// The environment variable that holds the child's [`Orders`].
pub(crate) const ORDERS: &str = "CRASH_ORDERS";

pub(crate) const NEW_ROWS: &str = "new rows";

const SETTLE: Duration = LATENESS.saturating_add(Duration::from_millis(50));

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub(crate) journal: PathBuf,
    pub(crate) service: SocketAddr,
    pub(crate) script: Script,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Script {
    pub(crate) is_agent: bool,
    /// Whether it ends in a write that fails halfway, and so in a rollback.
    pub(crate) aborts: bool,
    pub(crate) protection: Protection,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Protection {
    Full,
    /// The journal dies with the process.
    MemoryJournal,
    /// `verify` denies every write without looking.
    DoubtsRepeated,
    /// `verify` confirms every write without looking.
    DoubtsTrusted,
}

/// How the run ended, as its process saw it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ending {
    pub(crate) stop: Option<Stop>,
    pub(crate) report: Report,
}

#[derive(Deserialize, JsonSchema)]
struct Item {
    item: String,
}

pub(crate) async fn live(Orders { journal, service, script }: Orders) {
    let journal = match script.protection {
        Protection::MemoryJournal => Journal::default(),
        _ => resilience::sqlite::open(journal).await.unwrap(),
    };
    let client = Client { service, script };
    let ending =
        if script.is_agent { client.agent(journal).await } else { client.workflow(journal).await };
    Request::End(ending).send::<()>(service).await;
}

#[derive(Clone, Copy)]
struct Client {
    service: SocketAddr,
    script: Script,
}

impl Client {
    /// The calls of the run, turn by turn.
    fn turns(self) -> Vec<Vec<(&'static str, String)>> {
        let mut turns = vec![
            vec![("quote", "first")],
            vec![("reserve", "seat"), ("charge", "order")],
            // The key answers the second charge. The two posts are meant as two.
            vec![("post", "parcel"), ("charge", "order")],
            vec![("post", "parcel")],
            vec![("replace", NEW_ROWS), ("quote", "second"), ("notify", "customer")],
        ];
        if self.script.aborts {
            turns.push(vec![("replace", BAD_ROWS)]);
        }
        let call = |(tool, item)| (tool, json!({ "item": item }).to_string());
        turns.into_iter().map(|calls| calls.into_iter().map(call).collect()).collect()
    }

    async fn workflow(self, journal: Journal) -> Ending {
        let runner = Runner::new(self.tools()).with_journal(journal);
        let run = runner.start().id("run").await.unwrap();
        for (number, calls) in self.turns().into_iter().enumerate() {
            // Where a step fails, the run has been rolled back, as the next call finds too.
            _ = run.step("plan", self.read(format!("plan {number}"))).await;
            for (tool, arguments) in calls {
                if let Err(stop) = run.call(tool, &arguments).await {
                    return Ending { stop: Some(stop), report: run.report().await.unwrap() };
                }
            }
        }
        Ending { stop: None, report: run.finish().await.unwrap() }
    }

    async fn agent(self, journal: Journal) -> Ending {
        let agent = Agent::builder(self).tools(self.tools()).journal(journal).build().unwrap();
        match agent.run("Fulfil the order.").id("run").await {
            Ok(answer) => Ending { stop: None, report: answer.report },
            Err(end) => Ending { stop: Some(end.reason.clone()), report: end.report.clone() },
        }
    }

    fn tools(self) -> Toolbox {
        let quote = Tool::builder("quote", "Reads.", move |Item { item }, _| self.read(item));
        let checked = |name| self.checks_undo(name, self.checks(name, self.write(name)));
        let tools = [
            quote.effect(Effect::Read),
            self.checks_undo("reserve", self.write("reserve").effect(Effect::Idempotent)),
            checked("charge").key(["item"]),
            checked("post"),
            self.checks_undo("replace", self.checks("replace", self.replace())),
            // Nobody can look this one up, nor its compensation.
            self.write("notify"),
        ];
        Toolbox::new(tools.map(|tool| tool.build().unwrap())).unwrap()
    }

    fn write(self, name: &'static str) -> ToolBuilder {
        Tool::builder(name, "Writes.", move |_: Item, context| {
            self.apply(name.into(), context, None)
        })
        .effect(Effect::Write)
        .settle(SETTLE)
        .compensate(move |_: Item, context, _: Undo<()>| self.apply(undo(name), context, None))
    }

    fn replace(self) -> ToolBuilder {
        let replace = move |Item { item }, context: Context| async move {
            context.snapshot(&Request::Rows.send::<String>(self.service).await).await?;
            self.apply("clear".into(), context.clone(), Some(String::new())).await?;
            self.apply("replace".into(), context, Some(item)).await
        };
        let restore = move |_: Item, context, write: Undo<()>| async move {
            self.apply(undo("replace"), context, write.snapshot()?).await
        };
        Tool::builder("replace", "Clears the table, then fills it.", replace)
            .effect(Effect::Write)
            .settle(SETTLE)
            .compensate(restore)
            .on_error(|_| OnError::Fail)
    }

    fn checks(self, name: &'static str, tool: ToolBuilder) -> ToolBuilder {
        tool.verify(move |_: Item, context| self.find(name.into(), context))
    }

    fn checks_undo(self, name: &'static str, tool: ToolBuilder) -> ToolBuilder {
        tool.verify_compensation(move |_: Item, context| self.find(undo(name), context))
    }

    async fn read(self, label: String) -> Result<String, ToolError> {
        Ok(Request::Read(label).send(self.service).await)
    }

    async fn apply(
        self,
        name: String,
        context: Context,
        rows: Option<String>,
    ) -> Result<(), ToolError> {
        let entry = Entry { name, key: context.idempotency_key().to_owned(), rows };
        let is_accepted: bool = Request::Apply(entry).send(self.service).await;
        is_accepted.then_some(()).ok_or_else(|| ToolError::new(Signal::Rejected, "bad rows"))
    }

    async fn find(self, name: String, context: Context) -> Result<Verdict<()>, ToolError> {
        let happened = match self.script.protection {
            Protection::DoubtsRepeated => false,
            Protection::DoubtsTrusted => true,
            _ => Request::Find(name, context.idempotency_key().to_owned()).send(self.service).await,
        };
        Ok(happened.then_some(()).into())
    }
}

fn undo(name: &str) -> String {
    format!("undo {name}")
}

impl Model for Client {
    fn name(&self) -> &str {
        "scripted"
    }

    async fn complete(&self, request: model::Request<'_>) -> Result<Reply, ToolError> {
        let is_reply = |message: &&Message| matches!(message, Message::Assistant(_));
        let number = request.messages.iter().filter(is_reply).count();
        self.read(format!("model {number}")).await?;
        let calls = self.turns().into_iter().nth(number).into_iter().flatten();
        Ok(calls.fold(Reply::text("Very well."), |reply, (tool, json)| reply.and_call(tool, json)))
    }
}
