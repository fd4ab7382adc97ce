//! `verify` and `compensate` as calls of other tools.

use std::sync::Arc;

use serde_json::Value;

use super::config::{Field, Hook, Mistake, Place, Reading, Template, suggest};
use super::remote::{Arguments, Remote};
use super::verdict::data_of;
use super::wire::convert;
use crate::mcp::server::whole;
use crate::{Context, Output, Signal, ToolBuilder, ToolError, Undo, Verdict};

const KEY: &str = "idempotency_key";
const RESULT: &str = "result";

/// A hook whose tool has been found, and whose arguments have been checked against both tools.
pub(super) struct Bound {
    target: Arc<Remote>,
    arguments: Vec<Field>,
    reading: Reading,
    uses_key: bool,
}

impl Bound {
    pub(super) fn new(
        (option, place): (&str, &Place),
        hook: &Hook,
        write: &Remote,
        target: Arc<Remote>,
    ) -> Result<Self, Mistake> {
        let shared = target.parameters().filter(|name| write.parameters().any(|own| own == *name));
        let passed_on = |name: &str| Field {
            name: name.to_owned(),
            value: Template::reference(name),
            place: place.clone(),
        };
        let arguments = hook.arguments.clone().unwrap_or_else(|| shared.map(passed_on).collect());
        let (tool, is_open) = (&hook.tool, target.parameters().next().is_none());
        for Field { name, place, .. } in arguments.iter().filter(|_| !is_open) {
            if target.parameters().all(|known| known != name) {
                let cure = suggest(name, target.parameters());
                return Err(place.mistake(format!("`{tool}` has no parameter `{name}`; {cure}")));
            }
        }
        if let Some(name) = target.required().find(|name| arguments.iter().all(|a| a.name != *name))
        {
            let cure = format!(r#"give it, as in `arguments = {{ {name} = "{{...}}" }}`"#);
            return Err(place.mistake(format!("`{tool}` needs `{name}`; {cure}")));
        }

        let Reading { matching, present, absent, .. } = &hook.reading;
        let known =
            write.parameters().chain([KEY]).chain((option == "compensate").then_some(RESULT));
        let mut roots = Vec::new();
        for field in arguments.iter().chain(matching).chain(present).chain(absent) {
            for path in field.value.references() {
                let root = path.split('.').next().unwrap_or_default().to_owned();
                if known.clone().all(|name| name != root) {
                    let (write, cure) = (write.offered_name(), suggest(&root, known));
                    return Err(field.place.mistake(format!("`{write}` has no `{root}`; {cure}")));
                }
                roots.push(root);
            }
        }
        if roots.is_empty() && option != "compensate" {
            return Err(place.mistake(format!(
                "`{tool}` is told nothing of the call, so it would find any other too; \
                 state `arguments` or `matching`"
            )));
        }
        let uses_key =
            roots.iter().any(|root| root == KEY) && write.parameters().all(|own| own != KEY);
        Ok(Self { target, arguments, reading: hook.reading.clone(), uses_key })
    }

    pub(super) fn attach(self, option: &str, tool: ToolBuilder) -> ToolBuilder {
        let hook = Arc::new(self);
        if option == "compensate" {
            return tool.compensate(move |call, context, write| {
                Arc::clone(&hook).undo(call, context, write)
            });
        }
        let look_up = move |call, context| Arc::clone(&hook).look_up(call, context);
        if option == "verify" { tool.verify(look_up) } else { tool.verify_compensation(look_up) }
    }

    /// An optional argument that the write did not have is left out.
    fn arguments(&self, facts: &Value) -> Result<Arguments, ToolError> {
        let mut arguments = Arguments::new();
        for Field { name, value, .. } in &self.arguments {
            let is_passed_on = value.references() == [name.as_str()];
            match value.fill(facts) {
                Some(value) => _ = arguments.insert(name.clone(), value),
                None if is_passed_on && self.target.required().all(|needed| needed != name) => {}
                None => {
                    let why = format!("there is no value for the argument `{name}` of its hook");
                    return Err(ToolError::new(Signal::InvalidInput, why).refused());
                }
            }
        }
        Ok(arguments)
    }

    async fn look_up(
        self: Arc<Self>,
        mut facts: Value,
        context: Context,
    ) -> Result<Verdict<Value>, ToolError> {
        // A lookup that has read the key is believed without a comparison with earlier writes.
        if let Some(facts) = facts.as_object_mut().filter(|_| self.uses_key) {
            facts.insert(KEY.to_owned(), context.idempotency_key().into());
        }
        let answer = self.target.call(self.arguments(&facts)?, &context).await?;
        self.reading.judge(&answer, &facts)
    }

    async fn undo(
        self: Arc<Self>,
        mut facts: Arguments,
        context: Context,
        write: Undo<Value>,
    ) -> Result<(), ToolError> {
        facts.entry(KEY).or_insert_with(|| write.idempotency_key().into());
        if let Some(result) = write.result() {
            // One from `verify` or from a person is data already.
            let relayed = result.get("resilience/result").and_then(|result| convert(result).ok());
            let data = relayed.map_or_else(|| result.clone(), |result| data_of(&result));
            facts.insert(RESULT.to_owned(), data);
        }
        let arguments = self.arguments(&facts.into())?;
        let answer = self.target.call(arguments, &context).await?;
        whole(answer).map(|_: Output| ())
    }
}
