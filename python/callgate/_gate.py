"""The gate, and the decorator that puts a function behind it."""

import asyncio
import contextlib
import contextvars
import functools
import inspect
import os
import secrets
import weakref
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, TypeAlias, TypeVar, cast, overload

from . import _values
from ._native import Engine, Finding, Verdict

Event: TypeAlias = Mapping[str, Any]

Answer: TypeAlias = bool | Literal["once", "session", "always"] | None
"""True or a scope approves, False refuses, and None leaves the question to `callgate approve`."""

Inspector: TypeAlias = Callable[[dict[str, Any]], Finding | Iterable[Finding] | None]
"""Gets an event's `type`, `tool`, `arguments`, `content`, `effects` and earlier `findings`."""

_SESSION_FIELDS = {"user", "role", "agent", "cwd", "project", "parent", "server"}

Tool = TypeVar("Tool", bound=Callable[..., Any])


class Refused(Exception):
    """The gate did not let a prompt, call or result through. The message is meant for the model."""

    def __init__(self, verdict: Verdict) -> None:
        super().__init__(verdict.message)
        self.verdict = verdict

    def __reduce__(self) -> tuple[Any, ...]:
        """In another process it has only its message."""
        return Exception.__new__, (type(self), *self.args)


class ToolError(Exception):
    """Stands in for a tool's exception whose message had to be masked."""


class Gate:
    """Judges events in this process, with the same policy, approvals and audit log as the `callgate` program.

    `on_ask` is called with an event and its verdict when a person must agree. With `dry_run`, nothing is stored and
    no network is used. A gate can be shared between threads and tasks.
    """

    def __init__(
        self,
        policy: str | os.PathLike[str] | None = None,
        *,
        preset: str | None = None,
        on_ask: Callable[[Event, Verdict], Answer | Awaitable[Answer]] | None = None,
        inspectors: Iterable[Inspector] = (),
        dry_run: bool = False,
    ) -> None:
        named: list[tuple[str, Any]] = [(getattr(one, "__name__", type(one).__name__), one) for one in inspectors]
        self._open = functools.partial(Engine, policy, preset, dry_run, named)
        self._engine: Engine | None = self._open()
        self._on_ask = on_ask
        self._own = {"session": f"python-{secrets.token_hex(8)}"}
        self._context: contextvars.ContextVar[dict[str, Any]] = contextvars.ContextVar("callgate")
        self._open_sessions: dict[object, dict[str, Any]] = {}
        _GATES.add(self)

    def inspect(self, event: Event) -> Verdict:
        """Judges an event. One without a `session` belongs to the current one."""
        event = self._completed(event)
        verdict = self._decide(event)
        if self._on_ask is None or verdict.approval is None:
            return verdict
        answer = self._on_ask(event, verdict)
        if inspect.iscoroutine(answer):
            answer.close()
            raise TypeError("an async `on_ask` needs `ainspect`, or an async tool")
        return self._answered(event, verdict, cast(Answer, answer))

    async def ainspect(self, event: Event) -> Verdict:
        """The same, on another thread, since a look-up or a reviewer can take seconds."""
        event = self._completed(event)
        verdict = await asyncio.to_thread(self._decide, event)
        if self._on_ask is None or verdict.approval is None:
            return verdict
        answer = await asyncio.to_thread(self._on_ask, event, verdict)
        given = await answer if inspect.isawaitable(answer) else answer
        return await asyncio.to_thread(self._answered, event, verdict, given)

    @contextlib.contextmanager
    def session(self, id: str | None = None, **fields: str) -> Iterator[None]:
        """Puts what happens inside into one session, a new one unless named. `fields` are `user`, `role`, `cwd`…"""
        if unknown := fields.keys() - _SESSION_FIELDS:
            raise TypeError(f"a session has no {min(unknown)!r}, only {', '.join(sorted(_SESSION_FIELDS))}")
        key, outer = object(), self._context.get(self._own)
        self._open_sessions[key] = {**outer, "session": id or f"python-{secrets.token_hex(8)}", **fields}
        token = self._context.set(self._open_sessions[key])
        try:
            yield
        finally:
            self._context.reset(token)
            del self._open_sessions[key]

    def prompt(self, text: str) -> str:
        """Tells the gate what the user asked for, and returns it as the model may see it."""
        return cast(str, _passed(self.inspect({"type": "prompt", "text": text}), text))

    @overload
    def guard(self, function: Tool, /) -> Tool: ...
    @overload
    def guard(self, /, *, name: str | None = None, ignore: Collection[str] = ()) -> Callable[[Tool], Tool]: ...
    def guard(self, function: Any = None, /, *, name: str | None = None, ignore: Collection[str] = ()) -> Any:
        """Checks each call of a tool before it runs, and filters its result. An objection raises `Refused`.

        `ignore` names parameters that the model does not fill, such as a framework's context.
        """
        if function is None:
            return functools.partial(self.guard, name=name, ignore=ignore)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise TypeError("what a generator yields cannot be checked; return it instead")
        tool, signature = name or function.__name__, inspect.signature(function)
        named = functools.partial(_values.arguments, signature, ignored=ignore)

        def guarded(*args: Any, **kwargs: Any) -> Any:
            return self.call(tool, named(args, kwargs), lambda: function(*args, **kwargs))

        async def aguarded(*args: Any, **kwargs: Any) -> Any:
            return await self.acall(tool, named(args, kwargs), lambda: function(*args, **kwargs))

        return functools.wraps(function)(aguarded if inspect.iscoroutinefunction(function) else guarded)

    def call(self, tool: str, arguments: object, run: Callable[[], Any]) -> Any:
        """What `guard` does, for a loop that finds its tools by name."""
        step = _Step(tool)
        _passed(self.inspect(step.call(arguments)), None)
        try:
            output = run()
        except Exception as error:
            _raise_if_changed(self.inspect(step.failure(error)), error)
            raise
        return _passed(self.inspect(step.result(output)), output)

    async def acall(self, tool: str, arguments: object, run: Callable[[], Awaitable[Any]]) -> Any:
        """The same for a tool that is async."""
        step = _Step(tool)
        _passed(await self.ainspect(step.call(arguments)), None)
        try:
            output = await run()
        except Exception as error:
            _raise_if_changed(await self.ainspect(step.failure(error)), error)
            raise
        return _passed(await self.ainspect(step.result(output)), output)

    def _completed(self, event: Event) -> Event:
        current = self._context.get(None)
        if current is not None:
            return {**current, **event}
        if self._open_sessions:
            others = list(self._open_sessions.values())
            if current := next((other for other in others if other["session"] == event.get("session")), None):
                return {**current, **event}
            # This may be a worker of that session, which would otherwise be free of its role.
            if "session" not in event and any("role" in other for other in others):
                raise RuntimeError(
                    "this thread is in no session while one with a role is open; "
                    "use `gate.session()` in it, or start it with `contextvars.copy_context().run`"
                )
        return event if "session" in event else {**self._own, **event}

    def _decide(self, event: Event) -> Verdict:
        self._engine = self._engine or self._open()
        return self._engine.inspect(event)

    def _answered(self, event: Event, verdict: Verdict, answer: Answer) -> Verdict:
        if answer is None or self._engine is None or verdict.approval is None:
            return verdict
        if answer not in (True, False, "once", "session", "always"):
            raise ValueError("`on_ask` returns True, False, None, 'once', 'session' or 'always'")
        self._engine.answer(verdict.approval, bool(answer), answer if isinstance(answer, str) else "once")
        return self._decide(event)


class _Step:
    """The events of one call."""

    def __init__(self, tool: str) -> None:
        self.fields = {"tool": tool, "id": secrets.token_hex(8)}

    def call(self, arguments: object) -> Event:
        return {"type": "call", "arguments": _values.as_json(arguments), **self.fields}

    def result(self, output: object) -> Event:
        if isinstance(output, Iterator) or inspect.isawaitable(output):
            raise TypeError(f"{self.fields['tool']} returned something that is not there yet, and cannot be checked")
        return {"type": "result", "content": _values.as_json(output), **self.fields}

    def failure(self, error: Exception) -> Event:
        return {**self.result(f"{type(error).__name__}: {error}"), "is_error": True}


def _passed(verdict: Verdict, original: object) -> Any:
    if not verdict:
        raise Refused(verdict)
    content = verdict.content
    content = original if content is None else content
    return f"{content}\n\n{verdict.notice}" if verdict.notice and isinstance(content, str) else content


def _raise_if_changed(verdict: Verdict, original: Exception) -> None:
    if verdict.content is not None or verdict.notice:
        raise ToolError("\n\n".join(filter(None, [verdict.content or str(original), verdict.notice]))) from None


_GATES: weakref.WeakSet[Gate] = weakref.WeakSet()


def _close_all() -> None:
    """A child would share its parent's lock on the audit log, so it opens its own."""
    for gate in _GATES:
        gate._engine = None


os.register_at_fork(after_in_child=_close_all)
