"""Closed sets beside pyfim at its best: `python -m benchmarks.groups [window] [slides] [memory]`.

Both start from the same tile memberships. pyfim's input lists are made beforehand, outside its time. Each of
its closed-set algorithms is tried with either side as transactions, in a process of its own, and the
fastest counts.
"""

import multiprocessing
import resource
import sys
import time

import fim
import numpy as np

from benchmarks.common import print_table, target, timed
from benchmarks.memberships import HOUR_MS, Window, commuters, lists_by, tdrive_rows, tdrive_witnesses
from stream_miner.miners.groups.relation import Witnesses

MINUTE_MS = 60_000
# name: hours, H3 resolution, bin, min_members, min_tiles
WINDOWS = {
    "T-Drive swarms, 10:00–14:00": ((10, 14), 7, 10 * MINUTE_MS, 3, 4),
    "T-Drive swarms, all day": ((0, 24), 8, 20 * MINUTE_MS, 3, 6),
    "T-Drive co-locations, 10:00–14:00": ((10, 14), 7, 0, 25, 5),
}
COMMUTERS, COMMUTER_LIMITS, SEED = 1_000_000, (100, 7), 1
# name: the target, and then as above
SLIDING = {
    "Swarms and convoys": (10, (10, 15), 7, 10 * MINUTE_MS, 5, 5),
    "Co-locations and flows": (3, (10, 15), 7, 0, 100, 5),
}
WINDOW_MS, SLIDE_MS, PEER_EVERY = 4 * HOUR_MS, 2 * MINUTE_MS, 10
PEER_TIMEOUT_S = 60


def _run_peer(name, transactions, support, size, pipe):
    start = time.perf_counter()
    count = len(getattr(fim, name)(transactions, target="c", supp=-support, zmin=size))
    pipe.send((time.perf_counter() - start, count))


def peer(witnesses, min_members, min_tiles, ways=None):
    """The seconds, the number of closed sets and the way, of the fastest way."""
    sides = {
        "members": (lists_by(witnesses.member, witnesses.tile), min_members, min_tiles),
        "tiles": (lists_by(witnesses.tile, witnesses.member), min_tiles, min_members),
    }
    best = (PEER_TIMEOUT_S, None, None)
    for name, side in ways or [(name, side) for name in ("fpgrowth", "eclat", "ista", "carpenter") for side in sides]:
        ours, theirs = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(target=_run_peer, args=(name, *sides[side], theirs))
        child.start()
        if ours.poll(best[0] + 0.5):
            best = min(best, (*ours.recv(), (name, side)), key=lambda result: result[0])
        child.kill()
        child.join()
    return best


def closed_count(witnesses, min_members, min_tiles):
    return len(Window.over(witnesses, min_members, min_tiles).slide(witnesses, 0).closed.sets)


def one_window(rows):
    cases = {name: (tdrive_witnesses(rows, *case[:3]), *case[3:]) for name, case in WINDOWS.items()}
    cases["A million commuters"] = (commuters(COMMUTERS, SEED), *COMMUTER_LIMITS)
    table = []
    for name, case in cases.items():
        ours_s, count = timed(closed_count, *case)
        theirs_s, theirs, way = peer(*case)
        assert count == theirs, (name, count, theirs)
        table.append([name, "{}, {}".format(*case[1:]), f"{count:,}", f"{ours_s:.2f} s", f"{theirs_s:.2f} s"])
        table[-1] += ["{} over {}".format(*way), f"{theirs_s / ours_s:.1f}×"]
        target(f"Groups, {name}: against pyfim", theirs_s / ours_s, at_least=2)
    header = ["Input", "Members, tiles", "Closed sets", "Time", "pyfim", "Its best way", "Ratio"]
    print_table("One window (target: at least 2×)", header, table)


def slides(rows):
    table = []
    for name, (goal, hours, resolution, bin_ms, *limits) in SLIDING.items():
        witnesses = tdrive_witnesses(rows, hours, resolution, bin_ms)

        def during(start_ms, end_ms, witnesses=witnesses):
            return Witnesses(
                *(column[slice(*np.searchsorted(witnesses.time_ms, [start_ms, end_ms]))] for column in witnesses)
            )

        first_ms = hours[0] * HOUR_MS + WINDOW_MS
        window, ours, theirs, ways = Window.over(witnesses, *limits).slide(during(0, first_ms), 0), [], [], None
        for number, end_ms in enumerate(range(first_ms + SLIDE_MS, hours[1] * HOUR_MS + 1, SLIDE_MS)):
            seconds, _ = timed(window.slide, during(end_ms - SLIDE_MS, end_ms), end_ms - WINDOW_MS, repeats=1)
            ours.append((seconds, len(window.closed.sets)))
            if number % PEER_EVERY == PEER_EVERY // 2:
                seconds, count, way = peer(during(end_ms - WINDOW_MS, end_ms), *limits, ways)
                assert count == ours[-1][1]
                theirs.append(seconds)
                ways = [way]
        (ours_s, count), theirs_s = np.mean(ours, axis=0), np.mean(theirs)
        target(f"Groups, a slide of {name.lower()}: against pyfim", theirs_s / ours_s, at_least=goal)
        table.append(
            [name, f"{count:,.0f}", f"{1000 * ours_s:.0f} ms", f"{1000 * theirs_s:.0f} ms", f"{theirs_s / ours_s:.1f}×"]
        )
    print_table("A window of 120 slides", ["Kinds", "Mean closed sets", "Mean slide", "pyfim again", "Ratio"], table)


def _peak_memory(pipe):
    count = closed_count(commuters(COMMUTERS, SEED), *COMMUTER_LIMITS)
    pipe.send((count, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20))


def memory():
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("forkserver").Process(target=_peak_memory, args=(theirs,))
    child.start()
    count, peak_gb = ours.recv()
    child.join()
    target("Groups, memory for a million members", peak_gb, at_most=2, unit=" GB")
    print_table(
        "A million commuters (target: under 2 GB)",
        ["Closed sets", "Peak memory"],
        [[f"{count:,}", f"{peak_gb:.2f} GB"]],
    )


def main(parts):
    small = commuters(20_000, SEED)
    Window.over(small, 5, 3).slide(small, 0).slide(small, 0)
    if "memory" in parts or not parts:
        memory()
    rows = tdrive_rows()
    for name, part in {"window": one_window, "slides": slides}.items():
        if name in parts or not parts:
            part(rows)


if __name__ == "__main__":
    main(sys.argv[1:])
