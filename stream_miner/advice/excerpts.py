"""Parts of a log that are small enough to mine many times."""

from typing import NamedTuple

import numpy as np

from stream_miner.model.points import Points
from stream_miner.model.window import format_time

MAX_POINTS = 600_000


class Excerpt(NamedTuple):
    points: Points
    one_in: int = 1
    """It holds one object in this many."""

    def describe(self) -> str:
        times = f"from {format_time(int(self.points.time_ms[0]))} to {format_time(int(self.points.time_ms[-1]))}"
        return times + (f", among one object in {self.one_in:,}" if self.one_in > 1 else "")


def busiest(points: Points, size_ms: int) -> Points:
    """The window with the most points; of several, the first."""
    starts = np.arange(0, len(points), 1 + len(points) // 10_000)
    stops = np.searchsorted(points.time_ms, points.time_ms[starts] + size_ms)
    best = int(np.argmax(stops - starts))
    return points[int(starts[best]) : int(stops[best])]


def thinned(points: Points, limit: int = MAX_POINTS) -> Excerpt:
    """Some whole objects. If they are too few to choose among, the earliest points."""
    one_in = -(-len(points) // limit)
    if one_in == 1 or len(points.id.compact().values) < 10 * one_in:
        return Excerpt(points[:limit])
    chosen = points.id.keys % one_in == 0
    return Excerpt(points[chosen][: 2 * limit], one_in) if chosen.any() else Excerpt(points[:limit])


def longest(points: Points, least_ms: int, limit: int = MAX_POINTS) -> Excerpt:
    """The whole log if it fits; else the densest part of it that does, but at least `least_ms`."""
    if len(points) <= limit:
        return Excerpt(points)
    spans_ms = points.time_ms[limit:] - points.time_ms[:-limit]
    first = int(np.argmin(spans_ms))
    if spans_ms[first] >= least_ms:
        return Excerpt(points[first : first + limit])
    return thinned(busiest(points, least_ms), limit)
