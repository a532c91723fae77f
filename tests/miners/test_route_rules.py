"""The four route rules, checked by the slow twin after every slide."""

import os
import subprocess
import sys
from collections import defaultdict
from itertools import pairwise

import pytest
from hypothesis import given

from stream_miner.engine import mine_points, replay_points
from tests.miners import slow_routes as slow
from tests.miners.streams import route_cases
from tests.support import ROOT, apply_events, points_of


def whole_trips(fixes, settings):
    trips = defaultdict(list)
    for name, time_ms, lat, lon, trip, _ in fixes:
        trips[name, trip].append((time_ms, (lon, lat)))
    return {name: slow.thinned(own, settings.min_step_m) for name, own in trips.items()}


def in_window(trips, start_ms, end_ms):
    return {name: tuple(at for time_ms, at in own if start_ms <= time_ms < end_ms) for name, own in trips.items()}


def line_of(event):
    geometry = event["geometry"]
    parts = [geometry["coordinates"]] if geometry["type"] == "LineString" else geometry["coordinates"]
    return tuple(tuple(position) for part in parts for position in part if abs(position[0]) != 180)


def check_rules(standing, events, trips, history, settings):
    def follows(line, polyline, radius_m):
        return slow.follows(line, polyline, radius_m, settings.match)

    total = sum(1 for line in trips.values() if line and slow.length_m(line) >= settings.min_length_m)
    min_support = settings.min_support.of(total)
    routes = {key: line_of(event) for key, event in standing.items()}

    for key, route in routes.items():  # 1. Sound
        reported, supporters = standing[key]["properties"], slow.supporters(trips, route, settings)
        assert any(slow.is_stretch(route, line) for line in history.values())
        assert reported["length_m"] == pytest.approx(slow.length_m(route), abs=0.06)
        assert slow.length_m(route) >= settings.min_length_m - 0.01
        assert reported["support"] == len(supporters) >= min_support
        assert reported["objects"] == len({name for name, _ in supporters})
        segment_support = [len(slow.supporters(trips, segment, settings)) for segment in pairwise(route)]
        assert (reported["segment_support"], reported["peak_support"]) == (segment_support, max(segment_support))

    covers = [
        {key for key, route in routes.items() if follows(route, stretch, settings.merge_m)}
        for stretch in slow.frequent_stretches(trips, settings, min_support)
    ]
    assert all(covers)  # 2. Complete

    for key, route in routes.items():  # 3. Not redundant
        if any(follows(other, route, settings.merge_m / 2) for name, other in routes.items() if name != key):
            assert {key} in covers

    for event in events:  # 4. Stable
        if event["properties"]["event"] == "ended":
            frequent = len(slow.supporters(trips, line_of(event), settings)) >= min_support
            assert event["properties"]["reason"] == ("replaced" if frequent else "below_threshold")
            assert not frequent or event["properties"]["replaced_by"] in routes


def is_generic(case):
    """Without noise, lengths can equal `min_length` to the last digit, where rounding decides."""
    fixes, settings = case.fixes, case.config.miners["m"]
    lines = in_window(whole_trips(fixes, settings), 0, 2**62).values()
    lengths_m = (slow.length_m(line[a:b]) for line in lines for a in range(len(line)) for b in range(a, len(line) + 1))
    return not settings.min_length_m or all(abs(length_m - settings.min_length_m) > 0.01 for length_m in lengths_m)


@given(route_cases().filter(is_generic))
def test_the_rules_hold_after_every_slide(case):
    fixes, config = case.fixes, case.config
    settings, standing = config.miners["m"], {}
    trips = whole_trips(fixes, settings)
    for slide in replay_points(points_of(fixes), config):
        before = dict(standing)
        apply_events(standing, slide.events)
        assert all(standing[key]["geometry"] == before[key]["geometry"] for key in before.keys() & standing.keys())
        window = in_window(trips, slide.end_ms - config.window.size_ms, slide.end_ms)
        check_rules(standing, slide.events, window, in_window(trips, 0, slide.end_ms), settings)


@given(route_cases().filter(is_generic))
def test_the_rules_hold_for_a_whole_log(case):
    fixes, config = case.fixes, case.config
    events, settings = mine_points(points_of(fixes), config).events, config.miners["m"]
    trips = in_window(whole_trips(fixes, settings), 0, 2**62)
    check_rules(apply_events({}, events), events, trips, trips, settings)


def test_the_rules_hold_with_the_compiler_off():
    """Plain numpy checks every index, which compiled kernels do not."""
    arguments = [sys.executable, "-m", "pytest", "-q", "-Wignore", __file__, "-k", "after_every_slide"]
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", "EXAMPLES": "8"}
    result = subprocess.run(arguments, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
