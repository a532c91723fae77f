"""The corridor miner against its slow twin, and through restarts."""

from collections import Counter
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.engine.logs import log_span, mine_points, replay_points
from stream_miner.model.panes import Pane
from tests.engine.stages import Stages
from tests.engine.test_repeatability import cut, dirty, fed, rebuilt_before_every_pane
from tests.miners.roads import (
    DAY_S,
    HOUR_S,
    ROAD,
    between,
    corridor_config,
    line_through,
    mornings,
    random_days,
    standing,
    together,
    traffic,
    with_a_standstill,
    with_a_van_elsewhere,
)
from tests.miners.slow_corridors import SlowCorridors
from tests.miners.slow_routes import distance_m
from tests.miners.streams import random_trips
from tests.support import PORTO, apply_events, named, points_of

ORIGINS = st.sampled_from([PORTO, (-17.0, 179.998), (89.998, 10.0)])
SETTINGS = st.fixed_dictionaries(
    {"tolerance": st.sampled_from(["25m", "40m", "70m"]), "min_step": st.sampled_from(["0m", "10m", "60m"])}
)


def lines_among(fixes, random):
    """Stretches of the trips, which loop and double back, and one line that is long enough for any tolerance."""
    lines = {"far": ROAD}
    for number in range(6):
        first = random.integers(len(fixes))
        own = [row for row in fixes[first : first + random.integers(3, 9)] if row[4] == fixes[first][4]]
        if len(own) > 1:
            lines[f"line-{number}"] = [(round(float(row[3]), 7), round(float(row[2]), 7)) for row in own]
    return lines


def twin_of(lines, config):
    settings = config.miners["c"]
    reach_m = {
        name: min(max(distance_m(line[end], at) for at in line) for end in (0, -1)) for name, line in lines.items()
    }
    long = {name: line for name, line in lines.items() if reach_m[name] > 2 * settings.tolerance_m + 0.002}
    return SlowCorridors(long, settings, config.zone, config.trips)


def compare_slides(points, lines, config):
    """Returns how often each state was seen."""
    twin, standing, states = twin_of(lines, config), {}, Counter()
    for slide in replay_points(points, config):
        expected = twin.slide(slide.fixes, config.window_of("c", slide.end_ms))
        found = [event["properties"] for event in apply_events(standing, slide.events).values()]
        assert {(one["line"], one["direction"]) for one in found} == expected.keys()
        for one in found:
            wanted = expected[one["line"], one["direction"]]
            if one not in named(slide.events, "appeared", "changed"):
                del wanted["usual_trips"]
            assert {name: one[name] for name in wanted} == pytest.approx(wanted, abs=0.06)
            states[one["state"]] += 1
    return states


@given(st.integers(0, 10**6), ORIGINS, SETTINGS)
def test_the_passes_of_winding_trips_are_the_twins(seed, origin, settings):
    fixes = random_trips(seed, origin)
    lines, points = lines_among(fixes, np.random.default_rng(seed)), points_of(fixes)
    config = corridor_config(lines, {"window": {"size": "150s", "slide": "30s"}}, **settings)
    compare_slides(points, lines, config)

    whole, twin = mine_points(points, config), twin_of(lines, config)
    twin.slide(whole.fixes, log_span(points, 30_000))
    expected = {key: one.passes for key, one in twin.corridors.items() if one.passes}
    found = {(one["line"], one["direction"]): one for one in named(whole.events, "appeared")}
    assert {key: one["support"] for key, one in found.items()} == {key: len(own) for key, own in expected.items()}
    for key, passes in expected.items():
        assert found[key]["duration_s"] == pytest.approx(median(one.duration_ms for one in passes) / 1000, abs=0.06)


def test_the_states_of_unruly_days_are_the_twins():
    states = Counter()
    for seed in range(8):
        zone, slide = ["UTC", "Asia/Kathmandu", "America/New_York"][seed % 3], ["4min", "20min"][seed % 2]
        config = corridor_config(tables={"timezone": zone, "window": {"size": "40min", "slide": slide}})
        points = with_a_van_elsewhere(random_days(seed)) if seed % 4 > 1 else random_days(seed)
        states += compare_slides(points, {"road": ROAD}, config)
    assert states.keys() == {"learning", "normal", "slow", "busy", "quiet"}


@pytest.mark.parametrize("seed", range(2))
def test_queues_and_parked_cars_are_the_twins_and_survive_restarts(seed):
    random = np.random.default_rng(seed)
    entries_s = random.integers(2, size=10) * DAY_S + random.integers(6 * HOUR_S, 11 * HOUR_S, 10)
    parked = standing(entries_s, random.uniform(0, 2000, 10), entries_s + random.integers(400, 2400, 10), "parked")
    points = together(with_a_standstill(2), parked)
    config = corridor_config(tables={"window": {"slide": "10min"}})
    assert "slow" in compare_slides(points, {"road": ROAD}, config)
    panes = cut(points, 20, random)
    assert rebuilt_before_every_pane(config, panes) == fed(config, panes)


@given(st.integers(0, 10**6), SETTINGS, st.sampled_from([None, "fare"]))
def test_neither_cuts_nor_restarts_change_the_passes(seed, settings, split):
    random, fixes = np.random.default_rng(seed), random_trips(seed)
    tables = {"window": {"size": "150s", "slide": "1min"}}
    config = corridor_config(lines_among(fixes, random), tables, split_by=split, **settings)
    points = dirty(fixes, random)
    assert rebuilt_before_every_pane(config, cut(points, 6, random)) == fed(config, [Pane(points)])


@pytest.mark.parametrize(("seed", "miner"), [(3, {}), (2, {"split_by": "operator"}), (4, {"max_patterns": 1})])
def test_what_is_usual_survives_restarts_and_nights(seed, miner):
    lines = {"road": ROAD, "west": line_through([(0, 0), (700, 0)]), "east": line_through([(1300, 0), (2000, 0)])}
    config = corridor_config(lines, {"window": {"slide": "10min"}}, **miner)
    panes = cut(random_days(seed), 30, np.random.default_rng(seed))
    expected = fed(config, panes)
    assert "slow" in {one["state"] for slide in expected for one in named(slide[0], "appeared", "changed")}
    assert rebuilt_before_every_pane(config, panes) == expected


def states_after_a_change(before, after):
    """The settings change between two mornings, and the second has an incident."""
    starts_s = mornings([0, 1])
    points = traffic(starts_s, np.where(between(starts_s, 1, 8, 9), 400, 200))
    stages, half = Stages(before), len(points) // 2
    stages.feed(Pane(points[:half]))
    stages.restart(after)
    events = named([one for slide in stages.feed(Pane(points[half:])) for one in slide.events], "appeared", "changed")
    return {
        (one["line"], one["state"]) for one in events if "2024-01-02T07:35" < one["window_end"] < "2024-01-02T08:45"
    }


@pytest.mark.parametrize(
    "changes",
    [
        {"slow_ratio": 1.5, "tolerance": "60m"},
        {"tables": {"window": {"size": "2h", "slide": "7min"}, "trips": {"gap": "20min"}}},
    ],
)
def test_what_is_usual_survives_other_settings(changes):
    assert states_after_a_change(corridor_config(), corridor_config(**changes)) == {
        ("road", "normal"),
        ("road", "slow"),
    }


def test_a_new_or_redrawn_line_learns_afresh_and_the_others_do_not():
    short, shorter = line_through([(0, 0), (900, 0)]), line_through([(0, 0), (800, 0)])
    before = corridor_config({"road": ROAD, "gone": short, "redrawn": short})
    after = corridor_config({"new": short, "redrawn": shorter, "road": ROAD})
    expected = {("road", "normal"), ("road", "slow"), ("new", "learning"), ("redrawn", "learning")}
    assert states_after_a_change(before, after) == expected


def test_it_can_take_the_name_of_a_miner_of_another_kind():
    routes = corridor_config(tables={"miners": {"c": {"kind": "route", "min_support": 2}}})
    assert states_after_a_change(routes, corridor_config()) == {("road", "learning")}
