"""One JSON object a line, written as they come: to a file or to standard output."""

import sys
from collections.abc import Iterable
from typing import BinaryIO

import orjson

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink, errors_of
from stream_miner.write.sink import Sink

NDJSON_SUFFIXES = (".ndjson", ".jsonl")


class NdjsonSink(FileSink):
    """It keeps nothing in memory. The file is begun by `take`, so that a run does not find it among its logs."""

    def open(self) -> None:
        self.release()  # a killed process with the same id may have left a partial file

    def take(self, features: Iterable[Event]) -> None:
        with errors_of(self.path):
            self.write(features)

    def write(self, features: Iterable[Event]) -> None:
        with self.partial.open("ab") as file:
            _write_lines(features, file)


class NdjsonPrinter(Sink):
    def take(self, features: Iterable[Event]) -> None:
        _write_lines(features, sys.stdout.buffer)
        sys.stdout.flush()


def _write_lines(features: Iterable[Event], file: BinaryIO) -> None:
    file.writelines(orjson.dumps(feature, option=orjson.OPT_APPEND_NEWLINE) for feature in features)
