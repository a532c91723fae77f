"""The table of trips, and the lines and trips of supporters of any kind."""

from typing import Literal
from unittest.mock import patch

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

import stream_miner
from stream_miner.config.miners import SETTINGS_OF_KIND
from stream_miner.miners import registry
from stream_miner.model.patterns import Supporter
from stream_miner.model.window import format_time
from stream_miner.run.core import Run
from stream_miner.run.sources import PointSource
from stream_miner.write import lines, supporters
from stream_miner.write.logs import text_table
from tests.hotspots import Hotspots, HotspotSettings
from tests.support import PORTO, T0_MS, drive, fix, points_of
from tests.write import slow_exports

DATE_LINE = (-17.0, 179.999)
SETTINGS = {"trips": {"gap": "2min"}}


def wanderers(seed, origin=PORTO):
    """Cars that drive, park, fall silent and jump. Two of them name their trips."""
    random, fixes = np.random.default_rng(seed), []
    for car in range(4):
        time_s, place, trip, is_parked = 0.0, np.zeros(2), 0, False
        for _ in range(random.integers(1, 40)):
            time_s += random.choice([30, 30, 30, 30, 44.25, 200])
            is_parked ^= random.random() < 0.15
            place += random.normal(0, 5 if is_parked else 200, 2) + (random.random() < 0.05) * 9000
            trip += random.random() < 0.08
            fixes.append(fix(f"car-{car}", time_s, *place, f"t{trip}" * (car < 2), origin))
    return points_of(fixes)


def cleaned(points):
    return slow_exports.listed(Run(PointSource(points), stream_miner.load_config(SETTINGS)).clean())


def parts_of(geometry):
    parts = shapely.get_parts(shapely.geometry.shape(geometry)) if geometry else []
    return [list(part.coords) for part in parts]


def doubled(line):
    return line * 2 if len(line) == 1 else line


@given(st.integers(0, 10**6), st.sampled_from([PORTO, DATE_LINE]), st.sampled_from([7, 10**6]))
def test_trips_equal_their_slow_twin(seed, origin, batch_fixes):
    points = wanderers(seed, origin)
    with patch.object(lines, "_BATCH_FIXES", batch_fixes):
        found = list(stream_miner.trips(text_table(points), SETTINGS))
    expected = slow_exports.trips(cleaned(points))
    assert sorted(trip["properties"]["trip"] for trip in found) == sorted(expected)
    for trip in found:
        row, pieces = expected[trip["properties"]["trip"]]
        assert trip["properties"] == {**row, "length_m": pytest.approx(row["length_m"], abs=0.06)}
        parts = parts_of(trip["geometry"])
        if origin == PORTO:
            assert parts == list(map(doubled, pieces))
            assert (trip["geometry"]["type"] == "LineString") == (len(pieces) == 1)
        assert all(np.abs(np.diff(part, axis=0)).max() < 1 for part in parts)
        assert sum(map(slow_exports.length_m, parts)) == pytest.approx(row["length_m"], abs=0.1)


def test_trips_are_in_order_of_start_and_a_parked_object_is_on_none():
    parked = [fix("b", 60 * minute, 0) for minute in range(10)]
    found = stream_miner.trips(text_table(points_of([*drive("a", 20), *parked, *drive("c", -5)])), SETTINGS)
    assert [(trip["properties"]["object"], trip["properties"]["points"]) for trip in found] == [
        ("c", 10),
        ("b", 4),
        ("a", 10),
    ]
    assert (found.accepted, found.summary.splitlines()[-1]) == (30, "3 trips")


class VouchedSettings(HotspotSettings):
    kind: Literal["vouched"]


class Vouched(Hotspots):
    """Every pattern has the supporters that the test gives."""

    settings = VouchedSettings

    def __init__(self, given):
        self.given = given

    def supporters(self, miner, key, pattern):
        return self.given


def rows_for(points, given):
    """Those of the first pattern."""
    with patch.dict(registry._FAMILIES), patch.dict(SETTINGS_OF_KIND):
        registry.register(Vouched(given))
        settings = {**SETTINGS, "miners": {"m": {"kind": "vouched", "min_objects": 1}}}
        patterns = stream_miner.mine(text_table(points), settings, supporters=True)
    assert [row["properties"]["id"] for row in patterns.supporters] == [each["id"] for each in patterns for _ in given]
    return patterns.supporters[: len(given)]


@settings(max_examples=settings().max_examples // 2)
@given(st.integers(0, 10**6), st.sampled_from([5, 10**6]))
def test_the_trip_and_line_of_a_supporter_equal_their_slow_twin(seed, batch_size):
    points, random = wanderers(seed), np.random.default_rng(seed)
    fixes, given = cleaned(points), []
    for number in random.integers(len(fixes), size=12):
        name, start_ms = fixes[number].object, fixes[number].time_ms + int(random.choice([0, -1, 7000, -90_000]))
        given.append(Supporter(name, name, start_ms, start_ms + int(random.choice([0, 5000, 30_000, 600_000]))))
    with patch.object(lines, "_BATCH_FIXES", 10 * batch_size), patch.object(supporters, "_BATCH_ROWS", batch_size):
        rows = rows_for(points, given)
    for row, (_, name, start_ms, end_ms) in zip(rows, given, strict=True):
        way, own = slow_exports.way(fixes, name, start_ms, end_ms), row["properties"]
        assert own["trip"] == slow_exports.trip_between(fixes, name, start_ms, end_ms)
        assert (own["start_time"], own["end_time"]) == (format_time(start_ms), format_time(end_ms))
        for part, line in zip(parts_of(row["geometry"]), way, strict=True):
            assert np.array(part) == pytest.approx(np.array(doubled(line)), abs=2e-7)


def test_a_supporter_with_no_times_has_a_trip_only_if_it_is_one():
    trip = f"a@{format_time(T0_MS)}"
    rows = rows_for(points_of(drive("a", 0)), [Supporter("a", "a"), Supporter(trip, "a")])
    assert [row["properties"]["trip"] for row in rows] == [None, trip]
    assert {(row["geometry"], row["properties"]["start_time"], row["properties"]["duration_s"]) for row in rows} == {
        (None, None, None)
    }


def test_a_named_trip_is_under_way_in_its_silence():
    points = points_of(drive("a", 0, trip="t") + drive("a", 3600, trip="t"))
    (row,) = rows_for(points, [Supporter("a", "a", T0_MS + 600_000, T0_MS + 900_000)])
    assert (row["properties"]["trip"], row["geometry"]) == (f"a@{format_time(T0_MS)}", None)
