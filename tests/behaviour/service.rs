//! A service that misbehaves to order, and remembers what really happened.

use std::collections::VecDeque;
use std::future::pending;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use resilience::{
    Context, Effect, Run, Runner, Signal, Tool, ToolBuilder, ToolError, Toolbox, Undo, Verdict,
};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

pub(crate) const A: &str = r#"{"id": "a", "amount": 1}"#;
pub(crate) const A_REWORDED: &str = r#"{"id": "a", "amount": 2}"#;
pub(crate) const B: &str = r#"{"id": "b", "amount": 1}"#;

pub(crate) fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub(crate) fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

pub(crate) fn http(status: u16) -> ToolError {
    ToolError::from_http(status, &http::HeaderMap::new(), "")
}

/// A 503 that proves a refusal.
pub(crate) fn overloaded() -> ToolError {
    ToolError::from_http(503, &http::HeaderMap::new(), r#"{"error": {"type": "overloaded_error"}}"#)
}

pub(crate) fn error(signal: Signal) -> ToolError {
    ToolError::new(signal, "the cause")
}

#[derive(Clone)]
pub(crate) enum Act {
    Succeed,
    /// Succeeds after this long.
    Take(Duration),
    /// Fails without effect.
    Fail(ToolError),
    /// Takes effect, then fails.
    CommitAndFail(ToolError),
    Hang,
    CommitAndHang,
    /// Never answers, and takes effect this much later.
    LandLate(Duration),
    Panic,
}

#[derive(Clone, Default)]
pub(crate) struct Service(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    script: VecDeque<Act>,
    afterwards: Option<Act>,
    requests: Vec<(Instant, String)>,
    effects: Vec<Value>,
    undone: Vec<Value>,
    lookups: usize,
}

impl Service {
    /// Acts as told, and then succeeds.
    pub(crate) fn new(script: impl IntoIterator<Item = Act>) -> Self {
        Self(Arc::new(Mutex::new(State {
            script: script.into_iter().collect(),
            ..State::default()
        })))
    }

    pub(crate) fn always(act: Act) -> Self {
        let service = Self::default();
        service.switch_to(act);
        service
    }

    pub(crate) fn switch_to(&self, act: Act) {
        self.state().afterwards = Some(act);
    }

    fn state(&self) -> std::sync::MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }

    pub(crate) fn requests(&self) -> usize {
        self.state().requests.len()
    }

    /// The times between the starts of the requests.
    pub(crate) fn gaps(&self) -> Vec<Duration> {
        self.state().requests.windows(2).map(|pair| pair[1].0 - pair[0].0).collect()
    }

    pub(crate) fn idempotency_keys(&self) -> Vec<String> {
        self.state().requests.iter().map(|(_, key)| key.clone()).collect()
    }

    pub(crate) fn effects(&self) -> usize {
        self.state().effects.len()
    }

    /// The `id` of each write that was undone, in order.
    pub(crate) fn undone(&self) -> Vec<Value> {
        self.state().undone.clone()
    }

    pub(crate) fn lookups(&self) -> usize {
        self.state().lookups
    }

    fn commit(&self, arguments: Value) -> Value {
        let mut state = self.state();
        state.effects.push(arguments);
        json!({"receipt": state.effects.len()})
    }

    pub(crate) async fn serve(
        self,
        arguments: Value,
        context: Context,
    ) -> Result<Value, ToolError> {
        let act = {
            let mut state = self.state();
            state.requests.push((Instant::now(), context.idempotency_key().to_owned()));
            state.script.pop_front().or(state.afterwards.clone()).unwrap_or(Act::Succeed)
        };
        match act {
            Act::Succeed => return Ok(self.commit(arguments)),
            Act::Take(time) => {
                sleep(time).await;
                return Ok(self.commit(arguments));
            }
            Act::Fail(error) => return Err(error),
            Act::CommitAndFail(error) => {
                self.commit(arguments);
                return Err(error);
            }
            Act::Hang => {}
            Act::CommitAndHang => drop(self.commit(arguments)),
            Act::LandLate(delay) => drop(tokio::spawn(async move {
                sleep(delay).await;
                self.commit(arguments);
            })),
            Act::Panic => panic!("the service broke"),
        }
        pending().await
    }

    /// A tool with no options.
    pub(crate) fn tool(&self, name: &str) -> ToolBuilder {
        let service = self.clone();
        let properties = json!({"id": {"type": "string"}, "amount": {"type": "integer"}});
        Tool::builder(name, "Talks to the service.", move |arguments, context| {
            service.clone().serve(arguments, context)
        })
        .schema(json!({"type": "object", "properties": properties, "required": ["id"]}))
    }

    pub(crate) fn read(&self, name: &str) -> ToolBuilder {
        self.tool(name).effect(Effect::Read)
    }

    /// A write named `charge` with a timeout of one second.
    pub(crate) fn write(&self) -> ToolBuilder {
        self.tool("charge").effect(Effect::Write).timeout(secs(1))
    }

    /// The same with a `verify` that tells the truth.
    pub(crate) fn verified(&self) -> ToolBuilder {
        let service = self.clone();
        self.write().verify(move |arguments: Value, _| {
            let mut state = service.state();
            state.lookups += 1;
            let found = state.effects.iter().position(|effect| *effect == arguments);
            async move { Ok(Verdict::from(found.map(|index| json!({"receipt": index + 1})))) }
        })
    }

    /// Adds a compensation that succeeds.
    pub(crate) fn undoable(&self, tool: ToolBuilder) -> ToolBuilder {
        let service = self.clone();
        tool.compensate(move |arguments: Value, _, _: Undo<Value>| {
            service.state().undone.push(arguments["id"].clone());
            async { Ok(()) }
        })
    }
}

pub(crate) fn toolbox(tools: impl IntoIterator<Item = ToolBuilder>) -> Toolbox {
    Toolbox::new(tools.into_iter().map(|tool| tool.build().unwrap())).unwrap()
}

pub(crate) async fn run_with(tools: impl IntoIterator<Item = ToolBuilder>) -> Run {
    Runner::new(toolbox(tools)).start().await.unwrap()
}
