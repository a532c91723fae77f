import io
import json

import numpy as np
import polars as pl
import pytest
import shapely

from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.plan import load_config
from stream_miner.read.logs import read_frame, read_logs
from stream_miner.read.tally import Tally
from tests.read.logs import (
    GEOLIFE,
    GPX,
    LINE,
    MOVING,
    POINT_FEATURES,
    RECORDS,
    ROWS,
    TABLE,
    TIMES,
    collection,
    feature,
    parquet,
    read_paths,
    rows,
    write,
)
from tests.support import real_data, route_config

ONE_OBJECT = [("a", *row[1:]) for row in ROWS]
WKB = pl.Series("geometry", shapely.to_wkb(shapely.points(LINE)).tolist())


@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        json.dumps(RECORDS, indent=2),
        "\n".join(json.dumps(record, indent=2) for record in RECORDS),
        "\ufeff" + TABLE.write_ndjson().replace("\n", "\r\n\r\n"),
        "\n".join(json.dumps([record]) for record in RECORDS),
        json.dumps([{**record, "note": "NaN", "speed": float("nan"), "low": -float("inf")} for record in RECORDS]),
        {"id": "request-1", "links": [{"href": "next"}], "result": {"data": RECORDS}},
        [RECORDS[0], {"vehicle": 7, "timestamp": 1_704_096_010, "latitude": "41.75", "lng": -8.5}],
        TABLE.to_dict(as_series=False),
        {column.name: dict(zip("01", column, strict=True)) for column in TABLE},
        collection(*POINT_FEATURES),
        "".join(f"\x1e{json.dumps(point)}\n" for point in POINT_FEATURES),
        [{**feature("Point", [row["lon"], row["lat"]], time=row["time"]), "id": row["id"]} for row in RECORDS],
    ],
)
@pytest.mark.parametrize("name", ["log.json", "log.jsonl", "log"])
def test_json_in_any_arrangement(read, content, name):
    found, tally = read(content, name)
    assert (found, tally.rejected) == (ROWS, {})


def test_dotted_paths_and_a_wrappers_field(read):
    log = [{"bus": name, "fixes": [{"at": {"xy": [lon, lat]}, "t": time_ms}]} for name, time_ms, lat, lon, _ in ROWS]
    assert read(log, "log.json", input={"id": "bus", "lat": "at.xy.1", "lon": "at.xy.0"})[0] == ROWS


def test_bad_lines_spoil_no_others(read):
    wide = json.dumps({str(number): 1 for number in range(1001)})
    bad = [b"{bad", b"null", b"\xff\xfe", b"1,2", b"[" * 5000 + b"]" * 5000, wide.encode(), b" " * (17 << 20) + b"1"]
    found, tally = read(b"\n".join([*bad, TABLE.write_ndjson().encode()]), "log.ndjson")
    assert (found, tally.rejected) == (ROWS, {Reason.malformed: 5, Reason.too_large: 2})


@pytest.mark.parametrize(
    "line",
    [
        feature("LineString", LINE, id="a", coordTimes=TIMES, time=TIMES[1]),
        feature("LineString", LINE, id="a", coordinateProperties={"times": TIMES}),
        feature("LineString", LINE, datetimes=TIMES),
        feature("LineString", [[lon, lat, 0, time_ms] for _, time_ms, lat, lon, _ in ROWS], vehicle="a"),
        feature("MultiLineString", [LINE[:1], LINE[1:]], id="a", times=[TIMES[:1], TIMES[1:]]),
        MOVING,
        {**MOVING, "temporalGeometry": {"type": "MovingGeometryCollection", "prisms": [MOVING["temporalGeometry"]]}},
    ],
)
def test_lines_with_times(read, line):
    assert read(line, "a.geojson")[0] == ONE_OBJECT
    found, tally = read(collection(line, feature("LineString", LINE, times=TIMES[:1])), "a.geojson")
    assert (found, tally.rejected) == (ONE_OBJECT, {Reason.malformed: 1})


def test_a_moving_features_properties_change_with_it(tmp_path):
    changing = [{"datetimes": TIMES, "class": {"type": "Measure", "values": [2.0, 3.0]}}]
    write(tmp_path, {"a.json": {**MOVING, "temporalProperties": changing}})
    assert read_logs([tmp_path], route_config(split_by="class"), Tally()).attributes["class"].tolist() == ["2", "3"]


def test_lines_with_no_clock_need_an_interval(read):
    with pytest.raises(InputError, match=r"set `input.interval`"):
        read(collection(feature("LineString", LINE)), "a.geojson")
    found, _ = read(collection(feature("LineString", LINE)), "a.geojson", input={"interval": "10s"})
    assert found[1][1] - found[0][1] == 10_000


def test_a_files_own_crs(read):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::32629"}}
    found, _ = read(collection(feature("Point", [500_000, 4_649_776.22], id=1, time=1), crs=crs), "a.geojson")
    assert found[0][2:4] == pytest.approx((42, -9))


@pytest.mark.parametrize("encoding", ["WKB", "geoarrow"])
@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3763"])
def test_geoparquet(read, encoding, crs):
    geopandas = pytest.importorskip("geopandas")
    table = geopandas.GeoDataFrame(TABLE["id", "time"].to_pandas(), geometry=shapely.points(LINE), crs=4326)
    table.to_crs(crs).rename_geometry("where").to_parquet(file := io.BytesIO(), geometry_encoding=encoding)
    found, _ = read(file.getvalue(), "log.parquet")
    assert [row[:2] for row in found] == [row[:2] for row in ROWS]
    assert np.allclose([row[2:4] for row in found], [row[2:4] for row in ROWS], rtol=0, atol=1e-8)


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        TABLE.cast(pl.String).cast(pl.Categorical),
        TABLE.cast({"id": pl.Binary, "lat": pl.Float32, "lon": pl.Decimal(9, 6)}),
        TABLE.with_columns(pl.col("time").str.to_datetime(time_unit="ns", time_zone="Asia/Tokyo")),
        TABLE.with_columns(date=pl.date(2024, 1, 1), time=pl.time(8, 0, pl.int_range(2) * 10)),
        TABLE.drop("lat", "lon").with_columns(WKB),
        TABLE.with_columns(WKB, lat=1, lon=1),
    ],
)
def test_a_typed_table_in_memory_or_in_parquet(read, table):
    assert rows(read_frame(table, load_config(), Tally())) == read(parquet(table), "log")[0] == ROWS


def test_a_geometry_that_is_not_a_point_has_no_position():
    others = [None, b"junk", shapely.LineString(LINE).wkb, shapely.Point().wkb]
    table = pl.DataFrame({"id": "a", "time": range(5), "geometry": [WKB[0], *others]})
    assert len(read_frame(table, load_config(), tally := Tally())) == 1
    assert tally.rejected == {Reason.bad_position: 4}


def test_gpx_tracks_are_objects_named_after_their_files(tmp_path):
    write(tmp_path, {"one/ride.gpx": GPX, "two/ride.gpx": GPX})
    found, _ = read_paths(tmp_path / "one", timezone="Asia/Tokyo")
    assert found == [("ride", *ROWS[0][1:4], "1"), ("ride", *ROWS[1][1:4], "2")]
    assert read_paths(tmp_path)[1].objects == 2
    twice = GPX.replace("</gpx>", GPX[GPX.index("<trk>") :])
    assert {row[0] for row in read_paths(write(tmp_path, {"b.gpx": twice}) / "b.gpx")[0]} == {"b", "b/2"}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ('<!DOCTYPE gpx [<!ENTITY a "aaaa"><!ENTITY b "&a;&a;">]><gpx>&b;</gpx>', "a.gpx", "DOCTYPE"),
        ("<gpx>" + "<a>" * 200, "a.gpx", "nested over 100 deep"),
        ('<gpx a="' + "a" * (18 << 20), "a.gpx", "longer than 16 MiB"),
        (GPX[:-20], "a.gpx", "not valid XML"),
        ('<gpx><wpt lat="1" lon="1"/></gpx>', "a.gpx", "no track points"),
        ('<?xml version="1.0"?><kml/>', "a.kml", "not GPX"),
        (json.dumps(RECORDS, indent=1)[:-9], "a.json", "line 12 is not valid JSON"),
        ("[" * 100_000, "a.json", "not valid JSON"),
        ("[" + "[]," * 10_000_001, "a.json", "20,000,000 values"),
        ([{**RECORDS[0], str(number): 1} for number in range(1001)], "a.json", "more than 1,000 different fields"),
        ([{**RECORDS[0], "lat": 116.4, "lon": 39.9}], "a.json", "look swapped"),
        ([{**RECORDS[0], "time": "03/04/2024 08:00"}], "a.json", "input.time_format"),
        (collection(*POINT_FEATURES, crs={"properties": {"name": "mine"}}), "a.json", "set `input.crs`"),
        (parquet(TABLE, metadata={"geo": "{}"}), "a.parquet", "GeoParquet metadata"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_unusable_file_gets_its_cause(read, content, name, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        read(content, name)


def test_the_porto_layout(read):
    header = "TRIP_ID,TAXI_ID,TIMESTAMP,POLYLINE\n"
    text = header + 't1,9,1000,"[[-8.5,41.5], [-8.25,41.25]]"\nt2,9,2000,[]\nt3,9,3000,"[[1,"\n'
    found, tally = read(text)
    assert found == [("9", 1_000_000, 41.5, -8.5, "t1"), ("9", 1_015_000, 41.25, -8.25, "t1")]
    assert tally.rejected == {Reason.empty_trip: 1, Reason.malformed: 1}
    table = pl.DataFrame(
        {"TRIP_ID": "t1", "TAXI_ID": 9, "TIMESTAMP": 1000, "POLYLINE": [[[-8.5, 41.5], [-8.25, 41.25]]]}
    )
    assert read(parquet(table), "log.parquet")[0] == found


def test_the_tdrive_layout(tmp_path):
    files = {"1.txt": "1,2008-02-04 00:05:13,116.5,39.75\r\n", "2.txt": "", "3.txt": "3,2008-02-04 00:05:13,0.0,0.0"}
    found, tally = read_paths(write(tmp_path, files), timezone="Asia/Shanghai")
    assert found == [("1", 1_202_054_713_000, 39.75, 116.5, "")]
    assert "3.txt line 1" in tally.explain(Reason.bad_position)


def test_the_geolife_layout(tmp_path):
    write(
        tmp_path, {"Data/010/Trajectory/20240101.plt": GEOLIFE, "Data/010/labels.txt": "Start Time\tEnd Time\tMode\n"}
    )
    assert read_paths(tmp_path, timezone="Asia/Shanghai")[0] == [("010", *row[1:4], "20240101") for row in ROWS]


@pytest.mark.parametrize(
    "text",
    [
        "MMSI,BaseDateTime,LAT,LON\n{},2024-04-03T08:00:00,{}\n",
        "MMSI,# Timestamp,Latitude,Longitude,Type of mobile\n{},03/04/2024 08:00:00,{},Class A\n",
    ],
)
def test_the_ais_layouts_are_in_utc(read, text):
    header, row = text.splitlines()
    lines = [header, row.format(2190064, "55.5,11"), row.format(2190064, "91,181"), row.format("000000000", "55.5,11")]
    found, tally = read("\n".join(lines), timezone="America/New_York")
    assert found == [("2190064", 1_712_131_200_000, 55.5, 11, "")]
    assert tally.rejected == {Reason.bad_position: 1, Reason.bad_id: 1}


@pytest.mark.parametrize(
    ("name", "accepted", "objects"),
    [
        ("formats/ais_nmea_dma.txt", 2965, 1390),
        ("formats/bus304_limerick.gpx", 2144, 1),
        ("formats/danish_aisdk_2018-06-01_head.csv", 128, 126),
        ("formats/geolife.plt", 165, 1),
        ("formats/gtfs_rt_halifax.pb", 291, 291),
        ("formats/hfp-sample-vp.json", 1, 1),
        ("formats/mf_json_movingpoint.json", 59, 1),
        ("formats/owntracks.rec", 23, 1),
        ("formats/traccar_forward.json", 1, 1),
        ("gotrack", 18_107, 163),
        ("ny-harbor/NYHarbor_2020_06_30_first_hour.csv.gz", 8689, 295),
        ("ny-harbor/NYHarbor_2020_12_first_week.csv.gz", 172_679, 140),
        ("paper", 57, 8),
        ("porto", 374_163, 404),
        ("tdrive", 3_007_949, 9980),
        ("trucks", 114_590, 276),
    ],
)
def test_every_real_log_reads_and_its_rows_add_up(name, accepted, objects):
    settings = {"columns": ["id", "index", "lon", "lat"], "interval": "30s"} if name == "trucks" else {}
    points = read_logs([real_data(name)], load_config({"input": settings}), tally := Tally())
    assert (len(points), tally.objects) == (accepted, objects)
    assert tally.rows == accepted + tally.rejected.total()


def test_a_file_of_live_messages(read):
    line = json.dumps({"_type": "location", "topic": "owntracks/a/b", "tst": 1_704_096_000, "lat": 41.5, "lon": -8.25})
    found, tally = read(f"{line}\n{{bad\n", "log.ndjson")
    assert found == [("owntracks/a/b", *ROWS[0][1:])]
    assert "log.ndjson line 2" in tally.explain(Reason.malformed)
    with pytest.raises(InputError, match="no point has the attribute 'fleet'"):
        read(line, "log.ndjson", miners={"m": {"kind": "route", "split_by": "fleet"}})
