"""Times the model proxy in front of a provider that answers at once, as what it adds to a direct connection."""

import http.client
import itertools
import json
import multiprocessing
import socket
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from provider import Turn, chat, messages
from server import serving

Json = dict[str, Any]
ANSWER = Turn("Hello, and here is a short answer of no consequence.")
SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}}
RESULT_SIZE = 4000


def provide(listener: socket.socket) -> None:
    """Reads no request's body, so that its own time does not grow with the history."""
    streams = {}
    for path, speak in [(b"/v1/messages", messages), (b"/v1/chat/completions", chat)]:
        body = "".join(f"data: {json.dumps(event)}\n\n" for event in speak(ANSWER, 1)[1]) + "data: [DONE]\n\n"
        head = f"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ncontent-length: {len(body)}\r\n\r\n"
        streams[path] = (head + body).encode()
    while True:
        connection = listener.accept()[0]
        with connection, connection.makefile("rb") as reader:
            while line := reader.readline():
                reader.read(int(http.client.parse_headers(reader)["content-length"]))
                connection.sendall(streams[line.split()[1]])


def step(path: str, number: int, output: str) -> list[Json]:
    """A call and its result, as history."""
    name, values = f"call_{number}", {"command": f"cat part{number}.py"}
    if path == "messages":
        call = {"type": "tool_use", "id": name, "name": "bash", "input": values}
        result = {"type": "tool_result", "tool_use_id": name, "content": output}
        return [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
    call = {"type": "function", "id": name, "function": {"name": "bash", "arguments": json.dumps(values)}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": name, "content": output}]


def requests(path: str, history: int, pieces: Iterator[str]) -> Iterator[bytes]:
    """The same history each time, and a last step or prompt that is new."""
    tool: Json = {"name": "bash", "input_schema": SCHEMA}
    if path != "messages":
        tool = {"type": "function", "function": {"name": "bash", "parameters": SCHEMA}}
    steps = [entry for n in range(history // RESULT_SIZE) for entry in step(path, n, next(pieces))]
    for n in itertools.count(1000):
        prompt = {"role": "user", "content": "Find the bug." if history else f"Look at ticket {n}."}
        entries = [prompt, *steps, *(step(path, n, next(pieces)) if history else [])]
        yield json.dumps({"model": "m", "stream": True, "tools": [tool], "messages": entries}).encode()


def medians(port: int, path: str, bodies: list[bytes]) -> tuple[float, float]:
    """Seconds to the first token, and to the last."""
    connection, times = http.client.HTTPConnection("127.0.0.1", port), []
    headers = {"x-callgate-token": "bench", "x-callgate-session": f"{path}{len(bodies[0])}"}
    for body in bodies:
        start = time.perf_counter()
        connection.request("POST", path, body, headers)
        answer = connection.getresponse()
        assert any(b'"Hel' in line for line in answer), answer.status
        first = time.perf_counter() - start
        assert b"error" not in answer.read()
        times.append((first, time.perf_counter() - start))
    connection.close()
    return statistics.median(first for first, _ in times), statistics.median(last for _, last in times)


def measure(callgate: str, home: Path, pieces: Iterator[str]) -> Iterator[tuple[str, str]]:
    for path, history in itertools.product(("chat/completions", "messages"), (0, 400_000, 4_000_000)):
        bodies = list(itertools.islice(requests(path, history, pieces), 30 if history > 400_000 else 200))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            upstream = listener.getsockname()[1]
            provider = multiprocessing.get_context("fork").Process(target=provide, args=[listener], daemon=True)
            provider.start()
            policy = home / "policy.json"
            policy.write_text(json.dumps({"models": {"upstreams": {"mock": {"url": f"http://127.0.0.1:{upstream}"}}}}))
            direct = medians(upstream, f"/v1/{path}", bodies)
            with serving(callgate, home, "--policy", str(policy)) as (port, _):
                proxied = medians(port, f"/mock/v1/{path}", bodies)
            provider.kill()
        first, last = ((ours - theirs) * 1000 for ours, theirs in zip(proxied, direct, strict=True))
        name = f"Model proxy, `{path}`, {history // 1000:,} KB of history"
        yield name, f"adds {first:.2f} ms to the first token, {last:.2f} ms to the turn"
