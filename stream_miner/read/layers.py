"""Map layers: any vector format that GDAL reads, GeoParquet, or a table with coordinates or WKT."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from stream_miner.config.layers import LayerSettings, as_text
from stream_miner.config.resources import Layer
from stream_miner.errors import InputError
from stream_miner.read.files.csv import read_csv
from stream_miner.read.files.rows import LINE
from stream_miner.read.names import column_for, find
from stream_miner.read.table import REASON, numbers

type _Read = tuple[Any, dict[str, list[Any]], Any]
"""Geometries, attributes, and the CRS if the file has one."""


def read_layer(path: Path, settings: LayerSettings, polygons_only: bool) -> Layer:
    if not path.exists():
        raise InputError("no such file")
    suffix = path.suffix.lower()
    try:
        if suffix in (".csv", ".tsv", ".txt"):
            geometries, attributes, crs = _read_table(path)
        elif suffix in (".parquet", ".geoparquet"):
            geometries, attributes, crs = _read_geoparquet(path)
        else:
            geometries, attributes, crs = _read_with_gdal(path, settings.layer)
        geometries = _in_degrees(shapely.force_2d(geometries), settings.crs or crs)
    except (OSError, ProjError, shapely.errors.ShapelyError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot be read: {error}") from None
    ids = _ids(attributes, settings.id, len(geometries))
    broken = ~shapely.is_valid(geometries) & ~shapely.is_missing(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure")
    kept = np.flatnonzero(~shapely.is_missing(geometries) & ~shapely.is_empty(geometries)).tolist()
    if not kept:
        raise InputError("it has no geometry")
    if polygons_only and (shapely.get_dimensions(geometries[kept]) != 2).any():
        raise InputError("a miner's `space` needs a layer of polygons alone")
    columns = {name: [values[row] for row in kept] for name, values in attributes.items()}
    return Layer([ids[row] for row in kept], geometries[kept], columns)


def _position_columns(columns: list[str]) -> tuple[str, str]:
    if (lat := find(columns, "stop_lat")) and (lon := find(columns, "stop_lon")):  # GTFS
        return lat, lon
    try:
        return str(column_for(columns, "lat", None)), str(column_for(columns, "lon", None))
    except InputError:
        raise InputError("a table of places needs one column named lat and one named lon") from None


def _geometry_columns(columns: list[str]) -> tuple[str, ...]:
    """Those of a position, or else the one of WKT."""
    try:
        return _position_columns(columns)
    except InputError as error:
        if wkt := find(columns, "wkt"):
            return (wkt,)
        raise InputError(f"{error}, or one named WKT") from None


def _read_table(path: Path) -> _Read:
    with path.open("rb") as file:
        table = read_csv(file, _geometry_columns)
    names = _geometry_columns(table.columns)
    return _table_of_shapes(table, *names) if len(names) == 1 else _table_of_positions(table, *names)


def _table_of_shapes(table: pl.DataFrame, wkt_name: str) -> _Read:
    texts = table[wkt_name].str.strip_chars().fill_null("").to_numpy()
    geometries = shapely.from_wkt(texts, on_invalid="ignore")
    for row in np.flatnonzero((shapely.is_missing(geometries) & (texts != "")) | (table[REASON].to_numpy() > 0))[:1]:
        raise InputError(f"line {table[LINE][int(row)]} has no usable WKT, or the wrong number of values")
    return geometries, table.drop(LINE, REASON, wkt_name).to_dict(as_series=False), None


def _table_of_positions(table: pl.DataFrame, lat_name: str, lon_name: str) -> _Read:
    lat, lon = numbers(table[lat_name]), numbers(table[lon_name])
    blank = table.select(pl.all_horizontal(pl.col(lat_name, lon_name).str.strip_chars().fill_null("") == ""))
    missing = blank.to_series().to_numpy()
    for row in np.flatnonzero((~np.isfinite(lat + lon) & ~missing) | (table[REASON].to_numpy() > 0))[:1]:
        raise InputError(f"line {table[LINE][int(row)]} has no usable position, or the wrong number of values")
    geometries = shapely.points(lon, lat)
    geometries[missing] = None
    return geometries, table.drop(LINE, REASON).to_dict(as_series=False), None


def _read_geoparquet(path: Path) -> _Read:
    if "geo" not in (metadata := pl.read_parquet_metadata(path)):
        raise InputError("it is Parquet but not GeoParquet")
    geo, table = orjson.loads(metadata["geo"]), pl.read_parquet(path, glob=False)
    name = geo["primary_column"]
    if geo["columns"][name]["encoding"] != "WKB":
        raise InputError("save the GeoParquet with WKB geometry")
    geometries = shapely.from_wkb(np.array(table[name].to_list(), object))
    return geometries, table.drop(name).to_dict(as_series=False), geo["columns"][name].get("crs")


def _read_with_gdal(path: Path, layer: str | None) -> _Read:
    import pyogrio

    source = f"/vsigzip/{path.resolve()}" if path.suffix.lower() == ".gz" else path
    try:
        names = [name for name, _ in pyogrio.list_layers(source)]
        if layer is None and len(names) > 1:
            raise InputError(f"it has several layers; set `layer` to one of {', '.join(names)}")
        read = partial(pyogrio.raw.read, source, layer=layer, datetime_as_string=True)
        with warnings.catch_warnings(action="ignore"):
            meta, fids, geometries, columns = read(return_fids=True)
            attributes = {}
            for name, declared, column in zip(meta["fields"], meta["dtypes"], columns, strict=True):
                values = column.astype(object)
                if column.dtype.kind == "f" and not declared.startswith("float") and (given := ~np.isnan(column)).any():
                    # A missing value has turned flags and whole numbers into floats. Read the others alone.
                    values[given] = read(columns=[name], fids=fids[given], read_geometry=False)[3][0].tolist()
                attributes[str(name)] = values.tolist()
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"cannot be read: {error}") from None
    if geometries is None:
        raise InputError("it has no geometry")
    if not find(attributes, "id"):
        attributes["id"] = fids.tolist()
    return shapely.from_wkb(geometries, on_invalid="fix"), attributes, meta["crs"]


def _in_degrees(geometries: Any, crs: Any) -> Any:
    if crs is not None and not CRS(crs).equals("EPSG:4326", ignore_axis_order=True):
        transformer = Transformer.from_crs(CRS(crs), "EPSG:4326", always_xy=True)
        geometries = shapely.transform(geometries, transformer.transform, interleaved=False)
    if not (np.abs(shapely.get_coordinates(geometries)) <= (180.001, 90.001)).all():
        raise InputError('its coordinates are not longitude and latitude; set `crs`, such as "EPSG:3763"')
    return geometries


def _ids(attributes: dict[str, list[Any]], chosen: str | None, count: int) -> list[str]:
    column = find(attributes, chosen) if chosen else find(attributes, "stop_id") or find(attributes, "id")
    if column is None:
        if chosen:
            raise InputError(f"`id` names {chosen!r}, but the columns are {', '.join(attributes)}")
        return [str(row) for row in range(count)]
    ids = [as_text(value) for value in attributes[column]]
    seen = {""}
    for row, name in enumerate(ids):
        if name in seen:
            problem = f"repeats the id {name!r}" if name else "has no id"
            raise InputError(f"row {row + 1} {problem} in {column!r}; set `id` to a column of distinct values")
        seen.add(name)
    return ids
