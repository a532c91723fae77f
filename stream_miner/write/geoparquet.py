"""GeoParquet."""

from collections.abc import Iterable, Sequence
from typing import Any

import orjson
import pyarrow.parquet

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink
from stream_miner.write.tables import Extent, Layer, joined, table_of

_GROUP_ROWS = 100_000


class GeoParquetSink(FileSink):
    def write(self, features: Iterable[Event]) -> None:
        self.write_layers([Layer("", table_of(list(features), self.columns))])

    def write_layers(self, layers: Sequence[Layer]) -> None:
        table = joined([layer.table for layer in layers])
        extent = Extent.of(table)
        # With no `crs`, GeoParquet means longitude and latitude in WGS 84.
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": extent.types}
        if extent.bounds:
            column["bbox"] = extent.bounds
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        with self.partial.open("wb") as file:
            pyarrow.parquet.write_table(table.replace_schema_metadata({"geo": orjson.dumps(geo)}), file, _GROUP_ROWS)
