"""Limits that need a process or a network of their own, with a cap on memory and processor time."""

import json
import sys

from conftest import CALLGATE

CAPPED = 'ulimit -t 12; exec time -qf %M -o ../peak "$@"'

NESTED = """
import callgate
endless, deep = {}, []
endless["again"] = [endless, endless]
for _ in range(200_000):
    deep = [deep]
for value in (endless, deep):
    try:
        callgate.Gate().inspect({"type": "call", "tool": "t", "arguments": {"value": value}})
    except ValueError as error:
        print(error)
"""

SILENT_RESOLVER = """
ip link set lo up
echo 'nameserver 127.0.0.1' > ../resolv.conf && mount --bind ../resolv.conf /etc/resolv.conf
socat -u UDP-RECV:53 CREATE:../asked >/dev/null 2>&1 &
trap "kill $!" EXIT
until [ -n "$(ss -lunH)" ]; do sleep 0.05; done
"""


def peak_megabytes(home):
    return int((home.path / "peak").read_text()) / 1000


def test_a_python_value_that_is_nested_too_deeply(home, wheel):
    said = home.run("sh", "-c", CAPPED, "sh", sys.executable, "-c", NESTED, PYTHONPATH=str(wheel.parent / "unpacked"))
    assert said.count("nested") == 2 and peak_megabytes(home) < 150


def test_a_resolver_that_never_answers(home):
    call = {"tool_name": "WebFetch", "tool_input": {"url": "https://slow.example"}}
    home.write("event", json.dumps({"hook_event_name": "PreToolUse", "session_id": "s"} | call))
    script = f"{SILENT_RESOLVER}({CAPPED}) < ../event"
    said = home.run("unshare", "--mount", "sh", "-ec", script, "sh", CALLGATE, "hook", "claude")
    assert '"ask"' in said and "took too long" in said and b"slow" in (home.path / "asked").read_bytes()
    assert peak_megabytes(home) < 100
