"""Rows that wait on disk for the end of a run, so that memory does not grow with them."""

import mmap
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import pyarrow as pa

from stream_miner.write.tables import Table


class Spool:
    """Its file has no name, so nothing is left of it even if the process is killed."""

    def __init__(self, folder: Path, schema: pa.Schema) -> None:
        self._file = TemporaryFile(dir=folder)  # noqa: SIM115 (`release` closes it)
        self._writer = pa.ipc.new_stream(self._file, schema)

    def add(self, rows: Table) -> None:
        self._writer.write_table(rows)

    def table(self) -> Table:
        """Every row, mapped from the file. No more can be added."""
        self._writer.close()
        self._file.flush()
        mapped = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return pa.ipc.open_stream(pa.py_buffer(mapped)).read_all()

    def release(self) -> None:
        with suppress(OSError):  # on a full disk, closing tries once more to write the buffer
            self._file.close()
