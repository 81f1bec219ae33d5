"""The least MCP server: `echo` answers with its `text`, or with `size` bytes of source code."""

import argparse
import json
import sys
from pathlib import Path
from typing import Any

SOURCE = Path(argparse.__file__).read_text(encoding="utf-8")
PROPERTIES = {"text": {"type": "string"}, "size": {"type": "integer"}}
TOOL = {"name": "echo", "description": "Echoes.", "inputSchema": {"type": "object", "properties": PROPERTIES}}


def result(method: str, params: Any) -> Any:
    if method == "tools/call":
        arguments = params["arguments"]
        return {"content": [{"type": "text", "text": SOURCE[: arguments["size"]] or arguments["text"]}]}
    if method == "initialize":
        info = {"name": "echo", "version": "1"}
        return {"protocolVersion": params["protocolVersion"], "capabilities": {"tools": {}}, "serverInfo": info}
    return {"tools": [TOOL]} if method == "tools/list" else {}


if __name__ == "__main__":
    for request in filter(lambda message: "id" in message, map(json.loads, sys.stdin)):
        answer = {"jsonrpc": "2.0", "id": request["id"], "result": result(request["method"], request.get("params"))}
        print(json.dumps(answer), flush=True)
