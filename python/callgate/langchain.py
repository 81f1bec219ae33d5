"""For LangChain: `create_agent(model, tools, middleware=[GateMiddleware(gate)])`."""

import contextlib
import hashlib
from collections.abc import Awaitable, Callable
from typing import Any

from langchain.agents.middleware import AgentMiddleware
from langchain_core.messages import HumanMessage, ToolMessage
from langgraph.config import get_config
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from ._gate import Gate, Refused, ToolError

Outcome = ToolMessage | Command[Any]

_SEEN_LIMIT = 50_000


class GateMiddleware(AgentMiddleware[Any, Any]):
    """Puts the user's message and every tool call through the gate. A run's `thread_id` is its session.

    The model reads a refusal as the tool's error. Put it last, so that it sees calls as other middleware leaves them.
    """

    def __init__(self, gate: Gate) -> None:
        self.gate = gate
        # Earlier prompts by their digests, each with its masked form if that differs.
        self._seen: dict[tuple[object, bytes], str | None] = {}

    def before_agent(self, state: Any, runtime: Any) -> dict[str, Any] | None:
        asked = [message for message in state["messages"] if isinstance(message, HumanMessage)]
        with self._session():
            texts = [self._prompt(message.text, message is state["messages"][-1]) for message in asked]
        changed = [_with_text(message, text) for message, text in zip(asked, texts, strict=True) if text is not None]
        return {"messages": changed} if changed else None

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Outcome]) -> Outcome:
        call = _Call(request)
        try:
            with self._session():
                return call.filtered(self.gate.call(call.name, call.arguments, lambda: call.texts(handler(request))))
        except (Refused, ToolError) as refusal:
            return call.refused(refusal)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Outcome]]
    ) -> Outcome:
        call = _Call(request)

        async def run() -> Any:
            return call.texts(await handler(request))

        try:
            with self._session():
                return call.filtered(await self.gate.acall(call.name, call.arguments, run))
        except (Refused, ToolError) as refusal:
            return call.refused(refusal)

    def _prompt(self, text: str, is_new: bool) -> str | None:
        """A caller may send its whole history each time, as it was before it was masked."""
        seen = self._seen = self._seen if len(self._seen) < _SEEN_LIMIT else {}
        if is_new or _key(text) not in seen:
            masked = self.gate.prompt(text)
            seen |= {_key(masked): None, _key(text): None if masked == text else masked}
        return seen[_key(text)]

    def _session(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext() if _thread() is None else self.gate.session(str(_thread()))


def _thread() -> object:
    return get_config().get("configurable", {}).get("thread_id")


def _key(text: str) -> tuple[object, bytes]:
    return _thread(), hashlib.sha256(text.encode(errors="replace")).digest()


def _with_text(message: HumanMessage, text: str) -> HumanMessage:
    others = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    return message.model_copy(update={"content": [text, *others] if others else text})


class _Call:
    """Takes the texts out of a tool's outcome, and puts them back as the gate has filtered them."""

    def __init__(self, request: ToolCallRequest) -> None:
        self.name, self.arguments, self.id = (
            request.tool_call["name"],
            request.tool_call["args"],
            request.tool_call["id"],
        )

    def texts(self, outcome: Outcome) -> Any:
        self.outcome = outcome
        update = outcome.update if isinstance(outcome, Command) else {"messages": [outcome]}
        messages = update.get("messages", []) if isinstance(update, dict) else []
        self.messages = [message for message in messages if isinstance(message, ToolMessage)]
        return self.messages[0].content if len(self.messages) == 1 else [message.content for message in self.messages]

    def filtered(self, texts: Any) -> Outcome:
        for message, text in zip(self.messages, [texts] if len(self.messages) == 1 else texts, strict=True):
            message.content = text
        return self.outcome

    def refused(self, refusal: Exception) -> ToolMessage:
        return ToolMessage(str(refusal), name=self.name, tool_call_id=self.id, status="error")
