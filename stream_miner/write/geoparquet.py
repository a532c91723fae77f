"""GeoParquet."""

from typing import Any

import orjson
import pyarrow.parquet
import shapely

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink
from stream_miner.write.tables import Table


class GeoParquetSink(FileSink):
    def write(self, features: list[Event]) -> None:
        table = Table(features, self.columns)
        # With no `crs`, GeoParquet means longitude and latitude in WGS 84.
        column: dict[str, Any] = {"encoding": "WKB", "geometry_types": table.geometry_types}
        if table.geometry_types:
            column["bbox"] = shapely.total_bounds(table.shapes).tolist()
        geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": column}}
        arrow = table.arrow(lists=True).replace_schema_metadata({"geo": orjson.dumps(geo)})
        with self.partial.open("wb") as file:
            pyarrow.parquet.write_table(arrow, file)
