"""Parquet and GeoParquet, a few million rows at a time."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import orjson
import polars as pl

from stream_miner.errors import InputError
from stream_miner.read.files.geometry import with_geometry
from stream_miner.read.files.layouts import layout_of
from stream_miner.read.files.rows import Layout, Reading, Rows, numbered_rows
from stream_miner.read.files.sources import Source
from stream_miner.read.files.streams import seekable

CELLS_A_TABLE = 12 << 20


def read_parquet(source: Source, reading: Reading) -> Iterator[Rows]:
    import pyarrow
    import pyarrow.parquet

    try:
        with seekable(source.file) as whole:
            file = pyarrow.parquet.ParquetFile(whole, arrow_extensions_enabled=False)
            layout = _layout(file, reading)
            needed, first = reading.needed(file.schema_arrow.names, layout), 1
            for batch in _batches(file, needed):
                batch.validate(full=True)  # polars trusts text to be UTF-8
                yield numbered_rows(source.name, _table(batch), layout, first)
                first += len(batch)
    except pyarrow.ArrowException as error:
        raise OSError(str(error)) from None


def _batches(file: Any, columns: list[str]) -> Iterator[Any]:
    """Whole row groups are read twice as fast as batches of a given size, which are kept for the oversized ones."""
    limit, rows = CELLS_A_TABLE // max(len(columns), 4), 0
    groups: list[int] = []
    for group in range(file.num_row_groups):
        size = file.metadata.row_group(group).num_rows
        if groups and rows + size > limit:
            yield file.read_row_groups(groups, columns)
            groups, rows = [], 0
        if size > limit:
            yield from file.iter_batches(limit, [group], columns)
        else:
            groups, rows = [*groups, group], rows + size
    if groups:
        yield file.read_row_groups(groups, columns)


def _table(batch: Any) -> pl.DataFrame:
    """Column by column, which drops the metadata that marks a geometry as an extension type."""
    columns = zip(batch.schema.names, batch.columns, strict=True)
    return pl.DataFrame([pl.Series(name, column) for name, column in columns])


def _layout(file: Any, reading: Reading) -> Layout:
    schema = file.schema_arrow
    kinds = {field.name: pl.Binary() if "binary" in str(field.type) else pl.String() for field in schema}
    layout = layout_of(kinds, "Parquet", reading.settings)
    geo = (file.metadata.metadata or {}).get(b"geo")
    if not geo or reading.settings.lat:
        return layout
    try:
        metadata = orjson.loads(geo)
        column = schema.field(metadata["primary_column"]).name
        crs = metadata["columns"][column].get("crs")
    except ValueError, LookupError, TypeError, AttributeError:
        raise InputError("its GeoParquet metadata is damaged; set `input.lat` and `input.lon`") from None
    return replace(with_geometry(layout, column), format=layout.format.replace("Parquet", "GeoParquet"), crs=crs)
