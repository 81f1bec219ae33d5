"""The clock jumps. The program is linked statically, so libfaketime can only move it for the Python package."""

import json
import sys

from serving import FORCE_PUSH, shell

JUDGE = """
import callgate, json, sys
print(json.dumps([callgate.Gate().inspect(event).to_dict() for event in json.loads(sys.argv[1])]))
"""


def test_limits_and_the_log_hold_and_nothing_gets_stuck(home, wheel):
    def judge(offset, *events):
        command = ["faketime", "-f", offset, sys.executable, "-c", JUDGE, json.dumps(events)]
        return json.loads(
            home.run(*command, PYTHONPATH=str(wheel.parent / "unpacked"), FAKETIME_DONT_FAKE_MONOTONIC="1")
        )

    def call(tool, session="s"):
        return {"type": "call", "session": session, "tool": tool}

    home.write(".config/callgate/policy.yaml", "tools: { a: { rate: 1/hour }, b: { quota: 1 } }")
    home.callgate("stop", "other")
    assert judge("+0", call("b"))[0]["action"] == "allow"
    for offset in ("+400d", "-400d"):
        *verdicts, asked = judge(offset, call("a"), call("a"), call("b"), call("c", "other"), shell(FORCE_PUSH))
        assert [verdict["action"] for verdict in verdicts] == ["allow", "deny", "deny", "deny"]
        home.callgate("approve", asked["approval"]["id"], status=2)
    assert "the chain is whole" in home.callgate("log", "verify")

    [asked] = judge("+0", shell(FORCE_PUSH, "granted"))
    home.callgate("approve", asked["approval"]["id"], "--session")
    actions = [judge(offset, shell(FORCE_PUSH, "granted"))[0]["action"] for offset in ("+0", "-1h", "-400d")]
    assert actions == ["allow", "allow", "ask"]
