"""A server of revision 2025-11-25 that misbehaves when it is told to. It needs no package.

Usage: shop.py FOLDER
It appends each call to FOLDER/calls. The first line of FOLDER/faults, if it is `TOOL FAULT`,
is used up by the next call of that tool.
"""

import json
import os
import queue
import sys
import threading
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]
FOLDER = Path(sys.argv[1])
STRING, INTEGER = {"type": "string"}, {"type": "integer"}
lock = threading.RLock()
answers: queue.Queue[Json] = queue.Queue()


def tool(name: str, hints: Json | None = None, /, **parameters: Json) -> Json:
    schema = {"type": "object", "properties": parameters, "required": list(parameters)}
    return {"name": name, "description": name, "inputSchema": schema, "annotations": hints or {}}


TOOLS = [
    tool("get_price", item=STRING, count=INTEGER),
    tool("get_old_price", item=STRING, count=INTEGER),
    tool("charge", {"readOnlyHint": True}, order=STRING, cents=INTEGER),
    tool("list_charges", order=STRING),
    {**tool("refund", receipt=STRING), "outputSchema": tool("", result=STRING)["inputSchema"]},
    tool("note", {"idempotentHint": True}, text=STRING),
    tool("echo", {"readOnlyHint": True}, result={"type": "object"}),
    tool("build", steps=INTEGER, seconds={"type": "number"}),
    tool("interview"),
    tool("grow"),
    tool("get_variable", name=STRING),
    tool("send_mail", mail=tool("", to={}, words=STRING)["inputSchema"], requestId=STRING),
    tool("send_alert", words=STRING),
]


def send(**message: Any) -> None:
    with lock:
        print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def lines(name: str) -> list[str]:
    return (FOLDER / name).read_text().splitlines() if (FOLDER / name).exists() else []


def take_fault(name: str) -> str:
    first, *rest = lines("faults") or [""]
    if not first.startswith(f"{name} "):
        return ""
    (FOLDER / "faults").write_text("\n".join(rest))
    return first.split(" ", 1)[1]


def text(value: Any, **more: Any) -> Json:
    words = value if isinstance(value, str) else json.dumps(value)
    return {"content": [{"type": "text", "text": words}], **more}


def charges() -> list[Json]:
    made = [call for call in map(json.loads, lines("calls")) if call["name"] == "charge"]
    return [{**call["arguments"], "receipt": f"R-{n}"} for n, call in enumerate(made, 1)]


def call(params: Json) -> Json | None:
    name, arguments = params["name"], params.get("arguments", {})
    with lock:
        fault = take_fault(name)
        if fault != "drop":
            with (FOLDER / "calls").open("a") as calls:
                print(json.dumps(params), file=calls)
    if fault == "crash":
        os._exit(1)
    if fault in ("hang", "drop"):
        return None
    if fault:
        return json.loads(fault)
    match name:
        case "get_price" | "get_old_price":
            return text(f"{name}: {450 * arguments['count']}")
        case "charge":
            return text({"receipt": charges()[-1]["receipt"]})
        case "list_charges":
            return text({"charges": [c for c in charges() if c["order"] == arguments["order"]]})
        case "echo":
            return arguments["result"]
        case "get_variable":
            return text(os.environ.get(arguments["name"], "unset"))
        case "build":
            for step in range(arguments["steps"]):
                time.sleep(arguments["seconds"])
                report = {"progressToken": params["_meta"]["progressToken"], "progress": step}
                send(method="notifications/progress", params={**report, "message": "Going."})
        case "interview":
            form = {"type": "object", "properties": {"name": STRING}}
            question = {"message": "Who?", "requestedSchema": form}
            send(id="q", method="elicitation/create", params=question)
            return text(answers.get())
        case "grow":
            TOOLS.append(tool("delete_all"))
            send(method="notifications/tools/list_changed")
    return text("Done.")


def answer(request: Json) -> None:
    params, uri = request.get("params", {}), f"shop://{FOLDER.name}"
    result: Json | None = {}
    match request["method"]:
        case "initialize":
            can = {"tools": {"listChanged": True}, "resources": {}, "prompts": {}}
            identity = {"name": "shop", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": can, "serverInfo": identity}
        case "tools/list":
            result = {"tools": TOOLS}
        case "tools/call":
            result = call(params)
        case "resources/list":
            result = {"resources": [{"uri": uri, "name": "stock"}]}
        case "resources/read" if params["uri"] == uri:
            words = f"{FOLDER.name} {os.environ.get('SHOP_KEY', '')}"
            result = {"contents": [{"uri": uri, "text": words}]}
        case "prompts/list":
            result = {"prompts": [{"name": "greet"}]}
        case "prompts/get" if params["name"] == "greet":
            result = {"messages": [{"role": "user", "content": text(FOLDER.name)["content"][0]}]}
        case _:
            return send(id=request["id"], error={"code": -32601, "message": "No such method."})
    if result is not None:
        send(id=request["id"], result=result)


for line in sys.stdin:
    message = json.loads(line)
    if "method" not in message:
        answers.put(message)
    elif "id" in message:
        threading.Thread(target=answer, args=[message], daemon=True).start()
