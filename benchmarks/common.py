"""Inputs and timing that the benchmarks share."""

import json
import os
import time
from pathlib import Path

import numpy as np

from stream_miner.config import load_config
from stream_miner.inputs.logs import read_logs
from stream_miner.inputs.tally import Tally
from stream_miner.tracks.points import Points
from stream_miner.tracks.texts import TextColumn

DATA = Path(os.environ.get("TRAJECTORY_DATA", Path(__file__).parents[2] / "shared" / "data"))
PORTO = DATA / "porto" / "porto_7733_trips.csv.gz"


def read(path, **tables):
    return read_logs([path], load_config(tables), Tally())


def timed(function, *arguments, repeats=3):
    """The median seconds of several calls, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function(*arguments)
        seconds.append(time.perf_counter() - start)
    return float(np.median(seconds)), result


def repeated(points, copies, noise_m, seed):
    """A fleet `copies` times the size: each copy has its own ids and its own noise on every point."""
    random = np.random.default_rng(seed)
    parts = [points]
    for copy in range(1, copies):
        north, east = random.normal(0, noise_m / 111_320, (2, len(points)))
        lon = points.lon + east / np.cos(np.radians(points.lat))
        ids = TextColumn(points.id.codes, [f"{name}-{copy}" for name in points.id.values])
        parts.append(Points(ids, points.time_ms, points.lat + north, lon, points.trip))
    fleet = Points.join(parts)
    return fleet[np.argsort(fleet.time_ms, kind="stable")]


def target(name, value, *, at_least=None, at_most=None, unit="×"):
    """Report a figure to `python -m benchmarks`, which gathers them in one table."""
    if path := os.environ.get("BENCHMARK_TARGETS"):
        goal = f"≥ {at_least}{unit}" if at_most is None else f"≤ {at_most}{unit}"
        is_met = value >= at_least if at_most is None else value <= at_most
        with Path(path).open("a") as file:
            print(json.dumps([name, goal, f"{value:.3g}{unit}", "yes" if is_met else "no"]), file=file)


def print_table(title, header, rows):
    print(f"\n{title}\n")
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
