"""Small builders that the tests share."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from pyproj import Geod

from benchmarks.common import DATA
from stream_miner.engine.logs import replay_points
from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PAPER = ROOT / "tests" / "data" / "trajgrowth_table1.csv"
GEOD = Geod(ellps="WGS84")
T0_MS = 1_704_096_000_000  # 2024-01-01T08:00:00Z
PORTO = (41.15, -8.61)


def real_data(name):
    if not (DATA / name).exists():
        pytest.skip(f"{name} is absent: set TRAJECTORY_DATA to the folder of real data sets")
    return DATA / name


def place(east_m, north_m, origin=PORTO):
    """(lat, lon) of a position given in metres from `origin`."""
    bearing = np.degrees(np.arctan2(east_m, north_m))
    lon, lat, _ = GEOD.fwd(origin[1], origin[0], bearing, np.hypot(east_m, north_m))
    return lat, lon


def fix(name, time_s, east_m, north_m=0.0, trip="", origin=PORTO, **attributes):
    return (name, T0_MS + round(1000 * time_s), *place(east_m, north_m, origin), trip, attributes)


def points_of(fixes, sort=True):
    fixes = sorted(fixes, key=lambda row: row[1]) if sort else fixes
    ids, times_ms, lat, lon, trips, attributes = zip(*fixes, strict=True)
    names = {name for row in attributes for name in row}
    return Points(
        TextColumn.of(ids),
        np.array(times_ms, np.int64),
        np.array(lat, float),
        np.array(lon, float),
        TextColumn.of(trips),
        {name: TextColumn.of([row.get(name, "") for row in attributes]) for name in names},
    )


def drive(name, start_s, north_m=0.0, fixes=10, **more):
    """Due east at 36 km/h, with a fix every 100 m."""
    return [fix(name, start_s + 10 * step, 100 * step, north_m, **more) for step in range(fixes)]


def route_config(window=None, trips=None, **miner):
    miners = {"r": {"kind": "route", "min_support": 2, **miner}}
    return load_config({"window": window or {}, "trips": trips or {}, "miners": miners})


def replayed(points, config):
    return [event for slide in replay_points(points, config) for event in slide.events]


def named(events, *names):
    """The properties of the events with these names."""
    return [event["properties"] for event in events if event["properties"]["event"] in names]


def apply_events(standing, events):
    """What a subscriber does. It also checks that each event makes sense after the ones before."""
    for event in events:
        name = event["properties"]["event"]
        if name != "slide":
            assert (event["id"] in standing) == (name != "appeared")
            standing[event["id"]] = event
        if name == "ended":
            del standing[event["id"]]
    return standing


def command(*arguments):
    return [sys.executable, "-m", "stream_miner", *map(str, arguments)]


def run(*arguments, **options):
    return subprocess.run(command(*arguments), capture_output=True, text=True, timeout=300, check=False, **options)
