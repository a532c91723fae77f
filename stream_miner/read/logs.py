"""Logs to points in time order: whole, or a batch at a time if they may not fit in memory."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import groupby
from pathlib import Path

import numpy as np
import polars as pl

from stream_miner.arrays import Ints
from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.read.files.formats import Messages, read_sources
from stream_miner.read.files.layouts import layout_of
from stream_miner.read.files.log_checks import LogChecker, missing_attribute
from stream_miner.read.files.rows import Reading, Rows, numbered_rows
from stream_miner.read.files.scratch import Scratch
from stream_miner.read.files.sources import Progress, Sources, blaming, log_files
from stream_miner.read.files.time_order import Log, Sorter, count_rejected
from stream_miner.read.tally import Tally

__all__ = ["Log", "count_cleaned", "log_files", "open_logs", "read_frame", "read_logs"]

RUN_POINTS = 4_000_000
"""`open_logs` sorts a log of more points than this on disk."""


@contextmanager
def open_logs(paths: Iterable[Path], config: Config, tally: Tally, progress: Progress | None = None) -> Iterator[Log]:
    """Reads everything before it yields, so `tally` is complete but for what cleaning rejects.

    Points have only the attributes that some miner reads.
    """
    with closing(Scratch()) as scratch:
        yield _read(paths, Reading(config), tally, scratch, progress, RUN_POINTS)


def read_logs(paths: Iterable[Path], config: Config, tally: Tally, progress: Progress | None = None) -> Points:
    """The valid points of all the logs, in time order. There is at least one."""
    with closing(Scratch()) as scratch:
        return Points.join([*_read(paths, Reading(config), tally, scratch, progress, None).batches()])


def read_frame(frame: pl.DataFrame, config: Config, tally: Tally) -> Points:
    """As `read_logs`, for a table in memory. Its position may be a column of WKB points named `geometry`."""
    reading, name = Reading(config), "the table"
    with blaming(name):
        layout = layout_of(dict(frame.schema), "a data frame", config.input)
        rows = numbered_rows(name, frame[reading.needed(frame.columns, layout)], layout)
    with closing(Scratch()) as scratch:
        sorter = Sorter(tally, scratch, None)
        for points in _checked([rows], reading, tally, scratch):
            sorter.add(points)
        return Points.join([*sorter.finish().batches()])


def count_cleaned(tally: Tally, accepted: int, rejected: Points, reasons: Ints) -> None:
    """Add what cleaning made of some points."""
    tally.accepted += accepted
    count_rejected(tally, rejected, reasons)


def _read(
    paths: Iterable[Path],
    reading: Reading,
    tally: Tally,
    scratch: Scratch,
    progress: Progress | None,
    run_points: int | None,
) -> Log:
    skip, sorter = tally.skipped.__setitem__, Sorter(tally, scratch, run_points)
    missing = set(reading.config.attributes)  # a file of messages may lack one that the next file has
    for points in _checked(read_sources(Sources(paths, skip, progress), reading, skip), reading, tally, scratch):
        missing -= set(points.attributes)
        sorter.add(points)
    if tally.skipped and not tally.rows:
        raise InputError("no file is a log; {}: {}".format(*next(iter(tally.skipped.items()))))
    log = sorter.finish()
    if missing:
        raise missing_attribute(min(missing))
    return log


def _checked(batches: Iterable[Rows | Messages], reading: Reading, tally: Tally, scratch: Scratch) -> Iterator[Points]:
    doubtful: list[LogChecker] = []
    orders: dict[object, set[str]] = {}
    for log, group in groupby(batches, lambda batch: batch.log):
        checker = None
        with blaming(log):
            for batch in group:
                if isinstance(batch, Messages):
                    yield _counted(batch, tally)
                else:
                    checker = checker or LogChecker(batch, reading, tally, scratch)
                    yield from checker.take(batch)
            if checker is None:
                continue
            if checker.in_doubt:
                doubtful.append(checker)
            else:
                yield from checker.finish()
        orders.setdefault(checker.names, set()).update(filter(None, [checker.order.proven]))
    for checker in doubtful:  # a month of daily exports shows its order only from the 13th
        shown = orders[checker.names]
        with blaming(checker.log):
            yield from checker.finish(next(iter(shown)) if len(shown) == 1 else None)


def _counted(batch: Messages, tally: Tally) -> Points:
    points, _, rejections = batch.decoded

    def where(row: int) -> str:
        return f"{batch.log} {batch.place(rejections[row].message)} {rejections[row].detail}".rstrip()

    tally.columns.add(f"those of {batch.format} messages")
    tally.rows += len(points) + len(rejections)
    tally.reject(np.array([rejection.reason for rejection in rejections], np.int64), where)
    return points
