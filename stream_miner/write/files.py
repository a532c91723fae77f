"""Files that take the place of an earlier one only once they are complete."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from stream_miner.errors import InputError
from stream_miner.model.events import Event
from stream_miner.write.sink import Sink


class FileSink(Sink):
    """Keeps the features until the end, and then has `write` make the file in one go."""

    path: Path

    def __init__(self, path: Path, columns: Sequence[str] | None = None) -> None:
        """`columns` are the properties of features that are no events, in their order. Each holds a plain value."""
        self.path = path
        self.columns = columns
        self.partial = _partial(path)
        self._features: list[Event] = []

    def take(self, features: Iterable[Event]) -> None:
        self._features.extend(features)

    def write(self, features: list[Event]) -> None:
        """To `self.partial`."""
        raise NotImplementedError

    def close(self) -> None:
        with errors_of(self.path):
            self.write(self._features)
            self.partial.replace(self.path)

    def release(self) -> None:
        self.partial.unlink(missing_ok=True)


def check_suffix(path: Path | None, suffixes: Sequence[str]) -> None:
    if path and path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: the name must end in one of {', '.join(suffixes)}")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """For a file that holds no features."""
    partial = _partial(path)
    try:
        with errors_of(path):
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def errors_of(path: Path) -> Iterator[None]:
    """An error of the disk names the file as the user knows it."""
    try:
        yield
    except OSError as error:
        # The errors of polars have no `errno`, and end in "(os error 28)".
        cause = os.strerror(error.errno) if error.errno else str(error).partition(" (os error")[0]
        raise OSError(f"{path}: cannot be written: {cause}") from None


def _partial(path: Path) -> Path:
    """It keeps the suffix, which GDAL goes by."""
    return path.with_name(f".{path.stem}.{os.getpid()}.part{path.suffix}")
