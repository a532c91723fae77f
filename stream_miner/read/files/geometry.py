"""Positions held in one column, as WKB, WKT or GeoArrow points; and positions in another CRS."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from stream_miner.arrays import Floats
from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError
from stream_miner.read.files.rows import Layout
from stream_miner.read.names import candidates, plain

GEOMETRY_NAMES = {"lat": "geometry's y", "lon": "geometry's x"}

_USUAL = ("geometry", "geom", "thegeom", "wkt", "wkbgeometry")
_WKT_POINT = r"(?i)^\s*(?:SRID=\d+;)?\s*POINT\s*Z?M?\s*\(\s*(?<x>[^\s)]+)\s+(?<y>[^\s)]+)"
_LONGEST_WKB_POINT = 41  # with four coordinates and an SRID. Anything longer is not given to the parser


def geometry_column(schema: Mapping[str, pl.DataType], settings: InputSettings) -> str | None:
    """A binary geometry is the position unless `[input]` names others. Text is, if nothing else could be."""
    for name, dtype in schema.items():
        if plain(name) in _USUAL and not settings.lat and (dtype == pl.Binary or not candidates(schema, "lat")):
            return name
    return None


def with_geometry(layout: Layout, column: str) -> Layout:
    return replace(layout, names={**layout.names, **GEOMETRY_NAMES}, expand=partial(_split, column=column))


def _split(table: pl.DataFrame, column: str) -> pl.DataFrame:
    """Whatever is not a point has no position."""
    values = table[column]
    if values.dtype == pl.Binary:
        import shapely

        short = values.set((values.bin.size() > _LONGEST_WKB_POINT).fill_null(False), None)
        points = shapely.from_wkb(short.to_numpy(), on_invalid="ignore")
        points[shapely.is_empty(points)] = None
        x, y = pl.Series(shapely.get_x(points)), pl.Series(shapely.get_y(points))
    else:
        if values.dtype == pl.String:
            values = values.str.extract_groups(_WKT_POINT)
        if not (isinstance(values.dtype, pl.Struct) and {"x", "y"} <= set(values.struct.fields)):
            raise InputError(f"{column!r} does not hold points as WKB or WKT")
        x, y = values.struct["x"], values.struct["y"]
    return table.drop(column).with_columns(x.alias(GEOMETRY_NAMES["lon"]), y.alias(GEOMETRY_NAMES["lat"]))


class Projection:
    """From some CRS to degrees on WGS 84. The columns say which axis is which, whatever order the CRS declares."""

    def __init__(self, crs: Any) -> None:
        from pyproj import CRS, Transformer
        from pyproj.exceptions import ProjError

        try:
            source = CRS(crs)
            self._transformer = Transformer.from_crs(source, "EPSG:4326", always_xy=True)
        except ProjError, TypeError, ValueError:
            raise InputError(f"cannot convert from the CRS {str(crs)[:80]!r}; set `input.crs`") from None
        self.name: str = source.name
        self.projected: bool = source.is_projected

    def to_degrees(self, y: Floats, x: Floats) -> tuple[Floats, Floats]:
        """(0, 0) is no position in any CRS."""
        lon, lat = self._transformer.transform(np.where((x == 0) & (y == 0), np.nan, x), y)
        return np.atleast_1d(lat), np.atleast_1d(lon)
