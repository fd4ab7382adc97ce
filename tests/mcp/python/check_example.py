"""Drives examples/mcp_server.rs with the official client, on each transport and protocol.

Usage: check_example.py PATH_OF_THE_BUILT_EXAMPLE
"""

import socket
import subprocess
import sys

import anyio
from mcp import Client, MCPError, StdioServerParameters, types


async def call(client: Client, name: str, **arguments: object) -> tuple[bool, str]:
    """Whether the call succeeded, and its text."""
    result = await client.call_tool(name, arguments)
    [block] = result.content
    assert isinstance(block, types.TextContent)
    return not result.is_error, block.text


async def check_feedback(client: Client) -> None:
    hints = {tool.name: tool.annotations for tool in (await client.list_tools()).tools}
    assert [name for name, hint in hints.items() if hint and hint.read_only_hint] == ["get_price"]
    assert await call(client, "get_price", product="tea", quantity=2) == (True, "900")
    assert await call(client, "get_price", product="tea", quantity="2") == (True, "900")
    refusals: list[tuple[str, dict[str, object], str]] = [
        ("get_price", {"product": "tea", "quantity": 100}, "99"),
        ("get_price", {"product": "rum", "quantity": 1}, "only tea"),
        ("refund", {"order_id": "a"}, "needs approval"),
    ]
    for name, arguments, advice in refusals:
        succeeded, text = await call(client, name, **arguments)
        assert not succeeded and advice in text, text
    try:
        await client.call_tool("steal")
    except MCPError as error:
        assert error.code == types.INVALID_PARAMS
    else:
        raise AssertionError("an unknown tool is a protocol error")


async def check_key(client: Client, has_session: bool) -> None:
    _, first = await call(client, "charge", order_id="a", amount_cents=900)
    _, second = await call(client, "charge", order_id="a", amount_cents=900)
    assert first.startswith("Receipt"), first
    expected = f"stored result.]\n{first}" if has_session else "already done"
    assert expected in second, second


async def check_cancellation(client: Client) -> None:
    with anyio.CancelScope() as scope:

        async def cancel(progress: float, total: float | None, message: str | None) -> None:
            scope.cancel()

        await client.call_tool("ship", {"order_id": "a"}, progress_callback=cancel)
    succeeded, text = await call(client, "ship", order_id="a")
    assert not succeeded and "unknown" in text, text


async def ask_user(context: object, params: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept" if '"broken"' in params.message else "decline")


async def check_approval(client: Client) -> None:
    schemas = {tool.name: tool.output_schema for tool in (await client.list_tools()).tools}
    assert schemas["refund"] is not None
    refunded = await client.call_tool("refund", {"order_id": "broken"})
    assert refunded.structured_content == {"order_id": "broken", "days_to_arrive": 3}
    succeeded, text = await call(client, "refund", order_id="whole")
    assert not succeeded and "denied approval" in text, text


async def check(server: str | StdioServerParameters, mode: str) -> None:
    is_http = isinstance(server, str)
    async with Client(server, mode=mode) as client:
        await check_feedback(client)
        await check_key(client, has_session=mode == "legacy" or not is_http)
        await check_cancellation(client)
    async with Client(server, mode=mode, elicitation_callback=ask_user) as client:
        await check_approval(client)
        print("passed:", "HTTP" if is_http else "stdio", client.protocol_version)


async def wait_for(port: int) -> None:
    while True:
        try:
            async with await anyio.connect_tcp("127.0.0.1", port):
                return
        except OSError:
            await anyio.sleep(0.05)


async def check_all(example: str, port: int) -> None:
    with anyio.fail_after(120):
        await wait_for(port)
        for server in (StdioServerParameters(command=example), f"http://127.0.0.1:{port}/mcp"):
            for mode in ("legacy", "auto"):
                await check(server, mode)


def main(example: str) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([example, str(port)]) as server:
        try:
            anyio.run(check_all, example, port)
        finally:
            server.terminate()


if __name__ == "__main__":
    main(sys.argv[1])
