"""The cleaned trips of a log, a row each. The pieces of a named trip are one row."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from stream_miner.arrays import Floats
from stream_miner.miners.members import member_names
from stream_miner.model.points import NO_TRIP, Fixes
from stream_miner.model.texts import Texts
from stream_miner.track.legs import joined_rows
from stream_miner.write.lines import Spans, lines_of
from stream_miner.write.tables import TIME, Table, table_with


class TripList:
    """The trips in the order of the fixes: each object's are together, and in time order."""

    def __init__(self, fixes: Fixes) -> None:
        self.fixes = fixes
        rows = fixes.rows
        is_on_trip = rows["trip"] != NO_TRIP
        goes_on = is_on_trip[:-1] & is_on_trip[1:]
        for name in ("object", "trip_start_ms"):
            goes_on &= rows[name][:-1] == rows[name][1:]
        first = np.flatnonzero(is_on_trip & ~np.append(False, goes_on))
        last = np.flatnonzero(is_on_trip & ~np.append(goes_on, False))
        self.spans = Spans(first, last + 1, rows["time_ms"][first], rows["time_ms"][last])

    def __len__(self) -> int:
        return len(self.spans.first)

    @cached_property
    def names(self) -> Texts:
        """As groups and sequences name a member that is a trip."""
        return member_names(self.fixes, self.spans.first, "trip")

    def tables(self) -> Iterator[Table]:
        """A batch at a time, in order of start and then of name."""
        first, stop, start_ms, end_ms = self.spans
        points = self.fixes.points
        legs = joined_rows(self.fixes)
        trip_of_leg = np.searchsorted(first, legs, "right") - 1
        own_ids = points.trip[first]
        table = pa.table(
            {
                "trip": pa.array(self.names, pa.string()),
                "object": pa.array(points.id[first].texts, pa.string()),
                "trip_id": pa.array(own_ids.texts, pa.string(), mask=own_ids.is_blank),
                "start_time": pa.array(start_ms, TIME),
                "end_time": pa.array(end_ms, TIME),
                "duration_s": (end_ms - start_ms) / 1000,
                "length_m": np.bincount(trip_of_leg, self._steps_m()[legs], len(self)).astype(float).round(1),
                "points": stop - first,
                "pieces": stop - first - np.bincount(trip_of_leg, minlength=len(self)),
            }
        )
        order = np.lexsort((self.names, start_ms))
        for batch, shapes in lines_of(self.fixes, Spans(*(column[order] for column in self.spans))):
            rows = table.take(order[batch])
            yield table_with(dict(zip(rows.column_names, rows.columns, strict=True)), shapes)

    def _steps_m(self) -> Floats:
        """From each fix to the next row."""
        x, y, z = (np.diff(self.fixes.rows[axis]) for axis in "xyz")
        steps_m: Floats = np.sqrt(x * x + y * y + z * z)
        return steps_m
