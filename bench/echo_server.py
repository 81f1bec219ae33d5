"""The least MCP server: `echo` answers with its `text`, or with the next `size` characters of Python's library."""

import functools
import itertools
import json
import sys
from pathlib import Path
from typing import Any

PIECES = itertools.count()
PROPERTIES = {"text": {"type": "string"}, "size": {"type": "integer"}}
TOOL = {"name": "echo", "description": "Echoes.", "inputSchema": {"type": "object", "properties": PROPERTIES}}


@functools.cache
def library() -> str:
    return "".join(file.read_text(encoding="utf-8") for file in sorted(Path(json.__file__).parents[1].glob("*.py")))


def piece(size: int) -> str:
    start = next(PIECES) * size % (len(library()) - size)
    return library()[start : start + size]


def result(method: str, params: Any) -> Any:
    if method == "tools/call":
        arguments = params["arguments"]
        text = piece(arguments["size"]) if arguments["size"] else arguments["text"]
        return {"content": [{"type": "text", "text": text}]}
    if method == "initialize":
        info = {"name": "echo", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    return {"tools": [TOOL]} if method == "tools/list" else {}


if __name__ == "__main__":
    for request in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": result(request["method"], request.get("params"))}
        print(json.dumps(answer), flush=True)
