"""A row for each pattern of a whole log and each of its supporters. The families say who those are.

A row's `trip` is a name in the table of trips. It is the member itself if that is a cleaned trip. Otherwise it is the
first trip of the member's object that is under way between the row's start and end: a miner's `where` and `split_by`
cut trips into smaller ones, and an object or a day has many.
"""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from stream_miner.arrays import Flags, Ints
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
    spans = timeline.spans(text_keys(objects), start_ms, end_ms, has_start)
    columns |= {
        "member": pa.array(members, pa.string()),
        "object": pa.array(objects, pa.string()),
        "trip": pa.array(timeline.trip_names(members, spans), pa.string()),
        "start_time": start.cast(TIME),
        "end_time": end.cast(TIME),
        "duration_s": pa.array((end_ms - start_ms) / 1000, mask=~(has_start & has_end)),
    }
    for rows, shapes in lines_of(timeline.fixes, spans):
        yield table_with({name: column[rows] for name, column in columns.items()}, shapes)


class _Timeline:
    """Finds an object's fixes and trips by time, for many objects in one search.

    For that, the objects' times are laid end to end on one axis, with a spare millisecond on each side of each.
    """

    def __init__(self, fixes: Fixes) -> None:
        self.fixes = fixes
        self._trips = TripList(fixes)
        self._named_trips = set(self._trips.names)
        self._names = [*self._trips.names, None]
        """By a trip's number, or by `_NO_TRIP`."""
        self._keys, self._first, counts = np.unique(fixes.rows["object"], return_index=True, return_counts=True)
        self._stop = self._first + counts
        times_ms = fixes.points.time_ms
        self._before_ms, self._after_ms = times_ms[self._first] - 1, times_ms[self._stop - 1] + 1
        self._shifts_ms = np.cumsum(self._after_ms - self._before_ms + 1) - self._after_ms
        self._axis_ms = times_ms + self._shifts_ms.repeat(counts)

    def spans(self, keys: Ints, start_ms: Ints, end_ms: Ints, is_known: Flags) -> Spans:
        """The fixes of each object from a start to an end. Where either lies on a line, they include its two ends."""
        objects = np.searchsorted(self._keys, keys)
        first = np.searchsorted(self._axis_ms, self._on_axis(objects, start_ms))
        stop = np.searchsorted(self._axis_ms, self._on_axis(objects, end_ms), "right")
        first -= self._is_on_line_to(first, objects, start_ms)
        stop += self._is_on_line_to(stop, objects, end_ms)
        return Spans(first, np.where(is_known, np.maximum(first, stop), first), start_ms, end_ms)

    def trip_names(self, members: Sequence[str], spans: Spans) -> list[str | None]:
        trips = self._trips.spans
        numbers = np.searchsorted(trips.stop, spans.first, "right")
        is_found = (spans.first < spans.stop) & (np.append(trips.first, len(self.fixes))[numbers] < spans.stop)
        numbers[~is_found] = _NO_TRIP
        found = zip(members, numbers.tolist(), strict=True)
        return [member if member in self._named_trips else self._names[number] for member, number in found]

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
