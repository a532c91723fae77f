import os
import re

import geopandas
import orjson
import pyogrio
import pytest

from stream_miner.write.escapes import printable
from tests.support import PAPER, named, run

SETTINGS = """
[miners.paper]
kind = "route"
match = "points"
tolerance = "30m"
min_support = 4
min_length = "0m"
merge = "0m"
"""


@pytest.fixture
def config(tmp_path):
    (tmp_path / "paper.toml").write_text(SETTINGS)
    return tmp_path / "paper.toml"


def test_the_demo_can_run_to_its_end_and_exit(tmp_path):
    result = run("demo", "--out", tmp_path / "events.ndjson")
    events = list(map(orjson.loads, (tmp_path / "events.ndjson").read_bytes().splitlines()))
    assert (result.returncode, result.stdout) == (0, "")
    assert {"route", "convoy", "sequence"} <= {pattern["kind"] for pattern in named(events, "appeared")}


def test_help_and_geojson_need_none_of_the_map(config, tmp_path):
    for arguments in (["--help"], ["mine", PAPER, "--config", config, "--out", tmp_path / "routes.geojson"]):
        imports = run(*arguments, env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "stream_miner.cli" in imports
        assert not re.search(r"stream_miner\.web|aiohttp|write\.tables", imports)


def test_mine_writes_geojson_or_prints_ndjson(config, tmp_path):
    result = run("mine", PAPER, "--config", config, "--out", tmp_path / "routes.geojson")
    features = orjson.loads((tmp_path / "routes.geojson").read_bytes())["features"]
    assert (result.returncode, result.stdout, len(named(features, "appeared")), len(features)) == (0, "", 6, 6)
    assert "57 rows of 8 objects: 57 accepted, 0 rejected\npaper: 6 routes on 1 road\n" in result.stderr
    assert list(map(orjson.loads, run("mine", PAPER, "--config", config).stdout.splitlines())) == features


def test_replay_writes_events(config, tmp_path):
    assert run("replay", PAPER, "--config", config, "--out", tmp_path / "events.ndjson").returncode == 0
    events = list(map(orjson.loads, (tmp_path / "events.ndjson").read_bytes().splitlines()))
    assert [event["properties"]["event"] for event in events] == ["appeared"] * 6 + ["slide"]


def test_an_aircraft_log_names_the_speed_setting(tmp_path):
    (tmp_path / "air.csv").write_text(
        "id,time,lat,lon\n" + "".join(f"a,{1704096000 + 10 * n},41,{n / 30}\n" for n in range(30))
    )
    assert "`trips.max_speed`" in run("mine", tmp_path / "air.csv").stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["mine", "absent.csv"], "absent.csv: cannot be read: No such file"),
        (["mine", PAPER, "--config", "absent.toml"], "absent.toml: No such file"),
        (["mine", PAPER, "--out", "routes.xyz"], "must end in"),
        (["mine", PAPER, "--out", "no/routes.geojson"], "a folder that exists"),
        (["replay", "log.ndjson", "--out", "log.ndjson"], "one of the logs"),
        (["mine", PAPER, "--attractiveness", "cells.csv"], "needs a group miner whose `space` has cells"),
        (["replay", PAPER, "--speed", "60"], "--speed needs --to-kafka or --map"),
        (["replay", PAPER, "--port", "1"], "need --map"),
        (["replay", PAPER, "--map", "--to-kafka"], "serves no map"),
        (["replay", PAPER, "--out", "events.gpkg"], "must end in one of .ndjson, .jsonl, .html"),
        (["replay", PAPER, "--map", "--basemap", "tiles; script-src *"], "--basemap must be a URL"),
        (["demo", "--kafka", "--out", "report.html"], "--kafka writes no file"),
        (["map", "--out", "report.html"], "--out needs a file of events"),
        (["map", "absent.ndjson"], "absent.ndjson: cannot be read"),
        (["map", PAPER], "line 1: not an event"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(arguments, message, tmp_path):
    result = run(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stderr.count("\n"), list(tmp_path.iterdir())) == (2, 1, [])
    assert message in result.stderr


def test_text_from_the_data_cannot_drive_a_terminal():
    assert printable("r/\x1b[2Jé\n") == "r/\\x1b[2Jé\\n"


def test_attractiveness_as_a_table_and_a_layer(tmp_path):
    (tmp_path / "c.toml").write_text('[miners.flows]\nkind = "flow"\nmin_members = 30\nsplit_by = "firm"')
    assert run("simulate", "--out", "fleet.csv", cwd=tmp_path).returncode == 0
    header, *rows = (tmp_path / "fleet.csv").read_text().splitlines()
    (tmp_path / "fleet.csv").write_text("\n".join([f"{header},firm", *(f"{row},=1+1" for row in rows)]))
    for name in ("cells.csv", "cells.geojson"):
        assert run("mine", "fleet.csv", "--config", "c.toml", "--attractiveness", name, cwd=tmp_path).returncode == 0
    header, *rows = (tmp_path / "cells.csv").read_text().splitlines()
    assert header == "miner,split,cell,bin,groups,attractiveness"
    assert rows[0].startswith("flows,'=1+1,88")
    assert pyogrio.read_info(tmp_path / "cells.geojson")["features"] == len(rows) > 10


def test_no_output_replaces_standard_input_or_the_users_layers_or_spoils_a_folder(tmp_path):
    (log := tmp_path / "log.csv").write_bytes(PAPER.read_bytes())
    with log.open() as stdin:
        assert run("mine", "-", "--out", log, stdin=stdin).returncode == 2
    geopandas.GeoDataFrame(geometry=geopandas.points_from_xy([1], [2]), crs=4326).to_file(tmp_path / "own.gpkg")
    assert "a layer of your own" in run("mine", log, "--out", tmp_path / "own.gpkg").stderr
    assert log.read_bytes() == PAPER.read_bytes()
    for name in ("new.geojson", "new.gpkg", "new.gpkg"):
        result = run("mine", tmp_path, "--out", tmp_path / name)
        assert (result.returncode, "Skipped" in result.stderr) == (0, True), result.stderr
