"""Runs each benchmark in a process of its own, and ends with one table of their targets.

`python -m benchmarks [NAME…]`
"""

import json
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.common import cost_of, print_table

NAMES = (
    "throughput",
    "service",
    "interfaces",
    "inputs",
    "messages",
    "routes",
    "steadiness",
    "groups",
    "sequences",
    "places",
    "exports",
    "corridors",
    "encounters",
    "paper",
    "recovery",
)


def main(names):
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names or NAMES:
            (targets := Path(folder, name)).touch()
            os.environ["BENCHMARK_TARGETS"] = str(targets)
            peak_mb = cost_of("-m", f"benchmarks.{name}", quiet=False).peak_mb
            rows += [[*json.loads(line), f"{peak_mb:,.0f} MB"] for line in targets.read_text().splitlines()]
    print_table("Targets", ["Figure", "Target", "Measured", "Met", "Peak memory of its benchmark"], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
