"""Points as columns: as decoded (`Points`) and as cleaned and cut into trips (`Fixes`)."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from stream_miner.kernels import Flags, Floats, Ints, Records
from stream_miner.tracks.geodesy import XYZ

Texts = NDArray[np.object_]
"""Strings, with "" for a missing value."""

Index = Ints | Flags | slice

NO_TRIP = 0
NEVER_MS = -(2**61)
FOREVER_MS = 2**61

FIX = np.dtype([("object", "i8"), ("trip", "i8"), ("trip_start_ms", "i8"), ("time_ms", "i8"), *XYZ])


@dataclass(frozen=True)
class Points:
    """Valid reports, in any order. `trip` is the input's trip id."""

    id: Texts
    time_ms: Ints
    lat: Floats
    lon: Floats
    trip: Texts
    attributes: dict[str, Texts] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.time_ms)

    def __getitem__(self, index: Index) -> "Points":
        return Points(
            id=self.id[index],
            time_ms=self.time_ms[index],
            lat=self.lat[index],
            lon=self.lon[index],
            trip=self.trip[index],
            attributes={name: values[index] for name, values in self.attributes.items()},
        )

    def attribute(self, name: str) -> Texts:
        return self.attributes[name] if name in self.attributes else blank_texts(len(self))

    @classmethod
    def join(cls, parts: Sequence["Points"]) -> "Points":
        parts = [part for part in parts if len(part)]
        if len(parts) <= 1:
            return parts[0] if parts else NO_POINTS
        names = {name: None for part in parts for name in part.attributes}
        return Points(
            np.concatenate([part.id for part in parts]),
            np.concatenate([part.time_ms for part in parts]),
            np.concatenate([part.lat for part in parts]),
            np.concatenate([part.lon for part in parts]),
            np.concatenate([part.trip for part in parts]),
            {name: np.concatenate([part.attribute(name) for part in parts]) for name in names},
        )


@dataclass(frozen=True)
class Fixes:
    """Accepted points. Each object's are together and in time order.

    `rows` has the dtype `FIX`. Its `object` and `trip` are hashes of what they name, so they are the
    same in every process, whatever came before. A parked object's fixes have `NO_TRIP`.
    """

    points: Points
    rows: Records

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: Ints) -> "Fixes":
        return Fixes(self.points[index], self.rows.take(index))  # far quicker than indexing, for records

    @classmethod
    def join(cls, parts: Sequence["Fixes"]) -> "Fixes":
        """One after another, so an object's fixes are no longer together."""
        return Fixes(Points.join([part.points for part in parts]), np.concatenate([part.rows for part in parts]))


def blank_texts(count: int) -> Texts:
    return np.full(count, "", object)


@lru_cache(maxsize=1 << 18)
def text_key(text: str) -> int:
    """A 64-bit hash that is stored in checkpoints, so it must never change. Only "" gives 0."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little", signed=True) if text else 0


def text_keys(texts: Texts) -> Ints:
    return np.fromiter(map(text_key, texts.tolist()), np.int64, len(texts))


NO_POINTS = Points(blank_texts(0), np.empty(0, np.int64), np.empty(0), np.empty(0), blank_texts(0))
NO_FIXES = Fixes(NO_POINTS, np.empty(0, FIX))
