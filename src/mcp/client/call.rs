//! One attempt at a mounted tool.

use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CallToolResult, ClientRequest, GetMeta, ServerResult,
};
use serde_json::{Map, Value};

use super::link::{Harmless, Link};
use super::result;
use crate::{Context, Signal, ToolError};

/// The entry of a call's `_meta` that holds [`Context::idempotency_key`].
pub(in crate::mcp) const IDEMPOTENCY_KEY: &str = "resilience/idempotencyKey";

/// How often, and how soon, a call is made again for a server that says it is not done yet.
const MAX_ROUNDS: usize = 10;
const ROUND_PAUSE: Duration = Duration::from_millis(250);

/// The `tools/call` of an attempt.
pub(in crate::mcp) fn request(call: CallToolRequestParams, context: &Context) -> ClientRequest {
    let mut call = CallToolRequest::new(call);
    if !context.is_write() {
        call.extensions.insert(Harmless);
    }
    let mut request = ClientRequest::CallToolRequest(call);
    let key = context.idempotency_key_in_passing();
    request.get_meta_mut().0.0.insert(IDEMPOTENCY_KEY.to_owned(), key.into());
    request
}

pub(super) async fn attempt(
    link: &Arc<Link>,
    name: String,
    arguments: Map<String, Value>,
    context: &Context,
) -> Result<CallToolResult, ToolError> {
    let mut call = CallToolRequestParams::new(name).with_arguments(arguments);
    for _ in 0..MAX_ROUNDS {
        let answer = link.send(request(call.clone(), context), context.deadline(), |_| ()).await;
        let asked = match answer.map_err(|failure| failure.error)? {
            ServerResult::InputRequiredResult(asked) => asked,
            answer => return result::parse(answer),
        };
        if asked.input_requests.is_some_and(|requests| !requests.is_empty()) {
            let why = "The tool has a question for the user, and this client cannot ask it.";
            return Err(ToolError::new(Signal::Rejected, why).refused());
        }
        // The server may be at work on it, so a failure of the next round proves nothing.
        context.committed();
        call.request_state = asked.request_state;
        tokio::time::sleep(ROUND_PAUSE).await;
    }
    Err(ToolError::new(Signal::Timeout, "the server kept putting its answer off"))
}
