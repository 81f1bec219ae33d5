"""The proxy past each of its limits, with a cap on its memory and processor time."""

import contextlib
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import pytest
from conftest import TOKEN
from wire import STATELESS, Wire, exchange, listening, post, received, request, session, stub, text


@pytest.fixture
def wire(home):
    wire = Wire(home)
    home.cap(wire.process, 150)
    return wire


def test_a_message_of_either_side(home, wire):
    wire.write("x" * (200 << 20))
    assert "more than 32 MiB" in wire.read()["error"]["message"]
    wire.write("[" * 1_000_000)
    assert "did not pass this on" in wire.read()["error"]["message"]
    assert received(home) == ""
    assert "more than 32 MiB" in wire.call("print", {"line": "x", "times": 200 << 20})["message"]
    assert wire.request("ping") == {}


def test_open_requests(wire):
    numbers = [wire.send("tools/call", name="hang", arguments={"n": n}) for n in range(1025)]
    answer = wire.read()
    assert answer["id"] == numbers[-1] and "too many requests" in answer["error"]["message"]


def test_silence_about_many_requests(home):
    wire = Wire(home, "--timeout", "1s")
    home.cap(wire.process, 150)
    numbers = {wire.send("tools/call", name="hang", arguments={"n": n}) for n in range(200)}
    answers = [wire.read() for _ in numbers]
    assert {answer["id"] for answer in answers if "error" in answer} == numbers


def test_the_result_of_a_forgotten_task_is_still_masked(home, wire):
    for n in range(257):
        wire.call("later", {"n": n}, handle={"taskId": f"t{n}", "status": "working"})
    for n in (0, 1):
        result = wire.request("tasks/result", taskId=f"t{n}", echo={"content": [{"type": "text", "text": TOKEN}]})
        assert text(result).startswith("[masked:")
    records = map(json.loads, home.callgate("log", "--json").splitlines()[-2:])
    assert [record["tool"] for record in records] == ["tasks/result", "later"]


def test_a_forgotten_question_is_asked_again(wire):
    def call(n, **more):
        return wire.call("run", {"command": f"git push -f origin b{n}"}, _meta=STATELESS, **more)

    states = [call(n)["requestState"] for n in range(257)]
    yes = {"callgate": {"action": "accept", "content": {"approve": True}}}
    assert call(0, requestState=states[0], inputResponses=yes)["resultType"] == "input_required"
    assert text(call(256, requestState=states[256], inputResponses=yes)) == "done"


def test_sessions(home):
    url = listening(home, "--", *stub(home))
    home.cap(home.processes[-1], 150)
    with contextlib.ExitStack() as streams:
        listener = session(url)
        streams.enter_context(urlopen(Request(url, headers={"mcp-session-id": listener}), timeout=30))
        idle, *others = [session(url) for _ in range(32)]
        assert [post(url, request("ping"), mcp_session_id=one)[0] for one in (idle, listener)] == [404, 200]
        for one in (listener, *others):
            streams.enter_context(exchange(url, request("subscriptions/listen"), mcp_session_id=one))
            post(url, request("ping") | {"id": 2}, mcp_session_id=one)
        assert post(url, request("initialize"))[0] == 503


def test_bodies_that_are_too_large_too_many_or_too_slow(home):
    url = listening(home, "--", *stub(home))
    home.cap(home.processes[-1], 400)

    def unfinished(megabytes):
        with socket.create_connection(("127.0.0.1", urlsplit(url).port), timeout=60) as connection:
            with contextlib.suppress(ConnectionError):
                connection.sendall(
                    b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n5000000\r\n"
                )
                connection.sendall(bytes(megabytes << 20))
            return int(connection.recv(4096).split()[1])

    assert unfinished(40) == 413
    with ThreadPoolExecutor(20) as pool:
        assert set(pool.map(unfinished, [30] * 20)) == {408, 429}
    assert session(url)
