"""Which known layout a table has, judging by its columns."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from stream_miner.config.inputs import MAX_COLUMNS, InputSettings
from stream_miner.errors import InputError
from stream_miner.read.files.geometry import geometry_column, with_geometry
from stream_miner.read.files.porto import PORTO, PORTO_COLUMNS
from stream_miner.read.files.rows import Layout
from stream_miner.read.names import find

_KNOWN = {
    "porto": (PORTO_COLUMNS, PORTO),
    "marinecadastre": (("MMSI", "BaseDateTime"), Layout("MarineCadastre AIS", timezone="UTC")),
    "danish-ais": (("MMSI", "Timestamp", "Type of mobile"), Layout("Danish AIS", {}, "UTC", "day-first")),
}


def layout_of(schema: Mapping[str, pl.DataType], container: str, settings: InputSettings) -> Layout:
    """`container` is how the table is stored, such as "Parquet"."""
    if len(schema) > MAX_COLUMNS:
        raise InputError(f"it has {len(schema):,} columns, and the limit is {MAX_COLUMNS:,}")
    for name, (columns, layout) in _KNOWN.items():
        if settings.format == name or all(find(schema, column) for column in columns):
            return replace(layout, format=f"{layout.format} in {container}")
    column = geometry_column(schema, settings)
    return with_geometry(Layout(container), column) if column else Layout(container)
