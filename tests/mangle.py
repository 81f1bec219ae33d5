"""Seeded changes to JSON values. `CALLGATE_CASES` says how many a test tries."""

import copy
import os
import random
from collections.abc import Iterator
from typing import Any

CASES = int(os.environ.get("CALLGATE_CASES", "150"))
ODD: list[Any] = [None, True, 0, -1, 2**64 - 1, 2**40, 1.5, "", "é\n\ud800", [], [None], [[]], {}, {"type": {}}]


def places(value: Any) -> Iterator[tuple[Any, Any]]:
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []
    for key in keys:
        yield value, key
        yield from places(value[key])


def mangled(value: Any, seed: int) -> Any:
    """A copy in which up to three members are gone, odd, doubled or taken from elsewhere in it."""
    chance, value = random.Random(seed), copy.deepcopy(value)
    for _ in range(chance.randint(1, 3)):
        (holder, key), (other, other_key) = chance.choices(list(places(value)) or [([0], 0)], k=2)
        match chance.randrange(5):
            case 0:
                del holder[key]
            case 1:
                holder[key] = copy.deepcopy(other[other_key])
            case 2 if isinstance(holder, list):
                holder.insert(chance.randint(0, len(holder)), copy.deepcopy(holder[key]))
            case _:
                holder[key] = copy.deepcopy(chance.choice(ODD))
    return value
