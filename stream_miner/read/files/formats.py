"""Which reader a file goes to. Its first bytes decide, unless `input.format` does."""

import io
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, get_args

import polars as pl

from stream_miner.config.inputs import FILE_NAME, InputSettings, MessageFormat
from stream_miner.errors import InputError
from stream_miner.read.files.delimited import DelimitedReader
from stream_miner.read.files.gpx import read_gpx
from stream_miner.read.files.json import read_json
from stream_miner.read.files.parquet import read_parquet
from stream_miner.read.files.rows import Reading, Rows
from stream_miner.read.files.sources import NotALogError, Source, blaming, decoded
from stream_miner.read.messages.decoder import Decoded, message_format_of, read_message_file

_READERS = {"parquet": read_parquet, "gpx": read_gpx, "json": read_json}
_BY_SETTING = {"parquet": "parquet", "gpx": "gpx", "ndjson": "json", "geojson": "json", "mf-json": "json"}
_BY_SETTING |= dict.fromkeys(("csv", "tdrive", "geolife"), "csv")
_BY_SUFFIX = dict.fromkeys((".parquet", ".geoparquet", ".pq"), "parquet") | {".gpx": "gpx"}
_BY_SUFFIX |= dict.fromkeys((".json", ".ndjson", ".jsonl", ".geojson", ".geojsonl", ".geojsons"), "json")
_NEVER_MESSAGES = (".csv", ".tsv", ".plt", ".gpx", ".geojson")
_OTHER_FILES = {b"\xd0\xcf\x11\xe0": "a spreadsheet", b"SQLite format": "a database", b"ARROW1": "an Arrow file"}


class Messages(NamedTuple):
    """A batch from a file of live messages, which their own decoder has checked."""

    log: str
    format: str
    decoded: Decoded
    place: Callable[[int], str]


def read_sources(
    sources: Iterable[Source], reading: Reading, skip: Callable[[str, str], None]
) -> Iterator[Rows | Messages]:
    delimited = DelimitedReader(reading)
    for source in sources:
        with blaming(source.name):
            try:
                kind = _kind_of(source, reading.settings)
                if kind == "csv":
                    yield from delimited.read(source)
                    continue
                yield from delimited.flush()
                if kind not in _READERS:
                    for batch, place in read_message_file(source.file, source.name, reading.config):
                        yield Messages(source.name, kind, batch, place)
                    continue
                for rows in _READERS[kind](source, reading):
                    named = [pl.lit(source.label).alias(FILE_NAME)] if reading.uses_file_name else []
                    yield rows._replace(table=rows.table.with_columns(named))
            except NotALogError as error:
                if source.named:
                    raise
                skip(source.name, str(error))
    yield from delimited.flush()


def _kind_of(source: Source, settings: InputSettings) -> str:
    """The name of a reader, or of a message format."""
    head, given = source.head, settings.format or ""
    if not head:
        raise NotALogError("the file is empty")
    if given in _BY_SETTING:
        return _BY_SETTING[given]
    if head.startswith(b"PAR1"):
        return "parquet"
    # One configuration may serve a worker's topic and logs that were exported as tables.
    preset = given if given in get_args(MessageFormat) and source.suffix not in _NEVER_MESSAGES else None
    preset = preset or message_format_of(source.name, head)
    if preset and preset != "json":
        return preset
    for magic, what in _OTHER_FILES.items():
        if head.startswith(magic):
            raise InputError(f"this is {what}; save it as CSV or Parquet")
    start = decoded(io.BytesIO(head), settings.encoding).read(200).lstrip("\x1e \t\r\n")
    if start.startswith(("<?xml", "<gpx", "<!")):
        return "gpx"
    if start.startswith("{") or (start.startswith("[") and start.lstrip("[ \t\r\n")[:1] in ("{", "]", "")):
        return "json"
    return _BY_SUFFIX.get(source.suffix, "csv") if "\0" not in start else "csv"
