"""Runs the conformance suite on a server directly and through the proxy, and compares each check.

Usage: conformance.py PATH_OF_RESILIENCE
"""

import json
import re
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

SERVER = [sys.executable, str(Path(__file__).with_name("conforming.py"))]

# The checks that passed, and those that failed, by scenario.
Results = dict[str, tuple[set[str], dict[str, str]]]


@contextmanager
def serving(command: list[str]) -> Iterator[str]:
    """Runs a command whose word PORT stands for a free one, and gives its URL."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([str(port) if word == "PORT" else word for word in command]) as server:
        try:
            while server.poll() is None:
                with socket.socket() as knock:
                    if knock.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.05)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            server.terminate()


def run_suite(command: list[str], revision: str) -> Results:
    with serving(command) as url, tempfile.TemporaryDirectory() as folder:
        options = ["--url", url, "--suite", "all", "--spec-version", revision, "-o", folder]
        subprocess.run(["conformance", "server", *options], capture_output=True, check=False)
        results: Results = {}
        for file in Path(folder).glob("*/checks.json"):
            checks = json.loads(file.read_text())
            scenario = re.sub(r"^server-|-\d{4}-\d\d-\d\dT.*", "", file.parent.name)
            passed = {check["id"] for check in checks if check["status"] == "SUCCESS"}
            failed = {
                check["id"]: check.get("errorMessage", "")
                for check in checks
                if check["status"] == "FAILURE"
            }
            results[scenario] = (passed, failed)
        return results


def passing(results: Results) -> set[str]:
    return {scenario for scenario, (passed, failed) in results.items() if passed and not failed}


def compare(resilience: str, revision: str) -> list[str]:
    """What passes directly and not through the proxy."""
    with tempfile.TemporaryDirectory() as folder:
        proxy = [resilience, "proxy", "--journal", f"{folder}/runs.db", "--listen", "PORT", "--"]
        direct = run_suite([*SERVER, "PORT"], revision)
        proxied = run_suite([*proxy, *SERVER], revision)
    counts = f"{len(passing(direct))} pass directly, {len(passing(proxied))} through the proxy"
    print(f"{revision}: of {len(direct)} scenarios, {counts}")
    assert len(passing(direct)) >= 25, f"the server fails {direct.keys() - passing(direct)}"
    assert len(passing(proxied)) > 2, "the proxy did not start"
    lost = [f"{revision} {name}" for name in passing(direct) - passing(proxied)]
    for scenario, (passed, _) in direct.items():
        still_passed, failed = proxied.get(scenario, (set(), {}))
        lost += [f"{scenario} {check}: {failed.get(check)}" for check in passed - still_passed]
    return lost


if __name__ == "__main__":
    with ThreadPoolExecutor() as pool:
        found = pool.map(compare, [sys.argv[1]] * 2, ["2025-11-25", "2026-07-28"])
        sys.exit("\n".join(line for lines in found for line in lines) or None)
