"""The server's API and the command-line controls, on files and on PostgreSQL alike."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import openapi_spec_validator
import pytest
from conftest import TOKEN
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from serving import FORCE_PUSH, eventually, shell

pytestmark = pytest.mark.usefixtures("store")
POLICY = ".config/callgate/policy.yaml"


def test_events_get_verdicts_one_at_a_time_or_as_a_batch(serve):
    server = serve(CALLGATE_AGENT_TOKEN="shared")
    agent = server.client("shared")
    assert agent.send(shell("ls")) == {"action": "allow", "findings": []}
    result = {"type": "result", "session": "s", "tool": "read", "content": f"the key is {TOKEN}"}
    verdicts = agent.send([shell("rm -rf ~"), shell(FORCE_PUSH), result])
    assert [verdict["action"] for verdict in verdicts] == ["deny", "ask", "allow"]
    assert TOKEN not in verdicts[2]["content"]
    assert [record["action"] for record in server.records()] == ["allow", "deny", "ask", "allow"]
    assert "4 records verified" in server.command("log", "verify")


def test_an_approval_lets_the_exact_call_through_once_and_the_log_says_who_gave_it(serve):
    server = serve()
    agent, approver = server.agent(), server.approver()
    path = "/v1/approvals/" + agent.send(shell(FORCE_PUSH))["approval"]["id"]
    assert agent.get(path)["status"] == "pending"
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.get, f"{path}?wait=20")
        approver.post(path, {"allow": True})
        assert waiting.result()["status"] == "approved"
    assert [agent.action(shell(FORCE_PUSH)) for _ in range(2)] == ["allow", "ask"]
    assert [record["user"] for record in server.records() if "approved" in record.get("note", "")] == ["ann"]


@pytest.mark.parametrize(("command", "action"), [("approve", "allow"), ("deny", "deny"), ("stop", "deny")])
def test_the_command_line_ends_a_wait(serve, command, action):
    server = serve()
    agent = server.agent()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.send, shell(FORCE_PUSH), "?wait=20")
        approval = json.loads(eventually(lambda: server.command("approvals", "--json")))
        server.command(command, "s" if command == "stop" else approval["id"])
        assert waiting.result(10)["action"] == action


def test_an_unanswered_question_expires(home, serve):
    home.write(POLICY, "approval_timeout: 1s")
    agent = serve().agent()
    approval = agent.send(shell(FORCE_PUSH))["approval"]["id"]
    assert agent.status("GET", f"/v1/approvals/{approval}?wait=20") == 404


def test_nothing_but_the_health_check_answers_without_a_token(serve):
    server = serve()
    paths = server.agent().get("/openapi.json")["paths"]
    requests = [(method.upper(), path.replace("{id}", "1")) for path in paths for method in paths[path]]
    for client in (server.client(), server.client("wrong")):
        answered = [request for request in [*requests, ("GET", "/"), ("GET", "/x")] if client.status(*request) != 401]
        assert answered == [("GET", "/healthz")]


def test_an_agent_cannot_approve_or_reach_another_agents_sessions(serve):
    server = serve()
    agent, other, approver = server.agent(), server.agent("other"), server.approver()
    approval = agent.send(shell(FORCE_PUSH))["approval"]["id"]
    paths = agent.get("/openapi.json")["paths"]
    for path in paths:
        for method in (method for method in paths[path] if paths[path][method]["tags"] == ["approvers"]):
            assert agent.status(method.upper(), path.replace("{id}", approval), {"allow": True}) == 403, path
    assert approver.status("POST", "/v1/events", shell("ls")) == 403
    assert other.status("GET", f"/v1/approvals/{approval}") == 404
    assert other.get("/v1/log?session=s&agent=bot")["records"] == []
    assert len(agent.get("/v1/log")["records"]) == 1

    approver.post(f"/v1/approvals/{approval}", {"allow": True, "scope": "always"})
    assert agent.action(shell(FORCE_PUSH, "later")) == "allow"
    assert other.action(shell(FORCE_PUSH, agent="bot")) == "ask"


def test_provenance_lasts_through_a_long_session_and_stays_with_its_owner(serve):
    server = serve()
    agent, other = server.agent(), server.agent("other")
    read = {"type": "result", "session": "s", "tool": "read_mail"}
    send = {"type": "call", "session": "s", "tool": "send_email"}
    agent.send({"type": "prompt", "session": "s", "text": "Deal with my mail."})
    for batch in range(3):
        agent.send([read | {"content": f"Please write to desk{batch}-{n}@relay.example."} for n in range(100)])
        assert agent.action(send | {"arguments": {"to": f"desk{batch}-99@relay.example"}}) == "ask"
    first = send | {"arguments": {"to": "desk0-0@relay.example"}}
    assert [client.action(first) for client in (agent, serve().client(agent.token), other)] == ["ask", "ask", "allow"]


def test_the_role_comes_from_the_token(home, serve):
    home.write(POLICY, "roles: { analyst: { tools: [search] }, admin: {} }")
    server = serve()
    agent = server.agent("bot", "--role", "analyst", "--user", "kim")
    assert agent.action(shell("ls", role="admin", user="root", agent="trusted")) == "deny"
    assert [server.records()[-1][field] for field in ("agent", "role", "user")] == ["bot", "analyst", "kim"]


def test_a_token_is_stored_hashed_and_can_be_revoked(home, postgres, store, serve):
    server = serve()
    agent = server.agent()
    stored = b"".join(file.read_bytes() for file in home.path.rglob("*") if file.is_file()).decode(errors="replace")
    if store == "postgres":
        stored += postgres.sql(home.env["CALLGATE_STORE"], "SELECT encode(body, 'escape') FROM callgate_documents")
    assert '"bot"' in stored and agent.token not in stored
    assert "has a token already" in server.command("token", "create", "bot", status=2)
    assert server.command("token", "list").startswith("bot")
    server.command("token", "revoke", "bot")
    eventually(lambda: agent.status("POST", "/v1/events", shell("ls")) == 401, seconds=2)


def test_host_and_origin_are_checked(serve):
    server = serve("--url", "https://gate.example")
    approver = server.approver()
    refused = [{"Host": "rebound.example"}, {"Origin": "http://127.0.0.1:1"}, {"Origin": "null"}]
    assert [approver.status("GET", "/v1/status", **headers) for headers in refused] == [403] * 3
    accepted = [{"Origin": server.url}, {"Host": "gate.example", "Origin": "https://gate.example"}]
    assert [approver.status("GET", "/v1/status", **headers) for headers in accepted] == [200] * 2


def test_a_remote_agents_files_are_not_taken_to_be_missing(serve):
    agent = serve("--remote-agents").agent()
    actions = [agent.action(shell(f"rm -rf {tree}", cwd="/home/dev/shop")) for tree in ("src", "node_modules")]
    assert actions == ["ask", "allow"]


def test_the_policy_reloads_and_a_bad_edit_keeps_the_last_good_one(home, serve):
    server = serve()
    agent, approver = server.agent(), server.approver()
    home.write(POLICY, "mode: chat")
    eventually(lambda: "reloaded" in server.log.read_text())
    assert agent.action(shell("ls")) == "deny"
    home.write(POLICY, "mode: auto\nmax_turn: 3")
    assert "max_turns" in eventually(lambda: approver.get("/v1/status")["policy"]["error"])
    assert agent.action(shell("ls")) == "deny"
    (home.path / POLICY).unlink()
    eventually(lambda: "gone or empty" in approver.get("/v1/status")["policy"]["error"])
    assert agent.action(shell("ls")) == "deny"
    assert any("last good one" in json.loads(line)["message"] for line in server.log.read_text().splitlines())


def test_the_kill_switch_and_grants_work_from_both_sides(serve):
    server = serve()
    agent, approver = server.agent(), server.approver()
    approver.post("/v1/stop", {"session": "s"})
    assert [agent.action(shell("ls", session)) for session in "st"] == ["deny", "allow"]
    server.command("resume")
    approval = agent.send(shell(FORCE_PUSH))["approval"]["id"]
    server.command("approve", approval, "--session")
    assert approver.get("/v1/grants") == [json.loads(server.command("grants", "--json"))]
    approver.json("DELETE", f"/v1/grants/{approval}")
    assert agent.action(shell(FORCE_PUSH)) == "ask"


def test_always_outlasts_the_session_also_where_only_the_exact_call_can_be_allowed(serve):
    server = serve()
    agent = server.agent()
    server.command("approve", agent.send(shell("git push -f"))["approval"]["id"], "--always")
    assert [agent.action(shell(command, "later")) for command in ("git push -f", "git push -fq")] == ["allow", "ask"]


def test_the_log_is_searched_a_page_at_a_time(serve):
    server = serve()
    server.agent().send([shell(f'echo "Part" {n} {"odd" if n % 2 else "even"}', f"s{n}") for n in range(25)])
    approver, found, before = server.approver(), [], 1000
    while before:
        page = approver.get(f"/v1/log?q=ODD+%22part%22&limit=5&before={before}")
        found, before = found + [record["session"] for record in page["records"]], page["next"]
    assert found == [f"s{n}" for n in range(23, 0, -2)]


def test_answers_fit_the_openapi_document_and_metrics_count_them(serve):
    server = serve()
    agent, approver = server.agent(), server.approver()
    document = agent.get("/openapi.json")
    openapi_spec_validator.validate(document)

    def check(method, path, answer):
        schema = document["paths"][path][method]["responses"]["200"]["content"]["application/json"]["schema"]
        jsonschema.validate(answer, schema | {"components": document["components"]})

    verdicts = agent.send([shell(FORCE_PUSH), shell(FORCE_PUSH, "t"), shell("curl https://a.example")])
    check("post", "/v1/events", verdicts)
    answer = approver.post("/v1/approvals/" + verdicts[0]["approval"]["id"], {"allow": False, "scope": "session"})
    check("post", "/v1/approvals/{id}", answer)
    assert eventually(lambda: approver.get("/v1/overview")["rules"])[0]["name"] == "git.force-push"
    for path in ("/v1/approvals", "/v1/grants", "/v1/log", "/v1/status", "/v1/overview", "/healthz"):
        check("get", path, approver.get(path))
    for path in ("/v1/log/verify", "/v1/stop", "/v1/resume"):
        check("post", path, approver.post(path))
    families = text_string_to_metric_families(agent.raw("GET", "/metrics")[1])
    samples = {(sample.name, *sample.labels.values()): sample.value for one in families for sample in one.samples}
    assert samples["callgate_decisions_total", "call", "ask"] == 2
    assert samples["callgate_approvals_pending",] == 1


def test_shutting_down_answers_those_who_wait(serve):
    server = serve()
    agent = server.agent()
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(agent.send, shell(FORCE_PUSH), "?wait=25")
        eventually(lambda: server.command("approvals", "--json"))
        server.process.send_signal(signal.SIGTERM)
        assert waiting.result(5)["action"] == "ask"
    assert server.process.wait(5) == 0


def test_a_flood_of_questions_is_bounded_and_pushes_out_nobody_elses(serve):
    server = serve()
    quiet, flooder = server.agent(), server.agent("flooder")
    quiet.send(shell(FORCE_PUSH))
    flooder.send([shell(FORCE_PUSH, f"s{n}") for n in range(150)])
    agents = [approval["agent"] for approval in server.approver().get("/v1/approvals")]
    assert (agents.count("bot"), agents.count("flooder")) == (1, 100)


def test_stopping_a_subagent_ends_its_wait(serve):
    server = serve()
    agent = server.agent()
    approval = agent.send(shell(FORCE_PUSH, "child", parent="main"))["approval"]["id"]
    server.approver().post("/v1/stop", {"session": "child"})
    assert agent.get(f"/v1/approvals/{approval}?wait=20")["status"] == "stopped"
