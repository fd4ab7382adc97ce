"""Durable steps a second on one PostgreSQL: ours, DBOS's and those of LangGraph's checkpointer.

pip install dbos langgraph langgraph-checkpoint-postgres 'psycopg[binary,pool]'
cargo build --release -p resilience-bench --bin durable
.ci/postgres python benches/durable.py target/release/durable

Each contender runs in a process and a database of its own.
"""

import asyncio
import os
import statistics
import sys
import time
import uuid
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from subprocess import PIPE
from typing import Any, TypedDict
from urllib.parse import urlsplit

import psycopg

STEPS = 20
"""Of each run. Starting and ending it is timed too."""
SECONDS = 4
ROUNDS = 3
CONNECTIONS = 20
CONTENDERS = {
    "step": "resilience, a step",
    "write": "resilience, a keyed write",
    "dbos-threads": "DBOS, threads",
    "dbos-asyncio": "DBOS, asyncio",
    "langgraph-threads": "LangGraph, threads",
    "langgraph-asyncio": "LangGraph, asyncio",
    "insert-threads": "A bare `INSERT`, from psycopg",
}


async def measure(run: Callable[[], Awaitable[int]], runs: int) -> None:
    """Prints what the binary `durable` prints."""

    async def work() -> int:
        made = 0
        while time.monotonic() < started + SECONDS:
            if (count := await run()) != STEPS:
                raise RuntimeError(f"a run counted to {count}")
            made += STEPS
        return made

    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(runs + CONNECTIONS))
    await run()
    print("ready", flush=True)
    started = time.monotonic()
    made = sum(await asyncio.gather(*(work() for _ in range(runs))))
    print(made, time.monotonic() - started, flush=True)


async def dbos(url: str, is_async: bool, runs: int) -> None:
    from dbos import DBOS

    DBOS(
        config={
            "name": "bench",
            "system_database_url": url,
            "sys_db_pool_size": CONNECTIONS,
            "log_level": "ERROR",
        }
    )

    @DBOS.step()
    def add(count: int) -> int:
        return count + 1

    @DBOS.workflow()
    def workflow() -> int:
        count = 0
        for _ in range(STEPS):
            count = add(count)
        return count

    @DBOS.step()
    async def add_async(count: int) -> int:
        return count + 1

    @DBOS.workflow()
    async def workflow_async() -> int:
        count = 0
        for _ in range(STEPS):
            count = await add_async(count)
        return count

    DBOS.launch()
    await measure(workflow_async if is_async else lambda: asyncio.to_thread(workflow), runs)


class State(TypedDict):
    count: int


async def langgraph(url: str, is_async: bool, runs: int) -> None:
    from langgraph.checkpoint.postgres import PostgresSaver
    from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
    from langgraph.graph import START, StateGraph
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

    def add(state: State) -> State:
        return {"count": state["count"] + 1}

    async def add_async(state: State) -> State:
        return add(state)

    builder = StateGraph(State)
    nodes = [(f"add{step}", add_async if is_async else add) for step in range(STEPS)]
    builder.add_sequence(nodes).add_edge(START, "add0")
    settings = {
        "min_size": min(runs, CONNECTIONS),
        "kwargs": {"autocommit": True, "prepare_threshold": 0},
    }
    # A saver makes one query at a time, so each run gets its own.
    graphs: list[Any] = []
    if is_async:
        pool = AsyncConnectionPool(url, open=False, **settings)
        await pool.open(wait=True)
        await AsyncPostgresSaver(pool).setup()
        graphs += (builder.compile(AsyncPostgresSaver(pool)) for _ in range(runs))
    else:
        threaded = ConnectionPool(url, open=True, **settings)
        PostgresSaver(threaded).setup()
        graphs += (builder.compile(PostgresSaver(threaded)) for _ in range(runs))

    async def run() -> int:
        graph, config = graphs.pop(), {"configurable": {"thread_id": uuid.uuid4().hex}}
        if is_async:
            state = await graph.ainvoke({"count": 0}, config, durability="sync")
        else:
            state = await asyncio.to_thread(graph.invoke, {"count": 0}, config, durability="sync")
        graphs.append(graph)
        return state["count"]

    await measure(run, runs)


async def insert(url: str, _: bool, runs: int) -> None:
    """One commit for a step and nothing else, which shows what the disk allows one run."""
    from psycopg_pool import ConnectionPool

    pool = ConnectionPool(
        url, open=True, min_size=min(runs, CONNECTIONS), kwargs={"autocommit": True}
    )
    with pool.connection() as connection:
        connection.execute("CREATE TABLE steps (id serial PRIMARY KEY, count int)")

    def run() -> int:
        with pool.connection() as connection:
            sql = "INSERT INTO steps (count) VALUES (%s)"
            return sum(connection.execute(sql, [count]).rowcount for count in range(STEPS))

    await measure(lambda: asyncio.to_thread(run), runs)


class Proxy:
    """Counts how often a client speaks after the server has."""

    def __init__(self, host: str | None, port: int | None) -> None:
        self.server = host, port
        self.round_trips = 0

    async def relay(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        answers, requests = await asyncio.open_connection(*self.server)
        is_asked = False

        async def copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
            nonlocal is_asked
            with suppress(ConnectionError):
                while data := await source.read(1 << 16):
                    self.round_trips += sink is requests and not is_asked
                    is_asked = sink is requests
                    sink.write(data)
            sink.close()

        await asyncio.gather(copy(reader, requests), copy(answers, writer))


async def contend(binary: str, name: str, runs: int, is_counted: bool) -> float:
    """Steps a second, or else round trips for a step."""
    server, database = urlsplit(os.environ["POSTGRES_URL"]), f"bench_{uuid.uuid4().hex}"
    url = server._replace(path=database, query="sslmode=disable").geturl()
    proxy = Proxy(server.hostname, server.port)
    listener = await asyncio.start_server(proxy.relay, "127.0.0.1", 0)
    if is_counted:
        port = listener.sockets[0].getsockname()[1]
        url = url.replace(f"@{server.hostname}:{server.port}", f"@127.0.0.1:{port}")
    command = [sys.executable, __file__, url, name, runs]
    if name in ("step", "write"):
        command = [binary, url, name, runs, STEPS, SECONDS]
    with psycopg.connect(server.geturl(), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {database}")
        child = await asyncio.create_subprocess_exec(*map(str, command), stdout=PIPE)
        if child.stdout is None or await child.stdout.readline() != b"ready\n":
            raise RuntimeError(f"{name} did not start")
        proxy.round_trips = 0
        steps, seconds = map(float, (await child.stdout.readline()).split())
        round_trips = proxy.round_trips
        await child.wait()
        admin.execute(f"DROP DATABASE {database} WITH (FORCE)")
    listener.close()
    return round_trips / steps if is_counted else steps / seconds


async def compare(binary: str) -> None:
    rates: dict[tuple[str, int], list[float]] = {}
    # The contenders take turns, so that a busy spell of the machine hits them alike.
    for runs in (1, 100) * ROUNDS:
        for name in CONTENDERS:
            rates.setdefault((name, runs), []).append(await contend(binary, name, runs, False))
            print(name, runs, f"{rates[name, runs][-1]:.0f}", file=sys.stderr)
    print("| Steps a second | 1 run | 100 runs | Round trips for a step |\n|---|---|---|---|")
    for name, title in CONTENDERS.items():
        one, many = (statistics.median(rates[name, runs]) for runs in (1, 100))
        round_trips = await contend(binary, name, 1, True)
        print(f"| {title} | {one:,.0f} | {many:,.0f} | {round_trips:.1f} |")


async def serve(url: str, name: str, runs: str) -> None:
    peer, style = name.split("-")
    peers = {"dbos": dbos, "langgraph": langgraph, "insert": insert}
    await peers[peer](url, style == "asyncio", int(runs))
    # The peers' background threads would delay the exit.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(compare(sys.argv[1]) if len(sys.argv) == 2 else serve(*sys.argv[1:]))
