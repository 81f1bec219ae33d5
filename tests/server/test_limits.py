"""Requests that are too large, too many, too slow or malformed, with a cap on the server's memory and time."""

import contextlib
import json
import re
import resource
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import TOKEN
from provider import Turn
from serving import FORCE_PUSH, eventually, shell


@pytest.fixture
def capped(home, serve):
    def start(megabytes=100, **env):
        server = serve(**env)
        home.cap(server.process, megabytes)
        return server

    return start


def opened(agent, length):
    connection = socket.create_connection(("127.0.0.1", agent.server.port), timeout=20)
    head = f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {agent.token}\r\n{length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def status(connection):
    with connection:
        return int(connection.recv(4096).split()[1])


def test_malformed_events_are_refused_with_the_cause_and_nothing_is_judged(capped):
    server = capped()
    agent = server.agent()
    bodies = {
        b"{": "EOF",
        b"[" * 10_000: "not valid",
        b'{"type": "call", "session": "s"}': "needs `tool`",
        b'[{"type": "reply", "session": "s", "text": ""}, {}]': "missing field `type`",
        f'{{"type": "{TOKEN}"}}'.encode(): "unknown variant",
    }
    for body, cause in bodies.items():
        code, text = agent.raw("POST", "/v1/events", body)
        assert (code, cause in text, TOKEN in text) == (400, True, False), text
    assert agent.status("POST", "/v1/events?wait=soon", shell("ls")) == 400
    assert [record["type"] for record in server.records()] == ["control"]
    assert (
        agent.status("POST", "/v1/events", b'\xef\xbb\xbf [{"type": "reply", "session": "s", "text": ""}]\r\n') == 200
    )


def test_oversized_requests_are_refused(capped):
    agent = capped().agent()
    assert status(opened(agent, "Content-Length: 1000000000")) == 413
    assert agent.status("POST", "/v1/events", [shell("ls")] * 1001) == 413
    assert agent.status("POST", "/v1/events", shell("ls") | {"usage": [0] * 300_000}) == 413
    assert agent.status("POST", "/v1/events", {"type": "reply", "session": "s", "text": "0," * 300_000}) == 200
    assert status(opened(agent, "X-Filler: x\r\n" * 200)) == 431
    assert status(opened(agent, "X-Filler: " + "x" * 66_000)) == 431
    assert [agent.status("POST", "/v1/events", shell("ls", "s" * length)) for length in (256, 257)] == [200, 400]


def test_a_slow_body_is_refused_and_holds_up_nobody(capped):
    agent = capped().agent()
    start, slow = time.monotonic(), [opened(agent, "Content-Length: 100") for _ in range(100)]
    assert agent.action(shell("ls")) == "allow"
    assert {status(connection) for connection in slow} == {408}
    assert time.monotonic() - start < 15


def test_many_large_bodies_stay_under_the_memory_cap(capped):
    agent, chunk = capped(250).agent(), b"100000\r\n" + b" " * (1 << 20) + b"\r\n"

    def endless(_):
        with opened(agent, "Transfer-Encoding: chunked") as connection, contextlib.suppress(ConnectionError):
            for _ in range(64):
                connection.sendall(chunk)
            return "accepted"

    with ThreadPoolExecutor(40) as pool:
        assert set(pool.map(endless, range(40))) == {None}
    assert agent.action(shell("ls")) == "allow"


def test_connections_past_the_limit_wait_until_idle_ones_are_closed(capped):
    files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (files, files))
    agent = capped(200).agent()
    with contextlib.ExitStack() as stack:
        address = ("127.0.0.1", agent.server.port)
        idle = [
            stack.enter_context(socket.create_connection(address, timeout=40)) for _ in range(min(4096, files // 3))
        ]
        idle[0].sendall(b"POST /v1/events HTTP/1.1\r\nHost: loc")
        late = stack.enter_context(socket.create_connection(address, timeout=1))
        late.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
        with pytest.raises(TimeoutError):
            late.recv(1)
        late.settimeout(40)
        assert status(late) == 200
        assert idle[0].recv(1) == idle[1].recv(1) == b""


def test_open_questions_make_way_within_a_session_an_agent_and_all(capped):
    server = capped()
    approver, agents = server.approver(), [server.agent(f"bot{n}") for n in range(6)]

    def waiting(agent, sessions, each):
        agent.send([shell(f"{FORCE_PUSH}-{n}", f"s{session}") for session in range(sessions) for n in range(each)])
        return len(approver.get("/v1/approvals"))

    assert waiting(agents[0], 1, 60) == 50
    assert [waiting(agent, 3, 40) for agent in agents] == [100, 200, 300, 400, 500, 500]


def test_a_page_of_the_log_is_bounded_and_says_where_to_go_on(capped):
    server = capped()
    agent = server.agent()
    agent.send(shell("echo needle"))
    for _ in range(101):
        agent.send([{"type": "reply", "session": f"s{n % 50}", "text": ""} for n in range(1000)])
    assert len(agent.get("/v1/log?limit=100000")["records"]) == 500
    page = agent.get("/v1/log?q=needle")
    assert page["records"] == []
    assert len(agent.get(f"/v1/log?q=needle&before={page['next']}")["records"]) == 1


def ask_model(home, capped, provider, turn, stream, megabytes):
    home.write(".config/callgate/policy.yaml", json.dumps({"models": {"upstreams": {"mock": {"url": provider.url}}}}))
    provider.turns, provider.handle_error = [turn], lambda *_: None
    request = {"model": "m", "stream": stream, "messages": [{"role": "user", "content": "Go."}]}
    return capped(megabytes, CALLGATE_AGENT_TOKEN="t").client("t").raw("POST", "/mock/v1/chat/completions", request)[1]


@pytest.mark.parametrize("stream", [True, False])
def test_a_models_answer_past_a_limit_releases_no_call(home, capped, provider, stream):
    def padded(answer):
        return [*answer[:-3], b"data: " + b" " * (65 << 20)] if stream else answer | {"filler": " " * (65 << 20)}

    for turn, cause in [
        (Turn(calls=[("look", {})], meddle=padded), "64 MiB"),
        (Turn(calls=[("look", {})] * 257), "calls"),
    ]:
        answer = ask_model(home, capped, provider, turn, stream, 250)
        assert '"error"' in answer and cause in answer and "look" not in answer


def test_a_word_without_end_is_not_held_back_for_ever(home, capped, provider):
    def endless(events):
        word = events[1] | {"choices": [{"index": 0, "delta": {"content": "Ab3" * 1000}}]}
        return [events[0], *[word] * 100]

    answer = ask_model(home, capped, provider, Turn("abc", meddle=endless), True, 100)
    assert sum(map(len, re.findall(r'"content":"(\w*)"', answer))) == 300_000 - (16 << 10)


def test_calls_that_wait_for_git_hold_up_no_other(home, capped):
    home.write("slow/git", f'#!/bin/sh\necho >> "{home.path}/asked"\nexec sleep 60\n')
    (home.path / "slow/git").chmod(0o755)
    agent = capped(PATH=f"{home.path}/slow:/usr/bin:/bin").agent()
    with ThreadPoolExecutor(6) as pool:
        slow = []
        for n in range(6):
            slow.append(pool.submit(agent.action, shell("git reset --hard", f"s{n}", cwd=str(home.project))))
            eventually(lambda: (home.path / "asked").exists() and len((home.path / "asked").read_text()) == len(slow))
        assert agent.action(shell("ls")) == "allow"
        assert not any(call.done() for call in slow)
        assert {call.result() for call in slow} == {"ask"}
