"""The same sequences as the slow twin finds in each window's stops."""

from itertools import groupby

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stream_miner.engine.logs import mine_points, replay_points
from stream_miner.miners.schema import event_schema
from stream_miner.plan import load_config
from tests.miners import slow_sequences as slow
from tests.support import T0_MS, apply_events, fix, named, place, points_of

PLACES = {
    "a": {"ID": "a", "kind": "x", "star": 1},
    "b": {"ID": "b", "kind": "x", "star": 2},
    "c": {"ID": "c", "kind": "y", "star": 2},
    "d": {"ID": "d", "kind": "y"},
    "e": {"ID": "e", "star": 3},
}
EAST_M = {name: 400 * number for number, name in enumerate([None, *PLACES])}
TESTS = [
    *[
        ("ID", "=", "a"),
        ("ID", "!=", "b"),
        ("kind", "=", "x"),
        ("kind", "!=", "x"),
        ("star", ">=", 2),
        ("star", "<", 3),
    ],
    *[("duration", ">=", "0120s"), ("kind", "=", "@k"), ("ID", "=", "@i"), ("star", "=", "@s")],
    *[("duration", "<", "0060s"), ("duration", "=", "@d")],
]
CONSTRAINTS = st.tuples(st.just("test"), st.lists(st.sampled_from(TESTS), max_size=2))
EXPRESSIONS = st.recursive(
    CONSTRAINTS,
    lambda part: st.tuples(st.sampled_from("..|"), part, part) | st.tuples(st.sampled_from("*+?"), part),
    max_leaves=5,
)
SETTINGS = st.fixed_dictionaries(
    {
        "min_support": st.sampled_from([1, 2, "40%"]),
        "max_gap": st.sampled_from([0, 0, 1, "any"]),
        "level": st.sampled_from(["ID", "ID", "kind"]),
        "repeats": st.booleans(),
        "min_stay": st.sampled_from(["0s", "1min"]),
        "max_stops": st.just(4),
    },
    optional={"max_leg": st.just("5min")},
)
SCHEMA = jsonschema.Draft7Validator(event_schema())


@pytest.fixture(scope="module")
def layers(tmp_path_factory):
    path = tmp_path_factory.mktemp("places") / "places.csv"
    rows = [
        f"{name},{own.get('kind', '')},{own.get('star', '')},%s,%s" % place(EAST_M[name], 0)
        for name, own in PLACES.items()
    ]
    path.write_text("\n".join(["id,kind,star,lat,lon", *rows]))
    return {"p": {"path": path}}


def random_visits(seed):
    """Each of six objects' (time, place or None), with jitter, silences and drive-bys."""
    random, visits = np.random.default_rng(seed), {}
    for name in "uvwxyz":
        time_s, visits[name] = int(random.integers(100)), []
        while time_s < 3000:
            where = random.choice(list(EAST_M), p=[0.15, 0.3, 0.2, 0.15, 0.1, 0.1])
            for _ in range(random.integers(1, 5)):
                visits[name].append((time_s, where))
                time_s += int(random.choice([40, 60, 130, 950], p=[0.4, 0.4, 0.19, 0.01]))
    return visits


def points_at(visits):
    return points_of(
        [fix(name, time_s, EAST_M[where], trip="t") for name, own in visits.items() for time_s, where in own]
    )


def released(own, end_s):
    """A trip's first fix is held until the next one comes, or the gap has passed."""
    known = [visit for visit in own if visit[0] < end_s]
    first = len(known) == 1 or (known and known[-1][0] - known[-2][0] > 900)
    return known[:-1] if first and end_s - known[-1][0] <= 900 else known


@settings(max_examples=3 * settings().max_examples)
@given(st.integers(0, 10**6), EXPRESSIONS.filter(lambda tree: slow.text_of(tree).count(".") < 4), SETTINGS)
def test_the_sequences_are_right_after_every_slide(layers, seed, expression, miner):
    miners = {"m": {"kind": "sequence", "places": "p", "query": slow.text_of(expression), **miner}}
    config = load_config({"layers": layers, "window": {"size": "20min", "slide": "4min"}, "miners": miners})
    visits, rules, standing = random_visits(seed), config.miners["m"], {}
    slides = list(replay_points(points_at(visits), config))
    for slide in slides:
        end_s, stops = (slide.end_ms - T0_MS) // 1000, {}
        for name, own in visits.items():
            found = slow.stays(own if slide is slides[-1] else released(own, end_s), end_s, rules.min_stay_ms / 1000)
            stops[name] = [stop for stop in found if stop.tf_s >= end_s - 1200]
        expected = slow.sequences(stops, expression, PLACES, rules)
        reported = {
            tuple(event["properties"]["places"]): event["properties"]
            for event in apply_events(standing, slide.events).values()
        }
        assert {labels: own["support"] for labels, own in reported.items()} == {
            labels: len(legs) for labels, legs in expected.items()
        }
        for labels, legs_s in expected.items() if rules.max_gap == 0 else ():
            assert reported[labels]["legs_s"] == np.median(legs_s, axis=0).tolist()
        SCHEMA.validate(slide.events[0])


@pytest.mark.parametrize("seed", range(5))
def test_any_gap_and_no_query_is_prefixspan(layers, seed):
    prefixspan = pytest.importorskip("prefixspan", reason="prefixspan is absent: run `make peers`")
    miner = {"kind": "sequence", "places": "p", "max_gap": "any", "min_stay": "0s", "min_support": 3}
    visits = random_visits(seed)
    events = mine_points(points_at(visits), load_config({"layers": layers, "miners": {"m": miner}})).events
    database = [
        [place for place, _ in groupby(stop.place for stop in slow.stays(own, 10**9, 0))] for own in visits.values()
    ]
    expected = {
        tuple(places): count for count, places in prefixspan.PrefixSpan(database).frequent(3) if 2 <= len(places) <= 10
    }
    assert {tuple(found["places"]): found["support"] for found in named(events, "appeared")} == expected != {}
