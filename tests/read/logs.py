"""One small log, and ways to save and read it, for the tests of every format."""

import io
import tarfile
import zipfile

import orjson
import polars as pl

from stream_miner.plan import load_config
from stream_miner.read.logs import read_logs
from stream_miner.read.tally import Tally

CLEAN = "id,time,lat,lon\n007,2024-01-01T08:00:00Z,41.5,-8.25\n7,2024-01-01T08:00:10Z,41.75,-8.5\n"
ROWS = [("007", 1_704_096_000_000, 41.5, -8.25, ""), ("7", 1_704_096_010_000, 41.75, -8.5, "")]
TABLE = pl.read_csv(CLEAN.encode(), schema_overrides={"id": pl.String})
RECORDS = TABLE.to_dicts()
TIMES = TABLE["time"].to_list()
LINE = [[-8.25, 41.5], [-8.5, 41.75]]

GPX = """<?xml version="1.0" encoding="UTF-8"?>
<gpx xmlns="http://www.topografix.com/GPX/1/1"><metadata><time>2020-01-01T00:00:00Z</time></metadata>
<wpt lat="1" lon="1"><time>2024-01-01T08:00:00Z</time></wpt>
<trk><name>Ride</name><type>bike</type>
<trkseg><trkpt lat="41.5" lon="-8.25"><ele>5</ele><time>2024-01-01T08:00:00Z</time></trkpt></trkseg>
<trkseg><trkpt lat="41.75" lon="-8.5"><time>2024-01-01T08:00:10</time></trkpt></trkseg>
</trk></gpx>
"""
GEOLIFE = (
    "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255,My Track,0,0,2,8421376\r\n0\r\n"
    "41.5,-8.25,0,10,45292.33,2024-01-01,08:00:00\r\n41.75,-8.5,0,10,45292.33,2024-01-01,08:00:10\r\n"
)


def rows(points):
    return list(
        zip(points.id, points.time_ms.tolist(), points.lat.tolist(), points.lon.tolist(), points.trip, strict=True)
    )


def as_bytes(content):
    if isinstance(content, dict | list):
        return orjson.dumps(content)
    return content.encode() if isinstance(content, str) else content


def read_paths(*paths, **tables):
    """The rows and the tally, which must account for every row."""
    tally = Tally()
    points = read_logs(paths, load_config(tables), tally)
    assert tally.rows == len(points) + tally.rejected.total()
    return rows(points), tally


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(as_bytes(content))
    return folder


def reader(folder):
    return lambda content, name="log.csv", **tables: read_paths(write(folder, {name: content}) / name, **tables)


def feature(kind, coordinates, **properties):
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}


def collection(*features, **members):
    return {"type": "FeatureCollection", **members, "features": features}


POINT_FEATURES = [feature("Point", [row["lon"], row["lat"], 12], id=row["id"], time=row["time"]) for row in RECORDS]
MOVING = {
    "type": "Feature",
    "id": "a",
    "temporalGeometry": {"type": "MovingPoint", "coordinates": LINE, "datetimes": TIMES},
}


def parquet(table, **options):
    table.write_parquet(file := io.BytesIO(), **options)
    return file.getvalue()


def zipped(files):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, as_bytes(content))
    return file.getvalue()


def tarred(files, compression=""):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(as_bytes(content))
            archive.addfile(member, io.BytesIO(as_bytes(content)))
    return file.getvalue()
