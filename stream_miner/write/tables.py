"""Features as columns and shapes, for the formats that are tables."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import numpy as np
import orjson
import pyarrow as pa
import shapely

from stream_miner.miners.schema import columns_of
from stream_miner.model.events import Event

_LEADING = ("id", "miner", "kind", "split", "support")
"""Every file of patterns starts with these columns, even one with no rows."""
_TIMES_OF_STOPS = ("ts", "tf")
_ARROW_TYPES = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_()}


class Table:
    def __init__(self, features: list[Event], names: Sequence[str] | None) -> None:
        """Without `names` the features are events, and get a column for `id` and for each property that any has."""
        rows = [feature["properties"] for feature in features]
        self._known = columns_of(row["kind"] for row in rows if names is None)
        if names is None:
            rows = [{"id": event["id"], **event["properties"]} for event in features]
            present = dict.fromkeys(name for row in rows for name in row)
            leading = [name for name in self._known.leading if name in present]
            names = list(dict.fromkeys([*_LEADING, *leading, *present]))
        self.columns = {name: [row.get(name) for row in rows] for name in names}
        texts = [feature["geometry"] and orjson.dumps(feature["geometry"]) for feature in features]
        self.shapes = shapely.from_geojson(np.array(texts, object))
        self.geometry_types = sorted({shape.geom_type for shape in self.shapes if shape is not None})

    def arrow(self, *, lists: bool) -> Any:
        """With a column `geometry` of WKB. Without `lists`, a list is JSON text."""
        arrays = {name: self._array(name, values, lists) for name, values in self.columns.items()}
        return pa.table({**arrays, "geometry": pa.array(shapely.to_wkb(self.shapes), pa.binary())})

    def _array(self, name: str, values: list[Any], lists: bool) -> Any:
        if name in self._known.times or name in _TIMES_OF_STOPS:
            return pa.array([value and datetime.fromisoformat(value) for value in values], pa.timestamp("ms", "UTC"))
        # Objects have no one Arrow type: a tile's features differ in name and type from miner to miner.
        array = pa.array(values if lists and name not in self._known.nested else list(map(flat, values)))
        if not pa.types.is_null(array.type):
            return array
        json_type = "integer" if name == "support" else self._known.nullable.get(name, "string")
        return array.cast(_ARROW_TYPES.get(json_type, pa.string()))


def flat(value: Any) -> Any:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value
