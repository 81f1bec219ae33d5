"""Prints the median, 90th and 99th percentile of `Gate.inspect`, in µs, over a file of events."""

import json
import statistics
import sys
import time
from pathlib import Path

import callgate

gate, times = callgate.Gate(), []
for event in [json.loads(line) for line in Path(sys.argv[1]).read_bytes().splitlines()]:
    start = time.perf_counter()
    gate.inspect(event)
    times.append((time.perf_counter() - start) * 1e6)
percentiles = statistics.quantiles(times, n=100)
print(*(f"{percentiles[rank - 1]:.1f}" for rank in (50, 90, 99)))
