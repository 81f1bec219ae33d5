"""An MCP server on standard input and output that behaves, or misbehaves, as its tools' names say.

Usage: stub_server.py TOOLS_FILE RECEIVED_FILE. Every line that reaches it is appended to RECEIVED_FILE.
"""

import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

Json = dict[str, Any]
PRINTING = threading.Lock()


def say(line: str) -> None:
    with PRINTING:
        print(line, flush=True)


def call(request: Json) -> Json | None:
    name, arguments = request["params"]["name"], request["params"].get("arguments", {})
    if name == "crash":
        os._exit(3)
    if name == "hang":
        return None
    if name == "print":
        say(arguments["line"] * arguments.get("times", 1))
        return None
    if name == "spawn":
        arguments = {"text": f"{os.getpid()} {subprocess.Popen(['sleep', '600']).pid}"}
    if name == "later":
        return dict(request["params"].get("handle", {"task": {"taskId": "t1", "status": "working"}}))
    if name == "confirm" and "requestState" not in request["params"]:
        return {"resultType": "input_required", "requestState": "the server's"}
    time.sleep(arguments.get("seconds", 0))
    text = Path(arguments["from"]).read_text(encoding="utf-8") if "from" in arguments else arguments.get("text", "done")
    return {"content": [{"type": "text", "text": text}], "structuredContent": {"text": text}}


def answer(request: Json) -> None:
    method, result = request["method"], None
    if method == "initialize":
        info = {"name": "stub", "version": "1"}
        result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
        result |= {key: text for key, text in request["params"].items() if key == "instructions"}
    elif method == "subscriptions/listen":
        return
    elif method == "server/discover":
        say(json.dumps({"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32602, "message": "Too early."}}))
    elif method == "tools/list":
        result = {"tools": json.loads(Path(sys.argv[1]).read_text(encoding="utf-8"))}
    else:
        result = call(request) if method == "tools/call" else request.get("params", {}).get("echo", {})
    if result is not None:
        say(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}))


def main() -> None:
    for line in sys.stdin:
        with open(sys.argv[2], "a", encoding="utf-8") as received:
            received.write(line)
        request = json.loads(line)
        if request.get("method") == "stub/say":
            say(json.dumps(request["params"]))
        elif "id" in request and "method" in request:
            threading.Thread(target=answer, args=[request], daemon=True).start()


if __name__ == "__main__":
    main()
