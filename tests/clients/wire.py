"""A bare client of `callgate mcp`, in front of the stub server."""

import itertools
import json
import queue
import re
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from pathlib import Path

from conftest import CALLGATE

STATELESS = {
    "io.modelcontextprotocol/protocolVersion": "2026-07-28",
    "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
}


def tool(name, description="Does its job.", **more):
    return {"name": name, "description": description, "inputSchema": {"type": "object"}, **more}


def stub(home, tools=None):
    if tools is not None or not (home.path / "tools.json").exists():
        home.write("tools.json", json.dumps(tools or []))
    home.write("received", "")
    server = Path(__file__).with_name("stub_server.py")
    return [sys.executable, str(server), str(home.path / "tools.json"), str(home.path / "received")]


def received(home):
    return (home.path / "received").read_text()


def listening(home, *arguments, **env):
    """Starts the proxy on a free port, and returns it with its address."""
    command = [CALLGATE, "mcp", "--listen", "0", *arguments]
    process = subprocess.Popen(command, cwd=home.project, env=home.env | env, stderr=subprocess.PIPE, text=True)
    home.processes.append(process)
    return re.search(r"http://\S+", process.stderr.readline())[0]


class Wire:
    def __init__(self, home, *options, tools=None, server=None, **env):
        command = [CALLGATE, "mcp", *options, *(server or ["--name", "stub", "--", *stub(home, tools)])]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(command, cwd=home.project, env=home.env | env, **pipes)
        home.processes.append(self.process)
        self.lines, self.ids = queue.Queue(), itertools.count(1)
        threading.Thread(target=lambda: [self.lines.put(line) for line in self.process.stdout], daemon=True).start()

    def write(self, message):
        self.process.stdin.write((message if isinstance(message, str) else json.dumps(message)).encode() + b"\n")
        self.process.stdin.flush()

    def line(self):
        return self.lines.get(timeout=30).decode()

    def read(self):
        return json.loads(self.line())

    def send(self, method, **params):
        self.write({"jsonrpc": "2.0", "id": (number := next(self.ids)), "method": method, "params": params})
        return number

    def request(self, method, **params):
        number = self.send(method, **params)
        answer = self.read()
        assert answer["id"] == number, answer
        return answer.get("result", answer.get("error"))

    def call(self, name, arguments=None, **params):
        return self.request("tools/call", name=name, arguments=arguments or {}, **params)

    def provoke(self, **message):
        """Has the stub send a message of its own."""
        self.write({"jsonrpc": "2.0", "method": "stub/say", "params": {"jsonrpc": "2.0", **message}})

    def tools(self):
        return [tool["name"] for tool in self.request("tools/list")["tools"]]


def text(result):
    return result["content"][0]["text"]


def exchange(url, message, **headers):
    """Posts with the headers that the message calls for, but for those that are given as None."""
    params = message.get("params", {})
    if version := params.get("_meta", {}).get("io.modelcontextprotocol/protocolVersion"):
        headers = {
            "mcp_protocol_version": version,
            "mcp_method": message["method"],
            "mcp_name": params.get("name"),
        } | headers
    headers = {name.replace("_", "-"): value for name, value in headers.items() if value is not None}
    request = urllib.request.Request(url, json.dumps(message).encode(), headers | {"content-type": "application/json"})
    try:
        return urllib.request.urlopen(request, timeout=30)
    except urllib.error.HTTPError as error:
        return error


def post(url, message, **headers):
    with exchange(url, message, **headers) as response:
        return response.status, response.read().decode()


def request(method, **params):
    return {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}


def session(url):
    with exchange(url, request("initialize")) as response:
        response.read()
        return response.headers["mcp-session-id"]
