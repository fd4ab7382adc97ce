//! The schema dialects of providers.

/// The part of JSON Schema that a provider takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI's chat completions, and compatible servers.
    OpenAi,
    /// OpenAI's chat completions with `strict: true`.
    OpenAiStrict,
    /// Anthropic's messages.
    Anthropic,
    /// The `parameters` of a Gemini function declaration.
    Gemini,
    /// The Model Context Protocol.
    Mcp,
}
