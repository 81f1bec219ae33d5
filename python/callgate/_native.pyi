from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, Literal, TypeAlias, final

_Action: TypeAlias = Literal["allow", "ask", "deny"]

class GateError(Exception):
    """The policy is broken, or the store cannot be used."""

@final
class Finding:
    """One thing that an inspector noticed."""

    id: str
    inspector: str
    rule: str
    target: str
    action: _Action
    reason: str
    remedy: str
    confidence: float
    def __new__(cls, rule: str, action: _Action, reason: str = "", target: str = "", remedy: str = "") -> Finding: ...
    def __getitem__(self, field: str, /) -> Any: ...

@final
class Verdict:
    """The answer to one event. It is true only if its action is to allow."""

    action: _Action
    findings: list[Finding]
    content: Any
    """What to use in place of the event's text, or None if that is unchanged."""
    tools: list[dict[str, Any]] | None
    """The tools that may be offered, if some are hidden."""
    notice: str | None
    """A warning for the model to read beside the content."""
    warning: str | None
    """A warning for the user."""
    approval: str | None
    """The id that `callgate approve` takes."""
    message: str
    """What to tell the model about an objection."""
    def to_dict(self) -> dict[str, Any]: ...
    def __bool__(self) -> bool: ...

@final
class Engine:
    def __new__(
        cls,
        policy: str | PathLike[str] | None,
        preset: str | None,
        dry_run: bool,
        inspectors: list[tuple[str, Callable[..., object]]],
    ) -> Engine: ...
    def inspect(self, event: Mapping[str, Any]) -> Verdict: ...
    def answer(self, approval: str, allows: bool, scope: str) -> None: ...
