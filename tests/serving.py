"""A running `callgate serve`, and clients of it."""

import http.client
import itertools
import json
import re
import subprocess
import time

NUMBERS = itertools.count()
FORCE_PUSH = "git push --force origin main"


def eventually(check, seconds=15):
    deadline = time.monotonic() + seconds
    while not (found := check()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)
    return found


def peak_megabytes(process):
    with open(f"/proc/{process.pid}/status") as status:
        return int(re.findall(r"VmHWM:\s*(\d+)", status.read())[0]) / 1000


def shell(command, session="s", **fields):
    return {"type": "call", "session": session, "tool": "Bash", "arguments": {"command": command}} | fields


class Client:
    def __init__(self, server, token):
        self.server, self.token = server, token

    def raw(self, method, path, body=None, **headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.port, timeout=30)
        headers = ({"Authorization": f"Bearer {self.token}"} if self.token else {}) | headers
        try:
            connection.request(method, path, body if isinstance(body, bytes | None) else json.dumps(body), headers)
            response = connection.getresponse()
            return response.status, response.read().decode()
        finally:
            connection.close()

    def status(self, *request, **headers):
        return self.raw(*request, **headers)[0]

    def json(self, *request):
        status, text = self.raw(*request)
        assert status == 200, text
        return json.loads(text)

    def get(self, path):
        return self.json("GET", path)

    def post(self, path, body=None):
        return self.json("POST", path, body)

    def send(self, event, query=""):
        return self.post(f"/v1/events{query}", event)

    def action(self, event):
        return self.send(event)["action"]


class Server:
    def __init__(self, callgate, home, options, env):
        self.callgate, self.home, self.env = callgate, home, home.env | env
        self.log = home.path / f"server-{next(NUMBERS)}.log"
        with self.log.open("w") as log:
            command = [callgate, "serve", "--listen", "0", *options]
            self.process = subprocess.Popen(
                command, cwd=home.project, env=self.env, stdout=subprocess.PIPE, stderr=log, text=True
            )
        home.processes.append(self.process)
        found = re.search(r'"address":"[^"]*:(\d+)"', self.process.stdout.readline() and eventually(self.log.read_text))
        assert found, self.log.read_text()
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}"

    def command(self, *arguments, status=0):
        done = subprocess.run([self.callgate, *arguments], env=self.env, capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout.strip() if status == 0 else done.stdout + done.stderr

    def client(self, token=None):
        return Client(self, token)

    def agent(self, name="bot", *options):
        client = self.client(self.command("token", "create", name, *options))
        eventually(lambda: client.status("GET", "/openapi.json") == 200)
        return client

    def approver(self):
        return self.agent("ann", "--approver")

    def records(self):
        return [json.loads(line) for line in self.command("log", "--json").splitlines()]
