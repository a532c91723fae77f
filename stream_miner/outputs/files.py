"""Events in files: NDJSON, one a line, or a GeoJSON FeatureCollection."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import orjson

from stream_miner.errors import InputError
from stream_miner.outputs.events import Event

NDJSON_SUFFIXES = (".ndjson", ".jsonl")


def write_ndjson(events: Iterable[Event], file: BinaryIO) -> None:
    file.writelines(orjson.dumps(event, option=orjson.OPT_APPEND_NEWLINE) for event in events)


def write_geojson(events: Iterable[Event], file: BinaryIO) -> None:
    features = b",\n".join(map(orjson.dumps, events))
    file.write(b'{"type":"FeatureCollection","features":[\n' + features + b"\n]}\n")


WRITERS = {".geojson": write_geojson, **dict.fromkeys(NDJSON_SUFFIXES, write_ndjson)}


def check_output(path: Path, suffixes: Iterable[str], inputs: Iterable[Path]) -> None:
    """Refuse a bad `--out` before any work is done."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"--out {path}: the name must end in one of {', '.join(suffixes)}")
    if not path.parent.is_dir() or path.is_dir():
        raise InputError(f"--out {path}: name a file in a folder that exists")
    if any(path.resolve() == source.resolve() for source in inputs):
        raise InputError(f"--out {path}: this is one of the logs; choose another name")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
