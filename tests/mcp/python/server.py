"""A server that lists one tool a page, and dies in the middle of a charge when asked.

Usage: server.py BOOKS [stateless|sessions PORT]
"""

import json
import os
import socket
import sys
from typing import Any

import anyio
import uvicorn
from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server
from starlette.responses import Response
from starlette.types import Receive, Scope, Send


def tool(name: str, parameter: str, schema: dict[str, str]) -> types.Tool:
    properties = {parameter: schema}
    arguments = {"type": "object", "properties": properties, "required": [parameter]}
    return types.Tool(name=name, input_schema=arguments)


TOOLS = [
    tool("charge", "order", {"type": "string", "x-mcp-header": "Order"}),
    tool("unused", "anything", {"type": "string"}),
    tool("shop.price", "quantity", {"type": "integer"}),
]


async def list_tools(
    _: ServerRequestContext[Any], page: types.PaginatedRequestParams | None
) -> types.ListToolsResult:
    index = int(page.cursor) if page and page.cursor else 0
    following = str(index + 1) if index + 1 < len(TOOLS) else None
    return types.ListToolsResult(tools=[TOOLS[index]], next_cursor=following)


def text(words: str) -> list[types.ContentBlock]:
    return [types.TextContent(type="text", text=words)]


async def call_tool(
    _: ServerRequestContext[Any], call: types.CallToolRequestParams
) -> types.CallToolResult:
    arguments = call.arguments or {}
    if call.name == "charge":
        async with await anyio.open_file(sys.argv[1], "a") as books:
            await books.write(f"{arguments['order']}\n")
        if arguments["order"] == "crash":
            os._exit(1)
        return types.CallToolResult(content=text(f"Charged {arguments['order']}."))
    if arguments["quantity"] > 99:
        return types.CallToolResult(content=text("Only 99 are in stock."), is_error=True)
    price = {"cents": 450 * arguments["quantity"]}
    return types.CallToolResult(content=text(json.dumps(price)), structured_content=price)


server = Server("shop", on_list_tools=list_tools, on_call_tool=call_tool)


async def serve_stdio() -> None:
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, server.create_initialization_options())


def serve_http(protocol: str, port: int) -> None:
    app = server.streamable_http_app()

    async def gate(scope: Scope, receive: Receive, send: Send) -> None:
        """Turns the newest protocol away as an older server does, if sessions are wanted."""
        is_newest = (b"mcp-protocol-version", b"2026-07-28") in scope.get("headers", [])
        refuses = is_newest and protocol == "sessions"
        await (Response(status_code=400) if refuses else app)(scope, receive, send)

    listener = socket.create_server(("127.0.0.1", port))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(gate, log_level="error")).run([listener])


if __name__ == "__main__":
    if len(sys.argv) == 2:
        anyio.run(serve_stdio)
    else:
        serve_http(sys.argv[2], int(sys.argv[3]))
