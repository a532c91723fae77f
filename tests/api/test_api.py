import os
import pickle
import re
import subprocess
import sys
import warnings
from types import SimpleNamespace
from unittest.mock import patch
from uuid import UUID

import geopandas
import orjson
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shapely

import stream_miner
from stream_miner.write.logs import text_table
from tests.support import ROOT, drive, fix, points_of, replayed, route_config, run

TABLES = {
    "miners": {"busy": {"kind": "route", "min_support": 3}, "together": {"kind": "convoy", "min_tiles": 2}},
    "window": {"size": "5min"},
}
TOML = '[window]\nsize = "5min"\n[miners.busy]\nkind = "route"\nmin_support = 3\n'
TOML += '[miners.together]\nkind = "convoy"\nmin_tiles = 2\n'
FIXES = [row for number in range(3) for row in drive(f"00{number}", 2 * number, 5 * number, fixes=40)]
FIXES += drive("later", 900, 5000)


def table():
    frame = pd.DataFrame([fix[:4] for fix in FIXES], columns=["id", "time", "lat", "lon"])
    return frame.assign(time=pd.to_datetime(frame["time"], unit="ms", utc=True))


def with_geometry(crs="EPSG:4326"):
    frame = table()
    shapes = geopandas.points_from_xy(frame.pop("lon"), frame.pop("lat"), crs="EPSG:4326")
    return geopandas.GeoDataFrame(frame, geometry=shapes).to_crs(crs)


def trajectories():
    """As much of MovingPandas as is used."""

    def trajectory(name, frame):
        def to_point_gdf(return_orig_tz=False):
            zoned = frame.drop(columns="id").set_index("time").tz_convert("Asia/Tokyo").rename_axis(None)
            return zoned if return_orig_tz else zoned.tz_localize(None)

        return SimpleNamespace(id=f"{name}_0", obj_id=name, to_point_gdf=to_point_gdf)

    each = [trajectory(*group) for group in with_geometry("EPSG:3763").groupby("id")]
    return SimpleNamespace(trajectories=each, to_point_gdf=None)


def real_trajectories():
    movingpandas = pytest.importorskip("movingpandas")
    frame = with_geometry("EPSG:3763").rename(columns={"id": "bus"})
    frame["time"] = frame["time"].dt.tz_convert("Asia/Tokyo")
    return movingpandas.TrajectoryCollection(frame, "bus", t="time")


FRAMES = {
    "pandas": table,
    "pandas, indexed": lambda: table().set_index(["id", "time"]),
    "pandas, by time": lambda: table().set_index("time").rename_axis(None),
    "pandas, categories": lambda: table().astype({"id": "category"}).assign(notes=[[1], "a"] * (len(FIXES) // 2)),
    "polars": lambda: pl.from_pandas(table()),
    "polars, lazy": lambda: pl.from_pandas(table()).lazy(),
    "arrow": lambda: pa.table(table()),
    "arrow batch": lambda: pa.record_batch(table()),
    "geoarrow": lambda: with_geometry("EPSG:3857").to_arrow(),
    "geopandas": with_geometry,
    "geopandas, metres": lambda: with_geometry("EPSG:3763").rename_geometry("at").assign(lat=1.0, lon=2.0),
    "trajectories": trajectories,
    "movingpandas": real_trajectories,
}


@pytest.fixture
def log(tmp_path):
    table().to_csv(tmp_path / "log.csv", index=False)
    (tmp_path / "config.toml").write_text(TOML)
    return tmp_path / "log.csv"


def essence(patterns):
    """What does not change with the last bits of a coordinate."""
    fields = ("miner", "support", "members", "window_end", "first_seen")
    return [
        ([event["properties"].get(name) for name in fields], round(shapely.geometry.shape(event["geometry"]).length, 4))
        for event in patterns
    ]


@pytest.mark.filterwarnings("ignore:Time zone", "ignore:Missing optional")
@pytest.mark.parametrize("kind", FRAMES)
def test_every_kind_of_table_gives_the_patterns_of_its_log(kind, log):
    patterns, expected = stream_miner.mine(FRAMES[kind](), TABLES), stream_miner.mine(log, TABLES)
    assert {event["properties"]["kind"] for event in expected} == {"route", "convoy"}
    assert essence(patterns) == essence(expected)
    assert (patterns.rows, patterns.accepted, patterns.rejected) == (len(FIXES), len(FIXES), {})


def test_mine_gives_what_the_command_writes_for_any_kind_of_configuration(log):
    config = log.with_name("config.toml")
    written = sorted(map(orjson.loads, run("mine", log, "--config", config).stdout.splitlines()), key=str)
    for source in (config, str(config), TABLES, stream_miner.load_config(TABLES)):
        assert sorted(stream_miner.mine([str(log)], source), key=str) == written


def test_replay_gives_the_engines_events_as_they_are_asked_for(log):
    expected = replayed(points_of(FIXES), stream_miner.load_config(TABLES))
    for data in (log, table()):
        events = stream_miner.replay(data, TABLES)
        first = next(events)
        assert 0 < events.accepted < len(FIXES)
        assert [first, *events] == expected
        assert (events.accepted, events.standing) == (len(FIXES), {})


def test_the_manuals_example_runs(log, monkeypatch, capsys):
    monkeypatch.chdir(log.rename(log.with_name("trips.csv")).parent)
    names = {}
    exec((ROOT / "docs" / "python.md").read_text().split("```python")[1].partition("```")[0], names)
    assert len(names["longest"]) == 1 and "appeared busy/" in capsys.readouterr().out


def test_ranked_routes_come_before_their_branches():
    trunk = [row for name in "abc" for row in drive(name, 0, fixes=20)]
    fork = [fix(name, 10 * n, 100 * min(n, 9), 100 * max(n - 9, 0)) for name in "def" for n in range(18)]
    quiet = [row for name in "ghi" for row in drive(name, 0, 5000)]
    data, config = text_table(points_of([*trunk, *fork, *quiet])), route_config(min_support=3)
    replay = stream_miner.replay(data, config)
    list(replay)
    for patterns in (stream_miner.mine(data, config), replay.best()):
        standings = [(pattern["properties"]["rank"], pattern["properties"]["branch_of"]) for pattern in patterns]
        assert standings == [(1, None), (2, None), (None, patterns[0]["id"])]


def test_a_replay_can_be_closed_early(log):
    events = stream_miner.replay(log, TABLES)
    next(events)
    events.close()
    assert list(events) == []


def test_every_row_is_accepted_or_counted_and_the_table_is_left_as_it_was():
    dirty = table().astype({"lat": object, "time": object})
    dirty.loc[3, "lat"], dirty.loc[4, "lat"], dirty.loc[5, "id"], dirty.loc[6, "time"] = "north", 48.8, None, "noon"
    dirty = pd.concat([dirty, dirty.tail(2)])
    before = dirty.copy()
    patterns = stream_miner.mine(dirty, TABLES)
    assert patterns.rejected == {"duplicate": 2, "bad_position": 1, "too_fast": 1, "bad_id": 1, "bad_time": 1}
    assert (patterns.rows, patterns.accepted) == (len(dirty), len(dirty) - 6)
    assert "north" in patterns.explanations["bad_position"] and "6 rejected" in repr(patterns)
    assert dirty.equals(before)


def test_a_row_whose_geometry_is_no_point_is_rejected():
    frame = with_geometry("EPSG:3763")
    frame.loc[:2, "geometry"] = [None, shapely.Point(), shapely.LineString([(0, 0), (1, 1)])]
    assert stream_miner.mine(frame, TABLES).rejected == {"bad_position": 3}


@pytest.mark.parametrize("call", [stream_miner.mine, stream_miner.replay])
def test_a_setting_that_rejects_many_rows_is_named_in_a_warning(call):
    with pytest.warns(stream_miner.RejectionWarning, match="trips.max_speed") as caught:
        list(call(table()[::3], {**TABLES, "trips": {"max_speed": "1km/h"}}))
    assert caught[0].filename == __file__


@pytest.mark.parametrize("call", [stream_miner.mine, stream_miner.replay])
def test_the_summary_is_the_commands_and_its_search_waits_until_it_is_asked_for(call, log):
    config = log.with_name("strict.toml")
    config.write_text(TOML.replace("min_support = 3", "min_support = 30"))
    with patch("stream_miner.advice.misses.near_miss", side_effect=AssertionError):
        results = call(log, config)
        assert call is stream_miner.mine or "0 accepted" in results.summary
        list(results)
    assert "`min_support` is 30 and the busiest 300m stretch has 3 trips" in results.summary
    assert run(call.__name__, log, "--config", config).stderr.endswith(results.summary + "\n")


def test_a_replay_under_way_blames_no_setting(log):
    events = stream_miner.replay(log)
    next(events)
    assert events.summary.endswith("convoys: 0 patterns appeared, 0 stand at the end")


def test_patterns_can_be_pickled_with_their_summary(log):
    patterns = stream_miner.mine(log, TABLES)
    copy = pickle.loads(pickle.dumps(patterns))
    assert (list(copy), copy.rows, copy.summary) == (list(patterns), patterns.rows, patterns.summary)


@pytest.mark.parametrize("call", [stream_miner.mine, stream_miner.replay])
def test_what_the_commands_warn_of_is_a_warning(call, log, monkeypatch):
    def warned(data, **miner):
        with warnings.catch_warnings(record=True, action="always", category=stream_miner.RunWarning) as caught:
            list(call(data, {"miners": {"m": {"kind": "convoy", "min_tiles": 2, **miner}}}))
        assert all(warning.filename == __file__ for warning in caught)
        return " ".join(f"{warning.category.__name__}: {warning.message}" for warning in caught)

    jumpy = table()
    jumpy.loc[3::7, "lat"] += 1
    assert warned(log) == ""
    assert warned(jumpy).startswith("RejectionWarning: Many steps exceed `trips.max_speed`")
    log.with_name("notes.csv").write_text("a,b\n1,2\n")
    assert warned(log.parent).startswith("RunWarning: Skipped ")
    assert "lack one of its `features`" in warned(table().assign(firm=None), kind="colocation", features=["firm"])
    monkeypatch.setattr("stream_miner.miners.groups.near.MOST_IN_WINDOW", 1)
    assert re.match("RunWarning: m: .*overloaded.*lower the `near` distance", warned(log))


def test_results_convert_to_geopandas():
    patterns = stream_miner.mine(table(), TABLES)
    frame = patterns.to_geopandas()
    assert (frame.crs, list(frame["id"])) == ("EPSG:4326", [event["id"] for event in patterns])
    [route] = frame[frame["kind"] == "route"].to_crs("EPSG:3763").itertuples()
    assert route.geometry.length == pytest.approx(route.length_m, rel=0.01)
    assert route.window_end == pd.Timestamp("2024-01-01T08:17:00Z")
    assert frame["members"].dropna().tolist() == [["000", "001", "002"]]
    assert len(geopandas.GeoDataFrame.from_features(patterns)) == len(patterns)
    assert set(stream_miner.replay(table(), TABLES).to_geopandas()["event"]) == {"appeared", "changed", "ended"}


def test_no_patterns_make_an_empty_frame_with_the_usual_columns():
    patterns = stream_miner.mine(table().tail(10))
    assert (len(patterns), [summary["patterns"] for summary in patterns.summaries]) == (0, [0, 0])
    assert patterns.to_geopandas().query("kind == 'route'").empty


@pytest.mark.parametrize("call", [stream_miner.mine, stream_miner.replay])
@pytest.mark.parametrize(
    ("data", "config", "said"),
    [
        (lambda: "absent.csv", None, "absent.csv"),
        (lambda: table().drop(columns="time"), None, "input.time"),
        (lambda: table().head(0), None, "no usable point"),
        (lambda: table()[["id", "id", "time"]], None, "two columns"),
        (lambda: with_geometry("EPSG:3763").set_crs(None, allow_override=True), None, "metres"),
        (lambda: with_geometry().assign(geometry=shapely.box(0, 0, 1, 1)), None, "no points"),
        (table, {"windw": {}}, "window"),
    ],
)
def test_bad_input_raises_at_the_call_and_names_the_cause(call, data, config, said):
    with pytest.raises(stream_miner.InputError, match=said):
        call(data(), config)


def test_an_unknown_kind_of_data_is_a_type_error():
    with pytest.raises(TypeError, match="got dict"):
        stream_miner.mine({"id": []})
    with pytest.raises(TypeError, match="Series is not a table"):
        stream_miner.mine(table()["lat"])


def test_ids_that_are_python_objects_are_their_text():
    [convoy] = stream_miner.mine(table().head(80).assign(id=[UUID(int=1)] * 40 + [UUID(int=2)] * 40), TABLES)
    assert convoy["properties"]["members"] == [str(UUID(int=1)), str(UUID(int=2))]


def test_a_missing_geopandas_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "geopandas", None)
    with pytest.raises(stream_miner.InputError, match=r"\[geopandas\]"):
        stream_miner.to_geopandas([])


def test_importing_the_package_imports_nothing_heavy_and_every_name_is_there():
    code = "import sys, stream_miner; print(*{'numpy', 'polars', 'pydantic', 'aiokafka'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == os.linesep
    assert all(getattr(stream_miner, name) for name in dir(stream_miner))
