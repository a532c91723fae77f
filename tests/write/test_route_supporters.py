"""A route's rows are the trips that follow it, and they join the table of trips."""

from collections import Counter
from statistics import median

import polars as pl
import pytest
from hypothesis import given, settings

import stream_miner
from stream_miner.run.core import Run
from stream_miner.run.sources import PointSource
from stream_miner.write.logs import text_table
from tests.miners import slow_routes
from tests.miners.streams import route_cases
from tests.support import PORTO, drive, fix, points_of, real_data, route_config
from tests.write import slow_exports


def by_pattern(patterns):
    rows = [row["properties"] for row in patterns.supporters]
    return [(pattern, [row for row in rows if row["id"] == pattern["id"]]) for pattern in patterns]


@settings(max_examples=settings().max_examples // 2)
@given(route_cases())
def test_they_equal_their_slow_twin(case):
    points, config = points_of(case._replace(origin=PORTO).fixes), case.config
    miner, fixes = config.miners["m"], slow_exports.listed(Run(PointSource(points), config).clean())
    lines = {}
    for piece in slow_exports.pieces_of(fixes):
        kept = slow_routes.thinned([(fix.time_ms, fix.position) for fix in piece], miner.min_step_m)
        lines[piece[0]] = tuple(position for _, position in kept)
    for route, rows in by_pattern(stream_miner.mine(text_table(points), config, supporters=True)):
        followers = slow_routes.supporters(lines, tuple(map(tuple, route["geometry"]["coordinates"])), miner)
        assert Counter(row["trip"] for row in rows) == Counter(first.trip for first in followers)
        assert len(rows) == route["properties"]["support"]
        assert median(row["duration_s"] for row in rows) == pytest.approx(route["properties"]["duration_s"], abs=0.051)


def test_a_row_has_the_times_and_line_of_the_pass():
    longer = [fix("b", 1000 + 20 * step, 200 * step - 500) for step in range(10)]
    patterns = stream_miner.mine(text_table(points_of(drive("a", 0) + longer)), route_config(), supporters=True)
    (route,), (_, row) = patterns, patterns.supporters
    line = row["geometry"]["coordinates"]
    assert row["properties"]["trip"] == "b@2024-01-01T08:16:40Z"
    assert row["properties"]["duration_s"] == pytest.approx(route["properties"]["length_m"] / 10, abs=0.01)
    for end in (0, -1):
        assert line[end] == pytest.approx(route["geometry"]["coordinates"][end], abs=1e-6)


def test_a_named_trip_that_follows_a_route_on_both_sides_of_a_silence_has_two_rows():
    table = text_table(points_of(drive("a", 0, trip="t") + drive("a", 3600, trip="t")))
    ((route, rows),) = by_pattern(stream_miner.mine(table, route_config(), supporters=True))
    (trip,) = stream_miner.trips(table)
    assert (route["properties"]["support"], trip["properties"]["pieces"]) == (2, 2)
    assert [row["trip"] for row in rows] == [trip["properties"]["trip"]] * 2
    assert [row["start_time"][11:16] for row in rows] == ["08:00", "09:00"]


@pytest.mark.parametrize("trip", ["", "named"])
def test_the_trips_that_where_and_split_by_cut_join_the_whole_ones(trip):
    fixes = [
        fix(name, 10 * step, 100 * step, trip=trip, hired="yes" if step >= 10 else "no")
        for name in "ab"
        for step in range(20)
    ]
    route = {"kind": "route", "min_support": 2}
    miners = {"all": route, "hired": {**route, "where": {"hired": "yes"}}, "apart": {**route, "split_by": "hired"}}
    table = text_table(points_of(fixes))
    found = by_pattern(stream_miner.mine(table, {"miners": miners}, supporters=True))
    names = [trip["properties"]["trip"] for trip in stream_miner.trips(table, {"miners": miners})]
    assert [[row["trip"] for row in sorted(rows, key=lambda row: row["object"])] for _, rows in found] == [names] * 4
    assert {(rows[0]["miner"], rows[0]["split"], rows[0]["member"][-6:]) for _, rows in found} == {
        ("all", None, "00:00Z"),
        ("hired", None, "01:40Z"),
        ("apart", "no", "00:00Z"),
        ("apart", "yes", "01:40Z"),
    }


def test_every_row_of_portos_routes_lies_within_its_trip():
    log, config = real_data("porto/porto_7733_trips.csv.gz"), route_config(min_support="4%")
    patterns = stream_miner.mine(log, config, supporters=True)
    rows = pl.DataFrame(patterns.supporters).join(pl.DataFrame(stream_miner.trips(log)), on="trip", validate="m:1")
    within = rows.filter(
        pl.col("start_time") >= pl.col("start_time_right"), pl.col("end_time") <= pl.col("end_time_right")
    )
    assert Counter(within["id"]) == {route["id"]: route["properties"]["support"] for route in patterns}
    assert len(patterns) > 10
