"""Points into time order, whether or not they fit in memory.

Points gather until there are `run_points` of them. Those are sorted and written out as blocks. To read
the log, blocks are loaded in the order of their first times: whatever is earlier than the next block's
first time is then complete. So at most one block of each run is in memory beside the batch.
Points of one time keep the order in which they were read, as in a sort of the whole.

The sorts of DuckDB and polars take 1.7 and 2.5 times as long as this one when they are held to the same memory.
"""

import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.errors import InputError
from stream_miner.model.points import FOREVER_MS, Points
from stream_miner.model.reasons import Reason
from stream_miner.model.texts import TextColumn
from stream_miner.model.window import format_time
from stream_miner.read.files.scratch import Scratch
from stream_miner.read.tally import Tally
from stream_miner.track.clock import DAY_MS, STRAY_MS

_BLOCKS_A_RUN = 64
_BATCH_POINTS = 500_000
_ROLLOVER_MS = 1024 * 7 * DAY_MS
_RESET_BEFORE_MS = 347_155_200_000  # 1981


class _Block(NamedTuple):
    first_ms: int
    last_ms: int
    size: int
    load: Callable[[], Points]

    @classmethod
    def of(cls, points: Points, load: Callable[[], Points] | None = None) -> _Block:
        return cls(int(points.time_ms[0]), int(points.time_ms[-1]), len(points), load or (lambda: points))


class Log:
    """Valid points in time order. There is at least one."""

    def __init__(self, blocks: list[_Block]) -> None:
        self._blocks = blocks
        self.count = sum(block.size for block in blocks)
        self.first_ms = min(block.first_ms for block in blocks)
        self.last_ms = max(block.last_ms for block in blocks)

    def batches(self) -> Iterator[Points]:
        """May be called more than once."""
        numbers = sorted(range(len(self._blocks)), key=lambda number: self._blocks[number].first_ms)
        limits_ms = [*(self._blocks[number].first_ms for number in numbers[1:]), FOREVER_MS]
        loaded: dict[int, Points] = {}
        fresh = 0
        for number, limit_ms in zip(numbers, limits_ms, strict=True):
            loaded[number] = self._blocks[number].load()
            fresh += len(loaded[number])
            if fresh >= _BATCH_POINTS or limit_ms == FOREVER_MS:
                cuts = {key: int(np.searchsorted(loaded[key].time_ms, limit_ms)) for key in sorted(loaded)}
                batch = _sorted(Points.join([loaded[key][:cut] for key, cut in cuts.items()]))
                loaded = {key: loaded[key][cut:] for key, cut in cuts.items() if cut < len(loaded[key])}
                fresh = 0
                if len(batch):
                    yield batch


class Sorter:
    """Also rejects the points whose dates cannot be right, and counts the objects."""

    def __init__(self, tally: Tally, scratch: Scratch, run_points: int | None) -> None:
        self._tally, self._scratch, self._run_points = tally, scratch, run_points
        self._latest_ms = time.time() * 1000 + DAY_MS
        self._parts: list[Points] = []
        self._gathered = 0
        self._blocks: list[_Block] = []
        self._landmarks_ms: set[int] = set()
        """Enough of the times to show every gap of over `STRAY_MS`, and no other."""
        self._objects: list[tuple[Ints, Ints]] = []
        """Keys of ids, and how many points have each."""

    def add(self, points: Points) -> None:
        if len(points) and points.time_ms.max() > self._latest_ms:
            future = points.time_ms > self._latest_ms
            count_rejected(self._tally, points, future * int(Reason.future))
            points = points[~future]
        if self._run_points and self._gathered and self._gathered + len(points) > self._run_points:
            self._spill(self._take_run())
        self._parts.append(points)
        self._gathered += len(points)

    def finish(self) -> Log:
        if self._gathered and (self._blocks or self._gathered > (self._run_points or self._gathered)):
            self._spill(self._take_run())
        elif self._gathered:
            self._blocks.append(_Block.of(self._take_run()))
        if not self._blocks:
            raise InputError(f"there is no usable point: {_cause(self._tally)}")
        self._drop_strays()
        keys, counts = map(np.concatenate, zip(*self._objects, strict=True))
        self._tally.objects = int(np.count_nonzero(np.bincount(np.unique(keys, return_inverse=True)[1], counts)))
        return Log(self._blocks)

    def _take_run(self) -> Points:
        run, self._parts, self._gathered = Points.join(self._parts), [], 0
        run = _sorted(run)
        times_ms = run.time_ms
        edges = np.searchsorted(times_ms, np.arange(times_ms[0], times_ms[-1] + STRAY_MS + 1, STRAY_MS))
        self._landmarks_ms.update(times_ms[np.clip([edges - 1, edges], 0, len(run) - 1)].ravel().tolist())
        self._count_objects(run.id, 1)
        return run

    def _count_objects(self, ids: TextColumn, sign: int) -> None:
        counts = np.bincount(ids.codes, minlength=len(ids.values))
        used = np.flatnonzero(counts)
        self._objects.append((TextColumn(used, ids.values).keys, sign * counts[used]))

    def _spill(self, run: Points) -> None:
        size = max((self._run_points or 0) // _BLOCKS_A_RUN, 1)
        self._blocks += [self._store(run[start : start + size]) for start in range(0, len(run), size)]

    def _store(self, points: Points) -> _Block:
        attributes = {name: column.compact() for name, column in points.attributes.items()}
        points = replace(points, id=points.id.compact(), trip=points.trip.compact(), attributes=attributes)
        with self._scratch.new_file() as path:
            path.write_bytes(pickle.dumps(points))
        return _Block.of(points, lambda: pickle.loads(path.read_bytes()))

    def _drop_strays(self) -> None:
        firsts_ms, lasts_ms = _stray_spans(np.array(sorted(self._landmarks_ms)))
        blocks = []
        for block in self._blocks:
            if not ((block.first_ms <= lasts_ms) & (firsts_ms <= block.last_ms)).any():
                blocks.append(block)
                continue
            points = block.load()
            stray = np.searchsorted(firsts_ms, points.time_ms, "right") > np.searchsorted(lasts_ms, points.time_ms)
            count_rejected(self._tally, points, stray * int(Reason.stray_time))
            self._count_objects(points.id[stray], -1)
            if not stray.all():
                blocks.append(self._store(points[~stray]) if len(self._blocks) > 1 else _Block.of(points[~stray]))
        self._blocks = blocks


def _stray_spans(times_ms: Ints) -> tuple[Ints, Ints]:
    """The first and last times of the runs with wrong dates. A run has no other time within `STRAY_MS`.

    It is wrong if it is a single time, or comes from a clock that was reset to 1970 or 1980, or would be
    among the log's other points after a GPS week rollover. A log that has only such runs keeps them.
    """
    apart = np.diff(times_ms) > STRAY_MS
    firsts_ms, lasts_ms = times_ms[np.append(True, apart)], times_ms[np.append(apart, True)]
    wrong = (firsts_ms == lasts_ms) | (lasts_ms < _RESET_BEFORE_MS)
    for rollovers in (1, 2):
        shifted_ms = firsts_ms[:, None] + rollovers * _ROLLOVER_MS
        wrong |= ((firsts_ms - DAY_MS <= shifted_ms) & (shifted_ms <= lasts_ms + DAY_MS) & ~wrong).any(axis=1)
    wrong &= not wrong.all()
    return firsts_ms[wrong], lasts_ms[wrong]


def _cause(tally: Tally) -> str:
    for reason, _ in tally.rejected.most_common(1):
        cure = "; set `input.time_format`, or `input.interval` if there is no clock" * (reason == Reason.bad_time)
        return tally.explain(reason) + cure
    return "the log is empty"


def count_rejected(tally: Tally, points: Points, reasons: Ints) -> None:
    tally.reject(reasons, lambda row: f"{points.id[row]!r} at {format_time(int(points.time_ms[row]))}")


def _sorted(points: Points) -> Points:
    times_ms = points.time_ms
    if (times_ms[1:] >= times_ms[:-1]).all():
        return points
    row_bits, first_ms = len(points).bit_length(), int(times_ms.min())
    if (int(times_ms.max()) - first_ms).bit_length() + row_bits > 64:
        return points[np.argsort(times_ms, kind="stable")]
    # With the row number in its low bits, a plain sort is stable, and six times as fast as `argsort`.
    keys = (times_ms - first_ms).view(np.uint64)
    keys <<= np.uint64(row_bits)
    keys |= np.arange(len(points), dtype=np.uint64)
    keys.sort()
    keys &= np.uint64((1 << row_bits) - 1)
    return points[keys.view(np.int64)]
