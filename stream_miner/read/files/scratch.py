"""A temporary folder for what does not fit in memory. It is made only if something is put in it."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import polars as pl

from stream_miner.errors import InputError

_PARKED_IN_MEMORY_BYTES = 128 << 20


class Scratch:
    def __init__(self) -> None:
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files = 0
        self._parked_bytes = 0

    @contextmanager
    def new_file(self) -> Iterator[Path]:
        """Write the file inside the block, so that a full disk is not blamed on the log."""
        try:
            self._folder = self._folder or tempfile.TemporaryDirectory(prefix="stream-miner-")
            self._files += 1
            yield Path(self._folder.name, str(self._files))
        except OSError as error:
            cause = error.strerror or error
            raise InputError(f"cannot write temporary files: {cause}; set TMPDIR to a folder with room") from None

    def park(self, table: pl.DataFrame) -> Callable[[], pl.DataFrame]:
        """Put a table by. Returns the way to get it back."""
        self._parked_bytes += int(table.estimated_size())
        if self._parked_bytes <= _PARKED_IN_MEMORY_BYTES:
            return lambda: table
        with self.new_file() as path:
            table.write_ipc(path, compression="lz4")
        return lambda: pl.read_ipc(path.read_bytes())

    def close(self) -> None:
        if self._folder:
            self._folder.cleanup()
