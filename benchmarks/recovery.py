"""Do the miners recover what the simulator planted? `python -m benchmarks.recovery`.

Each run is mined as one window, with the settings that `simulate --settings` writes.

- Recall is the share of planted patterns that are reported. For a route, one reported route must run along 90% of it,
  in its direction and within `merge`. For a convoy that was out for seven minutes of the run, one must have exactly
  its members. For a sequence, one must have exactly its places.
- Precision is the share of reported patterns that were planted: a route with 90% of its length along planted routes or
  the legs of planted sequences; a convoy of one team's members; a sequence that is a run of a planted one's places.
- The other traffic makes patterns too: trips funnel onto bridges and ring roads, and strangers drive side by side. So
  each reported pattern is also checked, without the miners, against the same movement observed every second with no
  noise. It is real if it meets its thresholds there, with `SLACK_M` added to each distance for noise and cut corners.
"""

import tempfile
from collections import Counter
from dataclasses import replace
from itertools import combinations, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from benchmarks.common import DATA, print_table
from stream_miner.engine.logs import mine_points
from stream_miner.plan import load_config
from stream_miner.simulate import Scenario, simulate
from stream_miner.simulate.maps import read_roads
from stream_miner.simulate.miners import miners_for
from stream_miner.write.formats import write_events

HELSINKI = DATA / "layers" / "helsinki.osm.pbf"
SEEDS = (1, 2, 3, 4, 5)
MOST, SLACK_M, SPACING_M = 0.9, 20.0, 10.0
OUT_FOR_MS = 7 * 60_000


class Score(NamedTuple):
    planted: int
    recovered: int
    reported: int
    of_planted: int
    real: int
    too_rare: int = 0
    """Missed routes that fewer trips than `min_support` happened to take. They count against recall."""


def metres(lon_lat, roads):
    """Positions as complex numbers on a plane at the middle of the roads."""
    lon, lat = np.asarray(lon_lat).T
    middle = roads.lat.mean()
    return 111_250 * ((lon - roads.lon.mean()) * np.cos(np.radians(middle)) + 1j * (lat - middle))


def xy(places):
    return np.stack((places.real, places.imag), axis=-1)


def evenly(line):
    """Positions every `SPACING_M` along a line, and its heading at each."""
    along_m = np.cumsum([0, *np.abs(np.diff(line))])
    places = np.interp(np.linspace(0, along_m[-1], 2 + int(along_m[-1] / SPACING_M)), along_m, line)
    return places, np.gradient(places)


def along(line, other, within_m):
    """For each of the positions `evenly` along a line: whether the other passes near it, going the same way."""
    (places, headings), (others, other_headings) = evenly(line), evenly(other)
    near = np.abs(places[:, None] - others) <= within_m
    return (near & ((headings[:, None] * other_headings.conj()).real > 0)).any(axis=1)


class TrueTracks:
    """Where each vehicle was in each second: a row for a second, and a column for a vehicle."""

    def __init__(self, scenario):
        fleet = simulate(replace(scenario, interval_ms=1000, noise_m=0))
        points = fleet.points
        self.columns = {name: column for column, name in enumerate(points.id[: scenario.vehicles])}
        self.places = metres(np.column_stack((points.lon, points.lat)), fleet.roads).reshape(-1, scenario.vehicles)
        self.trips = points.trip.codes.reshape(self.places.shape)

    def trip_lines(self):
        parts = [
            part
            for places, trips in zip(self.places.T, self.trips.T, strict=True)
            for part in np.split(places, np.flatnonzero(np.diff(trips)) + 1)
        ]
        return shapely.simplify([shapely.LineString(xy(part)) for part in parts if len(part) > 1], 1)

    def minutes_together(self, members, within_m, gap):
        """The most minutes at whose start every two members were near each other, with at most `gap` between two."""
        places = self.places[::60, [self.columns[name] for name in members]].T
        near = np.all([np.abs(a - b) <= within_m for a, b in combinations(places, 2)], axis=0)
        minutes = np.flatnonzero(near)
        return max(map(len, np.split(minutes, np.flatnonzero(np.diff(minutes) > gap + 1) + 1)))

    def stays(self, centres, within_m, seconds):
        """For each vehicle, the numbers of the places that it stayed at."""
        for places in self.places.T:
            distances_m = np.abs(places[:, None] - centres)
            at = np.where(distances_m.min(axis=1) <= within_m, distances_m.argmin(axis=1), -1).tolist()
            stayed = [place for place, run in groupby(at) if place >= 0 and len(list(run)) >= seconds]
            yield [place for place, _ in groupby(stayed)]


def route_threshold(found, settings):
    """The count of trips that the miner's share came to."""
    return min(
        (
            settings.min_support.of(round(event["properties"]["support"] / event["properties"]["share"]))
            for event in found
        ),
        default=0,
    )


def score_routes(found, fleet, settings, tracks):
    lines = [metres(event["geometry"]["coordinates"], fleet.roads) for event in found]
    routes = [metres(route.line, fleet.roads) for route in fleet.truth.routes]
    planted = routes + [metres(sequence.line, fleet.roads) for sequence in fleet.truth.sequences]
    recovered = [any(along(route, line, settings.merge_m).mean() >= MOST for line in lines) for route in routes]
    of_planted = [np.any([along(line, one, settings.merge_m) for one in planted], 0).mean() >= MOST for line in lines]
    trips = tracks.trip_lines()
    tree, real = shapely.STRtree(trips), 0
    min_support = route_threshold(found, settings)
    for line in lines:
        vertices, within_m = shapely.points(xy(line)), settings.tolerance_m + SLACK_M
        passing = trips[np.bincount(tree.query(vertices, "dwithin", within_m)[1], minlength=len(trips)) == len(line)]
        following = [along(line, shapely.get_coordinates(trip) @ [1, 1j], within_m).mean() >= MOST for trip in passing]
        real += sum(following) >= min_support
    rare = sum(not hit and route.trips < min_support for hit, route in zip(recovered, fleet.truth.routes, strict=True))
    return Score(len(routes), sum(recovered), len(lines), sum(of_planted), real, rare)


def score_convoys(found, fleet, settings, tracks):
    groups, outings = [frozenset(event["properties"]["members"]) for event in found], fleet.truth.convoys
    teams = {frozenset(outing.members) for outing in outings if outing.end_ms - outing.start_ms >= OUT_FOR_MS}
    of_planted = [any(group <= set(outing.members) for outing in outings) for group in groups]
    within_m = settings.space.size + SLACK_M
    real = [tracks.minutes_together(group, within_m, settings.gap_bins) >= settings.min_tiles for group in groups]
    return Score(len(teams), len(teams & set(groups)), len(groups), sum(of_planted), sum(real))


def runs_of(stops):
    return {tuple(stops[first:last]) for first, last in combinations(range(len(stops) + 1), 2)}


def score_sequences(found, fleet, settings, tracks):
    sequences = {tuple(event["properties"]["places"]) for event in found}
    tours = {sequence.places for sequence in fleet.truth.sequences}
    centres = metres([(place.lon, place.lat) for place in fleet.places], fleet.roads)
    stays = tracks.stays(centres, settings.radius_m + SLACK_M, settings.min_stay_ms / 1000)
    support = Counter(run for stops in stays for run in runs_of([fleet.places[stop].id for stop in stops]))
    real = sum(support[sequence] >= settings.min_support.count for sequence in sequences)
    of_planted = sequences & {run for tour in tours for run in runs_of(tour)}
    return Score(len(tours), len(tours & sequences), len(sequences), len(of_planted), real)


SCORERS = {"routes": score_routes, "convoys": score_convoys, "visits": score_sequences}


def scores(scenario):
    """By miner."""
    fleet, tracks = simulate(scenario), TrueTracks(scenario)
    with tempfile.TemporaryDirectory() as folder:
        write_events([place.feature() for place in fleet.places], layer := Path(folder) / "places.geojson")
        config = load_config({"layers": {"places": {"path": layer}}, "miners": miners_for(scenario)})
    events = [event for event in mine_points(fleet.points, config).events if event["properties"]["event"] != "slide"]
    return {
        name: score(
            [event for event in events if event["properties"]["miner"] == name], fleet, config.miners[name], tracks
        )
        for name, score in SCORERS.items()
    }


def part(count, total):
    return f"{count / total:.0%} ({count:,} of {total:,})" if total else "none"


def main():
    networks = {"City, 200 vehicles": Scenario(), "City, 30 s and 10 m": Scenario(interval_ms=30_000, noise_m=10)}
    if HELSINKI.exists():  # the extract is under 2 km across
        networks["Helsinki, 60 vehicles"] = Scenario(vehicles=60, convoys=3, roads=read_roads(HELSINKI))
    rows = []
    for network, scenario in networks.items():
        runs = [scores(replace(scenario, seed=seed)) for seed in SEEDS]
        for name, kind in zip(SCORERS, ("Routes", "Convoys", "Sequences"), strict=True):
            total = Score(*np.sum([run[name] for run in runs], axis=0).tolist())
            of_reported = [part(count, total.reported) for count in (total.of_planted, total.real)]
            rare = f"; {total.too_rare} missed below `min_support`" if total.too_rare else ""
            rows.append([network, kind, part(total.recovered, total.planted) + rare, *of_reported])
    header = ["Network", "Kind", "Recall", "Precision: planted", "Precision: real in the true tracks"]
    print_table(f"Planted patterns, over {len(SEEDS)} seeds of 2 h", header, rows)


if __name__ == "__main__":
    main()
