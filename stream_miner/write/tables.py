"""Features as tables for a GIS: GeoParquet, GeoPackage, and CSV with a WKT column."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import shapely

from stream_miner.errors import InputError
from stream_miner.model.events import TIME_PROPERTIES, Event
from stream_miner.write.files import replacing, replacing_path, write_csv

_LEADING = ("id", "miner", "kind", "split", "support")
"""Every file of patterns starts with these columns, even one with no rows."""
_OF_ROUTES = ("rank", "branch_of", "peak_support", "peak_range")
"""These come next if there are routes."""
_TIMES = {*TIME_PROPERTIES, "ts", "tf"}
_TYPES_OF_EMPTY = {"support": pa.int64(), "rank": pa.int64(), "speed_kmh": pa.float64()}
"""Any other column with no value is text."""


def write_patterns(events: Iterable[Event], path: Path) -> None:
    """A row for each event, with every property that any of them has. A GeoPackage gets a layer for each miner."""
    features = [{**event, "properties": {"id": event["id"], **event["properties"]}} for event in events]
    if path.suffix.lower() == ".gpkg" and features:
        layers: dict[str, list[Event]] = {}
        for feature in features:
            layers.setdefault(feature["properties"]["miner"], []).append(feature)
        _write_geopackage({name: (own, _columns(own)) for name, own in layers.items()}, path)
    else:
        write_table(features, _columns(features), path)


def write_table(features: list[Event], columns: list[str], path: Path) -> None:
    suffix = path.suffix.lower()
    if suffix == ".gpkg":
        _write_geopackage({path.stem: (features, columns)}, path)
    elif suffix == ".parquet":
        _write_geoparquet(features, columns, path)
    else:
        shapes = shapely.to_wkt(_shapes(features), rounding_precision=-1)
        rows = (
            [*(_flat(feature["properties"].get(name)) for name in columns), shape]
            for feature, shape in zip(features, shapes, strict=True)
        )
        with replacing(path) as file:
            write_csv([*columns, "WKT"], rows, file)


def refuse_other_layers(path: Path) -> None:
    """A GeoPackage is replaced whole, and people keep their own layers in one."""
    import pyogrio

    with suppress(pyogrio.errors.DataSourceError):
        for name, _ in pyogrio.list_layers(path):
            if "split" not in pyogrio.read_info(path, layer=name)["fields"]:  # which every export has
                raise InputError(
                    f"{path}: it has a layer of your own, {name!r}, that would be lost; choose another name"
                )


def _write_geoparquet(features: list[Event], columns: list[str], path: Path) -> None:
    import pyarrow.parquet

    shapes = _shapes(features)
    # With no `crs`, GeoParquet means longitude and latitude in WGS 84.
    column: dict[str, Any] = {"encoding": "WKB", "geometry_types": _types(shapes)}
    if column["geometry_types"]:
        column["bbox"] = shapely.total_bounds(shapes).tolist()
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
    table = _table(features, columns, shapes, lists=True).replace_schema_metadata({"geo": orjson.dumps(geo)})
    with replacing(path) as file:
        pyarrow.parquet.write_table(table, file)


def _write_geopackage(layers: dict[str, tuple[list[Event], list[str]]], path: Path) -> None:
    import pyogrio

    taken: set[str] = set()
    with replacing_path(path) as partial:
        for name, (features, columns) in layers.items():
            # SQLite ignores letter case, and keeps some prefixes for itself.
            while name.lower() in taken or name.lower().startswith(("gpkg", "sqlite_", "rtree_")):
                name = f"_{name}"
            taken.add(name.lower())
            try:
                _write_layer(name, features, columns, partial)
                # GDAL builds the index as it closes the file, and says nothing if that fails.
                is_whole = pyogrio.read_info(partial, layer=name)["capabilities"]["fast_spatial_filter"]
            except pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError:
                is_whole = False
            if not is_whole:  # GDAL's message is the SQL that failed, often a later statement than the cause
                raise OSError("No space left on device, or the device has failed")


def _write_layer(name: str, features: list[Event], columns: list[str], path: Path) -> None:
    import pyogrio

    shapes = _shapes(features)
    types = _types(shapes)
    pyogrio.write_arrow(
        _table(features, columns, shapes, lists=False),
        path,
        layer=name,
        driver="GPKG",
        geometry_name="geometry",
        geometry_type=types[0] if len(types) == 1 else "Unknown",
        crs="EPSG:4326",
        dataset_options={"VERSION": "1.2"},  # an older GDAL warns about the default, 1.4
    )


def _columns(features: list[Event]) -> list[str]:
    names = dict.fromkeys(name for feature in features for name in feature["properties"])
    return list(dict.fromkeys([*_LEADING, *(name for name in _OF_ROUTES if name in names), *names]))


def _shapes(features: list[Event]) -> Any:
    texts = [feature["geometry"] and orjson.dumps(feature["geometry"]) for feature in features]
    return shapely.from_geojson(np.array(texts, object))


def _types(shapes: Any) -> list[str]:
    return sorted({shape.geom_type for shape in shapes if shape is not None})


def _table(features: list[Event], columns: list[str], shapes: Any, *, lists: bool) -> Any:
    arrays = {name: _array(name, [feature["properties"].get(name) for feature in features], lists) for name in columns}
    return pa.table({**arrays, "geometry": pa.array(shapely.to_wkb(shapes), pa.binary())})


def _array(name: str, values: list[Any], lists: bool) -> Any:
    if name in _TIMES:
        return pa.array([value and datetime.fromisoformat(value) for value in values], pa.timestamp("ms", "UTC"))
    # A tile's features differ in name and type from miner to miner, so tiles have no one Arrow type.
    array = pa.array(values if lists and name != "tiles" else list(map(_flat, values)))
    return array.cast(_TYPES_OF_EMPTY.get(name, pa.string())) if pa.types.is_null(array.type) else array


def _flat(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value
