import gzip

import numpy as np
import orjson
import polars as pl
import pyogrio
import pytest
import shapely
from pyproj import CRS, Transformer

from stream_miner.config.layers import as_text
from stream_miner.errors import InputError
from stream_miner.plan import load_config

LON, LAT = [-8.61, -8.62], [41.15, 41.16]
IN_METRES = shapely.to_wkb(shapely.points(*Transformer.from_crs(4326, 3763, always_xy=True).transform(LON, LAT)))


def layer(path, **settings):
    (path.parent / "c.toml").write_text(
        f'[layers.places]\npath = "{path.name}"\n' + "".join(f'{key} = "{value}"\n' for key, value in settings.items())
    )
    return load_config(path.parent / "c.toml").resources.layers["places"]


def check(found):
    assert found.ids == ["007", "7"]
    assert shapely.get_coordinates(found.geometries) == pytest.approx(np.column_stack((LON, LAT)), abs=1e-7)


@pytest.mark.parametrize("suffix", [".gpkg", ".shp", ".geojson", ".geojson.gz"])
def test_gdal_formats_in_another_crs(tmp_path, suffix):
    path = tmp_path / f"places{suffix.removesuffix('.gz')}"
    pyogrio.raw.write(path, IN_METRES, [np.array(["007", "7"], object)], ["ID"], geometry_type="Point", crs="EPSG:3763")
    if suffix.endswith(".gz"):
        (tmp_path / f"places{suffix}").write_bytes(gzip.compress(path.read_bytes()))
    check(layer(tmp_path / f"places{suffix}"))


def test_geoparquet(tmp_path):
    geo = {"primary_column": "shape", "columns": {"shape": {"encoding": "WKB", "crs": CRS(3763).to_json_dict()}}}
    table = pl.DataFrame({"id": ["007", "7"], "shape": IN_METRES.tolist()})
    table.write_parquet(tmp_path / "places.parquet", metadata={"geo": orjson.dumps(geo).decode()})
    check(layer(tmp_path / "places.parquet"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("places.csv", "\ufeffID;Latitude;Longitude\r\n007;41,15;-8,61\r\n\r\n7;41,16;-8,62\r\n"),
        ("stops.txt", "stop_id,stop_lat,stop_lon\n007,41.15,-8.61\nnode,,\n7,41.16,-8.62\n"),
    ],
)
def test_tables_with_coordinates(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    check(layer(tmp_path / name))


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        ("id,lat,lon\na,41,-8\na,42,-8\n", {}, "row 2 repeats the id 'a'"),
        ("id,lat,lon\na,41,-8\n", {"id": "code"}, "`id` names 'code'"),
        ("id,lat,lon\na,41,-8\nb,41-8\n", {}, "line 3 has no usable position"),
        ("id,y,x\na,164000,-40000\n", {}, "set `crs`"),
        ("id,name\na,b\n", {}, "one column named lat"),
    ],
)
def test_a_bad_layer_names_the_cause(tmp_path, text, settings, message):
    (tmp_path / "places.csv").write_text(text)
    with pytest.raises(InputError, match=r"layers\.places: places\.csv: ") as caught:
        layer(tmp_path / "places.csv", **settings)
    assert message in str(caught.value)


def test_a_missing_value_spoils_no_other_and_feature_ids_are_kept(tmp_path):
    point = {"type": "Feature", "geometry": {"type": "Point", "coordinates": [1, 2]}}
    features = [
        {**point, "id": 202, "properties": {}},
        {**point, "id": 101, "properties": {"open": True, "osm": 2**53 + 1}},
    ]
    (tmp_path / "p.geojson").write_bytes(orjson.dumps({"type": "FeatureCollection", "features": features}))
    found = layer(tmp_path / "p.geojson")
    rows = zip(found.ids, found.attributes["open"], found.attributes["osm"], strict=True)
    assert sorted(list(map(as_text, row)) for row in rows) == [["101", "true", str(2**53 + 1)], ["202", "", ""]]
