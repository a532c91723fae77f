"""What docs/corridors.md promises, on traffic whose answers are plain."""

from itertools import groupby

import jsonschema
import numpy as np
import pytest
import shapely

from stream_miner.advice.misses import near_miss
from stream_miner.config.resources import Layer
from stream_miner.engine.logs import log_span, mine_points
from stream_miner.errors import InputError
from stream_miner.miners.corridors.network import MAX_LINES, Network
from stream_miner.miners.family import Setup
from stream_miner.miners.registry import family_of
from stream_miner.miners.schema import event_schema
from stream_miner.model.points import Points
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.write.formats import write_events
from tests.miners.roads import (
    DAY_S,
    HOUR_S,
    MONDAY_MS,
    ROAD,
    between,
    corridor_config,
    line_through,
    mornings,
    standing,
    together,
    traffic,
    with_a_standstill,
)
from tests.support import drive, fix, named, points_of, real_data, replayed, route_config


def mined(points, config=None):
    return named(mine_points(points, config or corridor_config()).events, "appeared")


def reports(points, config=None):
    return named(replayed(points, config or corridor_config()), "appeared", "changed")


def alarms(points, config=None):
    """The day of the month, the time and the state, at each change to one that is news."""
    firsts = [next(same) for _, same in groupby(reports(points, config), lambda one: one["state"])]
    return [(one["window_end"][8:16], one["state"]) for one in firsts if one["state"] not in ("learning", "normal")]


def with_incidents(days, incidents):
    starts_s = mornings(days)
    return traffic(starts_s, np.where(np.any([between(starts_s, day, 8, 9) for day in incidents], axis=0), 400, 200))


def test_each_direction_has_its_own_trips_and_a_part_of_the_line_is_not_enough():
    east, west = drive("east", 0, fixes=21), [fix("west", 20 * step, 2000 - 100 * step) for step in range(21)]
    found = mined(points_of([*east, *west, *drive("half", 0, fixes=12), *drive("beside", 0, 80, fixes=21)]))
    figures = {one["direction"]: (one["support"], one["duration_s"], one["speed_kmh"]) for one in found}
    assert figures == {"forward": (1, 200, 36), "backward": (1, 400, 18)}


def test_a_wait_at_either_end_is_no_travel_time():
    moving = [fix("bus", 300 + 10 * step, 100 * step) for step in range(21)]
    waiting = [fix("bus", time_s + 500 * end, 2000 * end) for end in (0, 1) for time_s in range(10, 300, 10)]
    assert [one["duration_s"] for one in mined(points_of(moving + waiting))] == [200]


def test_each_lap_of_a_circuit_counts():
    corners = [(0, 0), (500, 0), (500, 500), (0, 500), (0, 0)]
    laps = points_of([fix("bus", 50 * step, *corners[step % 4]) for step in range(13)])
    (found,) = mined(laps, corridor_config({"loop": line_through(corners)}))
    assert (found["support"], found["duration_s"]) == (3, 200)


def test_a_pass_may_take_longer_than_the_window():
    config = corridor_config(tables={"window": {"size": "1min", "slide": "1min"}})
    assert reports(points_of(drive("van", 0, fixes=21)), config)[0]["duration_s"] == 200


def test_an_incident_is_called_once_and_does_not_become_the_usual():
    points = with_incidents(range(5), [2, 4])
    assert alarms(points) == [("03T08:15", "slow"), ("05T08:15", "slow")]
    found = reports(points)
    assert {one["usual_duration_s"] for one in found} == {None, 200}
    assert {one["state"] for one in found if one["window_end"] < "2024-01-02"} == {"learning"}
    assert {one["duration_s"] for one in found if "2024-01-03T08:20" < one["window_end"] < "2024-01-03T09"} == {400}
    assert all(map(jsonschema.Draft7Validator(event_schema()).is_valid, replayed(points[:400], corridor_config())))


def test_a_rush_hour_is_usual_on_weekdays_and_not_on_saturdays():
    assert alarms(with_incidents([3, 4, 5, 7, 8, 9, 10, 11, 12], [3, 4, 7, 8, 9, 10, 11, 12])) == [("13T08:15", "slow")]


def test_the_time_of_day_is_local_when_the_clocks_change():
    starts_s = mornings([87, 88, 91])  # Lisbon's clocks go forward on day 90
    durations_s = np.where((starts_s % DAY_S) // HOUR_S == 8, 400, 200)
    points = traffic(starts_s - HOUR_S * (starts_s > 90 * DAY_S), durations_s)
    assert alarms(points, corridor_config(tables={"timezone": "Europe/Lisbon"})) == []
    assert ("01T07:15", "slow") in alarms(points)


def test_trips_on_both_sides_of_the_limit_do_not_make_it_flap():
    starts_s = mornings([0, 1])
    durations_s = np.select([between(starts_s, 1, 8, 8.3), between(starts_s, 1, 8.3, 9.7)], [400, 280], 200.0)
    durations_s *= np.where(durations_s == 280, np.random.default_rng(1).uniform(0.85, 1.15, len(starts_s)), 1)
    assert alarms(traffic(starts_s, durations_s)) == [("02T08:15", "slow")]


def test_vehicles_that_pull_over_are_no_jam():
    starts_s = mornings([0, 1], every_s=60)
    has_stopped = between(starts_s, 1, 8, 9) & (np.arange(len(starts_s)) % 3 > 0)
    assert alarms(traffic(starts_s, np.where(has_stopped, 900, 200))) == []


def test_a_road_that_nobody_gets_through_is_slow():
    starts_s = mornings([0, 1])
    starts_s = starts_s[starts_s < DAY_S + 8 * HOUR_S]
    queue = [
        fix(f"stuck-{car}", DAY_S + 120 * car + time_s, min(10 * time_s, 1500 - 20 * car), trip="stuck")
        for car in range(6)
        for time_s in range(0, 1200, 30)
    ]
    points = Points.join([traffic(starts_s, 200), points_of(queue)])
    points = points[np.argsort(points.time_ms, kind="stable")]
    assert alarms(points) == [("02T08:15", "slow")]
    assert max(one["overdue"] for one in reports(points)) == 6


@pytest.mark.parametrize(("every_s", "state"), [(30, "busy"), (900, "quiet")])
def test_the_number_of_trips_makes_it_busy_or_quiet(every_s, state):
    usual_s, other_s = mornings([0, 1, 2]), mornings([2], every_s)
    starts_s = np.union1d(usual_s[~between(usual_s, 2, 8, 9.5)], other_s[between(other_s, 2, 8, 9.5)])
    points = traffic(starts_s, 200)
    ((when, called),) = alarms(points)
    assert called == state and "03T08:00" < when <= "03T09:00"
    assert {one["usual_trips"] for one in reports(points) if one["window_end"].startswith("2024-01-03T09")} == {30}


@pytest.mark.parametrize("days", [1, 2, 3])
def test_a_queue_with_no_trip_ids_keeps_its_trips(days):
    (found,) = mined(points := with_a_standstill(days))
    (period,) = found["slow_periods"]
    assert (period["start"][11:], period["end"][11:], period["trips"]) == ("08:00:07Z", "08:53:02Z", 12)
    assert (found["support"], period["duration_s"], period["usual_duration_s"]) == (45 * days - 2, 1789, 200)
    assert alarms(points) == [(f"0{days}T08:20", "slow")] * (days > 1)


@pytest.mark.parametrize(
    ("from_hour", "stay_s", "trips"),
    [(8, 1800, 0), (10, 20 * HOUR_S, 0), (22, 8 * HOUR_S, 0), (13, 2 * HOUR_S, 18)],
    ids=["overtaken", "after the last trip", "overnight", "while the road is empty"],
)
def test_cars_that_park_on_the_line_raise_no_alarm_and_are_not_the_usual(from_hour, stay_s, trips):
    entries_s = np.add.outer(np.arange(3) * DAY_S, from_hour * HOUR_S + 300 * np.arange(6)).ravel()
    points = together(traffic(mornings(range(4)), 200), standing(entries_s, 900, entries_s + stay_s))
    (found,) = mined(points)
    assert (found["support"], found["slow_periods"]) == (360 + trips, [])
    assert {hour["duration_s"] for hour in found["profile"]} == {200}
    assert alarms(points) == []
    assert {one["usual_duration_s"] for one in reports(points)} == {None, 200}


@pytest.mark.parametrize(("east_m", "time_s"), [(900, 4000), (2200, 1810)], ids=["silence", "jump"])
def test_a_pass_does_not_go_on_from_a_halt_through_a_break(east_m, time_s):
    fixes = [fix("car", at_s, min(10 * at_s - 200, 900)) for at_s in range(0, 1801, 60)]
    fixes += [fix("car", time_s + 60 * step, east_m + 600 * step) for step in range(4)]
    assert mined(points_of(fixes)) == []


@pytest.mark.parametrize(("every_s", "minutes"), [(240, 120), (10, 10), (10, 120)])
def test_a_time_in_which_nothing_reports_raises_no_alarm(every_s, minutes):
    points = traffic(mornings([0, 1], every_s), 600 if every_s > 10 else 400, fixes=13)
    since_ms = points.time_ms - MONDAY_MS - 1000 * (DAY_S + 7.5 * HOUR_S)
    assert alarms(points[np.flatnonzero((since_ms < 0) | (since_ms > 60_000 * minutes))]) == []


def test_a_closed_road_is_quiet_while_it_is_closed_if_others_report():
    starts_s = mornings([0, 1])
    elsewhere = points_of([fix("van", DAY_S + time_s, 0, 9000) for time_s in range(-3600, 7200, 60)])
    assert alarms(together(traffic(starts_s[~between(starts_s, 1, 8, 9.5)], 200), elsewhere)) == [("02T08:40", "quiet")]


def test_a_feed_that_is_empty_at_night_usually_has_no_trips_then():
    found = reports(traffic(mornings([0, 1, 2]), 200))
    assert {one["usual_trips"] for one in found if one["window_end"].startswith("2024-01-03T07:30")} == {14}


def test_lines_far_from_the_log_are_named_as_the_cause():
    config = corridor_config({"far": line_through([(0, 12_000), (2000, 12_000)])})
    cause = near_miss(traffic(mornings([0]), 200), config, "c", sliding=False)
    assert "no trip comes near the lines of the layer 'lines', and the nearest fix is 12km away" in cause


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, 'lines: name one layer of lines, such as "roads"'),
        ({"lines": ["roads"]}, "lines: name one layer"),
        ({"lines": "roads", "slow_ratio": "40%"}, "slow_ratio: .* such as 1.4 for 40% more"),
        ({"lines": "roads", "busy_ratio": 0.4}, "busy_ratio: write a number over 1"),
        ({"lines": "roads", "quiet_ratio": 1.5}, "quiet_ratio: .* such as 0.6"),
    ],
)
def test_a_wrong_setting_gets_an_example(keys, message):
    with pytest.raises(InputError, match=message):
        load_config({"miners": {"c": {"kind": "corridor", **keys}}})


def test_a_corridor_is_forgotten_after_thirty_days_with_no_trip():
    events = replayed(traffic(np.array([0, 40 * DAY_S]) + 1000, 200), corridor_config())
    assert [one["reason"] for one in named(events, "ended")] == ["inactive"]
    assert len(named(events, "appeared")) == 2


def test_a_whole_log_says_when_it_was_slow_even_on_its_first_day():
    (found,) = mined(with_incidents(range(3), [0]))
    (period,) = found["slow_periods"]
    assert (period["start"], period["end"]) == ("2024-01-01T08:00:07Z", "2024-01-01T09:02:47Z")  # the next is overtaken
    assert (period["trips"], period["duration_s"], period["usual_duration_s"]) == (29, 400, 200)
    assert (found["support"], found["slow_s"]) == (270, 3760)


def test_in_a_whole_log_a_daily_jam_is_the_slowest_hour_and_no_slow_period():
    points = with_incidents(range(3), range(3))
    (found,) = mined(points)
    assert (found["slow_periods"], found["slowest_hour"]) == ([], "weekday 08:00")
    assert [(hour["hour"], hour["duration_s"]) for hour in found["profile"][:3]] == [(7, 200), (8, 400), (9, 200)]
    assert all(map(jsonschema.Draft7Validator(event_schema()).is_valid, mine_points(points, corridor_config()).events))


def test_its_supporters_are_the_trips_with_their_times_on_the_line():
    points, config, family = traffic(np.array([1000, 2000]), 200), corridor_config(), family_of("corridor")
    miner = family.new_miner(config.miners["c"], Setup(config.resources, 900_000, 300_000, False, {}))
    miner.slide(mine_points(points, config).fixes, log_span(points, 300_000))
    ((key, pattern),) = miner.mine().patterns.items()
    assert family.supporters(miner, key, pattern.properties) == [
        ("car-0@2024-01-01T00:16:20Z", "car-0", MONDAY_MS + 1_000_000, MONDAY_MS + 1_200_000),
        ("car-1@2024-01-01T00:33:00Z", "car-1", MONDAY_MS + 2_000_000, MONDAY_MS + 2_200_000),
    ]


@pytest.mark.parametrize("suffix", [".geojson", ".ndjson", ".gpkg", ".parquet", ".csv"])
def test_an_export_of_routes_is_a_layer_of_lines(tmp_path, suffix):
    points = points_of([one for car in range(3) for one in drive(f"car-{car}", 5 * car, fixes=60)])
    miners = {"r": {"kind": "route", "min_support": 2}} | ({} if suffix == ".gpkg" else {"c": {"kind": "convoy"}})
    exported = [one for one in mine_points(points, load_config({"miners": miners})).events if one["geometry"]]
    assert len(exported) == len(miners)
    write_events(exported, path := tmp_path / f"routes{suffix}")
    (found,) = mined(points, corridor_config(tables={"layers": {"lines": {"path": path}}}))
    assert (found["line"], found["direction"], found["support"]) == (exported[0]["id"], "forward", 3)


def test_a_table_with_bad_wkt_is_refused(tmp_path):
    (path := tmp_path / "lines.csv").write_text('id,WKT\na,"LINESTRING (0 0, 1 1)"\nb,LINESTRING (0\n')
    with pytest.raises(InputError, match="line 3 has no usable WKT"):
        corridor_config(tables={"layers": {"lines": {"path": path}}})


def test_rows_that_cannot_be_followed_are_counted_or_refused():
    def network(*shapes):
        return Network(Layer([str(row) for row in range(len(shapes))], np.array(shapes, object), {}), 50)

    stub, dot = shapely.LineString(line_through([(0, 0), (90, 0)])), shapely.Point(ROAD[0])
    apart = shapely.MultiLineString([ROAD, line_through([(0, 500), (900, 500)])])
    joined = shapely.MultiLineString([ROAD, [ROAD[1], *line_through([(2000, 500)])]])
    mixed = network(stub, dot, apart, joined)
    assert {one.line for one in mixed.corridors} == {"2#1", "2#2", "3"}
    assert "1 too short for a `tolerance` of 50m, 1 with another geometry" in mixed.summary["advice"]
    with pytest.raises(InputError, match="no line to follow"):
        network(stub, dot)
    with pytest.raises(InputError, match="the limit is 5,000"):
        network(*[stub] * (MAX_LINES + 1))


def test_on_porto_a_corridor_has_the_trips_of_its_route():
    config = route_config(tolerance="60m", min_support="2.5%", min_length="1km")
    points = read_logs([real_data("porto/porto_7733_trips.csv.gz")], config, Tally())[30_000:70_000]
    routes = {one["id"]: one for one in mine_points(points, config).events if one["geometry"]}
    lines = {name: route["geometry"]["coordinates"] for name, route in routes.items()}
    found = mined(points, corridor_config(lines, tolerance="60m"))
    supports = {one["line"]: one["support"] for one in found if one["direction"] == "forward"}
    assert len(routes) > 20 and supports == {name: one["properties"]["support"] for name, one in routes.items()}
