"""The sink of each kind of file."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from pkgutil import resolve_name

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink, check_suffix
from stream_miner.write.sink import opened

SINKS = {
    ".csv": "csv:CsvSink",
    ".geojson": "geojson:GeoJsonSink",
    ".ndjson": "ndjson:NdjsonSink",
    ".jsonl": "ndjson:NdjsonSink",
    ".parquet": "geoparquet:GeoParquetSink",
    ".gpkg": "geopackage:GeoPackageSink",
}
"""By suffix: a module of this package and its class. They are named, so that only the one in use is imported."""


def file_sink(path: Path, columns: Sequence[str] | None = None) -> FileSink:
    check_suffix(path, list(SINKS))
    sink: type[FileSink] = resolve_name(f"{__package__}.{SINKS[path.suffix.lower()]}")
    return sink(path, columns)


def write_events(events: Iterable[Event], path: Path, columns: Sequence[str] | None = None) -> None:
    """All at once, in the format that the name ends in."""
    sink = file_sink(path, columns)
    with opened([sink]):
        sink.take(events)
