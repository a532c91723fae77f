"""The fleet as the map draws it: where each vehicle is going, and the streets that they have traced."""

from collections import deque
from typing import NamedTuple

import numpy as np
import orjson

from stream_miner.arrays import Ints
from stream_miner.model.points import NO_POINTS, Points

UNITS_A_DEGREE = 100_000
"""Positions go to the page as whole numbers, of about a metre."""
MOST_VEHICLES, MOST_SEGMENTS = 3000, 90_000
SHOWN_FOR_MS = 180_000
_LINKED_WITHIN_MS = 180_000
_TRAIL_MS, _TRAIL_POINTS = 120_000, 6
_TRACE_CELL_UNITS = 14
_MOST_POINTS_AT_ONCE = 1_000_000


def _by_object(points: Points) -> tuple[Points, Ints]:
    """Each object's points together and in time order, and the row after each one's last."""
    points = points[np.lexsort((points.time_ms, points.id.keys))]
    keys = points.id.keys
    return points, np.append(np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys))[: len(keys)]


def _positions(points: Points) -> Ints:
    return np.round(np.column_stack([points.lon, points.lat]) * UNITS_A_DEGREE).astype(np.int64)


class Fleet:
    def __init__(self) -> None:
        self._latest = NO_POINTS

    def move(self, points: Points, now_ms: int) -> tuple[Points, bytes]:
        """The points after each vehicle's previous one, and a row for each vehicle: its id, then its way since."""
        points, stops = _by_object(Points.join([self._latest, points]))
        recent = np.flatnonzero(points.time_ms[stops - 1] >= now_ms - SHOWN_FOR_MS)
        starts, stops = np.append(0, stops)[recent], stops[recent]
        self._latest = points[stops - 1]
        # The order is by a hash of the id, so a large fleet is sampled evenly, and always alike.
        positions, rows = _positions(points), []
        for start, stop in zip(starts[:MOST_VEHICLES].tolist(), stops.tolist(), strict=False):
            start += int(np.searchsorted(points.time_ms[start:stop], points.time_ms[stop - 1] - _TRAIL_MS))
            every = -(-(stop - start) // _TRAIL_POINTS)
            way = positions[start:stop][::-every][::-1]
            rows.append([points.id[start], *way[0].tolist(), *np.diff(way, axis=0).ravel().tolist()])
        return points, orjson.dumps({"count": len(stops), "rows": rows})


class Chunk(NamedTuple):
    cells: Ints
    encoded: bytes


class Traces:
    """Segments between consecutive points, one for each small cell, so that a busy street costs no more than a lane."""

    def __init__(self) -> None:
        self.chunks: deque[Chunk] = deque()
        self.count = 0
        """How many chunks were ever added."""
        self._cells: set[int] = set()

    def add(self, points: Points) -> None:
        if len(points) > _MOST_POINTS_AT_ONCE:  # whole objects, or all but a few would be dots
            points = points[points.id.keys % (len(points) // _MOST_POINTS_AT_ONCE + 1) == 0] or points
        points, _ = _by_object(points[:_MOST_POINTS_AT_ONCE])
        if len(points) < 2:
            return
        positions, keys = _positions(points), points.id.keys
        lengths = np.hypot(*np.diff(positions, axis=0).T)
        moved = np.flatnonzero((keys[1:] == keys[:-1]) & (lengths > 0))
        if not len(moved):
            return
        # A line across a silence or a leap is no street, so such a point is drawn alone.
        longest = min(1.5 * np.percentile(lengths[moved], 90), UNITS_A_DEGREE)
        linked = (np.diff(points.time_ms)[moved] <= _LINKED_WITHIN_MS) & (lengths[moved] <= longest)
        ends = positions[moved + 1]
        starts = np.where(linked[:, None], positions[moved], ends - 2)
        middles = (starts + ends) // (2 * _TRACE_CELL_UNITS)
        cells, first = np.unique((middles[:, 0] << 32) + middles[:, 1], return_index=True)
        new = np.flatnonzero([cell not in self._cells for cell in cells.tolist()])
        if not len(new):
            return
        new = new[np.argsort(first[new])][:MOST_SEGMENTS]
        segments = np.column_stack([starts, ends - starts])[first[new]]
        self._cells.update(cells[new].tolist())
        self.chunks.append(Chunk(cells[new], orjson.dumps(segments.ravel().tolist())))
        self.count += 1
        while len(self._cells) > MOST_SEGMENTS:
            self._cells.difference_update(self.chunks.popleft().cells.tolist())
