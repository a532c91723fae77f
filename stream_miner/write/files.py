"""Results in files: NDJSON, GeoJSON and CSV here, and GeoParquet and GeoPackage by way of `tables`."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import BinaryIO

import orjson

from stream_miner.errors import InputError
from stream_miner.model.events import Event

NDJSON_SUFFIXES = (".ndjson", ".jsonl")


def write_ndjson(events: Iterable[Event], file: BinaryIO) -> None:
    file.writelines(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events)


def write_geojson(events: Iterable[Event], file: BinaryIO) -> None:
    features = b",\n".join(map(orjson.dumps, events))
    file.write(b'{"type":"FeatureCollection","features":[\n' + features + b"\n]}\n")


def write_csv(header: Iterable[str], rows: Iterable[Iterable[object]], file: BinaryIO) -> None:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    text = io.TextIOWrapper(file, encoding="utf-8", newline="")
    csv.writer(text).writerows(map(_as_cell, row) for row in chain([header], rows))
    text.detach()


def _as_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value


WRITERS = {".geojson": write_geojson, **dict.fromkeys(NDJSON_SUFFIXES, write_ndjson)}
FEATURE_SUFFIXES = (".csv", *WRITERS, ".parquet", ".gpkg")
REPORT_SUFFIX = ".html"


def write_features(features: Iterable[Event], columns: Iterable[str], path: Path) -> None:
    """Features whose properties are plain values in the order of `columns`. A CSV leaves their geometry out."""
    suffix = path.suffix.lower()
    if suffix == ".csv":
        with replacing(path) as file:
            write_csv(columns, (feature["properties"].values() for feature in features), file)
    elif suffix in WRITERS:
        write_events(features, path)
    else:
        from stream_miner.write.tables import write_table

        write_table(list(features), list(columns), path)


def write_events(events: Iterable[Event], path: Path) -> None:
    """In the format that the name ends in. Only NDJSON is written as the events come."""
    if writer := WRITERS.get(path.suffix.lower()):
        with replacing(path) as file:
            writer(events, file)
    else:
        from stream_miner.write.tables import write_patterns

        write_patterns(events, path)


def check_path(path: Path, suffixes: Sequence[str]) -> None:
    """Refuse a file that could not be written, or not without loss."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in one of {', '.join(suffixes)}")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"{path}: name a file in a folder that exists")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"{path}: name a file in a folder that you may write to")
    if path.suffix.lower() == ".gpkg" and path.exists():
        from stream_miner.write.tables import refuse_other_layers

        refuse_other_layers(path)


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    with replacing_path(path) as partial, partial.open("wb") as file:
        yield file


@contextmanager
def replacing_path(path: Path) -> Iterator[Path]:
    """As `replacing`, for a library that opens the file itself and goes by its suffix."""
    partial = path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
    try:
        yield partial
        partial.replace(path)
    except OSError as error:
        # The errors of polars have no `errno`, and end in "(os error 28)".
        cause = os.strerror(error.errno) if error.errno else str(error).partition(" (os error")[0]
        raise OSError(f"{path}: cannot be written: {cause}") from None
    finally:
        partial.unlink(missing_ok=True)
