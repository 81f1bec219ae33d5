"""Prints the median time, in µs, that agent-governance-toolkit takes to hold a file of calls against 100 rules."""

import json
import statistics
import sys
import time
from pathlib import Path

from agent_os.policies import PolicyDocument, PolicyEvaluator  # type: ignore[import-not-found]

conditions = [{"field": "command", "operator": "contains", "value": f"forbidden-{n}"} for n in range(100)]
rules = [{"name": f"rule-{n}", "condition": condition, "action": "deny"} for n, condition in enumerate(conditions)]
evaluator, times = PolicyEvaluator([PolicyDocument(rules=rules)]), []
for event in [json.loads(line) for line in Path(sys.argv[1]).read_bytes().splitlines()]:
    start = time.perf_counter()
    evaluator.evaluate({"tool_name": event["tool"], **event["arguments"]})
    times.append((time.perf_counter() - start) * 1e6)
print(f"{statistics.median(times):.1f}")
