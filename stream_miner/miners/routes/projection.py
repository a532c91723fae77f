"""A reported route's supporters, kept from slide to slide. In pattern growth this is its *projected database*.

It is a table with a row for each trip that follows any segment of the route. Each cell says where on the trip its
latest match of one part of the route starts, so a part's support is the number of cells that are set in its column:

- column 0 is for the whole route (`support`);
- column 2v - 1 is for the segment that ends at vertex v (`segment_support`);
- column 2v is for the shortest piece of at least `min_length` that ends there, if there is one (`peak_support`).

New points only add matches, and a new match ends on a new segment. So each vertex remembers how much of its grid
cell's list of segments it has read, and matches backwards from the rest. Points that leave the window only remove
matches: a match goes when its start does, and the latest start goes last.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records
from stream_miner.jit.decorators import kernel, leaf
from stream_miner.miners.matching.match import Reach, Span, offsets
from stream_miner.miners.routes.index import LOOK_AHEAD, Index, fetch_ahead, walk
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.segment_grid import look_up
from stream_miner.model.geodesy import distance_m

ROW = np.dtype(
    [("line", "i4"), ("end", "i4"), ("matches", "i4"), ("earliest", "i4"), ("start_ms", "i8"), ("duration_ms", "i8")]
)
"""None of its matches starts before the trip's vertex `earliest`. The times are of its latest pass of the route."""
_NONE, _FAR = -1, 2**31 - 1

UNCHANGED, EXPIRED, ENTERED = 0, 1, 2


class Turn(NamedTuple):
    """The window's trips after a slide. `number` is `TripWindow.turn`."""

    lines: Index
    trips: Records
    notes: Records
    reach: Reach
    number: int


class Projection:
    def __init__(self, vertices: Records, min_length_mm: int) -> None:
        self._vertices = vertices
        along_mm = vertices["along_mm"]
        self._origins = (
            np.minimum(np.searchsorted(along_mm, along_mm - min_length_mm, "right"), range(len(vertices))) - 1
        )
        """For each vertex, where the piece that ends there starts, or -1."""
        self._cursors = np.zeros(len(vertices), np.int64)
        self._counts = np.zeros(2 * len(vertices) - 1, np.int64)
        self._rows = np.zeros(0, ROW)
        self._starts = np.zeros((0, len(self._counts)), np.int32)
        self._used = 0
        self.is_new = True
        self.support = 0
        self.segment_support: list[int] = []
        self.peak_support = 0
        self.peak = Span(0, len(vertices) - 1)
        """The first of the pieces that have `peak_support`."""
        self.objects = 0
        self.duration_ms = 0.0

    @property
    def passes(self) -> Records:
        """The `ROW` of each trip that follows the whole route."""
        return self._rows[np.flatnonzero(self._starts[: self._used, 0] != _NONE)]

    def update(self, turn: Turn) -> int:
        """Catch up with one turn, or with the whole window if new. Says what changed it."""
        change, self._used, self._rows, self._starts, objects, duration_ms = _update(
            turn, self._vertices, self._origins, self._cursors, self._counts, self._rows, self._starts, self._used
        )
        if change or self.is_new:
            counts = self._counts.tolist()
            self.support = counts[0]
            self.segment_support = counts[1::2]
            pieces = counts[2::2]
            self.peak_support = max(pieces)
            last = pieces.index(self.peak_support) + 1 if self.peak_support else len(pieces)
            self.peak = Span(max(int(self._origins[last]), 0), last)
            self.objects = int(objects)
            self.duration_ms = float(duration_ms)
        self.is_new = False
        return change


@leaf
def _passing_ms(turn: Turn, slot: int, segment: int, centre: Record) -> float:
    """When a trip is nearest to `centre`, on the visit to its circle that this segment ends."""
    line = turn.lines.store.lines[slot]
    trip = turn.lines.store.vertices[alive_part(line)]
    notes = turn.notes[alive_part(line)]
    segment -= line["first"]
    nearest, time_ms = np.inf, 0.0
    while True:
        uu, uw, ww = offsets(trip[segment], trip[segment + 1], centre)
        part = min(max(uw / uu, 0.0), 1.0) if uu > 0.0 else 0.0
        squared = ww - 2 * part * uw + part * part * uu
        if squared < nearest:
            before_ms, after_ms = notes[segment]["time_ms"], notes[segment + 1]["time_ms"]
            nearest, time_ms = squared, before_ms + part * (after_ms - before_ms)
        if segment == 0 or distance_m(trip[segment], centre) > turn.reach.radius_m:
            return time_ms
        segment -= 1


@leaf
def _duration_ms(turn: Turn, route: Records, row: Record, start: int) -> int:
    """Also notes the start of the pass in its row."""
    if turn.reach.by_points:
        base = turn.lines.store.lines[row["line"]]["base"]
        row["start_ms"] = turn.notes[base + start]["time_ms"]
        return int(turn.notes[base + row["end"] + 1]["time_ms"] - row["start_ms"])
    left_ms = _passing_ms(turn, row["line"], start, route[0])
    row["start_ms"] = math.floor(left_ms)
    return max(round(_passing_ms(turn, row["line"], row["end"], route[-1]) - left_ms), 0)


@leaf
def _retract(turn: Turn, counts: Ints, rows: Records, starts: Records, used: int) -> tuple[int, int]:
    """Remove the matches that expired, and the rows that have none left."""
    change = UNCHANGED
    for at in range(used - 1, -1, -1):
        row = rows[at]
        first = turn.lines.store.lines[row["line"]]["first"]
        if first <= row["earliest"]:
            continue
        row["earliest"] = _FAR
        for column in range(len(counts)):
            if starts[at, column] >= first:
                row["earliest"] = min(row["earliest"], starts[at, column])
            elif starts[at, column] != _NONE:
                starts[at, column] = _NONE
                change = EXPIRED
                counts[column] -= 1
                row["matches"] -= 1
        if row["matches"] == 0:
            used -= 1
            rows[at] = rows[used]
            for column in range(len(counts)):
                starts[at, column] = starts[used, column]
    return change, used


@kernel
def _enlarged(rows: Records, starts: Records) -> tuple[Records, Records]:
    more_rows = np.zeros(2 * len(rows) + 64, ROW)
    more_starts = np.empty((len(more_rows), starts.shape[1]), np.int32)
    for at in range(len(rows)):
        more_rows[at] = rows[at]
        for column in range(starts.shape[1]):
            more_starts[at, column] = starts[at, column]
    return more_rows, more_starts


@leaf
def _advance(
    turn: Turn, route: Records, piece: Span, table: tuple[Ints, Ints, Records, Records], used: int
) -> tuple[int, int, bool]:
    """Add the matches that end at a piece's last vertex on new segments. Stops early, and says so, if rows run out.

    The index's tallies serve as a map from a trip to its row, plus one.
    """
    cursors, counts, rows, starts = table
    index = turn.lines
    change = UNCHANGED
    vertex = piece.goal
    entries = index.grid.entries[look_up(index.grid, route[vertex], cursors[vertex], turn.reach)]
    for at in range(len(entries)):
        entry = entries[at]
        fetch_ahead(index.store, entries[min(at + 2 * LOOK_AHEAD, len(entries) - 1)], Span(vertex, vertex - 1))
        if not index.grid.flags[at]:
            continue
        if used == len(rows):
            cursors[vertex] += at
            return change, used, False
        for column, origin in ((2 * vertex - 1, vertex - 1), (2 * vertex, piece.origin), (0, 0)):
            if origin < 0 or (column == 0 and vertex < len(route) - 1):
                continue
            span = Span(vertex, origin)
            reached, start = walk(index.store, entry, route, span, turn.reach, index.stands)
            if reached < span.origin - span.goal:
                break
            tally = index.tallies[entry["line"]]
            if tally["entries"] == 0:
                rows[used]["line"] = entry["line"]
                rows[used]["matches"] = 0
                starts[used, :] = _NONE
                rows[used]["earliest"] = _FAR
                used = tally["entries"] = used + 1
            place = tally["entries"] - 1
            if starts[place, column] == _NONE:
                counts[column] += 1
                rows[place]["matches"] += 1
                change = ENTERED
            if start >= starts[place, column]:
                starts[place, column] = start
                rows[place]["earliest"] = min(rows[place]["earliest"], start)
                if column == 0:
                    rows[place]["end"] = entry["segment"]
                    rows[place]["duration_ms"] = _NONE
    cursors[vertex] += len(entries)
    return change, used, True


@kernel
def _update(
    turn: Turn, route: Records, origins: Ints, cursors: Ints, counts: Ints, rows: Records, starts: Records, used: int
) -> tuple[int, int, Records, Records, int, float]:
    change, used = _retract(turn, counts, rows, starts, used)
    tallies = turn.lines.tallies
    for at in range(used):
        tallies[rows[at]["line"]]["entries"] = at + 1
    for vertex in range(1, len(route)):
        piece = Span(origins[vertex], vertex)
        while True:
            added, used, done = _advance(turn, route, piece, (cursors, counts, rows, starts), used)
            change = max(change, added)
            if done:
                break
            rows, starts = _enlarged(rows, starts)
    durations_ms = np.empty(counts[0], np.int64)
    objects = np.empty(counts[0], np.int64)
    supporters = 0
    for at in range(used):
        row = rows[at]
        tallies[row["line"]]["entries"] = 0
        if starts[at, 0] != _NONE:
            trip = turn.trips[row["line"]]
            if row["duration_ms"] == _NONE or trip["shrank"] == turn.number:
                duration_ms = _duration_ms(turn, route, row, starts[at, 0])
                if duration_ms != row["duration_ms"]:
                    change = max(change, ENTERED if row["duration_ms"] == _NONE else EXPIRED)
                row["duration_ms"] = duration_ms
            durations_ms[supporters] = row["duration_ms"]
            objects[supporters] = trip["object"]
            supporters += 1
    if change == UNCHANGED or supporters == 0:
        return change, used, rows, starts, 0, 0.0
    durations_ms.sort()
    objects.sort()
    distinct = 1
    for at in range(1, supporters):
        distinct += objects[at] != objects[at - 1]
    median_ms = (durations_ms[(supporters - 1) // 2] + durations_ms[supporters // 2]) / 2
    return change, used, rows, starts, distinct, median_ms
