"""`trips`, `mine --supporters` and `replay --episodes`, in every format and in Python."""

import csv
import pickle
import sys
from pathlib import Path

import geopandas
import orjson
import pandas
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import pytest
import shapely
from typer.testing import CliRunner

import stream_miner
from stream_miner.cli.commands import app
from stream_miner.write.logs import write_log
from tests.support import drive, points_of

SUFFIXES = [".geojson", ".ndjson", ".csv", ".parquet", ".gpkg"]
SETTINGS = """
window.size = "10min"
miners.busy = {kind = "route", min_support = 2, slack = "0%"}
miners.busier = {kind = "route", min_support = 3, slack = "0%"}
"""
EXPORTS = {
    "trips --out": lambda: stream_miner.trips("log.csv", "c.toml"),
    "mine --supporters": lambda: stream_miner.mine("log.csv", "c.toml", supporters=True).supporters,
    "replay --episodes": lambda: stream_miner.episodes(stream_miner.replay("log.csv", "c.toml")),
}


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    """Three cars take one road, and two of them take it again an hour later."""
    monkeypatch.chdir(tmp_path)
    starts_s = [("007", 0), ("b", 60), ("=c", 180), ("007", 3600), ("b", 3600.25)]
    write_log([points_of([fix for name, start_s in starts_s for fix in drive(name, start_s)])], Path("log.csv"))
    Path("c.toml").write_text(SETTINGS)


def run(export, name):
    command, option = export.split()
    result = CliRunner().invoke(app, [command, "log.csv", "-c", "c.toml", option, name], catch_exceptions=False)
    assert result.exit_code == 0
    return result


def read_back(path):
    if path.endswith(".parquet"):
        return geopandas.read_parquet(path)
    return pandas.concat([pyogrio.read_dataframe(path, layer=name) for name, _ in pyogrio.list_layers(path)])


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("export", EXPORTS)
def test_a_file_has_the_rows_that_python_gives_and_may_be_written_again(export, suffix):
    for _ in range(2):
        run(export, f"rows{suffix}")
    found, expected = read_back(f"rows{suffix}"), EXPORTS[export]().to_geopandas()
    assert sorted(map(str, Path().iterdir())) == ["c.toml", "log.csv", f"rows{suffix}"]
    assert len(found) == len(expected) >= 3
    assert set(found.columns) - {"WKT"} == set(expected.columns)
    assert shapely.equals_exact(list(found.geometry), list(expected.geometry), 1e-12).all()
    assert list(pandas.to_datetime(found["end_time"], format="ISO8601")) == list(expected["end_time"])
    assert list(found["duration_s"].astype(float)) == list(expected["duration_s"])
    if suffix != ".csv":
        assert (found["end_time"].dtype.kind, found["duration_s"].dtype.kind) == ("M", "f")


def test_a_route_that_returns_has_two_episodes_and_the_last_still_stands():
    run("replay --episodes", "e.gpkg")
    assert list(pyogrio.list_layers("e.gpkg")[:, 0]) == ["busier", "busy"]
    rows = pyogrio.read_dataframe("e.gpkg", layer="busy").query("length_m > 800")
    assert [f"{time:%H:%M}" for time in rows["start_time"]] == ["08:03", "09:02"]
    assert list(rows["reason"]) == ["below_threshold", "end_of_log"]
    assert (list(rows["peak"]), set(rows["peak_of"])) == ([3, 2], {"peak_support"})


@pytest.mark.parametrize("suffix", [".geojson", ".csv", ".parquet", ".gpkg"])
@pytest.mark.parametrize("export", ["mine --supporters", "replay --episodes"])
def test_no_rows_make_a_file_that_opens_with_its_columns(export, suffix):
    Path("c.toml").write_text('miners.busy = {kind = "route", min_support = 99}')
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("stream_miner.advice.misses.near_miss", lambda *_, **__: None)  # which takes seconds
        run(export, f"none{suffix}")
    found = read_back(f"none{suffix}")
    assert found.empty and (suffix == ".geojson" or {"id", "start_time"} <= set(found.columns))
    if suffix == ".parquet":
        assert pyarrow.parquet.read_schema("none.parquet").field("start_time").type == pa.timestamp("ms", "UTC")


def test_two_csv_files_join_though_a_name_looks_like_a_formula():
    run("trips --out", "t.csv")
    run("mine --supporters", "s.csv")
    trips, supporters = (list(csv.DictReader(Path(name).read_text().splitlines())) for name in ("t.csv", "s.csv"))
    assert {row["object"] for row in trips} == {"007", "b", "'=c"}
    assert {row["trip"] for row in supporters} == {row["trip"] for row in trips}


@pytest.mark.parametrize("export", EXPORTS)
def test_a_name_of_no_format_or_a_geopackage_of_ones_own_is_refused_before_any_work(export):
    geopandas.GeoDataFrame({"trip": [1]}, geometry=geopandas.points_from_xy([1], [2]), crs=4326).to_file("own.gpkg")
    Path("log.csv").unlink()
    for name, message in {"rows.html": "must end in one of .csv", "own.gpkg": "a layer of your own"}.items():
        with pytest.raises(stream_miner.InputError, match=message):
            run(export, name)


def test_episodes_cannot_go_with_kafka():
    with pytest.raises(stream_miner.InputError, match="writes no file"):
        CliRunner().invoke(app, ["replay", "log.csv", "--to-kafka", "--episodes", "e.csv"], catch_exceptions=False)


def test_a_pipe_gets_ndjson_and_a_terminal_gets_no_flood(capsys, monkeypatch):
    piped = CliRunner().invoke(app, ["trips", "log.csv"])
    assert list(map(orjson.loads, piped.stdout.splitlines())) == list(stream_miner.trips("log.csv"))
    assert piped.stderr.splitlines()[-1] == "5 trips"
    assert '"appeared"' in run("replay --episodes", "e.csv").stdout
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    app(["replay", "log.csv", "-c", "c.toml", "--episodes", "e.csv"], standalone_mode=False)
    app(["trips", "log.csv"], standalone_mode=False)
    printed = capsys.readouterr().out.splitlines()
    assert (len(printed), printed[1].split()) == (
        6,
        ["007@2024-01-01T08:00:00Z", "2024-01-01T08:01:30Z", "900.0", "10"],
    )


def test_pythons_rows_can_be_indexed_and_pickled():
    trips = pickle.loads(pickle.dumps(stream_miner.trips("log.csv")))
    assert (trips[-1], trips[1:4:2]) == (list(trips)[4], list(trips)[1:4:2])
    assert repr(trips) == "<Trips: 5 found; 50 rows, 50 accepted, 0 rejected>"
    with pytest.raises(IndexError):
        trips[5]
    assert len(pickle.loads(pickle.dumps(stream_miner.mine("log.csv", "c.toml", supporters=True))).supporters) == 10
    with pytest.raises(AttributeError, match="supporters=True"):
        _ = stream_miner.mine("log.csv", "c.toml").supporters
