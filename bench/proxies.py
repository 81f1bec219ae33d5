"""Times MCP proxies in front of `echo_server.py`, as what each adds to a direct connection."""

import http.client
import itertools
import json
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from postgres import free_port

SERVER = [sys.executable, "-S", str(Path(__file__).with_name("echo_server.py"))]
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}}
LARGE = 64 << 10


class Client:
    """Speaks on standard input and output, or to `port` if there is one."""

    def __init__(self, command: list[str], home: Path, port: int | None = None) -> None:
        start, pipe = time.perf_counter(), subprocess.PIPE
        output = subprocess.DEVNULL if port else pipe
        self.process = subprocess.Popen(
            command, cwd=home, env={"HOME": str(home)}, stdin=pipe, stdout=output, stderr=subprocess.DEVNULL
        )
        self.ids = itertools.count()
        self.headers = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
        self.connection = connect(port) if port else None
        self.request("initialize", HELLO)
        self.ready = time.perf_counter() - start
        self.exchange({"jsonrpc": "2.0", "method": "notifications/initialized"})
        self.tool = next(
            tool["name"] for tool in self.request("tools/list", {})["tools"] if tool["name"].endswith("echo")
        )

    def exchange(self, message: dict[str, Any]) -> bytes:
        body = json.dumps(message).encode()
        if self.connection:
            self.connection.request("POST", "/mcp", body, self.headers)
            response = self.connection.getresponse()
            self.headers |= {name: value for name, value in response.getheaders() if name == "mcp-session-id"}
            is_stream = "event-stream" in response.getheader("content-type", "")
            return response.read().split(b"data: ", int(is_stream))[-1]
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(body + b"\n")
        self.process.stdin.flush()
        return self.process.stdout.readline() if "id" in message else b""

    def request(self, method: str, params: dict[str, Any]) -> Any:
        answer = self.exchange({"jsonrpc": "2.0", "id": next(self.ids), "method": method, "params": params})
        return json.loads(answer)["result"]

    def median_call(self, size: int, runs: int) -> float:
        times = []
        for _ in range(runs):
            start = time.perf_counter()
            arguments = {"text": f"hello {next(self.ids)}", "size": size}
            result = self.request("tools/call", {"name": self.tool, "arguments": arguments})
            times.append(time.perf_counter() - start)
            assert not result.get("isError"), result
        return statistics.median(times)

    def megabytes(self) -> float:
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.process.pid}/status").read_text())[0]) / 1000

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate()


def connect(port: int) -> http.client.HTTPConnection:
    connection = http.client.HTTPConnection("127.0.0.1", port)
    for _ in range(10_000):
        try:
            connection.connect()
            break
        except ConnectionRefusedError:
            time.sleep(0.001)
    return connection


def measure(callgate: str, peers: Path, home: Path) -> Iterator[tuple[str, str]]:
    servers = {"echo": {"command": SERVER[0], "args": SERVER[1:]}}
    (home / "mcp.json").write_text(json.dumps({"mcpServers": {"mcp-gateway": {"servers": servers}}}))
    ours, theirs = free_port(), free_port()
    proxies = {
        "`cat` on both sides": (["/bin/sh", "-c", 'cat | "$@" | cat', "sh", *SERVER], None),
        "`callgate mcp`": ([callgate, "mcp", "--", *SERVER], None),
        "mcp-gateway": ([str(peers / "mcp-gateway"), "--mcp-json-path", "mcp.json", "-p", "basic"], None),
        "`callgate mcp --listen`": ([callgate, "mcp", "--listen", str(ours), "--", *SERVER], ours),
        "mcp-proxy, over HTTP": ([str(peers / "mcp-proxy"), "--port", str(theirs), "--", *SERVER], theirs),
    }
    for name, (command, port) in proxies.items():
        direct, proxied = Client(SERVER, home), Client(command, home, port)
        # Which core the scheduler picks changes either side's time severalfold, so they take turns.
        small, large = (
            statistics.median(proxied.median_call(size, runs) - direct.median_call(size, runs) for _ in range(15))
            for size, runs in [(0, 200), (LARGE, 20)]
        )
        added = f"adds {small * 1e6:.0f} µs, and {large * 1000:.2f} ms at 64 KiB"
        yield name, f"{added}; ready {(proxied.ready - direct.ready) * 1000:.0f} ms later; {proxied.megabytes():.0f} MB"
        if name == "`callgate mcp`":
            proxied.median_call(0, 100_000)
            yield "The same after 100,000 more calls", f"{proxied.megabytes():.0f} MB"
        direct.close()
        proxied.close()
