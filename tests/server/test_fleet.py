"""Several replicas on one real PostgreSQL."""

import contextlib
import http.client
import itertools
import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from conftest import CALLGATE
from postgres import Postgres
from serving import FORCE_PUSH, eventually, shell


@pytest.fixture
def url(home, postgres):
    home.env["CALLGATE_STORE"] = postgres.new_database()
    return home.env["CALLGATE_STORE"]


def replicas(serve):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda _: serve(CALLGATE_AGENT_TOKEN="t").client("t"), range(2)))


def test_a_quota_of_100_admits_exactly_100(home, url, serve):
    home.write(".config/callgate/policy.yaml", "limits: [{ quota: 100 }, { rate: 1000/hour, per: agent }]")
    agents = replicas(serve)
    with ThreadPoolExecutor(16) as pool:
        verdicts = list(pool.map(lambda n: agents[n % 2].send(shell(f"echo {n}", f"s{n % 7}")), range(300)))
    rules = [finding["rule"] for verdict in verdicts for finding in verdict["findings"]]
    assert ([verdict["action"] for verdict in verdicts].count("allow"), rules) == (100, ["limits.quota"] * 200)


def test_an_approval_on_one_replica_releases_a_call_on_the_other(url, serve):
    agent, other = replicas(serve)
    approver = other.server.approver()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.send, shell(FORCE_PUSH), "?wait=20")
        [approval] = eventually(lambda: approver.get("/v1/approvals"))
        approver.post(f"/v1/approvals/{approval['id']}", {"allow": True})
        assert waiting.result(5)["action"] == "allow"


def test_one_sessions_lock_holds_up_no_other_session(postgres, url, serve):
    agent, _ = replicas(serve)
    agent.send(shell("ls", "held"))
    name = postgres.sql(url, "SELECT name FROM callgate_documents WHERE name LIKE 'sessions/%'")
    locks = ", ".join(f"pg_advisory_lock(hashtextextended('public{one}', 0))" for one in (name, "chain"))
    with ThreadPoolExecutor() as pool:
        holder = pool.submit(postgres.sql, url, f"SELECT {locks}, pg_sleep(2)")
        eventually(lambda: postgres.sql(url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") >= "2")
        held = pool.submit(agent.action, shell("pwd", "held"))
        assert agent.action(shell("pwd", "free")) == "allow"
        assert not holder.done() and not held.done()
        assert held.result() == "allow"


def test_killing_a_replica_under_load_loses_no_acknowledged_record(url, serve):
    agents, acknowledged, numbers = replicas(serve), [], itertools.count()

    def work(agent):
        with contextlib.suppress(OSError, http.client.HTTPException):
            while (number := next(numbers)) < 1200:
                assert agent.action(shell(f"echo {number}", f"s{number % 5}", id=str(number))) == "allow"
                acknowledged.append(str(number))

    with ThreadPoolExecutor(8) as pool:
        workers = [pool.submit(work, agent) for agent in agents * 4]
        eventually(lambda: len(acknowledged) > 400)
        agents[0].server.process.kill()
        for worker in workers:
            worker.result()
    recorded = [record["id"] for record in agents[1].server.records()]
    assert len(acknowledged) > 1190 and set(acknowledged) <= set(recorded) and len(recorded) == len(set(recorded))
    assert "the chain is whole" in agents[1].server.command("log", "verify")


def test_with_the_database_down_calls_are_refused_and_service_resumes_by_itself(home, serve):
    with Postgres() as postgres:
        home.env["CALLGATE_STORE"] = postgres.new_database()
        agent, _ = replicas(serve)
        assert agent.action(shell("ls")) == "allow"
        postgres.stop()
        start = time.monotonic()
        assert {agent.send(shell("ls"))["findings"][0]["rule"] for _ in range(20)} == {"gate.error"}
        assert time.monotonic() - start < 3
        eventually(lambda: agent.status("GET", "/healthz") == 503)
        postgres.start()
        eventually(lambda: agent.status("GET", "/healthz") == 200)
        assert agent.action(shell("pwd")) == "allow"
        assert "2 records verified" in agent.server.command("log", "verify")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ("UPDATE callgate_audit SET line = replace(line, 'deny', 'allow')", "record 2 was edited"),
        ("DELETE FROM callgate_audit WHERE seq = 2", "record 2 is missing"),
        ("DELETE FROM callgate_audit WHERE seq = 3", "its tail was cut"),
        ("DELETE FROM callgate_head", "sealed head is missing"),
        ("INSERT INTO callgate_inbox (fields, seal) VALUES (',\"type\":\"call\"', '')", "forged"),
    ],
)
def test_verify_finds_what_was_changed_in_the_database(postgres, url, serve, change, fault):
    server = serve(CALLGATE_AGENT_TOKEN="t")
    server.client("t").send([shell("ls"), shell("rm -rf ~"), shell("pwd")])
    server.command("log", "verify")
    postgres.sql(url, change)
    assert fault in server.command("log", "verify", status=1)


def test_pruning_leaves_a_chain_that_verifies(postgres, url, serve):
    server = serve(CALLGATE_AGENT_TOKEN="t")
    server.client("t").send([shell(f"echo {n}") for n in range(9)])
    kept = json.loads(server.command("log", "checkpoint"))
    postgres.sql(url, "UPDATE callgate_audit SET written = now() - interval '100 days' WHERE seq <= 6")
    assert server.command("log", "prune", "--keep", "90d") == "Deleted the records up to 6."
    assert (kept["seq"], [record["seq"] for record in server.records()]) == (9, [7, 8, 9, 10])
    server.command("log", "verify")


def attempt(home, url, **env):
    command = [CALLGATE, "grants", "--store", url]
    return subprocess.run(command, env=home.env | env, capture_output=True, text=True, check=False).stderr


def test_tls_checks_the_servers_certificate(home, postgres, url):
    assert attempt(home, f"{url}?sslmode=verify-full&sslrootcert={postgres.certificate}") == ""
    assert "certificate" in attempt(home, f"{url}?sslmode=require")


def test_a_key_from_the_environment_stays_out_of_the_database(home, postgres, url):
    assert attempt(home, url, CALLGATE_STORE_KEY="k" * 32) == ""
    assert postgres.sql(url, "SELECT secret IS NULL FROM callgate_key") == "t"
    assert "not set" in attempt(home, url)
    assert "not set up with this" in attempt(home, url, CALLGATE_STORE_KEY="x" * 32)


def test_tables_of_a_newer_release_are_left_alone(home, postgres, url):
    assert attempt(home, url) == ""
    postgres.sql(url, "UPDATE callgate_version SET version = 99")
    assert "needs a newer callgate" in attempt(home, url)
