"""Points as columns: as decoded (`Points`) and as cleaned and cut into trips (`Fixes`)."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_miner.arrays import Flags, Floats, Ints, Records
from stream_miner.model.geodesy import XYZ
from stream_miner.model.texts import Index, TextColumn

NO_TRIP = 0
NEVER_MS = -(2**61)
FOREVER_MS = 2**61

FIX = np.dtype([("object", "i8"), ("trip", "i8"), ("trip_start_ms", "i8"), ("time_ms", "i8"), *XYZ])


@dataclass(frozen=True)
class Points:
    """Valid reports, in any order. `trip` is the input's trip id."""

    id: TextColumn
    time_ms: Ints
    lat: Floats
    lon: Floats
    trip: TextColumn
    attributes: dict[str, TextColumn] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time_ms)

    def __getitem__(self, index: Index) -> Points:
        return Points(
            id=self.id[index],
            time_ms=self.time_ms[index],
            lat=self.lat[index],
            lon=self.lon[index],
            trip=self.trip[index],
            attributes={name: values[index] for name, values in self.attributes.items()},
        )

    def attribute(self, name: str) -> TextColumn:
        return self.attributes[name] if name in self.attributes else TextColumn.blank(len(self))

    @classmethod
    def join(cls, parts: Sequence[Points]) -> Points:
        parts = [part for part in parts if len(part)]
        if len(parts) <= 1:
            return parts[0] if parts else NO_POINTS
        names = {name: None for part in parts for name in part.attributes}
        return Points(
            TextColumn.join([part.id for part in parts]),
            np.concatenate([part.time_ms for part in parts]),
            np.concatenate([part.lat for part in parts]),
            np.concatenate([part.lon for part in parts]),
            TextColumn.join([part.trip for part in parts]),
            {name: TextColumn.join([part.attribute(name) for part in parts]) for name in names},
        )


@dataclass(frozen=True)
class Fixes:
    """Accepted points. Each object's are together and in time order.

    `rows` has the dtype `FIX`. Its `object` and `trip` are hashes of what they name, so they are the
    same in every process, whatever came before. A parked object's fixes have `NO_TRIP`.

    Lines join the fixes that have the same `trip`. A trip that the input names can be in several pieces,
    each with a `trip` of its own. They share `trip_start_ms`, the time of the first piece's first fix.
    """

    points: Points
    rows: Records
    held: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    """Of a slide's fixes: the objects that have a later point, which is held until another decides it."""
    follows_unseen: Flags | None = None
    """Only as a miner gets them: whether `where` or `split_by` kept its object's previous fix from that miner."""

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Ints) -> Fixes:
        return Fixes(self.points[index], self.rows.take(index))  # far quicker than indexing, for records

    @classmethod
    def join(cls, parts: Sequence[Fixes]) -> Fixes:
        """One after another, so an object's fixes are no longer together."""
        return Fixes(Points.join([part.points for part in parts]), np.concatenate([part.rows for part in parts]))


NO_POINTS = Points(TextColumn.blank(0), np.empty(0, np.int64), np.empty(0), np.empty(0), TextColumn.blank(0))
NO_FIXES = Fixes(NO_POINTS, np.empty(0, FIX))
