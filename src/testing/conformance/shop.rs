//! Tools that note each time they run.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::store::Error;
use crate::testing::lock;
use crate::{
    Context, Effect, Journal, Run, Runner, Signal, Tool, ToolBuilder, ToolError, Toolbox, Undo,
};

#[derive(Clone, Default)]
pub(super) struct Shop(Arc<Mutex<Vec<String>>>);

impl Shop {
    pub(super) fn runner(&self, journal: &Journal) -> Result<Runner, Error> {
        let shop = self.clone();
        let undo = move |arguments: Value, _: Context, _: Undo<String>| {
            shop.note("undo", &arguments);
            async { Ok(()) }
        };
        let tools = [
            self.tool("look").effect(Effect::Read).build()?,
            self.tool("charge").key(["order"]).compensate(undo).build()?,
            self.tool("mail").build()?,
            self.tool("refund").approval().build()?,
        ];
        Ok(Runner::new(Toolbox::new(tools)?).with_journal(journal.clone()))
    }

    /// Starts or resumes a run in the scope of its first word.
    pub(super) async fn start(&self, journal: &Journal, id: &str) -> Result<Run, Error> {
        let scope = id.split(' ').next().unwrap_or(id);
        Ok(self.runner(journal)?.start().id(id).scope(scope).await?)
    }

    /// The order `lost` gets no answer.
    fn tool(&self, name: &'static str) -> ToolBuilder {
        let shop = self.clone();
        let function = move |arguments: Value, _| {
            let call = shop.note(name, &arguments);
            let lost = || ToolError::new(Signal::Timeout, "no answer");
            std::future::ready((arguments["order"] != "lost").then_some(call).ok_or_else(lost))
        };
        let schema = json!({
            "type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"],
        });
        Tool::builder(name, "Notes the call.", function).schema(schema).effect(Effect::Write)
    }

    fn note(&self, name: &str, arguments: &Value) -> String {
        let call = format!("{name} {}", arguments["order"].as_str().unwrap_or_default());
        lock(&self.0).push(call.clone());
        call
    }

    pub(super) fn calls(&self) -> Vec<String> {
        lock(&self.0).clone()
    }
}

pub(super) fn order(order: impl ToString) -> String {
    json!({"order": order.to_string()}).to_string()
}

/// Makes a call that has to succeed, and returns its result.
pub(super) async fn call(run: &Run, tool: &str, name: impl ToString) -> Result<String, Error> {
    let outcome = run.call(tool, &order(name)).await?;
    match outcome.is_success() {
        true => Ok(outcome.into_text()),
        false => Err(format!("`{tool}` failed: {}", outcome.text()).into()),
    }
}
