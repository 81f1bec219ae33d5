"""Loads `callgate serve` with wrk, on the same machine. Every request is one call, judged and recorded."""

import itertools
import json
import re
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from postgres import Postgres, free_port

REQUESTS = 50_000
CONNECTIONS = 16


@contextmanager
def serving(callgate: str, home: Path, *options: str) -> Iterator[tuple[int, subprocess.Popen[bytes]]]:
    port, env = free_port(), {"HOME": str(home), "CALLGATE_AGENT_TOKEN": "bench"}
    command = [callgate, "serve", "--listen", str(port), *options]
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        assert process.stdout and process.stdout.readline()
        try:
            yield port, process
        finally:
            process.terminate()


def get(port: int, path: str, token: str = "bench", body: bytes | None = None) -> str:
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", body, {"Authorization": f"Bearer {token}"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
        return str(answer.read().decode())


def load(port: int, process: subprocess.Popen[bytes], file: Path) -> str:
    script = Path(__file__).with_name("load.lua")
    wrk = ["wrk", "-t1", f"-c{CONNECTIONS}", "-s", str(script), f"http://127.0.0.1:{port}"]
    subprocess.run([*wrk, "-d4s", "--", file], check=True, stdout=subprocess.DEVNULL)
    rate, median, high, errors = subprocess.check_output([*wrk, "-d10s", "--", file]).splitlines()[-1].split()
    assert errors == b"0" and "callgate_errors_total 0" in get(port, "/metrics")
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())[0]) / 1000
    return (
        f"{float(rate):,.0f} a second; median {int(median) / 1000:.2f} ms, p99 {int(high) / 1000:.2f} ms; {peak:.0f} MB"
    )


def measure(callgate: str, home: Path, project: Path, commands: list[str]) -> Iterator[tuple[str, str]]:
    with Postgres() as postgres:
        for store, sessions in itertools.product(("files", "PostgreSQL"), (CONNECTIONS, 10_000)):
            calls = zip(range(REQUESTS), itertools.cycle(commands))
            shell = {"type": "call", "tool": "Bash", "cwd": str(project)}
            events = (
                shell | {"session": f"s{n % sessions}", "arguments": {"command": f"{c}\necho {n}"}} for n, c in calls
            )
            file = home / "requests"
            file.write_text("".join(json.dumps(event) + "\n" for event in events))
            options = [] if store == "files" else ["--store", postgres.new_database()]
            with serving(callgate, home, *options) as (port, process):
                yield f"`serve` on {store}, {sessions:,} sessions", load(port, process, file)


def fill_log(callgate: str, home: Path, commands: list[str], records: int) -> None:
    calls = ({"type": "call", "tool": "Bash", "arguments": {"command": call}} for call in itertools.cycle(commands))
    with serving(callgate, home, "--remote-agents") as (port, _):
        for start in range(0, records, 1000):
            batch = [next(calls) | {"session": f"s{start // 100 + n % 10}"} for n in range(1000)]
            get(port, "/v1/events", body=json.dumps(batch).encode())


def open_console(callgate: str, home: Path) -> str:
    create = [callgate, "token", "create", "ann", "--approver"]
    token = subprocess.check_output(create, env={"HOME": str(home)}, text=True, stderr=subprocess.DEVNULL).strip()
    start = time.perf_counter()
    with serving(callgate, home) as (port, _):
        for path in ("/", "/v1/status", "/v1/approvals", "/v1/log", "/v1/overview"):
            get(port, path, token)
        return f"{(time.perf_counter() - start) * 1000:.0f} ms from the server's start to every page's data"
