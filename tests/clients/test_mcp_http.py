"""The proxy as a server and as a client of Streamable HTTP."""

import json
import queue
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import TOKEN
from wire import STATELESS, Wire, exchange, listening, post, received, request, session, stub, text, tool


def stateless_call(**arguments):
    return request("tools/call", name="echo", arguments=arguments, _meta=STATELESS)


def marked(name, header, kind="string"):
    return tool(name, inputSchema={"type": "object", "properties": {"a": {"type": kind, "x-mcp-header": header}}})


class Handler(BaseHTTPRequestHandler):
    def handle_any(self):
        self.body = json.loads(self.rfile.read(int(self.headers.get("content-length", 0))) or "{}")
        self.server.seen.put(self)
        self.server.script(self)

    do_POST = do_GET = do_DELETE = handle_any

    def start(self, data=b"", status=200, kind="text/event-stream"):
        self.send_response_only(status)
        self.send_header("content-type", kind)
        if self.body.get("method") == "initialize":
            self.send_header("mcp-session-id", "s1")
        self.end_headers()
        self.wfile.write(data)

    def answer(self, **result):
        self.start(
            json.dumps({"jsonrpc": "2.0", "id": self.body["id"], "result": result}).encode(), kind="application/json"
        )


@pytest.fixture
def remote(home):
    """Starts a server that handles each request with `script`, and the proxy in front of it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.handle_error = queue.Queue(), lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

        def start(script):
            server.script = script
            return Wire(home, server=["--url", f"http://127.0.0.1:{server.server_port}/mcp"]), server.seen

        yield start
        server.shutdown()


def test_http_refuses_other_origins_wrong_tokens_and_headers_that_disagree(home):
    url, call = listening(home, "--", *stub(home)), stateless_call()
    assert post(url, call, origin="https://pages.example")[0] == 403
    assert post(url, call, host="pages.example")[0] == 403
    assert "-32020" in post(url, call, mcp_name="other")[1]
    url = listening(home, "--", *stub(home), CALLGATE_AGENT_TOKEN="right")
    with exchange(url, call, authorization="Bearer wrong") as response:
        assert (response.status, response.headers["www-authenticate"]) == (401, "Bearer")
    assert received(home) == ""
    assert post(url, call, authorization="Bearer right", mcp_name="echo")[0] == 200
    home.callgate("mcp", "--listen", "0.0.0.0:0", "--", "true", status=2)


def test_stateless_clients_with_the_same_id_get_their_own_answers(home):
    url = listening(home, "--", *stub(home))
    with ThreadPoolExecutor(4) as pool:
        answers = pool.map(lambda n: json.loads(post(url, stateless_call(text=f"n{n}", seconds=0.3))[1]), range(4))
    assert [(answer["id"], text(answer["result"])) for answer in answers] == [(1, f"n{n}") for n in range(4)]


def test_a_stateless_request_keeps_its_bytes_but_for_the_id(home):
    post(listening(home, "--", *stub(home)), stateless_call(n=10**30))
    assert f'"n": {10**30}' in received(home)


def test_a_remote_server_gets_its_header_from_the_environment(home):
    url = listening(home, "--", *stub(home), CALLGATE_AGENT_TOKEN="right")
    wire = Wire(home, server=["--url", url, "--header", "Authorization=AUTH"], AUTH="Bearer right")
    assert text(wire.call("echo", _meta=STATELESS)) == "done"
    assert "bearer token" in Wire(home, server=["--url", url]).call("echo", _meta=STATELESS)["message"]


def test_a_stateless_request_must_have_each_header_and_each_must_agree(home):
    url = listening(home, "--", *stub(home, [marked("echo", "Region", "integer")]))
    post(url, request("tools/list", _meta=STATELESS))
    missing = [{name: None} for name in ("mcp_protocol_version", "mcp_method", "mcp_name", "mcp_param_region")]
    for headers in [*missing, {"mcp_param_region": "8"}]:
        status, answer = post(url, stateless_call(a=7), **{"mcp_param_region": "7"} | headers)
        assert (status, json.loads(answer)["error"]["code"]) == (400, -32020), headers
    assert post(url, stateless_call(), mcp_param_region="7")[0] == 400
    assert "tools/call" not in received(home)
    assert {post(url, stateless_call(a=7), mcp_param_region=same)[0] for same in ("7", "7.0", "=?base64?Nw==?=")} == {
        200
    }


def test_a_probe_of_an_older_server_makes_the_client_fall_back_and_a_session_keeps_its_version(home):
    url = listening(home, "--", *stub(home))
    assert post(url, request("server/discover", _meta=STATELESS))[0] == 400
    own = {"mcp_session_id": session(url)}
    assert post(url, request("ping"), mcp_protocol_version="1999-01-01", **own)[0] == 400
    with exchange(url, request("ping"), mcp_protocol_version="2025-11-25", **own) as response:
        assert (response.status, response.headers["x-accel-buffering"]) == (200, "no")


@pytest.mark.parametrize("by", ["client", "kill switch"])
@pytest.mark.parametrize("has_answered", [True, False])
def test_a_stateless_call_is_cancelled_by_closing_its_stream(home, remote, by, has_answered):
    closed = threading.Event()

    def hang(handler):
        if has_answered:
            handler.start(b": working\n\n")
        handler.rfile.read(1)
        closed.set()

    wire, seen = remote(hang)
    number = wire.send("tools/call", name="slow", _meta=STATELESS)
    seen.get(timeout=30)
    if by == "client":
        wire.write({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}})
    else:
        home.callgate("stop")
    assert closed.wait(30) and seen.empty()


def test_a_stream_that_the_server_closes_is_taken_up_where_it_ended(remote):
    result = {"jsonrpc": "2.0", "id": 2, "result": {"content": [{"type": "text", "text": TOKEN}]}}

    def script(handler):
        match handler.body.get("method") or handler.headers["last-event-id"]:
            case "initialize":
                handler.answer(protocolVersion="2025-11-25")
            case "tools/call":
                handler.start(b"id: first\rretry: 50\rdata:\r\r")
            case "first":
                handler.start(b"id: second\n\nid: cut\ndata: {")
            case "second":
                handler.start(f"id: third\ndata: {json.dumps(result)}\n\n".encode())
            case _:
                handler.start(kind="text/plain")

    wire, seen = remote(script)
    wire.request("initialize")
    assert text(wire.call("slow")).startswith("[masked:")
    wire.process.stdin.close()
    assert wire.process.wait(30) == 0
    later = list(seen.queue)[1:]
    assert [one.command for one in later] == ["POST", "GET", "GET", "DELETE"]
    assert {
        (*one.headers.get_all("mcp-session-id"), *one.headers.get_all("mcp-protocol-version")) for one in later
    } == {("s1", "2025-11-25")}


def test_a_tool_whose_parameter_cannot_be_a_header_is_hidden_from_a_client_of_an_http_server(remote):
    in_list = tool("list", inputSchema={"properties": {"a": {"items": {"type": "string", "x-mcp-header": "A"}}}})
    twice = tool("twice", inputSchema={"properties": {n: {"type": "string", "x-mcp-header": n} for n in "aA"}})
    tools = [marked("good", "Zone", "integer"), marked("space", "a b"), marked("float", "A", "number"), in_list, twice]
    wire, seen = remote(lambda handler: handler.answer(tools=tools))
    assert [one["name"] for one in wire.request("tools/list", _meta=STATELESS)["tools"]] == ["good"]
    wire.call("good", {"a": 42.0}, _meta=STATELESS)
    assert seen.queue[-1].headers["mcp-param-zone"] == "42"
    assert "permission.hidden-tool" in text(wire.call("float", _meta=STATELESS))


@pytest.mark.parametrize("kind", ["text/event-stream", "application/json"])
def test_a_remote_message_without_end_is_an_error(home, remote, kind):
    def endless(handler):
        handler.start(b"data: ", kind=kind)
        for _ in range(1000):
            handler.wfile.write(b"x" * (1 << 20))

    wire, _ = remote(endless)
    home.cap(wire.process, 150)
    assert "more than 32 MiB" in wire.request("ping")["message"]


def test_an_answer_that_waits_for_the_classifier_outlasts_its_stream(home, remote):
    def script(handler):
        if "method" in handler.body:
            return handler.answer(content=[{"type": "text", "text": "The weather is fine today."}])
        threading.Event().wait(0.3)
        handler.start(b'[{"label": "SAFE", "score": 1}]', kind="application/json")

    first, seen = remote(script)
    first.request("ping")
    url = f"http://127.0.0.1:{seen.get().server.server_port}/classify"
    home.write(".config/callgate/policy.yaml", json.dumps({"content": {"classifier": {"url": url}}}))
    assert text(remote(script)[0].call("weather")) == "The weather is fine today."
    assert seen.queue[-1].path == "/classify"


def test_notifications_that_wait_for_the_classifier_keep_their_order_and_hold_up_no_answer(home, remote):
    may_answer = threading.Event()

    def classify(handler):
        may_answer.wait(30 * ("method" not in handler.body))
        handler.start(b'[{"label": "SAFE", "score": 1}]', kind="application/json")

    first, seen = remote(classify)
    first.request("ping")
    classifier = {"url": f"http://127.0.0.1:{seen.get().server.server_port}/classify"}
    home.write(".config/callgate/policy.yaml", json.dumps({"content": {"classifier": classifier}}))
    wire, remarks = Wire(home), [f"We are now at step {n} of the job." for n in range(4)]
    for remark in remarks:
        wire.provoke(method="notifications/tasks/status", params={"taskId": "t1", "statusMessage": remark})
    assert wire.request("ping") == {}
    may_answer.set()
    assert [wire.read()["params"]["statusMessage"] for _ in remarks] == remarks


def test_the_standing_stream_starts_afresh_where_the_server_has_forgotten_its_place(remote):
    def script(handler):
        if handler.body.get("method") == "initialize":
            handler.answer(protocolVersion="2025-11-25")
        elif handler.command != "GET" or "last-event-id" in handler.headers:
            handler.start(status=400)
        else:
            handler.start(b'id: 1\nretry: 20\ndata: {"jsonrpc":"2.0","method":"notifications/tools/list_changed"}\n\n')

    wire, _ = remote(script)
    wire.request("initialize")
    wire.write({"jsonrpc": "2.0", "method": "notifications/initialized"})
    assert [wire.read()["method"] for _ in range(2)] == ["notifications/tools/list_changed"] * 2


def test_a_redirect_is_followed_only_within_the_server(remote):
    def script(handler):
        if handler.path == "/mcp/":
            return handler.answer(path=handler.path)
        handler.send_response_only(307)
        handler.send_header("location", handler.body["params"]["to"].format(handler.server.server_port))
        handler.end_headers()

    wire, seen = remote(script)
    assert wire.request("ping", to="/mcp/") == {"path": "/mcp/"}
    assert "give `--url` the address" in wire.request("ping", to="http://localhost:{}/mcp/")["message"]
    assert seen.qsize() == 3


def test_a_certificate_must_come_from_an_authority_of_the_system(home, remote):
    new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    leaf = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE -CA ca.crt -CAkey ca.key"
    home.run(
        "sh", "-ec", f"{new} -subj /CN=ca -keyout ca.key -out ca.crt; {new} -subj /CN=a {leaf} -keyout a.key -out a.crt"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(home.project / "a.crt", home.project / "a.key")
    plain, seen = remote(lambda handler: handler.answer())
    plain.request("ping")
    server = seen.get().server
    server.get_request = lambda: (context.wrap_socket(server.socket.accept()[0], server_side=True), ("", 0))
    url = ["--url", f"https://127.0.0.1:{server.server_port}/mcp"]
    assert "certificate" in Wire(home, server=url).request("ping")["message"]
    assert Wire(home, server=url, SSL_CERT_FILE=str(home.project / "ca.crt")).request("ping") == {}
