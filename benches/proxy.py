"""The latency that `resilience proxy` and FastMCP's proxy add to a call over stdio, and their memory.

Usage: proxy.py PATH_OF_RESILIENCE [CALLS]     It needs Linux, and the package fastmcp.

The client is a few lines of this file, so that it adds next to nothing. The routes take turns
in blocks of calls, so that a busy machine slows all of them alike.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

SIZES = [58, 100_000]
BLOCK = 25
HERE = [sys.executable, __file__]


def serve() -> None:
    from mcp.server import MCPServer

    server = MCPServer("texts")

    @server.tool(structured_output=False)
    async def get_text(size: int) -> str:
        """A read with a result of this many bytes."""
        return prose(size)

    @server.tool(structured_output=False)
    async def save_text(text: str) -> str:
        """A write with an argument of this many bytes."""
        return "Saved."

    server.run()


def relay(is_tuned: bool) -> None:
    """FastMCP's proxy as it comes, or tuned: on one session, which it warns may mix up clients."""
    import asyncio
    import logging

    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    async def run() -> None:
        transport = StdioTransport(HERE[0], [*HERE[1:], "serve"])
        if not is_tuned:
            return await create_proxy(transport).run_stdio_async(show_banner=False)
        async with Client(transport) as client:
            await create_proxy(client).run_stdio_async(show_banner=False)

    logging.disable()
    asyncio.run(run())


def prose(size: int) -> str:
    line = "Order 1742 left the warehouse on Monday, and is due soon.\n"
    return (line * (size // len(line) + 1))[:size]


class Route:
    def __init__(self, command: list[str]) -> None:
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.sent = 0
        identity = {"name": "bench", "version": "1"}
        hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": identity}
        self.request("initialize", hello)
        self.send({"method": "notifications/initialized"})
        self.request("tools/list", {})

    def send(self, message: dict[str, Any]) -> int:
        assert self.process.stdin
        line = json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n"
        start = time.perf_counter_ns()
        self.process.stdin.write(line)
        self.process.stdin.flush()
        return start

    def request(self, method: str, params: dict[str, Any]) -> tuple[Any, float]:
        """The result, and the milliseconds that it took."""
        assert self.process.stdout
        self.sent += 1
        start = self.send({"id": self.sent, "method": method, "params": params})
        while True:
            line, end = self.process.stdout.readline(), time.perf_counter_ns()
            if (message := json.loads(line)).get("id") == self.sent:
                return message["result"], (end - start) / 1e6

    def call(self, kind: str, size: int) -> float:
        read = {"name": "get_text", "arguments": {"size": size}}
        write = {"name": "save_text", "arguments": {"text": prose(size)}}
        result, took = self.request("tools/call", read if kind == "read" else write)
        assert result["content"][0]["text"] == (prose(size) if kind == "read" else "Saved."), result
        return took

    def peak_megabytes(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024


def compare(resilience: str, calls: int) -> None:
    print("| Call | Direct | We add | FastMCP adds | Tuned, it adds | Our memory | FastMCP's |")
    print("|---|---|---|---|---|---|---|")
    for kind, size in [(kind, size) for kind in ("read", "write") for size in SIZES]:
        with tempfile.TemporaryDirectory(dir=Path(resilience).parent) as folder:
            ours = [resilience, "proxy", "--journal", f"{folder}/runs.db", "--", *HERE, "serve"]
            commands = [[*HERE, "serve"], ours, [*HERE, "relay"], [*HERE, "tuned"]]
            routes = [Route(command) for command in commands]
            times: list[list[float]] = [[] for _ in routes]
            for _ in range(calls // BLOCK + 1):
                for route, taken in zip(routes, times):
                    taken += [route.call(kind, size) for _ in range(BLOCK)]
            direct, *proxied = (statistics.median(taken[BLOCK:]) for taken in times)
            cells = [f"{direct:.2f} ms", *(f"{median - direct:.2f} ms" for median in proxied)]
            cells += [f"{route.peak_megabytes():.0f} MB" for route in routes[1:3]]
            for route in routes:
                route.process.communicate()
        print(f"| A {kind} of {size:,} B | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    if sys.argv[1] == "serve":
        serve()
    elif sys.argv[1] in ("relay", "tuned"):
        relay(sys.argv[1] == "tuned")
    else:
        compare(sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 1000)
