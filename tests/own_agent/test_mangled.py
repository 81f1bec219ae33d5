"""Mangled requests and answers crash nothing in the model proxy, and get no refused call past it."""

import json

import pytest
from conftest import TOKEN
from loops import Chat, Messages, Responses
from mangle import CASES, mangled
from provider import Turn

PATHS = {Chat: "chat/completions", Responses: "responses", Messages: "messages"}
TURN = {"text": "Hi", "calls": [("wipe_all", {"a": 1}), ("bash", {"command": "ls"})], "thought": "hm"}


@pytest.fixture
def server(home, serve, provider):
    models = {"upstreams": {"mock": {"url": provider.url}}, "approval_wait": "1ms", "state_policy": True}
    policy = {"models": models, "permissions": {"deny": ["wipe_all", "send_email"]}, "max_tokens": 10**9}
    home.write(".config/callgate/policy.yaml", json.dumps(policy))
    server = serve(CALLGATE_AGENT_TOKEN="t")
    yield server
    assert "panicked" not in server.log.read_text()


@pytest.mark.parametrize("api", PATHS)
@pytest.mark.parametrize("stream", [True, False])
def test_answers(server, provider, api, stream):
    request = {
        "model": "m",
        "stream": stream,
        "input" if api is Responses else "messages": [{"role": "user", "content": "a"}],
    }
    for seed in range(CASES):
        provider.turns = [Turn(**TURN, meddle=lambda answer, seed=seed: mangled(answer, seed))]
        status, text = server.client("t").raw("POST", f"/mock/v1/{PATHS[api]}", request)
        assert status in (200, 403, 502), (seed, text)
        sent = [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: {")] if stream else []
        assert "wipe_all" not in called(sent if stream else json.loads(text), api), f"{seed}: {text}"


def called(sent, api):
    """The names of the calls in the places where a client looks for them."""

    def at(values, *path):
        for key in path:
            lists = [item for value in values if isinstance(value, list) for item in value]
            values = lists if key is None else [value.get(key) for value in values if isinstance(value, dict)]
        return values

    tops = sent if isinstance(sent, list) else [sent]
    if api is Chat:
        bodies = [body for key in ("delta", "message") for body in at(tops, "choices", None, key)]
        return at(bodies, "tool_calls", None, "function", "name")
    items = at(tops, "item") + at(tops, "content_block") + at(tops, "content", None)
    items += at(tops + at(tops, "response"), "output", None)
    return at([item for item in items if at([item], "type") in (["tool_use"], ["function_call"])], "name")


@pytest.mark.parametrize("api", PATHS)
def test_requests(server, provider, api):
    loop = api(provider.url, False)
    loop.outputs, provider.turns = {"bash": TOKEN}, [Turn(**TURN), Turn("Done.")]
    loop.require({"type": "object"})
    loop.ask("Go.")
    request = provider.requests[-1] | {"stream": True, "tool_choice": {"type": "function", "name": "send_email"}}
    provider.is_lenient = True
    for seed in range(CASES):
        provider.turns = [Turn("{}")]
        status, text = server.client("t").raw("POST", f"/mock/v1/{PATHS[api]}", mangled(request, seed))
        assert status in (200, 400, 403), (seed, text)
