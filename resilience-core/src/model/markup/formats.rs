//! What models write around their reasoning and their calls.
//!
//! Tags go by their plain name: `<｜DSML｜invoke>`, `<minimax:invoke>` and `<invoke>` are all `invoke`,
//! and `<|tool▁sep|>` is `tool_sep`.

/// Reasoning: what opens it, and what closes it.
#[rustfmt::skip]
pub(super) const THOUGHTS: &[(&str, &str)] = &[
    ("<think>", "</think>"), ("<thinking>", "</thinking>"),
    ("<seed:think>", "</seed:think>"), ("<mm:think>", "</mm:think>"),
    ("[THINK]", "[/THINK]"), ("◁think▷", "◁/think▷"), ("<|channel>thought", "<channel|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|>"), ("<|START_THINKING|>", "<|END_THINKING|>"),
    ("<|channel|>analysis<|message|>", "<|end|>"),
];

/// The same, but only at the start of a reply. Further on, these may be part of a document.
#[rustfmt::skip]
pub(super) const LEADING_THOUGHTS: &[(&str, &str)] = &[
    ("<thought>", "</thought>"), ("<reasoning>", "</reasoning>"),
    // Harmony, from a server that drops special tokens.
    ("analysisWe ", "assistantfinal"), ("analysisThe ", "assistantfinal"), ("analysisUser ", "assistantfinal"),
];

/// Tokens that are left out of the text.
#[rustfmt::skip]
pub(super) const DEBRIS: &[&str] = &[
    "<|start|>assistant", "<|channel|>final", "<|constrain|>json", "<|message|>", "<|end|>", "<|return|>",
    "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|endoftext|>", "<end_of_turn>", "<｜end▁of▁sentence｜>",
    "<|START_RESPONSE|>", "<|END_RESPONSE|>",
    "<|begin_of_solution|>", "<|end_of_solution|>", "</tool_call>",
];

/// What stands around a result in the middle of a sentence.
pub(super) const BOX: (&str, &str) = ("<|begin_of_box|>", "<|end_of_box|>");

/// Words after a tag which show that it is being talked about.
pub(super) const MENTIONS: &[&str] = &[
    " is ", " and ", " or ", " tag", " token", " block", " marks ", " opens ", " means ", "...",
    "…", ": ",
];

/// Tags that open a call, or are part of one.
#[rustfmt::skip]
pub(super) const CALL_TAGS: &[&str] = &[
    "tool_call", "tool_calls", "toolcall", "tool_use", "tool_code", "function_call", "function_calls",
    "functioncall", "longcat_tool_call", "use_tool", "python_tag", "python_start", "start_action",
    "action_start", "tool_call_start", "tool_call_begin", "tool_calls_begin",
    "tool_calls_section_begin", "start_function_call", "arg_key",
];

/// Tags that open a call only if an offered tool follows, since other documents use them too.
pub(super) const COMMON_TAGS: &[&str] = &[
    "invoke",
    "function",
    "tool",
    "tools",
    "call",
    "calls",
    "action",
    "json",
    "response",
    "tool_name",
];

/// Text that opens a call whatever follows it.
#[rustfmt::skip]
pub(super) const CALL_MARKS: &[&str] = &[
    "<function=", "<parameter=", "<invoke name=", "<｜DSML｜", "<|DSML|", "<|channel|>commentary",
    "<|channel|>analysis to=", "<|open|>tools", "to=functions.", "commentary to=", "```tool_code",
    "```tool_call", "```tool_use", "```function_call", "print(default_api.", "call:default_api",
    "declaration:default_api", "functools[",
];

/// Text that opens a call if something like a call follows.
pub(super) const CALL_TOKENS: &[&str] = &["[TOOL_CALLS]", "[TOOL_CALL]", "[TOOL_REQUEST]"];

/// Text that opens a call if an offered tool follows.
pub(super) const CALL_LABELS: &[&str] =
    &["Action:", "[Calling tool:", "[Tool call:", "[tool_call:", "Tool call:", ">>>"];

/// What stands between the parts of calls and says nothing, besides the tags, tokens and labels above.
#[rustfmt::skip]
pub(super) const FILLERS: &[&str] = &[
    "[ARGS]", "[/TOOL_CALLS]", "[/TOOL_CALL]", "[END_TOOL_REQUEST]", "Action Input:", "functools", "print(",
    "to=", "call:", "assistant", "commentary", "analysis", "function", "json", "xml", "python",
    "tool_code", "tool_calls", "tool_call", "tool_use", "function_call", "`", ",", ";", ")", "]",
];

/// Tags that only group the parts of a call.
pub(super) const GROUP_TAGS: &[&str] =
    &["name", "parameters", "arguments", "args", "end_function_call", "s"];

/// Tags that hold one argument, and name it in an attribute.
pub(super) const ARGUMENT_TAGS: &[&str] = &["parameter", "param", "argument", "arg"];

/// What opens a result that the model has made up.
#[rustfmt::skip]
pub(super) const RESULT_TAGS: &[&str] = &[
    "tool_response", "tool_result", "tool_output", "tool_outputs_begin", "function_results",
    "function_result", "function_response", "observation",
];
pub(super) const RESULT_MARKS: &[&str] = &["Observation:", "[TOOL_RESULTS]", "```tool_output"];

/// The languages of a code block that may be a call. One in `python` is taken for a program.
pub(super) const CALL_LANGUAGES: &[&str] = &["", "json", "jsonc", "json5", "xml"];

/// What chat templates put before a tool's name.
pub(super) const NAMESPACES: &[&str] = &["functions.", "default_api.", "default_api:"];

/// The keys of a call in JSON: its tool, its arguments, a call or calls further in, and the rest.
pub(super) const NAME_KEYS: &[&str] =
    &["name", "tool", "tool_name", "function", "function_name", "action", "recipient_name"];
#[rustfmt::skip]
pub(super) const ARGUMENT_KEYS: &[&str] = &[
    "arguments", "parameters", "args", "params", "input", "action_input", "tool_input", "tool_args",
];
pub(super) const WRAPPER_KEYS: &[&str] =
    &["tool_calls", "tool_call", "function", "function_call", "functionCall", "tool_uses"];
pub(super) const IDLE_KEYS: &[&str] =
    &["type", "id", "index", "call_id", "tool_call_id", "thought"];
