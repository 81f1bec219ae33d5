"""Python's values as the JSON that the gate reads."""

import dataclasses
import enum
import inspect
import math
from collections.abc import Collection, Mapping
from typing import Any

# The gate refuses an event at 128.
_DEPTH_LIMIT = 100


def as_json(value: Any, above: tuple[int, ...] = ()) -> Any:
    """Whatever JSON cannot hold becomes the text that a model would be shown. `above` are the ids of its holders."""
    if isinstance(value, enum.Enum):
        return as_json(value.value, above)
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    if value is None or (isinstance(value, int | float) and abs(value) < 2**63 and not math.isnan(value)):
        return value
    if id(value) in above:
        return "..."
    if len(above) < _DEPTH_LIMIT:
        above, members = (*above, id(value)), _members(value)
        if isinstance(members, Mapping):
            return {str(as_json(key)): as_json(member, above) for key, member in members.items()}
        if isinstance(members, list | tuple | set | frozenset):
            return [as_json(item, above) for item in members]
    return as_json(str(value))


def _members(value: Any) -> Any:
    if isinstance(value, type):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    return value.model_dump() if hasattr(value, "model_dump") else value


def arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any], ignored: Collection[str]
) -> dict[str, Any]:
    """By name, with the defaults that the function will use and without `self`."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named = value | named
        elif name not in ("self", "cls", *ignored):
            named[name] = value
    return named
