"""What docs/encounters.md promises, one small scene at a time."""

import csv
import json

import jsonschema
import pytest
from typer.testing import CliRunner

import stream_miner
from stream_miner.cli.commands import app
from stream_miner.engine.logs import mine_points
from stream_miner.errors import InputError
from stream_miner.miners.registry import family_of
from stream_miner.miners.schema import event_schema
from stream_miner.model.patterns import Supporter
from stream_miner.model.window import format_time
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from tests.engine.stages import Stages
from tests.miners.harbours import events_of, last_states, panes_of
from tests.support import T0_MS, fix, named, place, points_of, real_data, replayed


def config_of(tables=None, **miner):
    return load_config({"miners": {"m": {"kind": "encounter", **miner}}, **(tables or {})})


def moored(name, first_min, last_min, east_m=0.0, north_m=0.0, **attributes):
    return [fix(name, 60 * minute, east_m, north_m, **attributes) for minute in range(first_min, last_min + 1)]


def pair(first_min, last_min):
    return moored("a", first_min, last_min) + moored("b", first_min, last_min, 50)


def at(minute):
    return format_time(T0_MS + round(60_000 * minute))


def mined(fixes, config):
    return named(mine_points(points_of(fixes), config).events, "appeared")


def periods(meetings):
    return sorted((meeting["started"], meeting["last_seen"]) for meeting in meetings)


def episodes(events):
    return [
        (event["event"], event["window_end"], event.get("reason"), event["duration_s"])
        for event in named(events, "appeared", "ended")
    ]


def test_a_meeting_of_parked_objects_is_one_episode_beyond_the_window():
    fixes = moored("a", 0, 200) + moored("b", 0, 150, 50) + moored("b", 151, 200, 350)
    events = replayed(points_of(fixes), config_of())
    assert episodes(events) == [("appeared", at(11), None, 600), ("ended", at(157), "parted", 9030)]
    assert named(events, "ended")[0]["closest_m"] == 50
    assert all(map(jsonschema.Draft7Validator(event_schema()).is_valid, events[:30] + events[-50:]))


def test_positions_are_interpolated_between_fixes_that_are_never_near():
    """At 10 m/s, the one passes 120 m from the other, and so is within 200 m for 320 m."""
    fixes = [fix("a", 0, -3000, 120), fix("a", 600, 3000, 120), fix("b", 100, 0), fix("b", 500, 0)]
    (event, _) = mine_points(points_of(fixes), config_of(min_duration="30s")).events
    assert (event["properties"]["duration_s"], event["properties"]["closest_m"]) == (32, 120)
    assert event["geometry"]["coordinates"] == pytest.approx(place(0, 60)[::-1], abs=1e-5)


def test_a_long_leg_follows_the_ground():
    fixes = [fix("a", 0, -30_000), fix("a", 840, 30_000), fix("b", 0, 0, 10), fix("b", 840, 0, 10)]
    assert [meeting["closest_m"] for meeting in mined(fixes, config_of(min_duration="0s", distance="20m"))] == [10]


@pytest.mark.parametrize(("away_min", "expected"), [(4, [(0, 60)]), (5, [(0, 20.5), (25.5, 60)])])
def test_a_separation_of_max_gap_makes_two_meetings(away_min, expected):
    away = moored("b", 21, 20 + away_min, 350.1)
    fixes = moored("a", 0, 60) + moored("b", 0, 20, 50.1) + away + moored("b", 21 + away_min, 60, 50.1)
    durations_s = [meeting["duration_s"] for meeting in mined(fixes, config_of())]
    assert sorted(durations_s) == pytest.approx(sorted(60 * (last - first) for first, last in expected), abs=1)


def test_a_meeting_within_one_slide_appears_and_ends_in_the_next():
    fixes = moored("a", 0, 100) + moored("b", 5, 20, 50) + moored("b", 21, 100, 350)
    events = replayed(points_of(fixes), config_of({"window": {"slide": "1h"}}))
    assert episodes(events) == [("appeared", at(60), None, 930), ("ended", at(120), "parted", 930)]


def test_a_silent_party_is_waited_for_up_to_the_gap():
    events = replayed(points_of(moored("a", 0, 90) + moored("b", 0, 30, 50)), config_of())
    assert episodes(events)[1:] == [("ended", at(30 + 5 + 15 + 1), "silent", 1800)]


def test_a_party_whose_point_is_held_is_waited_for_until_its_verdict():
    """Having been parked, it starts a trip with its last point, which nothing confirms."""
    fixes = [*moored("a", 0, 90), *moored("b", 0, 30, 50), fix("b", 60 * 44, 150)]
    assert periods(named(replayed(points_of(fixes), config_of()), "ended")) == [(at(0), at(44))]


def test_uploads_in_batches_give_the_same_meetings():
    fixes = pair(0, 70) + moored("a", 71, 120) + moored("b", 71, 120, 900) + moored("c", 20, 45, 0, 80)
    events = events_of(panes_of(fixes, batches_s={"a": 840, "b": 540}), config_of())
    assert last_states(events) == last_states(mine_points(points_of(fixes), config_of()).events)
    assert sorted(event["reason"] for event in named(events, "ended")) == ["parted", "silent", "silent"]


def test_a_meeting_ends_although_a_replay_skips_the_empty_windows():
    events = replayed(points_of(pair(0, 20) + pair(1000, 1020)), config_of(window="5min"))
    assert [episode[::2] for episode in episodes(events)] == [
        ("appeared", None),
        ("ended", "silent"),
        ("appeared", None),
    ]
    assert named(events, "appeared")[1]["started"] == at(1000)


def test_a_split_reports_a_meeting_whose_last_fixes_were_held_beyond_the_window():
    fixes = [fix(name, 60 * n, 0, 0, f"trip-{n}", flag="a") for name in "ab" for n in (0, 12)]
    events = replayed(points_of(fixes + moored("c", 0, 60, 5000)), config_of(window="5min", split_by="flag"))
    assert [episode[::3] for episode in episodes(events)] == [("appeared", 720), ("ended", 720)]


def test_max_speed_keeps_only_the_time_at_rest():
    fixes = [fix(name, 60 * n, 300 * max(n - 20, 0), north) for name, north in [("a", 0), ("b", 30)] for n in range(41)]
    assert periods(mined(fixes, config_of())) == [(at(0), at(40))]
    assert periods(mined(fixes, config_of(max_speed="2kn"))) == [(at(0), at(20))]


def test_between_needs_one_party_for_each_filter():
    boats = {"tug-1": "tug", "tug-2": "tug", "tanker": "tanker", "yacht": "yacht"}
    fixes = [row for name, kind in boats.items() for row in moored(name, 0, 20, type=kind)]
    found = mined(fixes, config_of(between=[{"type": "tug"}, {"type": "tanker"}]))
    assert sorted(meeting["members"] for meeting in found) == [["tanker", "tug-1"], ["tanker", "tug-2"]]


def test_away_from_leaves_out_a_polygon_and_its_surroundings(tmp_path):
    ring = [place(*corner)[::-1] for corner in [(-3000, -3000), (3000, -3000), (3000, 3000), (-3000, 3000)]]
    port = {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}}
    (tmp_path / "port.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": [port]}))
    spots = {"inside": 0, "near": 3900, "far": 4200}
    fixes = [row for name, east_m in spots.items() for n in "12" for row in moored(name + n, 0, 20, east_m)]
    layers = {"layers": {"port": {"path": tmp_path / "port.geojson"}}}
    found = mined(fixes, config_of(layers, away_from={"layer": "port", "distance": "1km"}))
    assert [meeting["members"] for meeting in found] == [["far1", "far2"]]


def test_a_full_marina_is_left_out_and_the_advice_says_what_to_set():
    marina = [row for n in range(600) for row in moored(f"yacht-{n}", 0, 12, 5000 + 8 * (n % 40), 12 * (n // 40))]
    points = points_of(marina + pair(0, 12))
    for events in (mine_points(points, config_of()).events, replayed(points, config_of())):
        assert [meeting["members"] for meeting in named(events, "appeared")] == [["a", "b"]]
        assert "latitude 41.15, longitude -8.55; set `away_from` or `between`" in events[-1]["properties"]["advice"]


def restarted_with(**miner):
    """After two windows, with one party's fixes on their way at the time of the snapshot."""
    stages, events = Stages(config_of(window="20min")), []
    for minute, pane in enumerate(panes_of(pair(0, 90), batches_s={"b": 720})):
        if minute in (51, 60):
            assert stages.restart(config_of(window="20min", **miner)) == []
        events += [event for slide in stages.feed(pane) for event in slide.events]
    return events


def test_a_meeting_goes_on_through_a_change_of_other_settings():
    states = last_states(restarted_with(max_patterns=5, min_duration="8min"))
    assert [state[1:3] for state in states.values()] == [[at(0), at(90)]]


def test_a_new_distance_starts_afresh_from_the_window():
    events = restarted_with(distance="100m")
    assert [event["event"] for event in named(events, "appeared", "ended")] == ["appeared", "ended", "appeared"]
    first, second = periods(named(events, "appeared"))
    assert first[0] == at(0) and at(20) <= second[0] <= at(31)


def test_its_supporters_are_the_two_parties():
    (meeting,) = mined(pair(5, 20), config_of())
    times_ms = T0_MS + 300_000, T0_MS + 1_200_000
    assert family_of("encounter").supporters(None, "", meeting) == [Supporter(name, name, *times_ms) for name in "ab"]


@pytest.mark.parametrize(
    ("miner", "words"),
    [
        ({"between": [{"type": "tug"}]}, "needs two filters"),
        ({"away_from": "ports"}, "needs a layer and a distance"),
        ({"away_from": {"layer": "ports", "distance": "1km"}}, r"there is no table \[layers.ports\]"),
        ({"distance": "0m"}, "distance"),
    ],
)
def test_a_mistake_in_the_settings_is_named(miner, words):
    with pytest.raises(InputError, match=words):
        config_of(**miner)


def test_the_command_exports_it_and_python_says_why_there_is_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = "".join(f"{name},{time_ms // 1000},{lat},{lon}\n" for name, time_ms, lat, lon, *_ in pair(0, 20))
    (tmp_path / "log.csv").write_text("id,time,lat,lon\n" + rows)
    (tmp_path / "c.toml").write_text('[miners.m]\nkind = "encounter"')
    assert "m: 1 encounter" in CliRunner().invoke(app, ["mine", "log.csv", "-c", "c.toml", "--out", "m.csv"]).stderr
    (row,) = csv.DictReader((tmp_path / "m.csv").read_text().splitlines())
    assert (row["members"], row["duration_s"], row["closest_m"]) == ('["a","b"]', "1200", "50.0")
    none = stream_miner.mine("log.csv", {"miners": {"m": {"kind": "encounter", "distance": "30m"}}})
    assert not none and "0 patterns" in none.summary


def test_new_york_harbor_has_the_same_meetings_in_mine_and_replay():
    config = config_of()
    points = read_logs([real_data("ny-harbor/NYHarbor_2020_06_30_first_hour.csv.gz")], config, Tally())
    found = last_states(mine_points(points, config).events)
    assert len(found) == 281
    assert last_states(replayed(points, config)) == found
