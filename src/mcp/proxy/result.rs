//! Puts back into a failed call's result what the client would have had from the server.

use rmcp::model::{CallToolResponse, CallToolResult, ServerResult};

use super::exchange::{Answer, Exchange};
use super::upstream::is_for_the_client;
use super::wire::scrubbed;
use crate::hide_secrets;

/// The most that the parts of a failure, other than its text, may take as JSON.
const MAX_PART_BYTES: usize = 100_000;

/// Unless a failure `is_final`, our feedback has more to say than the server, as of a fallback or a rollback.
pub(super) fn finish(response: CallToolResponse, is_final: bool) -> Answer {
    let CallToolResponse::Complete(mut result) = response else { return Ok(response.into()) };
    if result.is_error != Some(true) {
        return Ok(ServerResult::CallToolResult(result));
    }
    match Exchange::current().and_then(|exchange| exchange.take_last_word()) {
        Some(Ok(ServerResult::CallToolResult(failed))) => add_parts(&mut result, failed),
        Some(Ok(ServerResult::InputRequiredResult(asked))) => {
            return scrubbed(asked).map(ServerResult::InputRequiredResult);
        }
        Some(Err(mut error)) if is_final || is_for_the_client(error.code) => {
            error.message = hide_secrets(&error.message).into_owned().into();
            return Err(scrubbed(error)?);
        }
        _ => {}
    }
    Ok(ServerResult::CallToolResult(result))
}

/// A failure reaches us as text, which also says whether the write is in doubt.
fn add_parts(feedback: &mut CallToolResult, mut failed: CallToolResult) {
    failed.content.retain(|block| block.as_text().is_none());
    let json = serde_json::to_string(&failed).ok().filter(|json| json.len() <= MAX_PART_BYTES);
    let parts = json.and_then(|json| serde_json::from_str(&hide_secrets(&json)).ok());
    if let Some(CallToolResult { content, structured_content, meta, .. }) = parts {
        feedback.content.extend(content);
        (feedback.structured_content, feedback.meta) = (structured_content, meta);
    }
}
