from dataclasses import replace

import orjson
import pytest
from typer.testing import CliRunner

import stream_miner
from stream_miner.cli.commands import app
from stream_miner.engine.logs import mine_points
from stream_miner.errors import InputError
from stream_miner.model.window import format_time
from stream_miner.simulate import Incident, Scenario, simulate
from tests.miners.roads import corridor_config
from tests.support import named

HOUR_MS = 3_600_000


def test_it_multiplies_the_routes_travel_time_and_leaves_what_came_before():
    calm = Scenario(vehicles=100, duration_ms=3 * HOUR_MS, city_km=5, routes=1, convoys=0)
    jammed = replace(calm, incident=Incident(calm.start_ms + HOUR_MS // 6, 3 * HOUR_MS, factor=3))
    fleets = simulate(calm), simulate(jammed)
    config = corridor_config({"route": fleets[0].truth.routes[0].line.tolist()})
    before_s, during_s = (
        next(one for one in named(mine_points(fleet.points, config).events, "appeared"))["duration_s"]
        for fleet in fleets
    )
    assert during_s / before_s == pytest.approx(3, rel=0.1)
    assert fleets[0].points.lat[:5000].tolist() == fleets[1].points.lat[:5000].tolist()
    assert (fleets[0].truth.incident, fleets[1].truth.incident.end_ms) == (None, calm.end_ms)


@pytest.mark.parametrize(
    ("hours", "period"), [(2, ["01T08:00", "01T08:30"]), (6, ["01T12:00", "01T13:00"]), (72, ["03T12:00", "03T13:00"])]
)
def test_by_default_it_is_at_the_last_noon_or_in_the_middle(hours, period):
    scenario = Scenario(duration_ms=hours * HOUR_MS, incident=Incident())
    assert [format_time(time_ms)[8:16] for time_ms in scenario.incident_times_ms] == period


def test_the_written_settings_find_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["--out", "log.parquet", "--truth", "truth.geojson", "--places", "places.geojson", "--settings", "c.toml"]
    said = CliRunner().invoke(app, ["simulate", "--incident", *files], catch_exceptions=False).stderr
    assert "2 times as long from 2024-01-01T08:00:00Z to 2024-01-01T08:30:00Z" in said
    planted = orjson.loads((tmp_path / "truth.geojson").read_bytes())["features"][0]["properties"]
    assert (planted["incident_start"], planted["incident_factor"]) == ("2024-01-01T08:00:00Z", 2)
    config = stream_miner.load_config("c.toml")
    first = next(
        iter(stream_miner.mine("log.parquet", config.model_copy(update={"miners": {"t": config.miners["traffic"]}})))
    )
    (period,) = first["properties"]["slow_periods"]
    assert first["properties"]["line"] == "0"
    assert "07:50" < period["start"][11:] < "08:15" and "08:20" < period["end"][11:] < "08:45"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--incident-factor 3", "need --incident"),
        ("--incident --incident-factor 1", "factor must be above 1"),
        ("--incident --incident-factor nan", "factor must be above 1"),
        ("--incident --incident-start 2023-01-01", "must start within the run"),
        ("--incident --incident-start 2024-02-01", "must start within the run"),
        ("--incident --incident-duration soon", "--incident-duration"),
        ("--incident --places p.geojson --settings c.toml", "needs --truth"),
    ],
)
def test_mistakes_are_refused(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=message):
        CliRunner().invoke(app, ["simulate", "--out", "log.csv", *options.split()], catch_exceptions=False)
