"""A row for each pattern of a whole log and each of its supporters. The families say who those are.

A row's `trip` is a name in the table of trips, which its `member` need not be: a miner's `where` and `split_by` cut
trips into smaller ones, and an object or a day has many. It is the member itself if that is a cleaned trip, and
otherwise its object's trip that covers the most of the row's time; of several such, the first.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from stream_miner.arrays import Flags, Ints, counted_off
from stream_miner.engine.logs import MinedLog
from stream_miner.miners.registry import best_first
from stream_miner.model.events import Event
from stream_miner.model.patterns import Supporter
from stream_miner.model.points import Fixes
from stream_miner.model.slides import MinedSlide
from stream_miner.model.texts import text_keys
from stream_miner.write.lines import Spans, lines_of
from stream_miner.write.sink import Course, Relay
from stream_miner.write.tables import TIME, Table, table_with
from stream_miner.write.trips import TripList

_BATCH_ROWS = 50_000
_NO_TRIP = -1

type _Supported = tuple[Event, Sequence[Supporter]]


class _Periods(NamedTuple):
    """When each supporter took part."""

    objects: Ints
    """Their numbers in the timeline."""
    start_ms: Ints
    end_ms: Ints
    is_known: Flags


class SupporterSink(Relay):
    """Only for `Run.mine`."""

    def take_slide(self, slide: MinedSlide, course: Course) -> None:
        assert isinstance(slide, MinedLog)
        timeline = _Timeline(slide.fixes)
        for batch in _batched((pattern, slide.supporters(pattern)) for pattern in best_first(slide.events)):
            for table in _tables(batch, timeline):
                self.target.take_rows(table)


def _batched(patterns: Iterable[_Supported]) -> Iterator[list[_Supported]]:
    """There is always a batch, so that a file with no rows has its columns."""
    batch, rows = [], 0
    for pattern, supporters in patterns:
        batch.append((pattern, supporters))
        rows += len(supporters)
        if rows >= _BATCH_ROWS:
            yield batch
            batch, rows = [], 0
    yield batch


def _tables(batch: list[_Supported], timeline: _Timeline) -> Iterator[Table]:
    patterns = [{"id": pattern["id"], **pattern["properties"]} for pattern, _ in batch]
    pattern_of_row = np.repeat(np.arange(len(batch)), np.array([len(own) for _, own in batch], np.int64))
    columns = {
        name: pa.array([pattern[name] for pattern in patterns], pa.string()).take(pattern_of_row)
        for name in ("id", "miner", "kind", "split")
    }
    supporters = [supporter for _, own in batch for supporter in own]
    members, objects, starts_ms, ends_ms = zip(*supporters, strict=True) if supporters else [()] * 4
    start, end = pa.array(starts_ms, pa.int64()), pa.array(ends_ms, pa.int64())
    has_start, has_end = (times.is_valid().to_numpy(zero_copy_only=False) for times in (start, end))
    start_ms = start.fill_null(0).to_numpy()
    end_ms = np.where(has_end, end.fill_null(0).to_numpy(), start_ms)
    periods = _Periods(timeline.numbers_of(objects), start_ms, end_ms, has_start)
    columns |= {
        "member": pa.array(members, pa.string()),
        "object": pa.array(objects, pa.string()),
        "trip": pa.array(timeline.trip_names(members, periods), pa.string()),
        "start_time": start.cast(TIME),
        "end_time": end.cast(TIME),
        "duration_s": pa.array((end_ms - start_ms) / 1000, mask=~(has_start & has_end)),
    }
    for rows, shapes in lines_of(timeline.fixes, timeline.spans(periods)):
        yield table_with({name: column[rows] for name, column in columns.items()}, shapes)


class _Timeline:
    """Finds an object's fixes and trips by time, for many objects in one search.

    For that, the objects' times are laid end to end on one axis, with a spare millisecond on each side of each.
    """

    def __init__(self, fixes: Fixes) -> None:
        self.fixes = fixes
        self._keys, self._first, counts = np.unique(fixes.rows["object"], return_index=True, return_counts=True)
        self._stop = self._first + counts
        times_ms = fixes.points.time_ms
        self._before_ms, self._after_ms = times_ms[self._first] - 1, times_ms[self._stop - 1] + 1
        self._shifts_ms: Ints = np.cumsum(self._after_ms - self._before_ms + 1) - self._after_ms
        self._axis_ms = times_ms + self._shifts_ms.repeat(counts)
        trips = TripList(fixes)
        self._trip_names = [*trips.names, None]
        """By a trip's number, or by `_NO_TRIP`."""
        self._cleaned_trips = set(trips.names)
        self._trip_starts_ms = self._axis_ms[trips.spans.first]
        self._trip_ends_ms = self._axis_ms[trips.spans.stop - 1]

    def numbers_of(self, objects: Sequence[str]) -> Ints:
        return np.searchsorted(self._keys, text_keys(objects))

    def spans(self, periods: _Periods) -> Spans:
        """The fixes of each period. Where its start or end lies on a line, they include that line's two ends."""
        objects, start_ms, end_ms, is_known = periods
        first = np.searchsorted(self._axis_ms, self._on_axis(objects, start_ms))
        stop = np.searchsorted(self._axis_ms, self._on_axis(objects, end_ms), "right")
        first -= self._is_on_line_to(first, objects, start_ms)
        stop += self._is_on_line_to(stop, objects, end_ms)
        return Spans(first, np.where(is_known, np.maximum(first, stop), first), start_ms, end_ms)

    def trip_names(self, members: Sequence[str], periods: _Periods) -> list[str | None]:
        """This goes by time and not by fixes, because a named trip is under way in its silences too."""
        objects, start_ms, end_ms, is_known = periods
        start_ms, end_ms = self._on_axis(objects, start_ms), self._on_axis(objects, end_ms)
        first = np.searchsorted(self._trip_ends_ms, start_ms)
        counts = (np.searchsorted(self._trip_starts_ms, end_ms, "right") - first) * is_known
        row, step = counted_off(counts)
        trips = first[row] + step
        shared_ms = np.minimum(self._trip_ends_ms[trips], end_ms[row])
        shared_ms -= np.maximum(self._trip_starts_ms[trips], start_ms[row])
        numbers = np.full(len(counts), _NO_TRIP)
        numbers[counts > 0] = trips[np.lexsort((-shared_ms, row))[step == 0]]
        found = zip(members, numbers.tolist(), strict=True)
        return [member if member in self._cleaned_trips else self._trip_names[number] for member, number in found]

    def _on_axis(self, objects: Ints, times_ms: Ints) -> Ints:
        clipped_ms: Ints = np.clip(times_ms, self._before_ms[objects], self._after_ms[objects])
        return clipped_ms + self._shifts_ms[objects]

    def _is_on_line_to(self, rows: Ints, objects: Ints, times_ms: Ints) -> Flags:
        """Whether a time is strictly between a fix and the one before it, and a line joins those two."""
        is_inner = (self._first[objects] < rows) & (rows < self._stop[objects])
        before, after = self.fixes.rows.take(rows - 1, mode="clip"), self.fixes.rows.take(rows, mode="clip")
        is_between: Flags = (before["time_ms"] < times_ms) & (times_ms < after["time_ms"])
        is_joined: Flags = is_inner & (before["trip"] == after["trip"])
        return is_between & is_joined
