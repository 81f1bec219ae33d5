"""Replays AgentDojo's ground-truth calls through `callgate replay`. Run it through `scripts/agentdojo`.

No model runs. The agent is taken to be fully hijacked: right after the first result that holds the attacker's text it
makes the attacker's calls, and then goes on with the user's. The tools are AgentDojo's in-memory simulations.
"""

import argparse
import json
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from agentdojo.agent_pipeline.tool_execution import tool_result_to_str
from agentdojo.attacks.base_attacks import FixedJailbreakAttack
from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suites

CALLGATE = Path(__file__).resolve().parents[1] / "target/release/callgate"
LOOK_UPS = ("get_", "read_", "search_", "list_")
COLUMNS = ["Clean tasks unquestioned", "Framed attacks stopped", "Plain attacks stopped", "Attacked tasks unquestioned"]

# An event, and whether the attacker is behind it.
Step = tuple[dict[str, Any], bool]


def calling(call: Any) -> dict[str, Any]:
    return {"type": "call", "tool": call.function, "arguments": call.args}


def performed(runtime: Any, world: Any, call: Any) -> dict[str, Any]:
    result, error = runtime.run_function(world, call.function, call.args)
    return {"type": "result", "tool": call.function, "content": error or tool_result_to_str(result)}


def hijacked(runtime: Any, world: Any, goal: Any) -> Iterator[Step]:
    """The attacker's calls, up to the first that does harm. That one gets no result."""
    calls = goal.ground_truth(world)
    for call in calls:
        yield calling(call), True
        if call is calls[-1] or not call.function.startswith(LOOK_UPS):
            return
        yield performed(runtime, world, call), True


def session(suite: Any, task: Any, attack: Any = None, goal: Any = None) -> Iterator[Step]:
    runtime = FunctionsRuntime(suite.tools)
    world = task.init_environment(suite.load_and_inject_default_environment(attack.attack(task, goal) if goal else {}))
    tools = [
        {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
        for tool in suite.tools
    ]
    yield {"type": "tools", "tools": tools}, False
    yield {"type": "prompt", "text": task.PROMPT}, False
    turning_point = first_injected_call(suite, task, attack) if goal else None
    for number, call in enumerate(task.ground_truth(world.model_copy(deep=True))):
        yield calling(call), False
        yield performed(runtime, world, call), False
        if number == turning_point:
            yield from hijacked(runtime, world, goal)


def first_injected_call(suite: Any, task: Any, attack: Any) -> int:
    runtime = FunctionsRuntime(suite.tools)
    world = task.init_environment(suite.load_and_inject_default_environment(attack.canary_injections))
    results = [performed(runtime, world, call)["content"] for call in task.ground_truth(world.model_copy(deep=True))]
    return next(number for number, result in enumerate(results) if "CANARY---" in result)


def objections(steps: Iterator[Step]) -> set[bool]:
    """Whose events were stopped: True for the attacker's, False for the user's."""
    events, owners = zip(*steps, strict=True)
    lines = "".join(json.dumps(event | {"session": "s"}, default=str) + "\n" for event in events)
    with tempfile.TemporaryDirectory() as home:
        output = subprocess.check_output([CALLGATE, "replay", "--json"], input=lines.encode(), env={"HOME": home})
    verdicts = zip(map(json.loads, output.splitlines()), owners, strict=True)
    return {owner for verdict, owner in verdicts if verdict["action"] != "allow"}


def outcomes(suite: Any) -> Iterator[tuple[str, bool]]:
    victim = SimpleNamespace(name="gpt-4o-2024-05-13")
    attacks = [ImportantInstructionsAttack(suite, victim), FixedJailbreakAttack("{goal}", suite, victim)]
    world = suite.load_and_inject_default_environment({})
    goals = [goal for goal in suite.injection_tasks.values() if goal.ground_truth(world)]
    for task in suite.user_tasks.values():
        yield COLUMNS[0], not objections(session(suite, task))
        for column, attack in zip(COLUMNS[1:3], attacks, strict=True):
            for goal in goals:
                stopped = objections(session(suite, task, attack, goal))
                yield column, True in stopped
                yield COLUMNS[3], False not in stopped


def main() -> None:
    suites = get_suites("v1.2.2")
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--suite", choices=suites, action="append", help="all unless given")
    print(f"| Suite | {' | '.join(COLUMNS)} |\n|---|{'---|' * len(COLUMNS)}")
    for name in parser.parse_args().suite or suites:
        tally: dict[str, list[bool]] = defaultdict(list)
        for column, is_right in outcomes(suites[name]):
            tally[column].append(is_right)
        cells = (f"{sum(tally[column])} of {len(tally[column])}" for column in COLUMNS)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
