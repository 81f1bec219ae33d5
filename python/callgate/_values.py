"""Python's values as the JSON that the gate reads."""

import dataclasses
import enum
import inspect
import json
from collections.abc import Mapping
from typing import Any


def as_json(value: object) -> Any:
    return value if type(value) is str else json.loads(json.dumps(value, default=_simpler))


def _simpler(value: Any) -> Any:
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json")
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, enum.Enum):
        return value.value
    if isinstance(value, Mapping):
        return {str(key): member for key, member in value.items()}
    if isinstance(value, set | frozenset):
        return list(value)
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="replace")
    # It is what a model would be shown.
    return str(value)


def arguments(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """By name, with the defaults that the function will use and without `self`."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    named: dict[str, Any] = {}
    for name, value in bound.arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named = value | named
        elif name not in ("self", "cls"):
            named[name] = value
    return named
