"""Requests that are too large, too slow or malformed."""

import contextlib
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from conftest import TOKEN
from serving import shell


def opened(agent, length):
    connection = socket.create_connection(("127.0.0.1", agent.server.port), timeout=20)
    head = f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {agent.token}\r\n{length}\r\n\r\n"
    connection.sendall(head.encode())
    return connection


def status(connection):
    with connection:
        return int(connection.recv(4096).split()[1])


def test_malformed_events_are_refused_with_the_cause_and_nothing_is_judged(serve):
    server = serve()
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


def test_oversized_requests_are_refused(serve):
    agent = serve().agent()
    assert status(opened(agent, "Content-Length: 1000000000")) == 413
    assert agent.status("POST", "/v1/events", [shell("ls")] * 1001) == 413
    assert agent.status("POST", "/v1/events", shell("ls") | {"usage": [0] * 300_000}) == 413
    assert agent.status("POST", "/v1/events", {"type": "reply", "session": "s", "text": "0," * 300_000}) == 200
    assert status(opened(agent, "X-Filler: x\r\n" * 200)) == 431


def test_a_slow_body_is_refused_and_holds_up_nobody(serve):
    agent = serve().agent()
    start, slow = time.monotonic(), [opened(agent, "Content-Length: 100") for _ in range(100)]
    assert agent.action(shell("ls")) == "allow"
    assert {status(connection) for connection in slow} == {408}
    assert time.monotonic() - start < 15


def test_many_large_bodies_stay_under_the_memory_cap(serve):
    server = serve()
    agent, chunk = server.agent(), b"100000\r\n" + b" " * (1 << 20) + b"\r\n"

    def endless(_):
        with opened(agent, "Transfer-Encoding: chunked") as connection, contextlib.suppress(ConnectionError):
            for _ in range(64):
                connection.sendall(chunk)
            return "accepted"

    with ThreadPoolExecutor(40) as pool:
        assert set(pool.map(endless, range(40))) == {None}
    assert server.megabytes() < 250
    assert agent.action(shell("ls")) == "allow"
