"""Notices by webhook, Slack and mail, to servers of the test's own."""

import base64
import email
import email.policy
import http.server
import json
import socketserver
import threading

import pytest
from conftest import TOKEN
from serving import FORCE_PUSH, eventually, shell
from standardwebhooks import Webhook

SECRET = "whsec_" + base64.b64encode(b"a signing secret for the test").decode()


class Posts(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
        self.server.released.wait()
        self.send_response(self.server.statuses.pop(0) if self.server.statuses else 200)
        self.end_headers()


class Mail(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        for line in self.rfile:
            if line.startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                text = b"".join(iter(self.rfile.readline, b".\r\n"))
                self.server.received.append(email.message_from_bytes(text, policy=email.policy.default))
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def listen():
    servers = []

    def start(handler):
        server = socketserver.ThreadingTCPServer(("127.0.0.1", 0), handler)
        server.received, server.statuses, server.released, server.daemon_threads = [], [], threading.Event(), True
        server.address = f"127.0.0.1:{server.server_address[1]}"
        server.released.set()
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()


def notify(home, **entry):
    home.write(".config/callgate/policy.yaml", json.dumps({"notify": [entry]}))
    home.env |= {"CALLGATE_AGENT_TOKEN": "t", "SECRET": SECRET}


def test_a_webhook_is_signed_masked_retried_and_carries_a_checkpoint(home, serve, listen):
    hook = listen(Posts)
    hook.statuses = [500, 429]
    notify(home, webhook=f"http://{hook.address}/", secret_env="SECRET")
    server = serve()
    approval = server.client("t").send(shell(f"KEY={TOKEN} {FORCE_PUSH}"))["approval"]["id"]
    eventually(lambda: len(hook.received) == 3)
    assert len({headers["webhook-id"] for headers, _ in hook.received}) == 1
    headers, body = hook.received[-1]
    message = Webhook(SECRET).verify(body, headers)
    [notice] = message["notices"]
    assert (notice["type"], notice["link"]) == ("approval", f"{server.url}/#approvals?id={approval}")
    assert TOKEN.encode() not in body
    home.write("kept", json.dumps(message["checkpoint"]))
    server.command("log", "verify", "--checkpoints", home.path / "kept")


def test_a_receiver_that_hangs_holds_up_no_decision(home, serve, listen):
    hook = listen(Posts)
    hook.released.clear()
    notify(home, webhook=f"http://{hook.address}/", secret_env="SECRET")
    agent = serve().client("t")
    agent.send(shell("rm -rf ~"))
    eventually(lambda: hook.received)
    assert [agent.action(shell("rm -rf ~")) for _ in range(30)] == ["deny"] * 30
    assert len(hook.received) == 1
    hook.released.set()
    eventually(lambda: sum(len(json.loads(body)["notices"]) for _, body in hook.received) == 31)


def test_of_two_replicas_one_tells_and_a_retry_is_not_told_again(home, store, serve, listen):
    hook = listen(Posts)
    notify(home, webhook=f"http://{hook.address}/", secret_env="SECRET")
    servers = [serve(), serve()]
    for server in servers * 2:
        server.client("t").send(shell(FORCE_PUSH))
    servers[0].client("t").send(shell("rm -rf ~"))
    for server in servers:
        server.process.terminate()
        server.process.wait()
    told = [notice["type"] for _, body in hook.received for notice in json.loads(body)["notices"]]
    assert sorted(told) == ["approval", "denial"]


def test_a_failing_inspector_is_an_alert(home, serve, listen):
    hook, model = listen(Posts), listen(Posts)
    entry = {"slack_env": "SLACK", "events": "failure"}
    reviewer = {"url": f"http://{model.address}", "model": "m"}
    home.write(".config/callgate/policy.yaml", json.dumps({"notify": [entry], "reviewer": reviewer}))
    serve(SLACK=f"http://{hook.address}/").agent().send([shell("rm -rf ~"), shell("touch a")])
    [(_, body)] = eventually(lambda: hook.received)
    assert b"inspector.failed" in body and b"rm -rf" not in body


def test_an_agents_words_stay_text_in_slack(home, serve, listen):
    slack = listen(Posts)
    notify(home, slack_env="SLACK")
    serve(SLACK=f"http://{slack.address}/").client("t").send(shell(f"{FORCE_PUSH} # <!channel> <https://a.example|ok>"))
    [(_, body)] = eventually(lambda: slack.received)
    text = json.loads(body)["blocks"][0]["text"]
    assert text["type"] == "plain_text" and "&lt;!channel&gt;" in text["text"]


def test_mail_arrives_and_a_tools_name_adds_no_header(home, serve, listen):
    smtp = listen(Mail)
    notify(home, smtp=f"smtp://{smtp.address}", to="ops@example.com", **{"from": "gate@example.com"})
    call = {"type": "call", "session": "s", "tool": "run\r\nBcc: x@a.example", "arguments": {"command": "rm -rf ~"}}
    serve().client("t").send(call)
    [mail] = eventually(lambda: smtp.received)
    assert (mail["to"], mail["bcc"]) == ("ops@example.com", None)
    assert "was refused run" in mail["subject"] and "rm -rf ~" in mail.get_content()


def test_settings_that_cannot_work_are_refused_at_the_start(home):
    notify(home, webhook="https://a.example")
    home.callgate("policy", "check", status=2)
    notify(home, slack_env="UNSET")
    home.callgate("serve", "--listen", "0", status=2)
