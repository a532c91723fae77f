"""Trips that are copies of each other: the same positions in the same order, under other ids or times.

A trip's fingerprint is a sum over its fixes, so a log can be read in parts that cut its trips anywhere. The first fix
counts more than the others, which tells a trip from its reverse.
"""

import numpy as np
from numpy.typing import NDArray

from stream_miner.model.points import NO_TRIP, Fixes

_PART = np.dtype([("trip", "i8"), ("fingerprint", "u8"), ("moves", "i8")])
_MOST_PARTS = 1_000_000
_FEWEST_MOVES = 4
"""Shorter trips can be alike by chance, as at a taxi stand."""
_ODD = np.uint64(0x9E3779B97F4A7C15)


class Fingerprints:
    """Of a log's trips, up to about the first million."""

    def __init__(self) -> None:
        self._parts = np.empty(0, _PART)

    def add(self, fixes: Fixes) -> None:
        if not len(fixes) or len(self._parts) >= _MOST_PARTS:
            return
        rows = fixes.rows
        marks = _scrambled(_scrambled(fixes.points.lat.view(np.uint64)) + fixes.points.lon.view(np.uint64))
        starts_part = np.append(True, rows["trip"][1:] != rows["trip"][:-1])
        starts_trip = rows["time_ms"] == rows["trip_start_ms"]
        moved = np.append(True, marks[1:] != marks[:-1]) & ~starts_trip
        marks[starts_trip] *= _ODD
        starts = np.flatnonzero(starts_part)
        parts = np.empty(len(starts), _PART)
        parts["trip"] = rows["trip"][starts]
        parts["fingerprint"] = np.add.reduceat(marks, starts)
        parts["moves"] = np.add.reduceat(moved, starts)
        self._parts = np.concatenate([self._parts, parts[parts["trip"] != NO_TRIP]])

    def copies(self) -> int:
        """How many trips would go if only one of each set of copies were kept."""
        trips, trip_of_part = np.unique(self._parts["trip"], return_inverse=True)
        fingerprints = np.zeros(len(trips), np.uint64)
        np.add.at(fingerprints, trip_of_part, self._parts["fingerprint"])
        moving = fingerprints[np.bincount(trip_of_part, self._parts["moves"]) >= _FEWEST_MOVES]
        return len(moving) - len(np.unique(moving))


def _scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Each bit changes many, so that different positions do not add up to the same sum."""
    bits = (bits ^ (bits >> 32)) * _ODD
    return (bits ^ (bits >> 29)) * _ODD
