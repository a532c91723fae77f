"""The route rules, checked by the slow twin after every slide."""

import os
import subprocess
import sys
from collections import Counter, defaultdict
from itertools import pairwise, permutations

import pytest
from hypothesis import given

from stream_miner.engine.logs import mine_points, replay_points
from tests.miners import slow_routes as slow
from tests.miners.streams import random_trips, route_cases
from tests.support import ROOT, apply_events, points_of, route_config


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


class Rules:
    """Checks one window after another. A whole log has no slack."""

    def __init__(self, settings, live):
        self.settings, self.slack = settings, settings.slack * live
        self.standing, self.uncovered_for = {}, Counter()

    def follows(self, line, polyline, radius_m):
        return slow.follows(line, polyline, radius_m, self.settings.match)

    def is_along(self, line, polyline):
        return slow.follows(line, polyline, max(self.settings.merge_m, 2 * self.settings.tolerance_m), "path")

    def check(self, events, trips, history):
        settings, before = self.settings, dict(self.standing)
        total = sum(1 for line in trips.values() if line and slow.length_m(line) >= settings.min_length_m)
        self.min_support = max(settings.min_support.of(total), 5 if self.slack and settings.min_support.share else 0)
        self.lowest = self.min_support * (1 - self.slack)
        self.trips = trips
        self.routes = {key: line_of(event) for key, event in apply_events(self.standing, events).items()}
        self.check_sound(history)
        self.check_complete_and_not_redundant()
        for event in events:
            self.check_stable(event, before.get(event["id"]))
        self.check_ranks({event["id"] for event in events})

    def support(self, polyline):
        return len(slow.supporters(self.trips, polyline, self.settings))

    def check_sound(self, history):
        for key, route in self.routes.items():
            reported, supporters = self.standing[key]["properties"], slow.supporters(self.trips, route, self.settings)
            assert any(slow.is_stretch(route, line) for line in history.values())
            assert reported["length_m"] == pytest.approx(slow.length_m(route), abs=0.06)
            assert slow.length_m(route) >= self.settings.min_length_m - 0.01
            assert reported["support"] == len(supporters) >= self.lowest
            assert reported["objects"] == len({name for name, _ in supporters})
            assert reported["segment_support"] == list(map(self.support, pairwise(route)))
            first, last = reported["peak_range"]
            piece = route[first : last + 1]
            assert (
                reported["peak_support"] == slow.peak_support(self.trips, route, self.settings) == self.support(piece)
            )
            assert slow.length_m(piece) >= self.settings.min_length_m - 0.01

    def check_complete_and_not_redundant(self):
        merge_m, routes = self.settings.merge_m, self.routes
        covers = {
            stretch: {key for key, route in routes.items() if self.follows(route, stretch, merge_m)}
            for stretch in slow.frequent_stretches(self.trips, self.settings, self.min_support)
        }
        self.uncovered_for = Counter({gap: self.uncovered_for[gap] + 1 for gap, keys in covers.items() if not keys})
        assert max(self.uncovered_for.values(), default=0) < (5 if self.slack else 1)
        for key, route in routes.items():
            if any(self.follows(other, route, merge_m / 2) for name, other in routes.items() if name != key):
                assert {key} in covers.values()

    def check_stable(self, event, old):
        now = event["properties"]
        if now["event"] == "appeared":
            assert now["support"] >= self.min_support
        elif now["event"] == "changed":
            assert now["since"] == old["properties"]["since"]
            assert (now.get("reason") == "redrawn") == (event["geometry"] != old["geometry"])
            if now.get("reason") == "redrawn":
                assert self.slack
                lines = line_of(old), line_of(event)
                assert any(self.is_along(a, segment) for a, b in permutations(lines) for segment in pairwise(b))
        elif now["event"] == "ended":
            route = line_of(event)
            left = slow.peak_support(self.trips, route, self.settings) if self.slack else self.support(route)
            assert now["reason"] == ("replaced" if left >= self.lowest else "below_threshold")
            assert now["reason"] != "replaced" or now["replaced_by"] in self.routes

    def has_peak_of(self, key, other):
        first, last = self.standing[other]["properties"]["peak_range"]
        return self.is_along(self.routes[key], self.routes[other][first : last + 1])

    def check_ranks(self, told):
        """A rank past the top ten is as of the route's last event."""
        reported = {key: event["properties"] for key, event in self.standing.items()}
        lengths_mm = {key: slow.length_mm(route) for key, route in self.routes.items()}
        ranked = []
        for key in sorted(reported, key=lambda key: (-reported[key]["peak_support"], -lengths_mm[key], key)):
            leaders = [other for other in ranked if self.has_peak_of(other, key) or self.has_peak_of(key, other)]
            ranked += [] if leaders else [key]
            assert reported[key]["branch_of"] == (leaders[0] if leaders else None)
            if leaders or key in told or len(ranked) <= 10:
                assert reported[key]["rank"] == (None if leaders else len(ranked))


def is_generic(case):
    """Without noise, lengths can equal `min_length` to the last digit, where rounding decides."""
    fixes, settings = case.fixes, case.config.miners["m"]
    lines = in_window(whole_trips(fixes, settings), 0, 2**62).values()
    lengths_m = (slow.length_m(line[a:b]) for line in lines for a in range(len(line)) for b in range(a, len(line) + 1))
    return not settings.min_length_m or all(abs(length_m - settings.min_length_m) > 0.01 for length_m in lengths_m)


@pytest.mark.parametrize("slack", ["0%", "40%"])
@given(case=route_cases().filter(is_generic))
def test_the_rules_hold_after_every_slide(case, slack):
    fixes, config = case.fixes, case._replace(miner={**case.miner, "slack": slack}).config
    rules, trips = Rules(config.miners["m"], live=True), whole_trips(fixes, config.miners["m"])
    for slide in replay_points(points_of(fixes), config):
        window = in_window(trips, slide.end_ms - config.window.size_ms, slide.end_ms)
        rules.check(slide.events, window, in_window(trips, 0, slide.end_ms))


@given(route_cases().filter(is_generic))
def test_the_rules_hold_for_a_whole_log(case):
    fixes, config = case.fixes, case.config
    events, settings = mine_points(points_of(fixes), config).events, config.miners["m"]
    trips = in_window(whole_trips(fixes, settings), 0, 2**62)
    Rules(settings, live=False).check(events, trips, trips)


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_rules_hold_in_a_crowd_whose_routes_are_redrawn(seed):
    fixes = random_trips(seed, trips=50, every_s=15)
    config = route_config({"size": "5min", "slide": "30s"}, tolerance="40m", min_support=5, min_length="125m")
    rules, trips = Rules(config.miners["r"], live=True), whole_trips(fixes, config.miners["r"])
    reasons = set()
    for slide in replay_points(points_of(fixes), config):
        window = in_window(trips, slide.end_ms - config.window.size_ms, slide.end_ms)
        rules.check(slide.events, window, in_window(trips, 0, slide.end_ms))
        reasons |= {event["properties"].get("reason") for event in slide.events}
    assert "redrawn" in reasons


def test_the_rules_hold_with_the_compiler_off():
    """Plain numpy checks every index, which compiled kernels do not."""
    arguments = [sys.executable, "-m", "pytest", "-q", "-Wignore", __file__, "-k", "after_every_slide"]
    environment = {**os.environ, "NUMBA_DISABLE_JIT": "1", "EXAMPLES": "5"}
    result = subprocess.run(arguments, env=environment, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout
