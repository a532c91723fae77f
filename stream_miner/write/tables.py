"""Features as columns and shapes, for the formats that are tables."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import shapely

from stream_miner.model.events import TIME_PROPERTIES, Event
from stream_miner.model.patterns import Json

_LEADING = ("id", "miner", "kind", "split", "support")
"""Every file of patterns starts with these columns, even one with no rows."""
_OF_ROUTES = ("rank", "branch_of", "peak_support", "peak_range")
"""These come next if there are routes."""
_TIMES = {*TIME_PROPERTIES, "ts", "tf"}
_TYPES_OF_EMPTY = {"support": pa.int64(), "rank": pa.int64(), "speed_kmh": pa.float64()}
"""Any other column with no value is text."""


class Table:
    def __init__(self, features: list[Event], names: Sequence[str] | None) -> None:
        """Without `names` the features are events, and get a column for `id` and for each property that any has."""
        rows = [feature["properties"] for feature in features]
        if names is None:
            rows = [{"id": event["id"], **event["properties"]} for event in features]
            names = _names(rows)
        self.columns = {name: [row.get(name) for row in rows] for name in names}
        texts = [feature["geometry"] and orjson.dumps(feature["geometry"]) for feature in features]
        self.shapes = shapely.from_geojson(np.array(texts, object))
        self.geometry_types = sorted({shape.geom_type for shape in self.shapes if shape is not None})

    def arrow(self, *, lists: bool) -> Any:
        """With a column `geometry` of WKB. Without `lists`, a list is JSON text."""
        arrays = {name: _array(name, values, lists) for name, values in self.columns.items()}
        return pa.table({**arrays, "geometry": pa.array(shapely.to_wkb(self.shapes), pa.binary())})


def _names(rows: list[Json]) -> list[str]:
    names = dict.fromkeys(name for row in rows for name in row)
    return list(dict.fromkeys([*_LEADING, *(name for name in _OF_ROUTES if name in names), *names]))


def _array(name: str, values: list[Any], lists: bool) -> Any:
    if name in _TIMES:
        return pa.array([value and datetime.fromisoformat(value) for value in values], pa.timestamp("ms", "UTC"))
    # A tile's features differ in name and type from miner to miner, so tiles have no one Arrow type.
    array = pa.array(values if lists and name != "tiles" else list(map(flat, values)))
    return array.cast(_TYPES_OF_EMPTY.get(name, pa.string())) if pa.types.is_null(array.type) else array


def flat(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value
