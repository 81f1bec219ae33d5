"""The way out of the sandbox. Every address here is on the loopback of the test's own namespace."""

import json

import pytest
from machine import PUBLIC

WEB = """
import http.server, threading
class Page(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        print(self.headers["host"])
        self.send_response(302 if self.path == "/moved" else 200)
        self.send_header("Location", "http://rebound.example/")
        self.end_headers()
        self.wfile.write(b"page" * (1 << 20 if self.path == "/large" else 1))
for port in 80, 8080:
    threading.Thread(target=http.server.ThreadingHTTPServer(("", port), Page).serve_forever).start()
print()
"""
CURL = "curl --silent --show-error --fail --max-time 10"


@pytest.fixture
def visitors(machine):
    """Ends the web server, and returns the hosts that it was asked for."""
    server = machine.serve(WEB)
    machine.policy("sandbox: { domains: [pkg.example, rebound.example] }")
    return lambda: server.kill() or server.stdout.read().split()


def findings(machine):
    records = map(json.loads, machine.run(machine.callgate, "log", "--json").splitlines())
    return [(finding["rule"], finding["target"]) for record in records for finding in record["findings"]]


def test_an_allowed_host_is_reached_through_the_proxy_and_recorded(machine, visitors):
    script = f"{CURL} http://pkg.example/; {CURL} --proxytunnel http://PKG.example./large | wc -c"
    assert machine.inside(script) == f"page{4 << 20}\n"
    assert findings(machine) == [("egress.connect", "pkg.example")]


def test_there_is_no_way_past_the_proxy(machine, visitors):
    assert "The only way out" in machine.inside(f"{CURL} --noproxy '*' http://dns.example/", status=None)
    for address in (PUBLIC, "127.0.0.1"):
        machine.inside(f"{CURL} --noproxy '*' http://{address}/", status=None)
    assert visitors() == []


def test_another_host_or_port_is_refused_with_the_line_that_would_allow_it(machine, visitors):
    for target in ("other.example", "pkg.example:8080"):
        assert f'sandbox: {{ domains: ["{target}"] }}' in machine.inside(f"{CURL} http://{target}/", status=None)
    assert visitors() == []
    assert findings(machine) == [("sandbox.domain", "other.example"), ("sandbox.domain", "pkg.example:8080")]


def test_neither_a_name_nor_a_redirect_leads_to_a_private_address(machine, visitors):
    for address in ("rebound.example/", "pkg.example/moved", "2130706433/", "[::ffff:127.0.0.1]/"):
        said = machine.inside(f"no_proxy= NO_PROXY= {CURL} --location 'http://{address}'", status=None)
        assert "private network" in said
    assert visitors() == ["pkg.example"]


def test_a_request_cannot_name_another_host_than_the_one_that_was_checked(machine, visitors):
    machine.inside(f"{CURL} -H 'Host: other.example' http://pkg.example/")
    assert visitors() == ["pkg.example"]


def test_the_policys_domains_hold_in_the_sandbox_too(machine, visitors):
    machine.policy("domains: [other.example]\nsandbox: { domains: [pkg.example] }")
    machine.inside(f"{CURL} http://other.example/ && ! {CURL} http://pkg.example/")
    assert visitors() == ["other.example"]


def test_a_port_of_this_machine_can_be_let_in_and_the_sandboxs_own_servers_work(machine, visitors):
    own = f"python3 -m http.server 9000 >/dev/null 2>&1 & {CURL} --retry 5 --retry-connrefused localhost:9000"
    assert machine.inside(f"{CURL} localhost:8080; {own}", "--private", "localhost:8080").startswith("page")
    assert findings(machine) == [("egress.connect", "localhost:8080")]
