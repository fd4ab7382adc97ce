"""Checks our requests against the providers' own types and against requests that they accepted.

Usage: check_requests.py OUR_REQUESTS RECORDED
"""

import json
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from anthropic.types import MessageCreateParams
from google.genai import types as gemini
from openai.types.chat import CompletionCreateParams
from openai.types.responses import ResponseCreateParams
from pydantic import BaseModel, ConfigDict, TypeAdapter


class GeminiRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    contents: list[gemini.Content]
    systemInstruction: gemini.Content | None = None
    tools: list[gemini.Tool] | None = None
    toolConfig: gemini.ToolConfig | None = None
    generationConfig: gemini.GenerationConfig | None = None


TYPES = {
    "chat": TypeAdapter(CompletionCreateParams),
    "responses": TypeAdapter(ResponseCreateParams),
    "anthropic": TypeAdapter(MessageCreateParams),
    "gemini": TypeAdapter(GeminiRequest),
}

# Their content is the user's own.
OPAQUE = {"parameters", "input_schema", "schema", "responseSchema", "args", "response"}


def paths(value: Any, path: str = "") -> Iterator[str]:
    """The path and JSON type of each leaf, with the `type` or `role` of each object on the way."""
    if isinstance(value, dict):
        path += f"<{value.get('type') or value.get('role') or ''}>"
        for key, inner in value.items():
            if key in OPAQUE or (key == "input" and value.get("type") == "tool_use"):
                yield f"{path}.{key}"
            else:
                yield from paths(inner, f"{path}.{key}")
    elif isinstance(value, list):
        for inner in value:
            yield from paths(inner, f"{path}[]")
    elif value is not None:
        yield f"{path}: {'number' if type(value) in (int, float) else type(value).__name__}"


def forced(value: Any) -> Any:
    """Pydantic validates an `Iterable` only as it is read."""
    if isinstance(value, dict):
        return {key: forced(inner) for key, inner in value.items()}
    if isinstance(value, list | Iterator):
        return [forced(inner) for inner in value]
    return value


def main() -> None:
    accepted: dict[str, set[str]] = defaultdict(set)
    for line in Path(sys.argv[2]).read_text().splitlines():
        exchange = json.loads(line)
        request = exchange["request"]
        if request and exchange["status"] == 200:
            request = json.loads(request) if isinstance(request, str) else request
            accepted[exchange["protocol"]].update(paths(request))

    requests = json.loads(Path(sys.argv[1]).read_text())
    only_recorded: set[tuple[str, str]] = set()
    only_typed: set[tuple[str, str]] = set()
    unknown: set[tuple[str, str]] = set()
    for protocol, body in requests:
        valid = forced(TYPES[protocol].validate_python(body))
        ours = set(paths(body))
        # A typed dictionary drops the keys that it does not know, where Gemini's types fail.
        typed = set(paths(valid)) if isinstance(valid, dict) else ours
        only_recorded.update((protocol, path) for path in (ours - typed) & accepted[protocol])
        only_typed.update((protocol, path) for path in (ours & typed) - accepted[protocol])
        unknown.update((protocol, path) for path in ours - typed - accepted[protocol])

    print(f"{len(requests)} requests fit the SDKs' types")
    for title, found in [
        ("In no SDK, but accepted", only_recorded),
        ("In the SDK, but in no recording", only_typed),
        ("Unknown", unknown),
    ]:
        for protocol, path in sorted(found):
            print(f"{title}: {protocol} {path}")
    sys.exit(bool(unknown))


main()
