"""The official Python client on the reference servers through the proxy, in both revisions.

Usage: client.py PATH_OF_RESILIENCE
"""

import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import anyio
from conformance import SERVER, serving
from mcp import Client, StdioServerParameters, types

warnings.simplefilter("ignore")

ALIKE: list[tuple[str, dict[str, Any]]] = [
    ("echo", {"message": "Grüße"}),
    ("get-tiny-image", {}),
    ("get-annotated-message", {"messageType": "error", "includeImage": True}),
    ("get-resource-links", {"count": 2}),
    ("get-structured-content", {"location": "Chicago"}),
]


async def fill_in(_: Any, asked: types.ElicitRequestParams) -> types.ElicitResult:
    return types.ElicitResult(action="accept", content={"name": "Ada", "color": "teal"})


async def sample(_: Any, asked: types.CreateMessageRequestParams) -> types.CreateMessageResult:
    content = types.TextContent(type="text", text="A sampled reply.")
    return types.CreateMessageResult(role="assistant", content=content, model="none")


def connect(server: list[str] | str, mode: str, **options: Any) -> Client:
    target: Any = server
    if isinstance(server, list):
        target = StdioServerParameters(command=server[0], args=server[1:])
    answering: dict[str, Any] = {"elicitation_callback": fill_in, "sampling_callback": sample}
    return Client(target, mode=mode, **answering, **options)


async def call(client: Client, name: str, **arguments: Any) -> str:
    result = await client.call_tool(name, arguments)
    text = "\n".join(block.text for block in result.content if block.type == "text")
    assert not result.is_error, text
    return text


async def offers(client: Client) -> list[Any]:
    """What does not depend on the moment at which it is asked."""
    resources = (await client.list_resources()).resources
    reference = types.PromptReference(type="ref/prompt", name="completable-prompt")
    results = [await client.call_tool(name, arguments) for name, arguments in ALIKE]
    return [
        # The proxy offers no tasks.
        [tool.model_dump(exclude={"execution"}) for tool in (await client.list_tools()).tools],
        [(result.content, result.structured_content) for result in results],
        resources,
        (await client.read_resource(str(resources[0].uri))).contents,
        (await client.list_resource_templates()).resource_templates,
        (await client.list_prompts()).prompts,
        (await client.get_prompt("args-prompt", {"city": "Oslo"})).messages,
        (await client.complete(reference, {"name": "department", "value": "E"})).completion,
        client.instructions,
    ]


async def use_everything(server: list[str] | str, mode: str, direct: list[Any]) -> None:
    reports: list[float] = []

    async def note(progress: float, total: float | None, message: str | None) -> None:
        reports.append(progress)

    async with connect(server, mode) as client:
        # Over HTTP the server is told of what any client may do, and so has more tools.
        for ours, theirs in list(zip(await offers(client), direct))[isinstance(server, str) :]:
            assert ours == theirs, f"{ours}\nis not\n{theirs}"
        assert "is 5" in await call(client, "get-sum", a="2", b=3)
        steps = {"duration": 0.3, "steps": 3}
        await client.call_tool("trigger-long-running-operation", steps, progress_callback=note)
        assert reports == [1, 2, 3], reports
        assert "Ada" in await call(client, "trigger-elicitation-request")
        assert "A sampled reply." in await call(client, "trigger-sampling-request", prompt="Hi")
        print("passed: everything", type(server).__name__, client.protocol_version)


async def use_files(proxy: list[str], mode: str) -> None:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as other:
        root = types.Root.model_validate({"uri": Path(folder).as_uri()})

        async def roots(_: Any) -> types.ListRootsResult:
            return types.ListRootsResult(roots=[root])

        server = [*proxy, "mcp-server-filesystem", other]
        async with connect(server, mode, list_roots_callback=roots) as client:
            while folder not in await call(client, "list_allowed_directories"):
                await anyio.sleep(0.05)
            path = f"{folder}/notes.txt"
            for content in ("one", "two", "one", "one"):
                await call(client, "write_file", path=path, content=content)
                assert await call(client, "read_text_file", path=path) == content
                await call(client, "edit_file", path=path, edits=[{"oldText": "o", "newText": "0"}])
                assert Path(path).read_text() == content.replace("o", "0")
            Path(path).write_text("A long line.\n" * 20_000)
            assert "[Cut: " in await call(client, "read_text_file", path=path)
            refused = await client.call_tool("read_text_file", {"path": f"{other}/a"})
            assert refused.is_error and "Access denied" in str(refused.content), refused
            print("passed: filesystem", mode)


async def answer_a_newer_server(proxy: list[str], mode: str) -> None:
    async with connect([*proxy, *SERVER], mode) as client:
        assert "teal" in await call(client, "test_input_required_result_multi_round")
        assert "A sampled reply." in await call(client, "test_sampling", prompt="Hi")
        assert (await client.get_prompt("test_input_required_result_prompt")).messages
        print("passed: questions", client.protocol_version)


async def main(resilience: str, journal: str) -> None:
    """All the proxies share one journal, and several run at once."""
    options = [resilience, "proxy", "--journal", journal]
    proxy = [*options, "--"]
    with anyio.fail_after(120):
        async with connect(["mcp-server-everything"], "legacy") as client:
            direct = await offers(client)
        with serving([*options, "--listen", "PORT", "--", "mcp-server-everything"]) as url:
            for mode in ("legacy", "auto"):
                async with anyio.create_task_group() as group:
                    group.start_soon(
                        use_everything, [*proxy, "mcp-server-everything"], mode, direct
                    )
                    group.start_soon(use_everything, url, mode, direct)
                    group.start_soon(use_files, proxy, mode)
                    group.start_soon(answer_a_newer_server, proxy, mode)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        anyio.run(main, sys.argv[1], f"{scratch}/runs.db")
