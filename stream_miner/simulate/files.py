"""A simulated fleet in files: its points, its places and its ground truth."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from stream_miner.outputs.files import NDJSON_SUFFIXES, replacing, write_geojson
from stream_miner.simulate.truth import Place, Truth
from stream_miner.tracks.points import Points
from stream_miner.tracks.texts import TextColumn

if TYPE_CHECKING:
    import polars as pl

LOG_SUFFIXES = (".csv", ".parquet", *NDJSON_SUFFIXES)


def write_places(places: list[Place], path: Path) -> None:
    with replacing(path) as file:
        write_geojson((place.feature() for place in places), file)


def write_truth(truth: Truth, path: Path) -> None:
    with replacing(path) as file:
        write_geojson(truth.features(), file)


def write_log(batches: Iterable[Points], path: Path) -> None:
    """A batch at a time, so that a log may be larger than memory. There must be at least one."""
    suffix = path.suffix.lower()
    with replacing(path) as file:
        if suffix == ".parquet":
            _write_parquet(map(_table, batches), file)
            return
        for number, table in enumerate(map(_table, batches)):
            if suffix == ".csv":
                _with_text_times(table).write_csv(file, include_header=not number)
            else:
                _with_text_times(table).write_ndjson(file)


def _write_parquet(tables: "Iterable[pl.DataFrame]", file: BinaryIO) -> None:
    from pyarrow.parquet import ParquetWriter

    arrows = (table.to_arrow() for table in tables)
    first = next(arrows)
    with ParquetWriter(file, first.schema, compression="zstd") as writer:
        for table in chain([first], arrows):
            writer.write_table(table)


def _table(points: Points) -> "pl.DataFrame":
    import polars as pl

    def text(column: TextColumn) -> pl.Series:
        return pl.Series(column.values.tolist(), dtype=pl.String).gather(column.codes)

    columns = {
        "id": text(points.id),
        "time": pl.Series(points.time_ms).cast(pl.Datetime("ms", "UTC")),
        "lat": pl.Series(points.lat, nan_to_null=True),
        "lon": pl.Series(points.lon, nan_to_null=True),
        **({"trip": text(points.trip)} if points.trip[0] else {}),
        **{name: text(column) for name, column in points.attributes.items()},
    }
    return pl.DataFrame(columns)


def _with_text_times(table: "pl.DataFrame") -> "pl.DataFrame":
    """Many rows share a time, and each is spelled once."""
    times = table["time"].rle().struct.unnest()
    spelled = times["value"].dt.strftime("%Y-%m-%dT%H:%M:%S%.fZ")
    return table.with_columns(time=spelled.gather(table["time"].rle_id()))
