import csv
from itertools import pairwise, permutations

import numpy as np
import pytest

from benchmarks.exhaustive_routes import maximal_stretches
from stream_miner.engine.logs import mine_points
from stream_miner.miners.matching.match import Span
from stream_miner.miners.registry import best_first
from stream_miner.miners.routes.bounds import bound_support, tighten
from stream_miner.miners.routes.index import survey
from stream_miner.miners.routes.miner import RouteMiner
from stream_miner.miners.routes.passes import presume
from stream_miner.model.points import FOREVER_MS, Points
from stream_miner.model.window import Window
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.simulate import Scenario, Simulation
from stream_miner.track.trips import Tracks, cut_trips
from tests.miners import slow_routes as slow
from tests.miners.streams import random_trips
from tests.support import GEOD, PAPER, drive, fix, named, points_of, real_data, replayed, route_config

TABLE = {
    4: {(4, 7): 4, (29, 32): 4, (43, 46): 4, (52, 55): 4, (7, 8): 4, (55, 56): 5},
    3: dict.fromkeys(
        [
            (1, 2),
            (11, 12),
            (40, 41),
            (3, 7),
            (28, 32),
            (42, 46),
            (7, 10),
            (20, 22),
            (49, 51),
            (19, 20),
            (48, 49),
            (52, 56),
        ],
        3,
    ),
}


def routes(fixes, **settings):
    return named(mine_points(points_of(fixes), route_config(**settings)).events, "appeared")


def cleaned(points, config):
    return cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes


@pytest.mark.parametrize("min_support", TABLE)
def test_the_papers_example(min_support):
    config = route_config(match="points", tolerance="30m", min_length="0m", merge="0m", min_support=min_support)
    rows = csv.DictReader(PAPER.read_text().splitlines())
    number = {(float(row["lon"]), float(row["lat"])): int(row["point"][2:]) for row in rows}
    found = {}
    for event in mine_points(read_logs([PAPER], config, Tally()), config).events[:-1]:
        line = event["geometry"]["coordinates"]
        found[number[tuple(line[0])], number[tuple(line[-1])]] = event["properties"]["support"]
    assert found == TABLE[min_support]


def test_a_route_has_its_supporters_time_and_speed():
    slow = [fix("c", 20 * step, 100 * step - 150, 20) for step in range(13)]
    (route,) = routes(drive("a", 0) + drive("b", 30, 10) + slow, min_support=3, tolerance="30m")
    assert (route["support"], route["objects"], route["share"], route["length_m"]) == (3, 3, 1.0, 900.0)
    assert (route["duration_s"], route["speed_kmh"]) == (90.0, 36.0)


def test_the_other_direction_gives_no_support():
    back = [fix("b", 10 * step, 900 - 100 * step) for step in range(10)]
    assert routes(drive("a", 0) + back) == []


def test_a_trip_that_goes_round_twice_counts_once():
    lap = [(0, 0), (400, 0), (400, 400), (0, 400)]
    assert routes([fix("a", 30 * step, *lap[step % 4]) for step in range(12)]) == []


def test_path_matches_fixes_that_points_does_not():
    fixes = drive("a", 0) + [fix("b", 10 * step, 100 * step + 50) for step in range(10)]
    assert [route["support"] for route in routes(fixes, tolerance="30m")] == [2]
    assert routes(fixes, tolerance="30m", match="points") == []


@pytest.mark.parametrize(("apart_m", "count"), [(49.9, 1), (50.1, 0)])
@pytest.mark.parametrize("origin", [(41.15, -8.61), (0.0, 179.8), (-78.0, 30.0)])
def test_distances_are_on_the_ground_even_along_a_60_km_segment(origin, apart_m, count):
    end_lon, end_lat, _ = GEOD.fwd(origin[1], origin[0], 90, 60_000)
    fixes = [("far", 0, *origin, "", {}), ("far", 800_000, end_lat, end_lon, "", {})]
    for step in range(6):
        lon, lat, back = GEOD.fwd(origin[1], origin[0], 90, 30_000 + 100 * step)
        fixes.append(("near", 10_000 * step, *GEOD.fwd(lon, lat, back + 90, apart_m)[1::-1], "", {}))
    assert len(routes(fixes)) == count


def test_cities_on_different_continents_share_one_miner():
    cities = [(41.15, -8.61), (-41.15, 171.39), (0.0, 81.39), (60.0, -150.0)]
    fixes = [row for n, city in enumerate(cities) for car in "ab" for row in drive(f"{car}{n}", n, origin=city)]
    assert [route["support"] for route in routes(fixes)] == [2, 2, 2, 2]


def test_a_route_is_cut_at_the_antimeridian():
    fixes = drive("a", 0, origin=(0.0, 179.996)) + drive("b", 5, origin=(0.0, 179.996))
    geometry = mine_points(points_of(fixes), route_config()).events[0]["geometry"]
    west, east = geometry["coordinates"]
    assert (geometry["type"], west[-1][0], east[0][0]) == ("MultiLineString", 180.0, -180.0)


ONE_ROAD = [row for n in range(6) for row in drive(f"car-{n}", 120 * n, n)] + drive("elsewhere", 1500, 5000)


def test_a_road_is_one_route_from_when_it_is_busy_until_it_is_not():
    events = replayed(points_of(ONE_ROAD), route_config({"size": "10min"}, min_support=3))
    told = [route for route in named(events, "appeared", "changed", "ended") if route.get("reason") != "expiry"]
    steps = [(route.get("reason", route["event"]), route["support"], route["length_m"]) for route in told]
    assert [step for step in steps if step[0] != "changed"] == [
        ("appeared", 3, 500.0),
        ("redrawn", 3, 900.0),
        ("redrawn", 2, 300.0),
        ("below_threshold", 2, 300.0),
    ]
    assert len({(event["id"], event["properties"]["since"]) for event in events if event["geometry"]}) == 1


@pytest.mark.parametrize(("cars", "settings", "count"), [(4, {}, 0), (5, {}, 1), (2, {"min_support": 2}, 1)])
def test_in_a_live_window_a_share_comes_to_five_trips(cars, settings, count):
    fixes = [row for n in range(cars) for row in drive(f"car-{n}", n, n)]
    assert (
        len(named(replayed(points_of(fixes), route_config(**{"min_support": "2.5%", **settings})), "appeared")) == count
    )
    assert len(routes(fixes, min_support="2.5%")) == 1


def test_a_crossing_does_not_make_a_quiet_route_busy():
    quiet = drive("a", 0) + drive("b", 1)
    crossing = [
        fix(f"c{n}", 10 * step, 400 + 100 * (step > 4), 100 * step - 400 - 100 * (step > 4))
        for n in range(9)
        for step in range(10)
    ]
    busy, other = sorted(routes(quiet + crossing), key=lambda route: route["rank"])
    assert (max(other["segment_support"]), other["peak_support"], busy["peak_support"]) == (11, 2, 9)


def parallel_roads(counts):
    return [
        row for road, count in enumerate(counts) for n in range(count) for row in drive(f"{road}-{n}", 0, 500 * road)
    ]


def test_a_change_of_rank_alone_is_sent_only_for_the_top_ten():
    newcomers = [row for n in range(20) for row in drive(f"new-{n}", 300, -500, fixes=5)]
    events = replayed(points_of(parallel_roads(range(2, 17)) + newcomers), route_config())
    last = [route for route in named(events, "appeared", "changed") if route["window_end"].endswith("08:06:00Z")]
    assert sorted(route["rank"] for route in last) == list(range(1, 12))


def test_max_patterns_leaves_out_branches_before_roads():
    forks = [
        fix(f"{side}-{n}", 10 * step, 100 * min(step, 5), side * 100 * max(step - 5, 0))
        for side in (1, -1)
        for n in range(4)
        for step in range(10)
    ]
    fixes = forks + drive("a", 0, 5000) + drive("b", 0, 5000)
    assert sorted(route["rank"] or 0 for route in routes(fixes)) == [0, 1, 2]
    assert sorted(route["rank"] for route in routes(fixes, max_patterns=2)) == [1, 2]


def test_without_slack_a_route_outlives_its_own_trip_and_then_ends():
    events = replayed(points_of(ONE_ROAD), route_config({"size": "10min"}, min_support=3, slack="0%"))
    appeared, ended = named(events, "appeared"), named(events, "ended")
    assert ended[-1]["reason"] == "below_threshold"
    (whole,) = [route for route in ended if route["length_m"] == 900.0]
    assert whole["since"] == next(route for route in appeared if route["length_m"] == 900.0)["since"]
    assert whole["since"] < "2024-01-01T08:07" < "2024-01-01T08:16" < whole["window_end"]
    assert [change.get("reason") for change in named(events, "changed")][-1] == "expiry"


@pytest.mark.parametrize("seed", range(5))
def test_merge_0_gives_as_many_routes_as_the_exhaustive_baseline_has_stretches(seed):
    config = route_config(merge="0m", min_support=12, tolerance="40m")
    points = points_of(random_trips(seed, trips=150))
    points = type(points)(
        **{**vars(points), "lat": points.lat + np.random.default_rng(seed).normal(0, 1e-5, len(points))}
    )
    expected = maximal_stretches(cleaned(points, config), Window(0, FOREVER_MS), config.miners["r"], 0)
    assert len(named(mine_points(points, config).events, "appeared")) == expected > 0


@pytest.mark.parametrize("match", ["path", "points"])
def test_no_bound_is_below_the_support_on_porto(match):
    config = route_config(tolerance="60m", match=match)
    points = read_logs([real_data("porto/porto_7733_trips.csv.gz")], config, Tally())[:100_000]
    miner = RouteMiner(config.miners["r"], 0, {})
    miner.slide(cleaned(points, config), Window(0, FOREVER_MS))
    index, random = miner._trips.index, np.random.default_rng(1)
    for slot in random.choice(np.flatnonzero(index.store.lines["stop"] > 9), 3000):
        line = index.store.lines[slot]
        trip = index.store.vertices[line["base"] : line["base"] + line["stop"]]
        start = int(random.integers(len(trip) - 8))
        span = Span(start + int(random.integers(1, 8)), start)
        bound, _ = bound_support(miner._trips.bitsets, index, trip, span, miner._rules.support, -1)
        tighten(miner._trips.bitsets, index, trip[start : span.origin + 1], miner._rules.support, -1)
        presume(index, trip[start : span.origin + 1], miner._rules.support, *miner._trips.bitsets[-2:])
        among_bound, _ = survey(
            index, trip, span, miner._rules.support, miner._trips.bitsets.candidates, (0, -1, 10**6)
        )
        forwards, _ = survey(index, trip, Span(*span[::-1]), miner._rules.support, index.alive, (0, -1, 10**6))
        assert bound >= among_bound == forwards >= 1


@pytest.mark.parametrize(("match", "tolerance", "slide"), [("path", "50m", "30s"), ("points", "120m", "70s")])
def test_no_count_is_below_the_support_as_long_trips_come_and_go(match, tolerance, slide, monkeypatch):
    points = Points.join(list(Simulation(Scenario(vehicles=80, duration_ms=3_600_000, trip_ids=False)).batches()))
    config = route_config({"size": "21min", "slide": slide}, match=match, tolerance=tolerance, min_support=5)
    mine, credited = RouteMiner.mine, []

    def mine_and_check(miner):
        changes, index = mine(miner), miner._trips.index
        for line in index.store.lines[::4]:
            rows = slice(line["base"], line["base"] + line["stop"])
            counts = miner._trips.counts[rows]
            for count in counts[(counts["end"] > counts["start"]) & (counts["start"] >= line["first"])]:
                span, limits = Span(int(count["start"]), int(count["end"])), (0, -1, 10**6)
                support, _ = survey(index, index.store.vertices[rows], span, miner._rules.support, index.alive, limits)
                assert support <= count["bound"] + index.grid.cells[count["cell"]]["visits"] - count["visits"]
                credited.append(count["due"] > 0)
        return changes

    monkeypatch.setattr(RouteMiner, "mine", mine_and_check)
    assert named(replayed(points, config), "ended")
    assert sum(credited) > 100


@pytest.mark.parametrize("tolerance", ["50m", "60m"])
def test_portos_five_busiest_roads_are_different_ones(tolerance):
    config = route_config(tolerance=tolerance, min_support="2.5%")
    events = mine_points(read_logs([real_data("porto/porto_7733_trips.csv.gz")], config, Tally()), config).events
    top = [tuple(map(tuple, event["geometry"]["coordinates"])) for event in best_first(events)[:5]]
    for route, other in permutations(top, 2):
        shared = [segment for segment in pairwise(route) if slow.follows(other, segment, 100, "path")]
        assert sum(map(slow.length_m, shared)) < slow.length_m(route) / 2
