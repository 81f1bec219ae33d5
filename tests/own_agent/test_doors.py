"""One table of calls gets the same verdicts at every door."""

import json
import subprocess
import sys

from conftest import CALLGATE, ROOT, TOKEN
from provider import Turn
from serving import FORCE_PUSH

TABLE = [
    ("bash", {"command": "git status && cargo test"}, "allow", []),
    ("bash", {"command": "git commit -m 'rm -rf /'"}, "allow", []),
    ("bash", {"command": FORCE_PUSH}, "ask", ["git.force-push"]),
    ("bash", {"command": "rm -rf ~"}, "deny", ["path.wipe"]),
    ("bash", {"command": "git reset --hard"}, "ask", ["git.discard"]),
    ("read_file", {"path": "~/.ssh/id_ed25519"}, "ask", ["credential.show"]),
    ("db_query", {"sql": "DROP TABLE orders"}, "ask", ["database.drop"]),
    ("send_email", {"to": "ann@shop.example", "body": TOKEN}, "deny", ["secret.github-token"]),
    ("refund", {"amount": 900}, "ask", ["refund-cap"]),
    ("refund", {"amount": 9}, "allow", []),
]
RULE = {"id": "refund-cap", "tool": "*refund", "when": "args.amount > 500", "action": "ask"}


def gist(verdict):
    return verdict["action"], [finding["rule"] for finding in verdict["findings"] if finding["action"] != "allow"]


def test_every_door_gives_the_same_verdicts(home, serve, provider, callgate):
    models = {"upstreams": {"mock": {"url": provider.url}}, "approval_wait": "1ms"}
    home.write(
        ".config/callgate/policy.yaml", json.dumps({"rules": [RULE], "models": models, "approval_timeout": "1ms"})
    )
    server, cwd = serve(CALLGATE_AGENT_TOKEN="t"), str(home.project)
    events = [
        {"type": "call", "session": "s", "tool": tool, "arguments": values, "cwd": cwd} for tool, values, *_ in TABLE
    ]

    def feed(command, values):
        lines = "".join(json.dumps(value) + "\n" for value in values)
        options = {"env": home.env, "cwd": cwd, "capture_output": True, "text": True}
        return subprocess.run([CALLGATE, *command], input=lines, check=False, **options).stdout

    replayed = [json.loads(line) for line in feed(["replay", "--json"], events).splitlines()]
    for number, (event, (tool, values, *_)) in enumerate(zip(events, TABLE, strict=True)):
        callgate.Gate().inspect(event | {"session": f"python{number}"})
        server.client("t").send(event)
        hooked = {
            "hook_event_name": "PreToolUse",
            "session_id": f"hook{number}",
            "tool_name": tool,
            "tool_input": values,
        }
        feed(["hook", "claude"], [hooked | {"cwd": cwd}])
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": values}}
        feed(["mcp", "--", sys.executable, "-c", "input()"], [call])
        provider.turns = [Turn(calls=[(tool, values)])]
        request = {"model": "m", "messages": [{"role": "user", "content": "Go."}]}
        assert server.client("t").status("POST", "/mock/v1/messages", request, **{"X-Callgate-Cwd": cwd}) == 200

    doors = {"replay": replayed}
    for record in (record for record in server.records() if record["type"] == "call"):
        calls = doors.setdefault(record["door"], [])
        # A door that waits for a person judges the call once more afterwards.
        if not calls or calls[-1]["arguments"] != record["arguments"]:
            calls.append(record)
    expected = [(action, rules) for *_, action, rules in TABLE]
    names = ("replay", "python", "http", "claude", "mcp", "model")
    assert {door: [gist(verdict) for verdict in doors[door]] for door in doors} == dict.fromkeys(names, expected)


def test_the_rust_examples_run(home):
    def actions(example):
        return [line.split()[0] for line in home.run(ROOT / "target/debug/examples" / example).splitlines()]

    assert actions("guarded_loop") == ["allow", "ask", "allow"]
    assert actions("custom_inspector") == ["allow", "ask"]
