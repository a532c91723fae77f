"""However a log is saved, cut into blocks or spilled, it gives the same points; however damaged, no crash.

`FUZZ=20000 pytest tests/inputs/test_log_properties.py -k damaged` tries that many files of each format.
"""

import gzip
import json
import os
import random
import tempfile
from contextlib import suppress
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import patch

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_miner.engine.logs import replay_log, replay_points
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.plan import load_config
from stream_miner.read import logs as log_reader
from stream_miner.read.files import csv, scratch
from stream_miner.read.files import parquet as parquet_reader
from stream_miner.read.files import time_order as ordering
from stream_miner.read.logs import open_logs, read_logs
from stream_miner.read.tally import Tally
from tests.read.logs import (
    CLEAN,
    GEOLIFE,
    GPX,
    LINE,
    MOVING,
    POINT_FEATURES,
    RECORDS,
    TABLE,
    TIMES,
    as_bytes,
    collection,
    feature,
    parquet,
    reader,
    rows,
    tarred,
    write,
    zipped,
)
from tests.support import drive, fix, points_of, route_config

T0_S = 1_710_374_400  # 14 March, whose day cannot be a month
FIXES = st.lists(
    st.tuples(
        st.sampled_from(["007", "7", "bus 1", "é;|", 'the "red", one']),
        st.integers(T0_S, T0_S + 5) | st.integers(T0_S, T0_S + 864_000),
        st.integers(1, 80_000).map(lambda value: value / 1000),
        st.integers(-179_000, 179_000).map(lambda value: value / 1000),
    ),
    min_size=1,
    max_size=40,
)
PATTERNS = ["%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d %H:%M:%S.%f", "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p", "%Y%m%d%H%M%S"]
HEADERS = [("id", "time", "lat", "lon"), ("Vehicle ID", "TIMESTAMP", "Latitude", "Longitude"), ("uid", "t", "y", "x")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("logs")


@given(FIXES, st.randoms(use_true_random=False))
def test_a_log_saved_another_way_gives_the_same_points(folder, fixes, chance):
    pattern, header = chance.choice(PATTERNS), chance.choice(HEADERS)
    spelled = [(name, datetime.fromtimestamp(time_s, UTC).strftime(pattern), *at) for name, time_s, *at in fixes]
    table = (
        pl.DataFrame(spelled, header, orient="row").select(chance.sample(header, 4)).with_columns(note=pl.lit("a\nb"))
    )
    text = table.write_csv(
        separator=chance.choice(",;\t|"),
        decimal_comma=chance.random() < 0.5,
        quote_style=chance.choice(["necessary", "always"]),
        line_terminator=chance.choice(["\n", "\r\n", "\n\n"]),
    )
    text = chance.choice(["", "\ufeff", "Fleet, March\n\n"]) + text
    content = as_bytes(chance.choice([text, text, text, table.write_ndjson(), table.write_json(), parquet(table)]))
    content = chance.choice([content, gzip.compress(content), zipped({"log": content})])
    with (
        patch.object(csv, "BLOCK_BYTES", chance.choice([100, 1 << 20])),
        patch.object(parquet_reader, "CELLS_A_TABLE", 20),
    ):
        found, tally = reader(folder)(content, "log")
    assert found == sorted(((name, 1000 * time_s, *at, "") for name, time_s, *at in fixes), key=lambda row: row[1])
    assert not tally.rejected


@given(FIXES, st.lists(st.sampled_from([0, 1_090_000_000, 4_070_000_000]), max_size=3), st.integers(1, 20))
def test_a_log_sorted_on_disk_equals_one_sorted_in_memory(folder, fixes, wrong_times_s, run_points):
    fixes = [*fixes[:5], *(("lost", time_s, 1.0, 1.0) for time_s in wrong_times_s), *fixes[5:]]
    table = pl.DataFrame(fixes, HEADERS[0], orient="row").with_columns(trip="lat", mode="lon")
    paths = [write(folder, {"log": parquet(table, row_group_size=3)}) / "log"]
    whole = read_logs(paths, config := route_config(split_by="mode"), expected := Tally())
    with (
        patch.object(parquet_reader, "CELLS_A_TABLE", 20),
        patch.object(log_reader, "RUN_POINTS", run_points),
        patch.object(ordering, "_BATCH_POINTS", 4),
        open_logs(paths, config, tally := Tally()) as log,
    ):
        points = Points.join(list(log.batches()))
    assert (rows(points), points.attributes["mode"].tolist()) == (rows(whole), whole.attributes["mode"].tolist())
    assert (log.count, log.first_ms, log.last_ms) == (len(whole), whole.time_ms[0], whole.time_ms[-1])
    assert (tally.rows, tally.objects, tally.rejected) == (expected.rows, len(set(whole.id)), expected.rejected)


def test_only_a_large_log_touches_the_disk_and_nothing_is_left(tmp_path, monkeypatch):
    paths, spill = [write(tmp_path, {"log.csv": CLEAN}) / "log.csv"], tmp_path / "spill"
    monkeypatch.setattr(tempfile, "tempdir", str(spill))
    with open_logs(paths, load_config(), Tally()) as log:
        assert log.count == 2
    monkeypatch.setattr(log_reader, "RUN_POINTS", 1)
    with pytest.raises(InputError, match="set TMPDIR"), open_logs(paths, load_config(), Tally()):
        pass
    spill.mkdir()
    with open_logs(paths, load_config(), Tally()):
        assert list(spill.iterdir())
    assert not list(spill.iterdir())


@pytest.mark.parametrize("order", [1, -1])
def test_blocks_wait_for_the_date_order_and_a_clock_change_spans_them(read, monkeypatch, order):
    monkeypatch.setattr(csv, "BLOCK_BYTES", 40)
    monkeypatch.setattr(scratch, "_PARKED_IN_MEMORY_BYTES", 0)
    clocks = ["00:10", "00:50", "01:10", "01:30", "01:50", "01:10", "01:30", "01:50", "02:10", "02:30"]
    times = [*(f"11/05/2023 {clock}" for clock in clocks), "11/13/2023 08:00"]
    lines = [f"a,{time},41,{number}" for number, time in enumerate(times)][::order]
    found, tally = read("\n".join(["id,time,lat,lon", *lines, "a,noon,41,1"]), timezone="America/New_York")
    assert [row[3] for row in found] == list(range(11))
    assert "log.csv line 13" in tally.explain(Reason.bad_time)


@given(st.lists(st.integers(0, 62), max_size=8))
def test_a_replay_does_not_depend_on_how_batches_are_cut(cuts):
    starts_s = {"a": 0, "b": 0, "c": 60, "d": 20_000, "e": 20_040, "f": 20_040}
    fixes = [point for name, start_s in starts_s.items() for point in drive(name, start_s)]
    points, config = points_of([*fixes, fix("a", 45, 900_000), fix("g", 60, 0)]), route_config({"size": "5min"})
    batches = [points[start:stop] for start, stop in pairwise([0, *sorted(cuts), len(points)])]
    log = SimpleNamespace(first_ms=int(points.time_ms[0]), last_ms=int(points.time_ms[-1]), batches=lambda: batches)

    def told(slides):
        return [(slide.end_ms, slide.events, slide.accepted, slide.reasons.tolist()) for slide in slides]

    expected = told(replay_points(points, config))
    assert any(event["properties"]["event"] == "ended" for _, events, *_ in expected for event in events)
    assert told(replay_log(log, config)) == expected


SAMPLES = {
    "log.csv": "Title\n" + CLEAN.replace("lon", "lon,note,valid,device_time").replace("-8.5", '-8.5,"a\nb",1,5'),
    "dates.csv": "mmsi;date;time;lat;lon\n1;13/01/2024;8:00 PM;41°5'N;-8,5\n1;29 Oct 2023;01:30:00,5;41,5;-8,5\n",
    "wkt.csv": "id,time,wkt\na,20240101080000,POINT (1 2)\n",
    "porto.csv": 'TRIP_ID,TAXI_ID,TIMESTAMP,POLYLINE\nt,9,1000,"[[-8.5,41.5],[-8.25,41.25]]"\n',
    "tdrive.txt": "1,2008-02-04 00:05:13,116.5,39.75\n" * 2,
    "log.plt": GEOLIFE,
    "log.gpx": GPX,
    "log.ndjson": TABLE.write_ndjson(),
    "log.json": {"data": RECORDS},
    "columns.json": TABLE.to_dict(as_series=False),
    "log.geojson": collection(
        *POINT_FEATURES, feature("MultiLineString", [LINE], times=[TIMES]), crs={"properties": {"name": "EPSG:4258"}}
    ),
    "moving.json": {**MOVING, "temporalProperties": [{"datetimes": TIMES, "wind": {"values": [1, 2]}}]},
    "log.parquet": parquet(TABLE, compression="uncompressed"),
    "log.zip": zipped({"a.csv": CLEAN}),
    "log.tar": tarred({"a.csv": CLEAN})[:1536],
}
PIECES = [
    *(bytes([byte]) for byte in b'",;\t\n\r\0\xff[]{}<>&-:./9 %*$^'),
    b"1e999",
    b"9" * 30,
    b"NaN",
    "٣".encode(),
    b"\\ud800",
]
VALUES = [None, True, -1, 1e308, 2**63, "", "Point", "Feature", [], [[]], [None, None], {}, {"": {}}, TIMES, LINE]


def damaged(content, chance):
    if isinstance(content, dict) and chance.random() < 0.7:  # still JSON, with any value in any place
        content = parent = json.loads(as_bytes(content))
        while True:
            key = chance.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
            if chance.random() < 0.25 or not (parent[key] and isinstance(parent[key], dict | list)):
                parent[key] = chance.choice(VALUES)
                return content
            parent = parent[key]
    data = bytearray(as_bytes(content))
    for _ in range(chance.randint(1, 4)):
        start, other = chance.randrange(len(data) + 1), chance.randrange(len(data) + 1)
        if chance.random() < 0.4:  # in place, which leaves a binary format's offsets right
            data[start : start + 1] = chance.randbytes(1)
        else:
            data[start : start + chance.choice([0, 1, 9])] = chance.choice([*PIECES, b"", data[other : other + 30]])
    return bytes(data)


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused_and_its_rows_add_up(read, name):
    assert read(SAMPLES[name], name)[0]
    chance = random.Random(name)
    settings = [{}, {}, {"interval": "5s"}, {"crs": "EPSG:4258"}, {"id": "$file"}, {"time_format": "%d%m%y %H%M"}]
    for _ in range(int(os.environ.get("FUZZ", 40))):
        with suppress(InputError):
            tables = {"timezone": chance.choice(["UTC", "Europe/Lisbon"]), "input": chance.choice(settings)}
            assert read(damaged(SAMPLES[name], chance), name, **tables)[0]
