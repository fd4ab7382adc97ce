//! What a tool cannot do by itself in rig: end the prompt, and answer calls that never reach it.

use resilience_core::arguments::{Limits, Names, Parameters};
use rig_agent::agent::{
    AgentHook, HookContext, InvalidToolCallAction, InvalidToolCallContext, InvalidToolCallReason,
    OutcomeAction, OutcomeEvent,
};

use crate::{Toolbox, scrub_secrets};

/// The code of an error after which the model must not go on.
pub(super) const ENDS_PROMPT: &str = "resilience.stop";

pub(super) struct Hook(pub(super) Toolbox);

impl AgentHook for Hook {
    async fn on_outcome(&self, _: &HookContext, event: OutcomeEvent<'_>) -> OutcomeAction {
        match event.tool_result().and_then(|result| result.error()) {
            Some(error) if error.code() == Some(ENDS_PROMPT) => {
                OutcomeAction::stop(error.message())
            }
            _ => OutcomeAction::Proceed,
        }
    }

    async fn on_invalid_tool_call(
        &self,
        _: &HookContext,
        call: &InvalidToolCallContext,
    ) -> Option<InvalidToolCallAction> {
        match call.reason {
            InvalidToolCallReason::UnknownTool => answer_unknown_name(call),
            InvalidToolCallReason::MalformedArguments { .. } => self.answer_malformed(call),
            _ => None,
        }
    }
}

impl Hook {
    /// Even a call that could be repaired is only answered: rig cannot be handed the repair, and to
    /// run it from here would pass by the hooks that the application has put before its tools.
    fn answer_malformed(&self, call: &InvalidToolCallContext) -> Option<InvalidToolCallAction> {
        let tool = self.0.definitions().iter().find(|tool| tool.name == call.tool_name)?;
        let parameters = Parameters::from_schema(tool.schema.clone()).ok()?;
        let read = parameters.read(call.args.as_deref()?, &Limits::default(), true, |_| Ok(()));
        Some(InvalidToolCallAction::retry(match &read {
            Ok(_) => {
                "The call was not run. Send its arguments again as one strict JSON object.".into()
            }
            Err(refusal) => scrub_secrets(&refusal.feedback),
        }))
    }
}

/// Left to itself, rig fails the whole prompt.
fn answer_unknown_name(call: &InvalidToolCallContext) -> Option<InvalidToolCallAction> {
    let allowed = Some(&call.allowed_tools).filter(|allowed| !allowed.is_empty())?;
    Some(match Names::new(allowed.clone()).resolve(&call.tool_name, &Limits::default()) {
        Ok((index, _)) => InvalidToolCallAction::repair(&allowed[index]),
        Err(refusal) => InvalidToolCallAction::skip(scrub_secrets(&refusal.feedback)),
    })
}
