"""Inputs and timing that the benchmarks share."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally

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


def resident_mb(process, peak=False):
    """Linux only. 0 once the process has ended."""
    lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
    return next((int(line.split()[1]) for line in lines if line.startswith("VmHWM" if peak else "VmRSS")), 0) / 1000


class Cost(NamedTuple):
    seconds: float
    cpu_s: float
    peak_mb: float
    exit_code: int


def cost_of(*arguments, quiet=True, allowed=(0,)):
    """Of a new Python process. Its own count of its peak memory would start from this one's."""
    started_s, peak_mb = time.perf_counter(), 0
    hidden = subprocess.DEVNULL if quiet else None
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=hidden, stderr=hidden)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak_mb = max(peak_mb, resident_mb(process, peak=True))
        time.sleep(0.01)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode not in allowed:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return Cost(time.perf_counter() - started_s, ended[2].ru_utime + ended[2].ru_stime, peak_mb, process.returncode)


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
