"""Paths to streams of bytes: files, folders, globs, standard input, compression and archives.

An archive's members are read as streams. Their names are only ever labels, never paths.
"""

import glob
import io
import lzma
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from compression import zstd
from contextlib import contextmanager
from pathlib import Path, PurePath
from typing import IO, NamedTuple

import polars as pl

from stream_miner.errors import InputError
from stream_miner.read.files.streams import HEAD_BYTES, CountedFile, Rejoined, decompressed, is_on_disk, members

type Progress = Callable[[int, int], None]
"""Called with the bytes read and the bytes in all, both as stored."""

MAX_WRAPPINGS = 4
STANDARD_INPUT = Path("-")

_WRAPPER_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".tar", ".tgz", ".tbz2", ".txz", ".zip")
_LOG_SUFFIXES = (
    *("", ".csv", ".tsv", ".tab", ".psv", ".txt", ".dat", ".log", ".plt", ".parquet", ".pq", ".geoparquet", ".gpx"),
    *(".json", ".ndjson", ".jsonl", ".geojson", ".geojsonl", ".geojsons", ".mfjson", ".rec", ".pb", ".nmea", ".ais"),
)
_UNREADABLE = (
    *(OSError, EOFError, UnicodeError, zlib.error, lzma.LZMAError, zstd.ZstdError),
    *(tarfile.TarError, zipfile.BadZipFile),
    *(pl.exceptions.PolarsError, pl.exceptions.PanicException),
)


class NotALogError(InputError):
    """A file with no positions in it. One that was merely found in a folder or an archive is passed over."""


class _PlacedError(InputError):
    """It names its file already."""


class Source(NamedTuple):
    name: str
    label: str
    """The name without its folder and suffixes, unless an earlier file has that."""
    suffix: str
    """In lower case, and under any compression."""
    head: bytes
    """The first `HEAD_BYTES` of `file`, which is still at its start."""
    file: IO[bytes]
    named: bool
    """Whether the user asked for this very file."""

    def text(self, encoding: str) -> IO[str]:
        return decoded(self.file, encoding)


def decoded(file: IO[bytes], encoding: str) -> IO[str]:
    return io.TextIOWrapper(file, encoding=encoding, errors="backslashreplace")


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Whatever is wrong with a file becomes an `InputError` that names it."""
    try:
        yield
    except _PlacedError:
        raise
    except InputError as error:
        raise _PlacedError(f"{name}: {error}") from None
    except _UNREADABLE as error:
        cause = str(getattr(error, "strerror", None) or error).partition("\n")[0][:300]
        raise _PlacedError(f"{name}: cannot be read: {cause}") from None


def log_files(paths: Iterable[Path]) -> list[Path]:
    """Each file once, with folders and globs expanded."""
    return list(_expand(paths, lambda name, why: None))


def _expand(paths: Iterable[Path], skip: Callable[[str, str], None]) -> dict[Path, bool]:
    """Also whether each file was named, rather than found in a folder."""
    files: dict[Path, tuple[Path, bool]] = {}
    for path in map(Path, paths):
        with blaming(str(path)):
            matches = [path]
            if not path.exists() and glob.escape(str(path)) != str(path):
                matches = sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207, it may be absolute
                if not matches:
                    raise InputError("no file matches this pattern")
            for match in matches:
                if match == STANDARD_INPUT or not match.is_dir():
                    files.setdefault(match.absolute() if match.is_fifo() else match.resolve(), (match, True))
                    continue
                for file in sorted(filter(Path.is_file, match.rglob("*"))):
                    if _may_be_log(str(file), file.relative_to(match), skip):
                        files.setdefault(file.resolve(), (file, False))
    return dict(files.values())


def _may_be_log(name: str, inside: PurePath, skip: Callable[[str, str], None]) -> bool:
    if any(part.startswith((".", "__MACOSX")) and part != ".." for part in inside.parts):
        return False
    suffix = _split_name(inside.name)[1]
    if suffix in _LOG_SUFFIXES or suffix[1:].isdecimal():  # a rotated log ends in a number
        return True
    skip(name, f"{suffix} is not a log's suffix")
    return False


def _split_name(name: str) -> tuple[str, str]:
    """
    >>> _split_name("logs/Bus.7.CSV.gz")
    ('Bus.7', '.csv')
    """
    path = PurePath(name)
    while path.suffix.lower() in _WRAPPER_SUFFIXES:
        path = PurePath(path.stem)
    return path.stem, path.suffix.lower()


class Sources:
    """Each stream must be read before the next is asked for."""

    def __init__(self, paths: Iterable[Path], skip: Callable[[str, str], None], progress: Progress | None) -> None:
        self._files, self._skip, self._progress = _expand(paths, skip), skip, progress
        self._sizes = {path: path.stat().st_size if path.is_file() else 0 for path in self._files}
        self._total_bytes, self._done_bytes = sum(self._sizes.values()), 0
        self._labels: set[str] = set()

    def __iter__(self) -> Iterator[Source]:
        end_bytes = 0
        for path, named in self._files.items():
            name = "standard input" if path == STANDARD_INPUT else str(path)
            with blaming(name):
                if path == STANDARD_INPUT:
                    yield from self._unwrap(name, sys.stdin.buffer, named, 0)
                else:
                    with io.BufferedReader(CountedFile(path, self._count), HEAD_BYTES) as file:
                        yield from self._unwrap(name, file, named, 0)
            end_bytes += self._sizes[path]
            self._count(max(end_bytes - self._done_bytes, 0))

    def _count(self, more_bytes: int) -> None:
        self._done_bytes = min(self._done_bytes + more_bytes, self._total_bytes)
        if self._progress:
            self._progress(self._done_bytes, self._total_bytes)

    def _unwrap(self, name: str, file: IO[bytes], named: bool, depth: int) -> Iterator[Source]:
        if depth > MAX_WRAPPINGS:
            raise InputError(f"it is compressed or archived more than {MAX_WRAPPINGS} times over; unpack it")
        head = file.read(HEAD_BYTES)
        if len(head) < HEAD_BYTES:
            file = io.BytesIO(head)
        elif is_on_disk(file):
            file.seek(0)
        else:
            file = io.BufferedReader(Rejoined(head, file), HEAD_BYTES)
        if inner := decompressed(head, file):
            yield from self._unwrap(name, inner, named, depth + 1)
        elif contents := members(head, file):
            for member, content in contents:
                if _may_be_log(inside := f"{name}/{member}", PurePath(member), self._skip):
                    with blaming(inside):
                        yield from self._unwrap(inside, content, False, depth + 1)
        else:
            stem, suffix = _split_name(name)
            label = name if stem in self._labels else stem
            self._labels.add(stem)
            yield Source(name, label, suffix, head, file, named)
