"""Calls that go on as tasks, in the form of 2025-11-25 and of the extension that followed it."""

import json

import pytest
from conftest import TOKEN
from serving import eventually
from wire import STATELESS, Wire, received, text, tool

SECRET = {"content": [{"type": "text", "text": f"key {TOKEN}"}]}
WORKING = {"taskId": "t1", "status": "working"}


def test_whatever_tells_of_a_task_is_masked(home):
    wire, remark = Wire(home), WORKING | {"statusMessage": f"using {TOKEN}"}
    at_once = {"io.modelcontextprotocol/model-immediate-response": f"started with {TOKEN}"}
    messages = [
        wire.call("later", handle={"task": remark}),
        wire.call("later", handle={"task": WORKING, "_meta": at_once}),
        wire.call("later", handle=remark | {"resultType": "task"}, _meta=STATELESS),
        wire.request("tasks/get", taskId="t1", echo=remark),
        wire.request("tasks/list", echo={"tasks": [WORKING, remark]}),
        wire.request("tasks/list", echo={"tasks": [WORKING | {"result": SECRET}]}),
        wire.request("tasks/cancel", taskId="t1", echo=remark),
        wire.request("tasks/update", taskId="t1", echo=remark),
        wire.request("tasks/get", taskId="t1", echo={"task": WORKING | {"result": SECRET | {"result": remark}}}),
    ]
    for method, params in [
        ("notifications/tasks/status", remark),
        ("notifications/tasks/status", {"task": remark}),
        ("notifications/tasks", WORKING | {"status": "completed", "result": SECRET}),
        ("notifications/tasks", WORKING | {"status": "failed", "error": {"code": 1, "message": f"bad {TOKEN}"}}),
    ]:
        wire.provoke(method=method, params=params)
        messages.append(wire.read())
    for message in map(json.dumps, messages):
        assert TOKEN not in message and "[masked:github-token" in message and '"taskId": "t1"' in message


def test_only_a_tasks_result_must_fit_the_tools_schema(home):
    wire = Wire(home, tools=[tool("later", outputSchema={"type": "object", "required": ["sum"]})])
    wire.tools()
    remark = WORKING | {"statusMessage": "Adding up."}
    assert wire.call("later", handle=remark | {"resultType": "task"}, _meta=STATELESS)["statusMessage"] == "Adding up."
    assert wire.request("tasks/get", taskId="t1", echo=remark) == remark
    done = remark | {"status": "completed", "result": {"content": [], "structuredContent": {"sum": 1}}}
    assert wire.request("tasks/get", taskId="t1", echo=done) == done
    broken = done | {"result": {"content": [], "structuredContent": {}}}
    wire.provoke(method="notifications/tasks", params=broken)
    for task in (wire.read()["params"], wire.request("tasks/get", taskId="t1", echo=broken)):
        assert task["status"] == "completed" and task["result"]["isError"] and "schema.result" in text(task["result"])


def test_a_refused_call_that_wanted_a_handle_gets_an_error_of_the_protocol(home):
    assert "path.wipe" in Wire(home).call("run_command", {"command": "rm -rf ~"}, task={"ttl": 1000})["message"]


@pytest.mark.parametrize("meta", [{}, STATELESS])
def test_the_kill_switch_cancels_the_tasks_that_still_run(home, meta):
    wire = Wire(home)
    for name in ("running", *range(256), "ended"):
        status = "working" if isinstance(name, str) else "completed"
        wire.call("later", {"n": name}, handle={"taskId": str(name), "status": status}, _meta=meta)
    wire.request("tasks/get", taskId="ended", echo={"taskId": "ended", "status": "completed"})
    home.callgate("stop")
    eventually(lambda: "tasks/cancel" in received(home))
    assert wire.request("ping") == {}
    [cancellation] = [one for one in map(json.loads, received(home).splitlines()) if one["method"] == "tasks/cancel"]
    assert cancellation["params"]["taskId"] == "running" and ("_meta" in cancellation["params"]) == bool(meta)
