"""A server on the official SDK with the tools, resources and prompts that the suite dictates.

Usage: conforming.py [PORT]
"""

import sys
import warnings
from typing import Any, TypeAlias

import anyio
import uvicorn
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ToolsListChanged,
)

Json = dict[str, Any]
Context: TypeAlias = ServerRequestContext[Any]
warnings.simplefilter("ignore")
bus = InMemorySubscriptionBus()

STRING = {"type": "string"}
IMAGE = {"type": "image", "data": "iVBORw0KGgo=", "mimeType": "image/png"}
SOUND = {"type": "audio", "data": "UklGRg==", "mimeType": "audio/wav"}


def text(words: str) -> Json:
    return {"type": "text", "text": words}


def document(uri: str) -> Json:
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Hi."}}


def fields(**properties: Json) -> Json:
    return {"type": "object", "properties": properties}


def form(**properties: Json) -> Json:
    params = {"message": "Please say.", "requestedSchema": fields(**properties)}
    return {"method": "elicitation/create", "params": params}


def choices(*values: str) -> list[Json]:
    return [{"const": value, "title": value.title()} for value in values]


MESSAGES = [{"role": "user", "content": text("Greet me.")}]
SAMPLE = {"method": "sampling/createMessage", "params": {"messages": MESSAGES, "maxTokens": 50}}
ROOTS = {"method": "roots/list", "params": {}}
NAME = form(name=STRING)
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}

FIXED = {
    "test_simple_text": [text("Some text.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [SOUND],
    "test_embedded_resource": [document("test://embedded")],
    "test_multiple_content_types": [text("Some text."), IMAGE, document("test://mixed")],
    "json_schema_2020_12_tool": [text("Fits.")],
    "in_a_region": [text("Done.")],
}

# What each tool asks, round by round.
QUESTIONS: dict[str, list[Json]] = {
    "test_sampling": [{"sample": SAMPLE}],
    "test_missing_capability": [{"sample": SAMPLE}],
    "test_elicitation": [{"user": form(username=STRING, email=STRING)}],
    "test_streaming_elicitation": [{"user": NAME}],
    "test_elicitation_sep1034_defaults": [
        {
            "user": form(
                name={"type": "string", "default": "John Doe"},
                age={"type": "integer", "default": 30},
                score={"type": "number", "default": 95.5},
                status={**STRING, "enum": ["active", "inactive", "pending"], "default": "active"},
                verified={"type": "boolean", "default": True},
            )
        }
    ],
    "test_elicitation_sep1330_enums": [
        {
            "user": form(
                untitledSingle=OPTIONS,
                titledSingle={"type": "string", "oneOf": choices("value1", "value2")},
                legacyEnum={"type": "string", "enum": ["opt1", "opt2"], "enumNames": ["A", "B"]},
                untitledMulti={"type": "array", "items": OPTIONS},
                titledMulti={"type": "array", "items": {"anyOf": choices("value1", "value2")}},
            )
        }
    ],
    "test_input_required_result_elicitation": [{"user_name": NAME}],
    "test_input_required_result_sampling": [{"capital_question": SAMPLE}],
    "test_input_required_result_list_roots": [{"client_roots": ROOTS}],
    "test_input_required_result_request_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_tampered_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_capabilities": [{"sample": SAMPLE}],
    "test_input_required_result_multi_round": [{"step1": NAME}, {"step2": form(color=STRING)}],
    "test_input_required_result_multiple_inputs": [
        {"user_name": NAME, "greeting": SAMPLE, "client_roots": ROOTS}
    ],
}

SCHEMAS = {
    "test_sampling": fields(prompt=STRING),
    "test_elicitation": fields(message=STRING),
    "in_a_region": fields(region={**STRING, "x-mcp-header": "Region"}),
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **fields(
            name=STRING,
            address={"$ref": "#/$defs/address"},
            contactMethod={**STRING, "enum": ["phone", "email"]},
            phone=STRING,
            email=STRING,
        ),
        "$defs": {"address": {"$anchor": "addressDef", **fields(street=STRING, city=STRING)}},
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}

tools = [*FIXED, *QUESTIONS, "test_error_handling", "test_tool_with_progress"]
tools += ["test_tool_with_logging", "test_logging_tool"]
tools += ["test_trigger_tool_change", "test_trigger_prompt_change"]

PROMPTS = ["test_simple_prompt", "test_prompt_with_arguments", "test_prompt_with_image"]
PROMPTS += ["test_prompt_with_embedded_resource", "test_input_required_result_prompt"]


async def ask(context: Context, rounds: list[Json], params: Any) -> Any:
    """The answers, or else the result that asks for them."""
    if context.protocol_version < "2026-07-28":
        [question] = rounds[0].values()
        if question is SAMPLE:
            messages = [types.SamplingMessage.model_validate(MESSAGES[0])]
            return await context.session.create_message(messages, max_tokens=50)
        schema = question["params"]["requestedSchema"]
        return await context.session.elicit_form("Please say.", schema)
    sampling = types.ClientCapabilities(sampling=types.SamplingCapability())
    if SAMPLE in rounds[0].values() and not context.session.check_client_capability(sampling):
        raise MCPError(-32021, "It takes sampling.", {"requiredCapabilities": {"sampling": {}}})
    states = [f"round-{number}" for number in range(len(rounds))]
    if params.request_state not in [None, *states]:
        raise MCPError(types.INVALID_PARAMS, "The state was tampered with.")
    done = states.index(params.request_state or states[0])
    done += rounds[done].keys() <= (params.input_responses or {}).keys()
    if done == len(rounds):
        return params.input_responses
    asked = {"inputRequests": rounds[done], "requestState": states[done]}
    return types.InputRequiredResult.model_validate(asked)


async def list_tools(_: Context, __: Any) -> types.ListToolsResult:
    listed = [
        {"name": name, "description": "For a test.", "inputSchema": SCHEMAS.get(name, fields())}
        for name in tools
    ]
    return types.ListToolsResult.model_validate({"tools": listed})


async def call_tool(context: Context, call: types.CallToolRequestParams) -> Any:
    content = FIXED.get(call.name, [text("Done.")])
    if call.name not in tools:
        raise MCPError(types.INVALID_PARAMS, "There is no such tool.")
    if call.name in QUESTIONS:
        answers = await ask(context, QUESTIONS[call.name], call)
        if isinstance(answers, types.InputRequiredResult):
            return answers
        content = [text(f"state-ok: {answers}")]
    elif "progress" in call.name or "logging" in call.name:
        for done in (0, 50, 100):
            await context.session.report_progress(done, 100)
            await context.session.send_log_message("info", done, None, context.request_id)
            await anyio.sleep(0.05)
    elif call.name == "test_trigger_tool_change":
        tools.append(f"added_{len(tools)}")
        await bus.publish(ToolsListChanged())
    elif call.name == "test_trigger_prompt_change":
        await bus.publish(PromptsListChanged())
    result = {"content": content, "isError": call.name == "test_error_handling"}
    return types.CallToolResult.model_validate(result)


async def list_resources(_: Context, __: Any) -> types.ListResourcesResult:
    names = ["static-text", "static-binary", "watched-resource"]
    listed = [{"uri": f"test://{name}", "name": name, "description": name} for name in names]
    return types.ListResourcesResult.model_validate({"resources": listed})


async def list_templates(_: Context, __: Any) -> types.ListResourceTemplatesResult:
    listed = [{"uriTemplate": "test://template/{id}/data", "name": "data"}]
    return types.ListResourceTemplatesResult.model_validate({"resourceTemplates": listed})


async def read(_: Context, params: types.ReadResourceRequestParams) -> types.ReadResourceResult:
    uri = str(params.uri)
    if not uri.startswith(("test://static", "test://template", "test://watched")):
        raise MCPError(types.INVALID_PARAMS, "Resource not found", {"uri": uri})
    body = {"blob": IMAGE["data"]} if "binary" in uri else {"text": f"This is {uri}."}
    contents = [{"uri": uri, "mimeType": "image/png" if "blob" in body else "text/plain", **body}]
    return types.ReadResourceResult.model_validate({"contents": contents})


async def list_prompts(_: Context, __: Any) -> types.ListPromptsResult:
    listed = [{"name": name, "description": "For a test."} for name in PROMPTS]
    return types.ListPromptsResult.model_validate({"prompts": listed})


async def get_prompt(context: Context, params: types.GetPromptRequestParams) -> Any:
    arguments = params.arguments or {}
    if params.name == "test_input_required_result_prompt":
        answers = await ask(context, [{"user_context": form(context=STRING)}], params)
        if isinstance(answers, types.InputRequiredResult):
            return answers
    parts = [text(f"With {arguments}."), IMAGE, document(arguments.get("resourceUri", "test://a"))]
    messages = [{"role": "user", "content": part} for part in parts]
    return types.GetPromptResult.model_validate({"messages": messages})


async def complete(_: Context, __: Any) -> types.CompleteResult:
    return types.CompleteResult(completion=types.Completion(values=["paris"]))


async def agree(_: Context, __: Any) -> types.EmptyResult:
    return types.EmptyResult()


server = Server(
    "conforming",
    version="1",
    on_list_tools=list_tools,
    on_call_tool=call_tool,
    on_list_resources=list_resources,
    on_list_resource_templates=list_templates,
    on_read_resource=read,
    on_subscribe_resource=agree,
    on_unsubscribe_resource=agree,
    on_subscriptions_listen=ListenHandler(bus),
    on_list_prompts=list_prompts,
    on_get_prompt=get_prompt,
    on_completion=complete,
    on_set_logging_level=agree,
)


async def serve_stdio() -> None:
    options = server.create_initialization_options(NotificationOptions(True, True, True))
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, options)


if __name__ == "__main__":
    if len(sys.argv) == 1:
        anyio.run(serve_stdio)
    else:
        uvicorn.run(server.streamable_http_app(), port=int(sys.argv[1]), log_level="critical")
