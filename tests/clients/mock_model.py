"""A scripted model on loopback, in the three providers' streaming formats.

Usage: mock_model.py COMMANDS_JSON REQUESTS_FILE CLIENT...

It brings loopback up, runs the client, has it call its shell tool once for each command, and appends every request
to REQUESTS_FILE. For Claude Code, a command may be an MCP tool's name. It is meant to run in a network namespace of
its own.
"""

import json
import subprocess
import sys
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

PORT = 8799
Event = dict[str, Any]


def anthropic(step: int, command: str | None) -> Iterator[Event]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = {"id": f"msg_{step}", "type": "message", "role": "assistant", "model": "mock", "content": []}
    block: Event = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "done"}
    if command:
        tool, arguments = (command, {}) if command.startswith("mcp__") else ("Bash", {"command": command})
        block = {"type": "tool_use", "id": f"toolu_{step}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    yield {"type": "message_start", "message": {**message, "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": "tool_use" if command else "end_turn"}, "usage": usage}
    yield {"type": "message_stop"}


def openai(step: int, command: str | None) -> Iterator[Event]:
    item: Event = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "done"}]}
    if command:
        arguments = json.dumps({"cmd": command})
        item = {"type": "function_call", "call_id": f"call_{step}", "name": "exec_command", "arguments": arguments}
    yield {"type": "response.created", "response": {"id": f"resp_{step}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{step}"}}


def google(_step: int, command: str | None) -> Iterator[Event]:
    call = {"functionCall": {"name": "run_shell_command", "args": {"command": command}}}
    content = {"role": "model", "parts": [call if command else {"text": "done"}]}
    yield {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": {"totalTokenCount": 2}}


# A part of the path, the provider, and what marks a tool's result in its requests.
PROVIDERS = [
    ("/v1/messages", anthropic, '"tool_result"'),
    ("/v1/responses", openai, '"function_call_output"'),
    (":streamGenerateContent", google, '"functionResponse"'),
]


def main() -> int:
    commands: list[str] = json.loads(sys.argv[1])

    class Model(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers["content-length"])).decode()
            with open(sys.argv[2], "a", encoding="utf-8") as requests:
                print(json.dumps(json.loads(body)), file=requests)
            provider = next((entry for entry in PROVIDERS if entry[0] in self.path), None)
            if provider is None:
                self.send_error(404)
                return
            step = body.count(provider[2])
            self.send_response(200)
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in provider[1](step, commands[step] if step < len(commands) else None):
                name = f"event: {event['type']}\n" if "type" in event else ""
                self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    server = ThreadingHTTPServer(("127.0.0.1", PORT), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return subprocess.run(sys.argv[3:], stdin=subprocess.DEVNULL, timeout=120, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
