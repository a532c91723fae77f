"""The TrajGrowth paper's experiment: `python -m benchmarks.paper [porto] [trucks] [gotrack] [walks] [city]`.

Its rival is the paper's kind: each trip becomes a list of hexagons, and PrefixSpan finds the frequent lists of two or
more. The hexagons are H3's whose radius is nearest to ε, which is the same resolution for 60 m and 100 m. The rival
is stopped after `RIVAL_CAP_S` in each cell of the table, and its count is then what it had so far.

Both start from the same decoded points and include cleaning. On simulated data, the distance from the true roads is
the mean over the patterns' vertices, and then over positions all along their lines.
"""

import signal
import sys
import time
from contextlib import suppress
from functools import cache, partial
from itertools import groupby

import h3
import numpy as np
import shapely

from benchmarks.common import DATA, PORTO, print_table, read, timed
from benchmarks.recovery import evenly, metres, xy
from stream_miner.config.units import Threshold
from stream_miner.engine.logs import mine_points
from stream_miner.model.points import FOREVER_MS, NO_TRIP
from stream_miner.plan import load_config
from stream_miner.simulate import Scenario, simulate
from stream_miner.track.trips import Tracks, cut_trips

TOLERANCES_M = (30, 60, 100)
SUPPORTS = ("2.5%", "5%", "10%")
RIVAL_CAP_S = 6
MEASURED_PATTERNS = 500
"""A sample of the rival's patterns is enough for its distance from the roads."""

TRUCKS = {"columns": ["id", "time", "lon", "lat"], "interval": "30s"}
"""The log has no clock: its second column counts fixes."""
LOGS = {
    "porto": ("Porto", PORTO, {}),
    "trucks": ("Trucks", DATA / "trucks" / "trucks_276_lonlat.tar.gz", TRUCKS),
    "gotrack": ("Go!Track", DATA / "gotrack" / "go_track_trackspoints.csv", {}),
}
UNPLANTED = {"routes": 0, "convoys": 0, "sequences": 0}
SIMULATED = {
    "walks": ("Random walks, as in the paper", Scenario(vehicles=120, city_km=2, wandering=1, **UNPLANTED)),
    "city": ("Simulated city", Scenario()),
}


def our_lines(points, tolerance_m, support):
    miner = {"kind": "route", "tolerance": f"{tolerance_m}m", "min_support": support}
    events = mine_points(points, load_config({"miners": {"routes": miner}})).events
    return [event["geometry"]["coordinates"] for event in events if event["geometry"]]


def resolution_for(tolerance_m):
    return min(range(16), key=lambda resolution: abs(h3.average_hexagon_edge_length(resolution, "m") - tolerance_m))


def hexagon_trips(points, resolution):
    fixes = cut_trips(Tracks(), points, load_config().trips, 0, FOREVER_MS).fixes
    rows = zip(fixes.rows["trip"].tolist(), fixes.points.lat.tolist(), fixes.points.lon.tolist(), strict=True)
    trips = (
        [cell for cell, _ in groupby(h3.api.basic_int.latlng_to_cell(lat, lon, resolution) for _, lat, lon in own)]
        for trip, own in groupby(rows, key=lambda row: row[0])
        if trip != NO_TRIP
    )
    return [cells for cells in trips if len(cells) > 1]


def stop(*_):
    raise TimeoutError


def rival(points, resolution, support):
    """Its seconds, or None if it was stopped, and its patterns."""
    from prefixspan import PrefixSpan

    patterns, start = [], time.perf_counter()
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(RIVAL_CAP_S)
    with suppress(TimeoutError):
        search = PrefixSpan(trips := hexagon_trips(points, resolution))
        search.minlen = 2
        search.frequent(Threshold.parse(support).of(len(trips)), callback=lambda cells, _: patterns.append(cells))
        signal.alarm(0)
        return time.perf_counter() - start, patterns
    return None, patterns


def off_road(roads):
    """A function that says how far lines of longitude and latitude lie from the roads."""
    nodes = xy(metres(np.column_stack((roads.lon, roads.lat)), roads))
    tree = shapely.STRtree(shapely.linestrings(np.stack((nodes[roads.source], nodes[roads.target]), axis=1)))

    def mean_m(parts):
        places = np.concatenate(parts)
        places = shapely.points(xy(places[:: 1 + len(places) // 5000]))
        return tree.query_nearest(places, return_distance=True, all_matches=False)[1].mean()

    def measure(lines):
        lines = [metres(line, roads) for line in lines]
        return f"{mean_m(lines):.1f} m, {mean_m([evenly(line)[0] for line in lines]):.1f} m" if lines else ""

    return measure


def experiment(title, points, roads=None):
    rows, theirs, measure = [], cache(partial(rival, points)), roads and off_road(roads)
    for tolerance_m in TOLERANCES_M:
        for support in SUPPORTS:
            ours_s, lines = timed(our_lines, points, tolerance_m, support, repeats=1)
            theirs_s, patterns = theirs(resolution := resolution_for(tolerance_m), support)
            rows.append([f"{tolerance_m} m", support, f"{len(lines):,}", f"{ours_s:.2f} s", resolution])
            if theirs_s is None:
                rows[-1] += [f"over {len(patterns):,}", f"stopped at {RIVAL_CAP_S} s"]
            else:
                rows[-1] += [f"{len(patterns):,}", f"{theirs_s:.2f} s"]
            if measure:
                sample = patterns[:: 1 + len(patterns) // MEASURED_PATTERNS]
                centres = [[h3.api.basic_int.cell_to_latlng(cell)[::-1] for cell in cells] for cells in sample]
                rows[-1] += [measure(lines), measure(centres)]
    header = ["ε", "Support", "Routes", "Time", "H3", "Rival's patterns", "Rival's time"]
    header += ["Off road: vertices, lines", "Rival's"] if measure else []
    print_table(f"{title}: {len(points):,} points", header, rows)


def main(parts=()):
    our_lines(simulate(Scenario(vehicles=40)).points, 60, "5%")  # loads the kernels
    for name, (title, path, settings) in LOGS.items():
        if name in parts or not parts:
            experiment(title, read(path, input=settings))
    for name, (title, scenario) in SIMULATED.items():
        if name in parts or not parts:
            fleet = simulate(scenario)
            experiment(title, fleet.points, fleet.roads)


if __name__ == "__main__":
    main(sys.argv[1:])
