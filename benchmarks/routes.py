"""Route mining on the Porto taxis: `python -m benchmarks.routes [window] [slides] [fleet]`.

Every figure starts from the same decoded points and includes cleaning. Compilation is left out.
"""

import sys
import time

import numpy as np

from benchmarks.common import PORTO, print_table, read, repeated, target, timed
from benchmarks.exhaustive_routes import maximal_stretches
from stream_miner.engine.core import Engine
from stream_miner.engine.logs import mine_points
from stream_miner.model.panes import Mark, Pane
from stream_miner.model.points import FOREVER_MS
from stream_miner.model.window import Window
from stream_miner.plan import load_config
from stream_miner.track.trips import Tracks, cut_trips

TOLERANCES_M = (30, 60, 100)
MIN_SUPPORT = "2.5%"
WINDOW, SLIDE = "12h", "1min"
AFRESH_EVERY = 60
COPIES, NOISE_M, SEED = 10, 3.0, 1


def settings(tolerance_m):
    miner = {"kind": "route", "tolerance": f"{tolerance_m}m", "min_support": MIN_SUPPORT}
    return load_config({"window": {"size": WINDOW, "slide": SLIDE}, "miners": {"routes": miner}})


def routes(points, config):
    return len(mine_points(points, config).events) - 1


def baseline(points, config):
    fixes = cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes
    return maximal_stretches(fixes, Window(0, FOREVER_MS), config.miners["routes"], config.trips.gap_ms)


def one_window(points):
    baseline(points[:2000], settings(60))
    rows = []
    for tolerance_m in TOLERANCES_M:
        ours_s, count = timed(routes, points, settings(tolerance_m))
        theirs_s, stretches = timed(baseline, points, settings(tolerance_m), repeats=1)
        rows.append([f"{tolerance_m} m", count, f"{ours_s:.2f} s", f"{stretches:,}", f"{theirs_s:.2f} s"])
        rows[-1].append(f"{theirs_s / ours_s:.1f}×")
        target(f"Routes, one window at {tolerance_m} m: against exhaustive growth", theirs_s / ours_s, at_least=10)
    header = ["ε", "Routes", "Time", "Baseline's stretches", "Baseline's time", "Ratio"]
    print_table("One window (target: at least 10×)", header, rows)


def slide_times(points, config):
    """Seconds and pattern count for each slide whose window is full, by its end."""
    engine, found = Engine(config), {}
    first_ms, last_ms = int(points.time_ms[0]), int(points.time_ms[-1])
    list(engine.feed(Pane(mark=Mark("start", first_ms))))
    start = time.perf_counter()
    for slide in engine.feed(Pane(points, mark=Mark("slide", last_ms))):
        if slide.end_ms >= first_ms + config.window.size_ms:
            found[slide.end_ms] = time.perf_counter() - start, slide.events[-1]["properties"]["patterns"]
        start = time.perf_counter()
    return found


def slides(points):
    rows = []
    for tolerance_m in TOLERANCES_M:
        config = settings(tolerance_m)
        found = slide_times(points, config)
        slide_s, patterns = np.mean(list(found.values()), axis=0)
        afresh = []
        for end_ms in list(found)[::AFRESH_EVERY]:
            start, stop = np.searchsorted(points.time_ms, [end_ms - config.window.size_ms, end_ms])
            afresh.append(timed(routes, points[start:stop], config, repeats=1))
        afresh_s, afresh_patterns = np.mean(afresh, axis=0)
        rows.append([f"{tolerance_m} m", f"{patterns:.0f}", f"{1000 * slide_s:.2f} ms", f"{afresh_patterns:.0f}"])
        rows[-1] += [f"{1000 * afresh_s:.0f} ms", f"{afresh_s / slide_s:.1f}×"]
        target(f"Routes, a slide at {tolerance_m} m: against mining afresh", afresh_s / slide_s, at_least=40)
    header = ["ε", "Mean routes", "Mean slide", "Routes afresh", "Mining afresh", "Ratio"]
    print_table(f"A {WINDOW} window that slides by {SLIDE} (target: at least 40×)", header, rows)


def fleet(points):
    large, rows = repeated(points, COPIES, NOISE_M, SEED), []
    for tolerance_m in TOLERANCES_M:
        small_s, small = timed(routes, points, settings(tolerance_m))
        large_s, count = timed(routes, large, settings(tolerance_m), repeats=1)
        rows.append([f"{tolerance_m} m", small, f"{small_s:.2f} s", count, f"{large_s:.2f} s"])
        rows[-1].append(f"{large_s / small_s:.1f}×")
        target(f"Routes, time for {COPIES}× the fleet at {tolerance_m} m", large_s / small_s, at_most=15)
    header = ["ε", "Routes", "Time", f"Routes, {COPIES}× fleet", "Time", "Ratio"]
    print_table(f"A fleet {COPIES}× the size (target: at most 15×)", header, rows)


def main(parts):
    points = read(PORTO)
    slide_times(points[:20_000], settings(60))
    for name, part in {"window": one_window, "slides": slides, "fleet": fleet}.items():
        if name in parts or not parts:
            part(points)


if __name__ == "__main__":
    main(sys.argv[1:])
