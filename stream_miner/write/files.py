"""Files that take the place of an earlier one only once they are complete."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from stream_miner.errors import InputError
from stream_miner.model.events import Event
from stream_miner.write.sink import Sink

if TYPE_CHECKING:  # these bring pyarrow and shapely, which events as NDJSON do without
    from stream_miner.write.spool import Spool
    from stream_miner.write.tables import Layer, Table


class FileSink(Sink):
    """Keeps features in memory, or rows on disk, until the end. It then makes the file in one go."""

    path: Path

    def __init__(self, path: Path, columns: Sequence[str] | None = None) -> None:
        """`columns` are the properties of features that are no events, in their order. Each holds a plain value."""
        self.path = path
        self.columns = columns
        self.partial = _partial(path)
        self._features: list[Event] = []
        self._spools: dict[tuple[str, tuple[str, ...]], Spool] = {}
        """By layer and columns, since a topic may have events of two kinds under one miner's name."""

    def take(self, features: Iterable[Event]) -> None:
        self._features.extend(features)

    def take_rows(self, rows: Table, layer: str = "") -> None:
        from stream_miner.write.spool import Spool

        key = layer, tuple(rows.column_names)
        with errors_of(self.path):
            if key not in self._spools:
                self._spools[key] = Spool(self.path.parent, rows.schema)
            self._spools[key].add(rows)

    def write(self, features: Iterable[Event]) -> None:
        """To `self.partial`."""
        raise NotImplementedError

    def write_layers(self, layers: Sequence[Layer]) -> None:
        """The same for rows. A format that has columns does this itself, and so keeps their types."""
        from stream_miner.write.tables import features_of

        self.write(feature for layer in layers for feature in features_of(layer.table))

    def close(self) -> None:
        with errors_of(self.path):
            if self._spools:
                self.write_layers(self._layers())
            else:
                self.write(self._features)
            self.partial.replace(self.path)

    def release(self) -> None:
        for spool in self._spools.values():
            spool.release()
        self.partial.unlink(missing_ok=True)

    def _layers(self) -> list[Layer]:
        from stream_miner.write.tables import Layer

        return [Layer(key[0], self._spools[key].table()) for key in sorted(self._spools)]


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
