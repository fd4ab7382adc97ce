//! Reads the token counts of both of OpenAI's protocols.

use resilience_core::model::Usage;
use serde_json::Value;

pub(super) fn read(tokens: &Value) -> Usage {
    // Each count has several spellings, and a gateway may send two of them.
    let count = |pointers: &[&str]| {
        pointers.iter().filter_map(|pointer| tokens.pointer(pointer)?.as_u64()).max().unwrap_or(0)
    };
    let input = count(&["/prompt_tokens", "/input_tokens"]);
    // Some servers count reasoning only in the total.
    let beyond_input = count(&["/total_tokens"]).saturating_sub(input);
    let mut usage =
        Usage::new(input, count(&["/completion_tokens", "/output_tokens"]).max(beyond_input));
    usage.cached_tokens = count(&[
        "/prompt_tokens_details/cached_tokens",
        "/input_tokens_details/cached_tokens",
        "/prompt_cache_hit_tokens",
        "/cache_read_input_tokens",
    ]);
    usage.cache_write_tokens = count(&[
        "/prompt_tokens_details/cache_write_tokens",
        "/input_tokens_details/cache_write_tokens",
        "/cache_creation_input_tokens",
    ]);
    usage.reasoning_tokens = count(&[
        "/completion_tokens_details/reasoning_tokens",
        "/output_tokens_details/reasoning_tokens",
    ]);
    usage
}
