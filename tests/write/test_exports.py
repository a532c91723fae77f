"""Every format, read back by GDAL."""

import csv
from dataclasses import replace

import orjson
import pyarrow.parquet
import pyogrio
import pytest
import shapely

from stream_miner import to_geopandas
from stream_miner.errors import InputError
from stream_miner.miners.registry import best_first
from stream_miner.read.events import read_events
from stream_miner.write.formats import write_events
from tests.web.scenes import Story, flow, group, line, ranked, route, sequence

FORMULA = '=HYPERLINK("x"), é\n007'


@pytest.fixture
def patterns():
    nowhere = replace(sequence(["hotel", "007", "hotel"], 6, 0), geometry=None)
    spot = group(["007", "8"], {"type": "Point", "coordinates": [-8.6, 41.1]})
    miners = {"together": {"c": group([FORMULA, "bus"], line(0)), "d": spot}, "visits": {"s": nowhere}}
    return best_first(Story()(busy={"a": route(5), "b": route(3, 900)}, flows={"f": flow(["x", "y"], 0)}, **miners))


def read_back(path):
    """Rows by id. The GDAL in pyogrio's wheel has no Parquet driver, so GeoPandas reads that."""
    if path.suffix == ".parquet":
        frames = [pytest.importorskip("geopandas").read_parquet(path)]
    else:
        frames = [pyogrio.read_dataframe(path, layer=name) for name, _ in pyogrio.list_layers(path)]
    assert path.suffix == ".csv" or all(frame.crs.equals("EPSG:4326", ignore_axis_order=True) for frame in frames)
    return {row["id"]: row for frame in frames for row in frame.to_dict("records")}


@pytest.mark.parametrize("suffix", [".geojson", ".ndjson", ".csv", ".parquet", ".gpkg"])
def test_patterns_come_back_whole(patterns, suffix, tmp_path):
    path = tmp_path / f"patterns{suffix}"
    path.write_text("an older result")
    write_events(patterns, path)
    rows = read_back(path)
    assert (list(tmp_path.iterdir()), len(rows)) == ([path], 6)
    for pattern in patterns:
        row, properties = rows[pattern["id"]], pattern["properties"]
        assert row["geometry"] == (pattern["geometry"] and shapely.geometry.shape(pattern["geometry"]))
        assert int(row["support"]) == properties["support"]
        assert str(row["window_end"]).replace("T", " ").replace("Z", "+00:00") == "2024-01-01 08:01:00+00:00"
        for name in properties.keys() & {"members", "places", "segment_support", "tiles"}:
            assert (orjson.loads(row[name]) if isinstance(row[name], str) else list(row[name])) == properties[name]


@pytest.mark.parametrize("suffix", [".geojson", ".csv", ".parquet", ".gpkg"])
def test_no_patterns_make_a_file_that_opens(suffix, tmp_path):
    write_events([], tmp_path / f"none{suffix}")
    assert read_back(tmp_path / f"none{suffix}") == {}


def test_geoparquet_describes_its_geometry_and_keeps_lists(patterns, tmp_path):
    write_events(patterns, tmp_path / "p.parquet")
    schema = pyarrow.parquet.read_schema(tmp_path / "p.parquet")
    column = orjson.loads(schema.metadata[b"geo"])["columns"]["geometry"]
    assert (column["geometry_types"], len(column["bbox"])) == (["LineString", "Point", "Polygon"], 4)
    assert schema.field("members").type.value_type == pyarrow.string()


@pytest.mark.parametrize("standing", [{"rank": 1}, {"branch_of": "gone"}])
def test_columns_of_routes_keep_their_types_when_empty(standing, tmp_path):
    (event,) = best_first(Story()(busy={"a": ranked(route(5), **standing)}))
    event["properties"]["speed_kmh"] = None
    names = ["rank", "branch_of", "speed_kmh"]
    write_events([event], tmp_path / "p.parquet")
    schema = pyarrow.parquet.read_schema(tmp_path / "p.parquet")
    assert schema.names[4:9] == ["support", "rank", "branch_of", "peak_support", "peak_range"]
    assert [str(schema.field(name).type) for name in names] == ["int64", "string", "double"]
    write_events([event], tmp_path / "p.gpkg")
    info = pyogrio.read_info(tmp_path / "p.gpkg")
    assert [dict(zip(info["fields"], info["dtypes"], strict=True))[name] for name in names] == [
        "int64",
        "object",
        "float64",
    ]
    assert list(map(str, to_geopandas([event]).dtypes[names])) == ["Int64", "string", "float64"]


def test_a_geopackage_has_a_layer_for_each_miner_whatever_its_name(patterns, tmp_path):
    for pattern, name in zip(patterns, ["a", "A", "gpkg", "b", "b", "c"], strict=True):
        pattern["properties"]["miner"] = name
    write_events(patterns, tmp_path / "p.gpkg")
    layers = dict(pyogrio.list_layers(tmp_path / "p.gpkg"))
    assert layers == {"a": "LineString", "_A": "LineString", "_gpkg": "Polygon", "b": "Unknown", "c": "Unknown"}


def test_text_from_the_data_is_no_formula_in_a_csv(patterns, tmp_path):
    for pattern in patterns:
        pattern["properties"]["split"] = FORMULA
    write_events(patterns, tmp_path / "p.csv")
    with (tmp_path / "p.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert {row["split"] for row in rows} == {f"'{FORMULA}"}
    assert not any(cell.startswith("=") for row in rows for cell in row.values())


@pytest.mark.parametrize("suffix", [".parquet", ".gpkg"])
def test_other_features_can_be_tables_too(suffix, tmp_path):
    features = [{"geometry": line(0), "properties": {"id": "007", "bin": None, "share": 0.5}}]
    write_events(features, tmp_path / f"cells{suffix}", ["id", "bin", "share"])
    assert read_back(tmp_path / f"cells{suffix}")["007"]["share"] == 0.5


@pytest.mark.parametrize("suffix", [".geojson", ".ndjson"])
def test_events_are_read_back(patterns, suffix, tmp_path):
    write_events(patterns, tmp_path / f"p{suffix}")
    assert list(read_events(tmp_path / f"p{suffix}")) == orjson.loads(orjson.dumps(patterns))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b'"version":1', b'"version":2'),
        (b'"support":5', b'"support":"5"'),
        (b'"segment_support":[5,', b'"segment_support":[null,'),
        (b'"window_end":"2024', b'"window_end":"x'),
        (b'"LineString"', b'"Polygon"'),
        (b'"properties"', b'"other"'),
        (b"}}", b""),
    ],
)
def test_a_damaged_event_is_refused_with_its_line(patterns, old, new, tmp_path):
    good = orjson.dumps(patterns[0])
    (tmp_path / "e.ndjson").write_bytes(good + b"\n\n" + good.replace(old, new))
    with pytest.raises(InputError, match="line 3: not an event"):
        list(read_events(tmp_path / "e.ndjson"))
