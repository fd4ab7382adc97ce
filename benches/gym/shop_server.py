"""The gym's tools as a plain MCP server, which knows nothing of the proxy in front of it."""

import functools
import logging
from typing import Any

import httpx
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from peers import charge, check_stock, get_order, http


async def list_charges(order_id: str) -> str:
    """List the charges made for an order."""
    return (await http.get("charges", params={"order_id": order_id})).raise_for_status().text


def reporting(tool: Any) -> Any:
    """Tells the client of a failed request in httpx's words, which quote the URL and its key."""

    @functools.wraps(tool)
    async def call(**arguments: Any) -> Any:
        try:
            return await tool(**arguments)
        except httpx.HTTPError as error:
            raise ToolError(f"{type(error).__name__}: {error}") from error

    return call


server = MCPServer("shop")
logging.disable()
for tool in (get_order, check_stock, charge, list_charges):
    server.add_tool(reporting(tool))
server.run()
