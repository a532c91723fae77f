import tomllib
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from stream_miner.advice import survey as surveying
from stream_miner.cli.commands import app
from stream_miner.config.notation import as_toml
from stream_miner.engine.logs import mine_points
from stream_miner.errors import InputError
from stream_miner.model.texts import TextColumn
from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally
from stream_miner.simulate import Scenario, Simulation, simulate
from stream_miner.write.formats import write_events
from stream_miner.write.logs import write_log
from tests.support import drive, fix, named, points_of, real_data, replayed

FLEET = Scenario(vehicles=60, duration_ms=3_600_000, city_km=4)


def inspect(*arguments):
    return CliRunner().invoke(app, ["inspect", *map(str, arguments)], catch_exceptions=False)


def suggested_for(log):
    """The tables, once each of their miners has been seen to find patterns in `mine` and in `replay`."""
    tables = tomllib.loads(inspect(log).stdout)
    config = load_config(tables)
    points = read_logs([log], config, Tally())
    for events in (mine_points(points, config).events, replayed(points, config)):
        assert {pattern["miner"] for pattern in named(events, "appeared")} == set(tables["miners"])
    return tables


def log_of(points, folder):
    write_log([points], folder / "log.csv")
    return folder / "log.csv"


def test_it_says_how_a_log_was_read(tmp_path):
    log = log_of(points_of([*drive("a", 0), *drive("b", 0, 2000), fix("a", 45, 600_000)]), tmp_path)
    said = inspect(log).stderr
    for expected in (
        "Read the columns: id 'id', time 'time', lat 'lat', lon 'lon'",
        "21 rows of 2 objects: 20 accepted, 1 rejected\n  1 too_fast",
        "Span: 2024-01-01T08:00:00Z to 2024-01-01T08:01:30Z (90s)",
        "Sampling: a point every 10s",
        "typically 100m at 36km/h",
        "Trips: 2",
        "convoys: none found, so it is left out",
    ):
        assert expected in said


@pytest.mark.parametrize("interval_ms", [10_000, 240_000])
def test_the_suggested_miners_find_patterns(tmp_path, interval_ms):
    tables = suggested_for(log_of(simulate(replace(FLEET, interval_ms=interval_ms)).points, tmp_path))
    assert {"routes", "convoys"} <= set(tables["miners"])
    assert (tables["miners"]["routes"]["tolerance"] == "50m") == (interval_ms == 10_000)


def test_routes_of_few_trips_are_the_last_resort(tmp_path):
    pairs = [row for n in range(24) for row in drive(f"pair-{n}", n, 3000 * (1 + n // 2) + n % 2)]
    said = inspect(log_of(points_of(pairs), tmp_path)).stderr
    assert "routes: 12 patterns" in said and "will come and go in a live window" in said
    road = [row for n in range(5) for row in drive(f"road-{n}", n, n)]
    said = inspect(log_of(points_of([*pairs, *road]), tmp_path)).stderr
    assert "routes: 1 pattern\n" in said and "Warning" not in said


def test_a_few_hundred_trips_an_hour_get_a_window_of_two(tmp_path):
    fixes = [row for n in range(600) for row in drive(f"v{n}", 18 * n, 500 * (n % 20))]
    assert tomllib.loads(inspect(log_of(points_of(fixes), tmp_path)).stdout)["window"]["size"] == "2h"


@pytest.mark.parametrize("at_once", [7, 1000])
def test_copies_are_counted_however_the_log_is_cut(at_once, tmp_path, monkeypatch):
    monkeypatch.setattr(surveying, "_CLEANED_AT_ONCE", at_once)
    copies = [*drive("a", 0), *drive("b", 0), *drive("a", 7200)]
    reverse = [fix("back", 10 * step, 100 * (9 - step)) for step in range(10)]
    short = [*drive("c", 0, 900, fixes=3), *drive("d", 0, 900, fixes=3)]
    log = log_of(points_of([*copies, *reverse, *short, *drive("beside", 0, 1)]), tmp_path)
    assert "Warning: 2 of the trips are copies of another" in inspect(log).stderr


def test_aircraft_get_a_higher_speed_limit(tmp_path):
    fixes = [fix(f"f{flight}", 300 * flight + 10 * n, 2400 * n) for flight in range(5) for n in range(30)]
    log = log_of(points_of(fixes), tmp_path)
    assert "Many steps exceed `trips.max_speed`" in inspect(log).stderr
    assert suggested_for(log)["trips"]["max_speed"] == "1500km/h"


def test_hourly_reports_get_a_longer_gap_and_window(tmp_path):
    fixes = [fix(f"s{ship}", 86_400 * (ship // 2) + 3600 * n, 20_000 * n) for ship in range(6) for n in range(14)]
    tables = suggested_for(log_of(points_of(fixes), tmp_path))
    assert (tables["trips"]["gap"], tables["window"]["size"]) == ("6h", "7d")
    assert {"routes", "convoys"} <= set(tables["miners"])


@pytest.mark.parametrize(
    "name", ["gotrack/go_track_trackspoints.csv", "ny-harbor/NYHarbor_2020_06_30_first_hour.csv.gz"]
)
def test_real_logs(name):
    assert {"routes", "convoys"} <= set(suggested_for(real_data(name))["miners"])


def test_a_log_with_no_clock_gets_no_convoys(tmp_path):
    rows = [f"{name},{step},41,{step / 500}" for name in "abc" for step in range(30)]
    (tmp_path / "log.csv").write_text("\n".join(["id,time,lat,lon", *rows]))
    (tmp_path / "steps.toml").write_text('[input]\ninterval = "30s"')
    miners = tomllib.loads(inspect(tmp_path / "log.csv", "--config", tmp_path / "steps.toml").stdout)["miners"]
    assert "routes" in miners and "convoys" not in miners


def test_how_to_read_the_data_is_carried_over_and_passwords_are_not(tmp_path):
    fleet = simulate(FLEET)
    points = replace(
        fleet.points, attributes={'the "cab"': fleet.points.id}, id=TextColumn.of(["x"] * len(fleet.points))
    )
    write_events([place.feature() for place in fleet.places], tmp_path / "places.geojson")
    kafka = {"sasl_mechanism": "SCRAM-SHA-256", "username": "me", "password": "hunter2"}
    mine = {"timezone": "Asia/Tokyo", "input": {"id": 'the "cab"'}, "layers": {"a.b": {"path": "places.geojson"}}}
    (tmp_path / "mine.toml").write_text(as_toml({**mine, "kafka": kafka}))
    (tmp_path / "new").mkdir()
    write_log([points], log := tmp_path / "log.parquet")
    result = inspect(log, "--config", tmp_path / "mine.toml", "--out", out := tmp_path / "new" / "better.toml")
    assert "hunter2" not in out.read_text() + result.output and result.stdout == ""
    config = load_config(out)
    assert (config.timezone, config.input.id, config.miners["visits"].places) == ("Asia/Tokyo", 'the "cab"', ["a.b"])
    with pytest.raises(InputError, match="choose another name"):
        inspect(log, "--config", out, "--out", out)


def test_a_survey_in_parts_counts_as_one_pass_does_and_keeps_a_bounded_stretch(monkeypatch):
    scenario, config, cuts = replace(FLEET, centre=(-16.8, 180.0)), load_config(), []
    whole = surveying.survey(Simulation(scenario), config, lambda _: None)
    monkeypatch.setattr(surveying, "_CLEANED_AT_ONCE", 1000)
    monkeypatch.setattr(surveying, "_KEPT_POINTS", 5000)
    parts = surveying.survey(Simulation(scenario), config, cuts.append)
    assert (len(whole.stretch), sum(len(cut.fixes) for cut in cuts), parts.trips) == (21_600, 21_600, whole.trips)
    assert 4000 < len(parts.stretch) <= 5000
    assert parts.bounds[0] > 179 > -179 > parts.bounds[2] and max(parts.size_m) < 6000


leaves = st.text() | st.integers(-(2**63), 2**63 - 1) | st.booleans() | st.floats(allow_nan=False)
values = st.recursive(leaves, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3))


@given(st.dictionaries(st.text(), values, max_size=3))
def test_any_text_stays_text_in_toml(tables):
    text = as_toml(tables)
    assert tomllib.loads(text) == tables
    assert text.replace("\n", "").isprintable()
