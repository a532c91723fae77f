"""Points as a table with the standard names, and as a log file."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import polars as pl

from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn
from stream_miner.write.files import replacing
from stream_miner.write.ndjson import NDJSON_SUFFIXES

LOG_SUFFIXES = (".csv", ".parquet", *NDJSON_SUFFIXES)


def write_log(batches: Iterable[Points], path: Path) -> None:
    """A batch at a time, so that a log may be larger than memory. There must be at least one."""
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet(map(_table, batches), file)
            return
        for number, table in enumerate(map(text_table, batches)):
            if suffix == ".csv":
                table.write_csv(file, include_header=not number)
            else:
                table.write_ndjson(file)


def text_table(points: Points) -> pl.DataFrame:
    """With times in RFC 3339. Many rows share one, and each is spelled once."""
    table = _table(points)
    spelled = table["time"].rle().struct.field("value").dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
    return table.with_columns(time=spelled.gather(table["time"].rle_id()))


def _table(points: Points) -> pl.DataFrame:
    """A missing value is null. A trip or an attribute that no point has gets no column."""
    columns = {
        "id": _series(points.id),
        "time": pl.Series(points.time_ms).cast(pl.Datetime("ms", "UTC")),
        "lat": pl.Series(points.lat, nan_to_null=True),
        "lon": pl.Series(points.lon, nan_to_null=True),
    }
    for name, column in {**points.attributes, "trip": points.trip}.items():
        if not column.is_blank.all():
            columns.setdefault(name, _series(column))
    return pl.DataFrame(columns)


def _series(column: TextColumn) -> pl.Series:
    column = column.compact() if len(column.values) > len(column) else column
    return pl.Series(column.values.tolist(), dtype=pl.String).replace("", None).gather(column.codes)


def _write_parquet(tables: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    arrows = (table.to_arrow() for table in tables)
    first = next(arrows)
    with ParquetWriter(file, first.schema, compression="zstd") as writer:
        for table in chain([first], arrows):
            writer.write_table(table)
