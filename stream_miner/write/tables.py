"""Tables: Arrow columns of one type each, and a last column `geometry` of WKB. Features become one, and back."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa
import shapely

from stream_miner.arrays import Records
from stream_miner.miners.schema import columns_of
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json

if TYPE_CHECKING:
    import polars as pl

type Table = Any
"""A `pyarrow.Table`. It may be mapped from a file that is larger than memory, so go through its `batches`."""

TIME = pa.timestamp("ms", "UTC")
ARROW_TYPES = {"integer": pa.int64(), "number": pa.float64(), "boolean": pa.bool_(), "string": pa.string()}
"""By the type's name in JSON Schema."""

_LEADING = ("id", "miner", "kind", "split", "support")
"""Every file of patterns starts with these columns, even one with no rows."""
_TIMES_OF_STOPS = ("ts", "tf")
_BATCH_ROWS = 20_000


class Layer(NamedTuple):
    """Rows that have the same columns. A GeoPackage keeps its layers apart, and the other formats join them."""

    name: str
    table: Table


def table_with(columns: Mapping[str, Any], shapes: Records) -> Table:
    return pa.table({**columns, "geometry": pa.array(shapely.to_wkb(shapes), pa.binary())})


def shapes_of(geometries: Iterable[Json | None]) -> Records:
    shapes: Records = shapely.from_geojson(np.array([each and orjson.dumps(each) for each in geometries], object))
    return shapes


def shapes_in(table: Table) -> Records:
    shapes: Records = shapely.from_wkb(table["geometry"].to_numpy(zero_copy_only=False))
    return shapes


def time_array(times: Iterable[str | None]) -> Any:
    return pa.array([time and datetime.fromisoformat(time) for time in times], TIME)


def table_of(features: Sequence[Event], names: Sequence[str] | None) -> Table:
    """Without `names` the features are events, and get a column for `id` and for each property that any has."""
    rows = [feature["properties"] for feature in features]
    known = columns_of(row["kind"] for row in rows if names is None)
    if names is None:
        rows = [{"id": event["id"], **event["properties"]} for event in features]
        present = dict.fromkeys(name for row in rows for name in row)
        names = list(dict.fromkeys([*_LEADING, *(name for name in known.leading if name in present), *present]))

    def column(name: str) -> Any:
        values = [row.get(name) for row in rows]
        if name in known.times or name in _TIMES_OF_STOPS:
            return time_array(values)
        # Objects have no one Arrow type: a tile's features differ in name and type from miner to miner.
        array = _json_array(values) if name in known.nested else pa.array(values)
        if not pa.types.is_null(array.type):
            return array
        json_type = "integer" if name == "support" else known.nullable.get(name, "string")
        return array.cast(ARROW_TYPES.get(json_type, pa.string()))

    return table_with({name: column(name) for name in names}, shapes_of(each["geometry"] for each in features))


def features_of(table: Table) -> Iterator[Event]:
    for batch in batches(table):
        rows = with_text_times(batch).iter_rows(named=True)
        for properties, text in zip(rows, shapely.to_geojson(shapes_in(batch)), strict=True):
            yield {"type": "Feature", "geometry": text and orjson.loads(text), "properties": properties}


def batches(table: Table) -> Iterator[Table]:
    return (pa.Table.from_batches([batch]) for batch in table.to_batches(_BATCH_ROWS))


def joined(tables: Sequence[Table]) -> Table:
    """One after another. A column that a table lacks is null in its rows."""
    table = pa.concat_tables(tables, promote_options="permissive")
    return table.select(sorted(table.column_names, key="geometry".__eq__))


def with_text_times(table: Table) -> pl.DataFrame:
    """Every column but the geometry, with times spelled as in events."""
    import polars as pl

    frame = pl.DataFrame(table.drop_columns("geometry"))
    return frame.with_columns(pl.col(pl.Datetime).dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ"))


def without_lists(table: Table) -> Table:
    """Each list is JSON text."""
    for number, field in enumerate(table.schema):
        if pa.types.is_nested(field.type):
            texts = [_json_array(chunk.to_pylist()) for chunk in table[number].chunks]
            table = table.set_column(number, field.name, pa.chunked_array(texts, pa.string()))
    return table


def _json_array(values: Iterable[Any]) -> Any:
    return pa.array([None if value is None else orjson.dumps(value).decode() for value in values], pa.string())


class Extent(NamedTuple):
    """What a file says about all its geometry."""

    types: list[str]
    bounds: list[float] | None

    @classmethod
    def of(cls, table: Table) -> Extent:
        types: set[str] = set()
        boxes = []
        for shapes in map(shapes_in, batches(table)):
            if len(shapes := shapes[~shapely.is_missing(shapes)]):
                _, examples = np.unique(shapely.get_type_id(shapes), return_index=True)
                types.update(shape.geom_type for shape in shapes[examples])
                boxes.append(shapely.box(*shapely.total_bounds(shapes)))
        return cls(sorted(types), shapely.total_bounds(boxes).tolist() if boxes else None)
