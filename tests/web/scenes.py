"""Events made by the real ledger from patterns that a test states, and the commands that serve a map."""

import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace

import h3

from stream_miner.engine.ledger import Ledger, Origin
from stream_miner.model.patterns import Changes, Ending, Pattern
from stream_miner.model.window import Window, format_time
from stream_miner.plan import load_config
from stream_miner.web.board import Board
from tests.support import T0_MS, command, place

KINDS = {"busy": "route", "together": "convoy", "flows": "flow", "visits": "sequence"}
HOSTILE = "</script><img src=x onerror=console.error(1)>$app"


def position(east_m, north_m):
    return [round(float(degrees), 6) for degrees in reversed(place(east_m, north_m))]


def line(north_m, east_m=0):
    return {"type": "LineString", "coordinates": [position(east_m + step, north_m) for step in (0, 1000, 2000)]}


def route(support, north_m=0, east_m=0):
    figures = {"objects": support, "length_m": 2000.0, "duration_s": 200.0, "speed_kmh": 36.0}
    supports = {"support": support, "segment_support": [support, 2 * support], "peak_support": 2 * support}
    return Pattern(support, line(north_m, east_m), {**supports, **figures}, True)


def ranked(pattern, rank=None, branch_of=None):
    """A plain `route` has no standing, like one in an older file."""
    standing = {"rank": rank, "branch_of": branch_of, "peak_range": [1, 2]}
    return replace(pattern, properties=standing | pattern.properties)


def group(members, geometry, cell=None):
    seen = {"first_seen": format_time(T0_MS), "last_seen": format_time(T0_MS)}
    tiles = {"support": 1, "tiles": [{"cell": cell, "bin": None, "features": {}}]}
    return Pattern(len(members), geometry, {"members": members, "member_count": len(members), **tiles, **seen}, True)


def flow(members, north_m):
    cell = h3.latlng_to_cell(*place(1000, north_m), 8)
    return group(members, h3.cells_to_geo([cell]), cell)


def sequence(places, support, north_m):
    return Pattern(support, line(north_m), {"places": places, "support": support, "legs_s": [60.0, 90.0]}, True)


class Story:
    """Each call closes a slide. It takes, for each miner, patterns by key, with None for one that ends."""

    def __init__(self):
        self.end_ms = T0_MS
        self._ledgers = {name: Ledger(Origin(name, kind, "")) for name, kind in KINDS.items()}

    def __call__(self, **miners):
        self.end_ms += 60_000
        window, events = Window(self.end_ms - 3_600_000, self.end_ms), []
        for name, patterns in miners.items():
            ended = {key: Ending("below_threshold") for key, pattern in patterns.items() if pattern is None}
            standing = {key: pattern for key, pattern in patterns.items() if pattern}
            changes = Changes(patterns=standing, ended=ended, total=50 if name in ("busy", "visits") else None)
            events += self._ledgers[name].close_slide(changes, window, 100, 10**6)
        return events


def new_board(mode="live", title="Test"):
    miners = {name: {"kind": kind} for name, kind in KINDS.items() if kind != "sequence"}
    board = Board(title, mode)
    board.configure(load_config({"miners": miners}))
    return board


@contextmanager
def serving_command(*arguments, **options):
    """Yields the process and the address of its map. SIGTERM must end it."""
    with subprocess.Popen(command(*arguments, "--port", 0), stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            said = ""
            while not (found := re.search(r"The map is at (\S+)", said)):
                said += (text := process.stderr.readline())
                assert text, said
            yield process, found[1]
        finally:
            process.terminate()
            try:
                process.wait(60)
            finally:
                process.kill()
