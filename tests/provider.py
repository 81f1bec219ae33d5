"""A scripted model on loopback that speaks Chat Completions, Responses and Messages, and refuses a broken history."""

import copy
import json
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]
USAGE = {"input_tokens": 1000, "output_tokens": 100}


@dataclass
class Turn:
    text: str = ""
    # Each a tool's name and its arguments.
    calls: list[tuple[str, Json]] = field(default_factory=list)
    thought: str = ""
    # Changes the answer, or the events of a stream, on the way out. Bytes go as they are.
    meddle: Callable[[Any], Any] = copy.copy


def pieces(text: str) -> list[str]:
    return [text[start : start + 3] for start in range(0, len(text), 3)]


def chat(turn: Turn, number: int) -> tuple[Json, Iterator[Json]]:
    calls: list[Json] = [
        {"id": f"call_{number}_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(values)}}
        for n, (name, values) in enumerate(turn.calls)
    ]
    head = {"id": f"chat_{number}", "created": 1, "model": "m", "novelty": 1}
    usage, reason = (
        {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1100},
        "tool_calls" if calls else "stop",
    )
    message = {"role": "assistant", "content": turn.text or None, "reasoning_content": turn.thought}
    choice = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {}), "finish_reason": reason}

    def events() -> Iterator[Json]:
        deltas: list[Json] = [{"role": "assistant", "reasoning_content": turn.thought}]
        deltas += [{"content": piece} for piece in pieces(turn.text)]
        for n, call in enumerate(calls):
            deltas.append({"tool_calls": [call | {"index": n, "function": call["function"] | {"arguments": ""}}]})
            parts = pieces(call["function"]["arguments"])
            deltas += [{"tool_calls": [{"index": n, "function": {"arguments": part}}]} for part in parts]
        chunk = head | {"object": "chat.completion.chunk"}
        yield from (chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}
        yield chunk | {"choices": [], "usage": usage}

    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events()


def messages(turn: Turn, number: int) -> tuple[Json, Iterator[Json]]:
    blocks: list[Json] = [{"type": "thinking", "thinking": turn.thought, "signature": "s"}] * bool(turn.thought)
    blocks += [{"type": "text", "text": turn.text}] * bool(turn.text)
    for n, (name, values) in enumerate(turn.calls):
        blocks.append({"type": "tool_use", "id": f"call_{number}_{n}", "name": name, "input": values})
    stop = {"stop_reason": "tool_use" if turn.calls else "end_turn", "stop_sequence": None}
    whole = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": "m", "usage": USAGE, "novelty": 1}

    def events() -> Iterator[Json]:
        yield {"type": "message_start", "message": whole | {"content": [], "usage": USAGE | {"output_tokens": 1}}}
        for index, block in enumerate(blocks):
            key = "input" if block["type"] == "tool_use" else block["type"]
            kind, member = ("input_json_delta", "partial_json") if key == "input" else (f"{key}_delta", key)
            yield {"type": "content_block_start", "index": index, "content_block": block | {key: type(block[key])()}}
            for piece in pieces(json.dumps(block[key]) if key == "input" else block[key]):
                yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, member: piece}}
            yield {"type": "content_block_stop", "index": index}
        yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 100}}
        yield {"type": "message_stop"}

    return whole | stop | {"content": blocks}, events()


def responses(turn: Turn, number: int) -> tuple[Json, Iterator[Json]]:
    part = {"type": "output_text", "text": turn.text, "annotations": []}
    thought = {"type": "reasoning", "id": f"rs_{number}", "summary": [{"type": "summary_text", "text": turn.thought}]}
    said = {"type": "message", "id": f"msg_{number}", "role": "assistant", "status": "completed", "content": [part]}
    output: list[Json] = [thought] * bool(turn.thought) + [said] * bool(turn.text)
    for n, (name, values) in enumerate(turn.calls):
        ids = {"id": f"fc_{number}_{n}", "call_id": f"call_{number}_{n}"}
        output.append({"type": "function_call", "name": name, "arguments": json.dumps(values)} | ids)
    head: Json = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": "m",
        "tools": [],
        "novelty": 1,
    }
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    whole = head | {"status": "completed", "output": output, "usage": USAGE | details | {"total_tokens": 1100}}

    def events() -> Iterator[Json]:
        yield {"type": "response.created", "response": head | {"status": "in_progress", "output": []}}
        for index, item in enumerate(output):
            place = {"output_index": index, "item_id": item["id"]}
            empty: Json = {key: type(item[key])() for key in ("content", "arguments") if key in item}
            yield {"type": "response.output_item.added", "output_index": index, "item": item | empty}
            if item is said:
                place |= {"content_index": 0, "logprobs": []}
                yield place | {"type": "response.content_part.added", "part": part | {"text": ""}}
                yield from (place | {"type": "response.output_text.delta", "delta": one} for one in pieces(turn.text))
                yield place | {"type": "response.output_text.done", "text": turn.text}
                yield place | {"type": "response.content_part.done", "part": part}
            for piece in pieces(item.get("arguments", "")):
                yield place | {"type": "response.function_call_arguments.delta", "delta": piece}
            yield {"type": "response.output_item.done", "output_index": index, "item": item}
        yield {"type": "response.completed", "response": whole}

    return whole, (event | {"sequence_number": n} for n, event in enumerate(events()))


def fault(request: Json, stored: dict[str, Json]) -> str | None:
    """The providers' rules: each call has one result, before the model goes on, and reasoning keeps its sequel."""
    given = request.get("messages") or request["input"]
    earlier = stored[request["previous_response_id"]]["output"] if request.get("previous_response_id") else []
    entries: list[Json] = earlier + ([{"role": "user", "content": given}] if isinstance(given, str) else given)
    waiting: set[str] = set()
    for entry, following in zip(entries, [*entries[1:], {}], strict=True):
        blocks = entry["content"] if isinstance(entry.get("content"), list) else []
        kinds = [block["type"] for block in blocks]
        answered = [entry.get("tool_call_id"), "output" in entry and entry["call_id"]]
        answered = [one for one in answered + [block.get("tool_use_id") for block in blocks] if one]
        if not waiting.issuperset(answered) or (entry.get("role") == "user" and waiting - set(answered)):
            return "a result without its call, or a call without its result"
        if entry.get("tool_calls") == [] or ("tool_use" in kinds and kinds[-1] != "tool_use"):
            return "an empty list of calls, or text after a call"
        if entry.get("type") == "reasoning" and not following.get("id", "").startswith(
            ("fc_", "msg_" + entry["id"][3:])
        ):
            return "reasoning without its following item"
        waiting -= set(answered)
        waiting |= {call["id"] for call in (entry.get("tool_calls") or []) + blocks if "id" in call}
        waiting |= {entry["call_id"]} if "arguments" in entry else set()
    return "a call without its result" if waiting else None


class Handler(BaseHTTPRequestHandler):
    server: "Provider"
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        request, provider = json.loads(body), self.server
        provider.requests.append(request)
        provider.seen.append(({name.lower(): value for name, value in self.headers.items()}, body))
        problem = (not provider.is_lenient and fault(request, provider.stored)) or (
            None if provider.turns else "slow down"
        )
        if problem:
            return self.answer(429 if problem == "slow down" else 400, {"error": {"message": problem}})
        api = chat if "chat" in self.path else responses if "responses" in self.path else messages
        turn = provider.turns.pop(0)
        whole, events = api(turn, len(provider.requests))
        provider.stored[whole["id"]] = whole
        if not request.get("stream"):
            return self.answer(200, turn.meddle(whole))
        self.start(200, {"content-type": "text/event-stream", "transfer-encoding": "chunked"})
        wants_usage = api is not chat or request.get("stream_options", {}).get("include_usage")
        all_events: list[Any] = [event for event in events if wants_usage or event["choices"]]
        for event in turn.meddle(all_events + [b"data: [DONE]\n\n"] * (api is chat)):
            name = (
                f"event: {event.get('type')!a}\n".replace("'", "")
                if isinstance(event, dict) and api is not chat
                else ""
            )
            data = event if isinstance(event, bytes) else f"{name}data: {json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%b\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def answer(self, status: int, value: Json) -> None:
        body = json.dumps(value).encode()
        self.start(status, {"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body)

    def start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in (headers | {"x-ratelimit-remaining-requests": "7"}).items():
            self.send_header(name, value)
        self.end_headers()


class Provider(ThreadingHTTPServer):
    # It takes any history.
    is_lenient = False

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.turns: list[Turn] = []
        self.requests: list[Json] = []
        # The headers and the bytes of each.
        self.seen: list[tuple[dict[str, str], bytes]] = []
        self.stored: dict[str, Json] = {}
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
