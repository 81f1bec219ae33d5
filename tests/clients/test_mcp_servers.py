"""The official SDK clients, real servers and the conformance suite, through the proxy and without it."""

import asyncio
import re
import sys

import pytest
from conftest import CALLGATE, TOKEN, TOOLS
from mcp import Client, StdioServerParameters
from mcp.types import ElicitResult
from wire import listening

BIN = TOOLS / "node_modules/.bin"
GIT = [sys.executable, "-m", "mcp_server_git"]

TYPESCRIPT_CLIENT = """
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
(async () => {
  const [command, ...args] = process.argv.slice(1);
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));
  const show = (value) => console.log(JSON.stringify(value));
  show([client.getServerCapabilities(), client.getInstructions(), await client.listTools()]);
  show(await client.getPrompt({ name: "simple-prompt" }));
  show(await client.readResource({ uri: (await client.listResources()).resources[0].uri }));
  show(await client.callTool({ name: "get-tiny-image", arguments: {} }));
  const long = { name: "trigger-long-running-operation", arguments: { duration: 1, steps: 2 } };
  show(await client.callTool(long, undefined, { onprogress: (step) => step.progress === 1 && show(step) }));
  await client.close();
})();
"""


def session(home, server, work, **options):
    if isinstance(server, list):
        server = StdioServerParameters(command=server[0], args=server[1:], env=home.env, cwd=home.project)

    async def run():
        async with Client(server, **options) as client:
            return await work(client)

    return asyncio.run(run())


def test_the_typescript_client_sees_the_same_server(home):
    def seen(*proxy):
        server = BIN / "mcp-server-everything"
        return home.run("node", "-e", TYPESCRIPT_CLIENT, *proxy, server, NODE_PATH=str(TOOLS / "node_modules"))

    direct = seen()
    assert len(direct.splitlines()) == 6
    assert seen(CALLGATE, "mcp", "--") == direct


def test_the_filesystem_server_is_guarded(home):
    home.write("project/notes.md", f"key {TOKEN}")
    home.write(".ssh/id_ed25519", "private")
    server = [str(BIN / "mcp-server-filesystem"), str(home.path)]

    async def decline(_context, _params):
        return ElicitResult(action="decline")

    async def work(client):
        await client.list_tools()
        paths = [home.project / "notes.md", home.path / ".ssh/id_ed25519"]
        return [await client.call_tool("read_text_file", {"path": str(path)}) for path in paths]

    notes, key = session(home, [CALLGATE, "mcp", "--", *server], work, elicitation_callback=decline)
    assert "[masked:" in notes.content[0].text and TOKEN not in notes.model_dump_json()
    assert key.is_error and "credential.show" in key.content[0].text
    assert "would hide 0" in home.callgate("mcp", "vet", "--", *server)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
@pytest.mark.parametrize("transport", ["stdio", "listen", "url"])
def test_the_git_server_works_and_asks_in_both_eras(home, mode, transport):
    home.write("asks.yaml", "permissions: { ask: [git_add] }")
    policy, questions = ["--policy", str(home.path / "asks.yaml")], []
    server = {
        "stdio": lambda: [CALLGATE, "mcp", *policy, "--", *GIT],
        "listen": lambda: listening(home, *policy, "--", *GIT),
        "url": lambda: [CALLGATE, "mcp", *policy, "--url", listening(home, "--", *GIT)],
    }[transport]()

    async def approve(_context, params):
        questions.append(params.message)
        return ElicitResult(action="accept", content={"approve": True})

    async def work(client):
        assert (client.protocol_version == "2026-07-28") == (mode == "auto")
        assert len((await client.list_tools()).tools) == 12
        await client.call_tool("git_add", {"repo_path": str(home.project), "files": ["work.txt"]})
        return await client.call_tool("git_diff_staged", {"repo_path": str(home.project)})

    assert "+uncommitted" in session(home, server, work, mode=mode, elicitation_callback=approve).content[0].text
    assert len(questions) == 1


def test_conformance_through_the_proxy_is_no_worse_than_direct(home):
    script = """ip link set lo up
        PORT=3001 mcp-server-everything streamableHttp >/dev/null 2>&1 & a=$!
        "$0" mcp --listen 3002 --url http://127.0.0.1:3001/mcp >/dev/null 2>&1 & b=$!
        for _ in $(seq 100); do [ "$(ss -ltnH | wc -l)" -ge 2 ] && break; sleep 0.2; done
        for port in 3001 3002; do echo PORT; conformance server --url http://127.0.0.1:$port/mcp; done
        kill $a $b"""
    runs = home.run("sh", "-c", script, CALLGATE).split("PORT\n")[1:]
    direct, proxied = ({name: int(n) for name, n in re.findall(r"([\w-]+): (\d+) passed, \d+ f", run)} for run in runs)
    assert direct["Total"] >= 13
    assert {name: count for name, count in direct.items() if proxied[name] < count} == {}
