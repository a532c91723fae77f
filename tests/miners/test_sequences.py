import numpy as np
import orjson
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.memberships import tdrive_rows
from benchmarks.sequences import tdrive_points
from stream_miner.engine.logs import mine_points
from stream_miner.miners.sequences import counter
from stream_miner.miners.sequences.answer import answer
from stream_miner.model.geodesy import geocentric
from stream_miner.model.points import FOREVER_MS
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.messages.decoder import MessageDecoder
from stream_miner.read.tally import Tally
from stream_miner.spaces.nearby import Nearby
from stream_miner.track.trips import Tracks, cut_trips
from tests.spaces.test_spaces import random_legs
from tests.support import PORTO, T0_MS, apply_events, drive, fix, named, place, points_of, real_data, replayed


def in_metres(shape):
    return shapely.transform(shape, lambda corners: np.array([place(*corner)[::-1] for corner in corners]))


@pytest.fixture
def config_of(tmp_path):
    def config_of(shapes, window=None, **miner):
        features = [
            {"type": "Feature", "geometry": in_metres(shape).__geo_interface__, "properties": {"id": name}}
            for name, shape in shapes.items()
        ]
        (tmp_path / "p.geojson").write_bytes(orjson.dumps({"type": "FeatureCollection", "features": features}))
        miners = {"m": {"kind": "sequence", "places": "p", "min_support": 1, **miner}}
        return load_config(
            {"layers": {"p": {"path": tmp_path / "p.geojson"}}, "window": window or {}, "miners": miners}
        )

    return config_of


def stops(points, config):
    """(place, start, end) in seconds."""
    settings, fixes = config.miners["m"], cut_trips(Tracks(), points, config.trips, 0, FOREVER_MS).fixes
    found = [stop["properties"] for stop in answer(fixes, settings, config.resources, config.trips.gap_ms).stops]
    seconds = [round((np.datetime64(stop["ts"][:-1], "ms").astype(int) - T0_MS) / 1000, 1) for stop in found]
    return [(stop["place"], ts, round(ts + stop["duration_s"], 1)) for stop, ts in zip(found, seconds, strict=True)]


YARDS = {"yard": shapely.box(-200, -200, 0, 200), "next": shapely.box(0, -200, 200, 200)}


def test_jitter_across_a_fence_is_one_stop_and_a_drive_by_is_none(config_of):
    east = np.random.default_rng(1).uniform(-30, 30, 60)
    jitter = points_of([fix("a", 10 * n, metres) for n, metres in enumerate([-20, *east, -20])])
    assert stops(jitter, config_of({"yard": YARDS["yard"]}, repeats=True)) == [("yard", 0, 610)]
    assert stops(jitter, config_of(YARDS, repeats=True)) == [("yard", 0, 610)]
    assert stops(points_of([fix("a", n, 40 * n - 400) for n in range(20)]), config_of(YARDS)) == []


def test_a_stop_counts_while_it_goes_on_and_when_the_log_ends_during_it(config_of):
    fixes = [fix("a", 30 * n, -100 if n < 14 else 100) for n in range(40)]
    assert stops(points_of(fixes), config_of(YARDS)) == [("yard", 0, 390), ("next", 420, 1170)]
    events = replayed(points_of(fixes), config_of(YARDS))
    (found,) = named(events, "appeared", "changed")
    assert (found["places"], found["legs_s"], found["window_end"]) == (["yard", "next"], [30.0], "2024-01-01T08:13:00Z")
    assert next(iter(apply_events({}, events).values()))["geometry"]["type"] == "LineString"


DAY_S = 86_400
STREET = {name: shapely.Point(1000 * number, 0) for number, name in enumerate(["home", "shop", "gym"])}


def two_visits_to_the_shop():
    """Six minutes each: home, and the shop 4 min later. Three days on the shop again, and the gym 9 min later."""
    visits = [(0, 0), (600, 1000), (3 * DAY_S + 600, 1000), (3 * DAY_S + 1500, 2000)]
    return points_of([fix("a", start_s + 60 * n, east_m) for start_s, east_m in visits for n in range(7)])


def legs(points, config):
    return {" ".join(own["places"]): own["legs_s"] for own in named(mine_points(points, config).events, "appeared")}


def test_two_visits_to_one_place_are_two_stops_with_their_own_times(config_of):
    found = stops(two_visits_to_the_shop(), config_of(STREET))
    assert found[1:3] == [("shop", 600, 960), ("shop", 3 * DAY_S + 600, 3 * DAY_S + 960)]


@pytest.mark.parametrize(
    ("miner", "expected"),
    [
        ({}, {"home shop": [240], "shop gym": [540], "home shop gym": [240, 540]}),
        ({"max_leg": "1h"}, {"home shop": [240], "shop gym": [540]}),
        ({"query": "[duration > '7min']"}, {}),
        ({"query": "[ID='shop' AND duration = '6min']"}, {"shop": []}),
        ({"query": "[ID='shop' AND ts_date='2024-01-04']"}, {"shop": []}),
        ({"query": "[ID='shop' AND tf_date='2024-01-01']"}, {"shop": []}),
        ({"query": "[ts_date='2024-01-01' AND tf_date='2024-01-04']"}, {}),
        ({"query": "[ts_date=@day].[ts_date=@day]"}, {"home shop": [240], "shop gym": [540]}),
        ({"query": "[ts_date=@day].[ts_date=@day].[ts_date=@day]"}, {}),
        ({"query": "[ts_date=@day].[ts_date!=@day AND ID='shop']", "max_gap": "any"}, {"home shop": [240]}),
        ({"query": "[ID='shop'].[ID='shop']", "repeats": True}, {"shop shop": [3 * DAY_S - 360]}),
    ],
)
def test_folding_repeats_invents_no_stay(config_of, miner, expected):
    assert legs(two_visits_to_the_shop(), config_of(STREET, **miner)) == expected


@pytest.mark.parametrize(
    ("query", "expected"),
    [("[ID='shop'].[ID='gym']", ["01T08:10", "04T08:10", "04T08:25"]), ("[ts_date='2024-01-04']", ["04T08:10"])],
)
def test_a_match_lists_the_repeats_that_meet_the_query(config_of, query, expected):
    config = config_of(STREET, query=query)
    settings, fixes = (
        config.miners["m"],
        cut_trips(Tracks(), two_visits_to_the_shop(), config.trips, 0, FOREVER_MS).fixes,
    )
    matches = answer(fixes, settings, config.resources, config.trips.gap_ms).matches
    assert [stop["properties"]["ts"][8:16] for stop in matches] == expected


def test_a_leg_between_passages_runs_from_middle_to_middle(config_of):
    edges_m = {"a": (0, 400), "b": (400, 1000), "c": (1000, 3000)}
    districts = {name: shapely.box(west, -100, east, 100) for name, (west, east) in edges_m.items()}
    points = points_of([fix("car", 10 * n, 100 * n - 150) for n in range(34)])
    assert legs(points, config_of(districts, visit="pass")) == {"a b": [50], "b c": [130], "a b c": [50, 130]}
    assert legs(points, config_of(districts, visit="pass", max_leg="1min")) == {"a b": [50]}
    standing = apply_events({}, replayed(points, config_of(districts, visit="pass")))
    assert sorted(event["properties"]["legs_s"] for event in standing.values()) == [[50], [50, 130], [130]]


def test_a_parked_trackers_heartbeats_keep_its_stop_going(config_of):
    config, (lat, lon) = config_of(YARDS), place(-100, 0)
    beats = [{"id": "a", "time": T0_MS, "deviceTime": T0_MS + 300_000 * n, "lat": lat, "lon": lon} for n in range(13)]
    assert stops(MessageDecoder(config).decode(list(map(orjson.dumps, beats))).points, config) == [("yard", 0, 3600)]


def test_a_passage_has_interpolated_times_and_the_nearest_or_smallest_place_wins(config_of):
    shapes = {
        "stop": shapely.Point(150, 30),
        "twin": shapely.Point(200, -30),
        "gate": shapely.LineString([(420, -900), (420, 900)]),
        "park": shapely.box(600, -50, 850, 50),
        "pond": shapely.box(700, -20, 720, 20),
    }
    found = stops(points_of([fix("a", 0, 0), fix("a", 100, 1000)]), config_of(shapes, visit="pass"))
    expected = [
        ("stop", 11, 17.5),
        ("twin", 17.5, 24),
        ("gate", 37, 47),
        ("park", 60, 70),
        ("pond", 70, 72),
        ("park", 72, 85),
    ]
    assert [row[0] for row in found] == [row[0] for row in expected]
    assert [row[1:] for row in found] == pytest.approx(np.array([row[1:] for row in expected]), abs=0.11)


@given(st.integers(0, 1000))
def test_between_two_cuts_the_nearest_place_is_one_and_the_same(seed):
    corners = np.random.default_rng(seed).normal(0, 1500, (300, 2))
    shapes = [in_metres(shape) for shape in (*shapely.points(corners[4:]), shapely.LineString(corners[:4]))]
    nearby, legs = Nearby(np.array(shapes), 120.0), random_legs(seed, PORTO)
    cut_legs, cuts = nearby.cuts(legs)
    for leg in range(len(legs.row)):
        parts = np.linspace(0, 1, 200)
        places = nearby.nearest(*geocentric(*legs.at(np.full(200, leg), parts)[::-1]))
        for change in np.flatnonzero(places[1:] != places[:-1]):
            assert np.abs(cuts[cut_legs == leg] - parts[change]).min() < 0.01


def test_trip_ends_count_once_the_trip_is_finished(config_of):
    shapes = {"from": shapely.Point(0, 0), "via": shapely.Point(400, 0), "to": shapely.Point(900, 0)}
    fixes = drive("a", 0, trip="1") + drive("a", 200, 5000, trip="2") + drive("b", 0) + drive("late", 1200, 5000)
    events = replayed(points_of(fixes), config_of(shapes, visit="trip_ends"))
    found = [(own["places"], own["support"], own["window_end"][11:16]) for own in named(events, "appeared", "changed")]
    assert found == [(["from", "to"], 1, "08:04"), (["from", "to"], 2, "08:17")]


def wanderers(count, places, length):
    random = np.random.default_rng(1)
    fixes = [
        fix(str(name), 200 * n, 400 * random.integers(places), trip="t") for name in range(count) for n in range(length)
    ]
    return points_of(fixes), {str(number): shapely.Point(400 * number, 0) for number in range(places)}


def test_past_the_limit_the_best_supported_are_still_exact(config_of, monkeypatch):
    points, shapes = wanderers(40, 5, 12)
    config = config_of(shapes, {"size": "30min", "slide": "5min"}, max_gap="any", min_stay="0s", max_patterns=20)
    expected = replayed(points, config)
    monkeypatch.setattr(counter, "MOST_PREFIXES", 150)
    assert replayed(points, config) == expected
    assert named(expected, "slide")[-1]["truncated"]


def test_settings_without_end_are_overloaded(config_of):
    points, shapes = wanderers(1, 8, 100)
    (slide,) = mine_points(points, config_of(shapes, max_gap="any", min_stay="0s")).events
    assert "raise `min_support`" in slide["properties"]["advice"]


def test_origins_and_destinations_among_portos_parishes():
    layers = {"parishes": {"path": real_data("layers/porto_parishes.geojson"), "id": "dtmnfr"}}
    config = load_config(
        {"layers": layers, "miners": {"m": {"kind": "sequence", "places": "parishes", "visit": "trip_ends"}}}
    )
    points = read_logs([real_data("porto/porto_7733_trips.csv.gz")], config, Tally())
    assert len(named(mine_points(points, config).events, "appeared")) == pytest.approx(128, abs=8)


def test_hotel_to_attraction_on_tdrive_is_frequent_only_by_category():
    real_data("tdrive/tdrive_all_taxis_2008-02-04.tar.gz")
    miner = {
        "kind": "sequence",
        "places": "sights",
        "radius": "200m",
        "query": "[cat='hotel'].[cat='attraction']",
        "min_support": 10,
    }
    layers = {"sights": {"path": real_data("layers/beijing_tourism.csv")}}
    config = load_config({"layers": layers, "miners": {"ids": miner, "kinds": {**miner, "level": "cat"}}})
    (found,) = named(mine_points(tdrive_points(tdrive_rows()), config).events, "appeared")
    assert (found["miner"], found["places"], found["support"]) == (
        "kinds",
        ["hotel", "attraction"],
        pytest.approx(100, abs=40),
    )
