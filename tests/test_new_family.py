"""A kind of miner that is one file and one call of `register` works in every part of the product."""

import csv
import subprocess
import sys
from unittest.mock import patch

import jsonschema
import pyogrio
import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

import stream_miner
from stream_miner.cli.commands import app
from stream_miner.config.miners import SETTINGS_OF_KIND
from stream_miner.engine.ledger import Ledger, Origin
from stream_miner.miners import registry
from stream_miner.miners.schema import event_schema
from stream_miner.model.patterns import Changes, Pattern
from stream_miner.model.window import Window, format_time
from stream_miner.write.formats import write_events
from tests.hotspots import Hotspots
from tests.support import T0_MS, apply_events, fix, named
from tests.web.browser import browser, tab
from tests.web.scenes import line, position

__all__ = ["browser", "tab"]


@pytest.fixture(autouse=True)
def _hotspots(tmp_path, monkeypatch):
    """Three vans in one square, then five buses in another, and a cab alone."""
    fleets = [("van", 3, 0, 100), ("bus", 5, 300, 3000), ("cab", 1, 700, 6000)]
    objects = [(f"{name}{n}", time_s, east_m) for name, count, time_s, east_m in fleets for n in range(count)]
    fixes = [fix(name, time_s + 10 * n, east_m + 100 * n, 100) for name, time_s, east_m in objects for n in range(2)]
    rows = "".join(f"{name},{time_ms // 1000},{lat},{lon}\n" for name, time_ms, lat, lon, *_ in fixes)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("id,time,lat,lon\n" + rows)
    (tmp_path / "c.toml").write_text('[window]\nsize = "10min"\n[miners.hot]\nkind = "hotspot"')
    with patch.dict(registry._FAMILIES), patch.dict(SETTINGS_OF_KIND):
        registry.register(Hotspots())
        yield
    assert "hotspot" not in SETTINGS_OF_KIND


def said_by(*arguments):
    """The command runs in this process, which alone knows the kind."""
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stderr


def test_it_is_mined_best_first():
    assert [pattern["properties"]["support"] for pattern in stream_miner.mine("log.csv", "c.toml")] == [5, 3]


def test_its_replay_fits_the_schema():
    events = list(stream_miner.replay("log.csv", "c.toml"))
    changes = [(event["event"], event["support"]) for event in named(events, "appeared", "changed", "ended")]
    assert changes == [("appeared", 3), ("appeared", 5), ("ended", 3)]
    assert len(apply_events({}, events)) == 1
    assert all(map(jsonschema.Draft7Validator(event_schema()).is_valid, events))


def test_an_empty_result_gets_its_advice(tmp_path):
    (tmp_path / "c.toml").write_text('[miners.hot]\nkind = "hotspot"\nmin_objects = 9')
    said = said_by("mine", "log.csv", "-c", "c.toml")
    assert "no hotspot: `min_objects` is 9 and the busiest square has 5 objects" in said


def test_it_is_exported(tmp_path):
    assert "hot: 2 hotspots" in said_by("mine", "log.csv", "-c", "c.toml", "--out", "hot.csv")
    rows = list(csv.DictReader((tmp_path / "hot.csv").read_text().splitlines()))
    assert [(row["support"], row["WKT"][:7]) for row in rows] == [("5", "POLYGON"), ("3", "POLYGON")]
    assert list(rows[0])[4:6] == ["support", "last_visit"]
    said_by("mine", "log.csv", "-c", "c.toml", "--out", "hot.gpkg")
    about, table = pyogrio.read_arrow("hot.gpkg", layer="hot")
    assert (about["geometry_type"], table["support"].to_pylist()) == ("Polygon", [5, 3])
    assert table["last_visit"][0].as_py().timestamp() == T0_MS / 1000 + 310


def test_it_has_a_row_on_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    app(["mine", "log.csv", "-c", "c.toml"], standalone_mode=False)
    assert "5  last_visit 2024-01-01T08:05:10Z" in capsys.readouterr().out


def test_the_map_lists_and_draws_it(tab, tmp_path):
    said_by("mine", "log.csv", "-c", "c.toml", "--out", "report.html")
    tab.open((tmp_path / "report.html").as_uri())
    expect(tab(".pattern .name")).to_have_text(["5 objects in one square", "3 objects in one square"])
    expect(tab(".heading .hint")).to_have_text("hotspots by objects")
    expect(tab("#legend")).to_contain_text("hotspots")
    tab.until(lambda: len(tab.drawn_ids("patterns-outline")) == 2)
    tab.click_map(position(3000, 100))
    expect(tab("#details h3")).to_have_text("5 objects in one square")


def test_the_map_draws_any_geometry_from_a_file_of_another_configuration(tab, tmp_path):
    dot = {"type": "Point", "coordinates": position(0, 900)}
    geometries = {"dot": dot, "both": {"type": "GeometryCollection", "geometries": [line(0), dot]}, "none": None}
    properties = {"support": 1, "last_visit": format_time(T0_MS)}
    changes = Changes({key: Pattern(1, geometry, properties, True) for key, geometry in geometries.items()})
    events = Ledger(Origin("other", "hotspot", "")).close_slide(changes, Window(0, T0_MS), 1, 10)
    write_events(events, tmp_path / "events.ndjson")
    said_by("map", "events.ndjson", "--out", "report.html")
    tab.open((tmp_path / "report.html").as_uri())
    expect(tab("#summary")).to_have_text("3 hotspots")
    tab.until(lambda: tab.drawn_ids("patterns-spot") == {"other/dot", "other/both"})
    assert tab.drawn_ids("patterns-path") == {"other/both"}


def test_the_registry_imports_nothing_heavy():
    script = "import sys, stream_miner.miners.registry; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"numba", "numpy", "shapely", "lark", "polars"} & set(modules)
