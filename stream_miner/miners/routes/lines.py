"""Polylines that grow at one end and expire at the other, in flat arrays that kernels can read.

A line keeps its number, its *slot*, and its vertices keep theirs for as long as the store lives. Space is never
reused: the owner builds a new store when this one has become mostly garbage.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, grown
from stream_miner.jit.decorators import inline, leaf
from stream_miner.model.geodesy import XYZ, distance_m

VERTEX = np.dtype([*XYZ, ("along_mm", "i8")])
"""`along_mm` is whole, so that a length does not depend on where the sum began."""

LINE = np.dtype([("base", "i8"), ("first", "i8"), ("stop", "i8"), ("room", "i8")])
"""Vertex k is at `base + k`. Those from `first` to before `stop` are alive."""


class Lines(NamedTuple):
    lines: Records
    vertices: Records


@inline
def alive_part(line: Record) -> slice:
    return slice(line["base"] + line["first"], line["base"] + line["stop"])


class LineStore:
    def __init__(self, *columns: np.dtype) -> None:
        """`columns` are the dtypes of further arrays with a row for each vertex."""
        self.count = 0
        self.used = 0
        self.longest = 1
        self._lines = np.zeros(0, LINE)
        self.vertices = np.zeros(0, VERTEX)
        self.columns = [np.zeros(0, dtype) for dtype in columns]

    @property
    def lines(self) -> Records:
        return self._lines[: self.count]

    @property
    def view(self) -> Lines:
        return Lines(self.lines, self.vertices)

    def extend(self, slots: Ints, counts: Ints, positions: Records) -> Ints:
        """Append `counts` of the `positions` to each line, making any that is new. Returns their rows."""
        self.count = max(self.count, int(slots.max()) + 1)
        self._lines = grown(self._lines, self.count)
        moves = np.empty((len(slots), 3), np.int64)
        moved, self.used, longest = _make_room(self._lines, slots, counts, self.used, moves)
        self.longest = max(self.longest, int(longest))
        self.vertices = grown(self.vertices, self.used)
        self.columns = [grown(column, self.used) for column in self.columns]
        for column in (self.vertices, *self.columns) if moved else ():
            _move(column.view(np.uint8).reshape(len(column), -1), moves[:moved])
        rows = np.empty(len(positions), np.int64)
        _append(self.view, slots, counts, positions, rows)
        return rows


@leaf
def _make_room(lines: Records, slots: Ints, counts: Ints, used: int, moves: Ints) -> tuple[int, int, int]:
    """Give each line that is too small a new place. Lists (from, to, count) in `moves`."""
    moved = longest = 0
    for at in range(len(slots)):
        line = lines[slots[at]]
        needed = line["stop"] + counts[at]
        longest = max(longest, needed)
        if needed > line["room"]:
            if line["stop"]:
                moves[moved, 0], moves[moved, 1], moves[moved, 2] = line["base"], used, line["stop"]
                moved += 1
            line["base"], line["room"] = used, 2 * needed if line["stop"] else needed
            used += line["room"]
    return moved, used, longest


@leaf
def _move(rows: Records, moves: Ints) -> None:
    for move in range(len(moves)):
        for row in range(moves[move, 2]):
            source, target = rows[moves[move, 0] + row], rows[moves[move, 1] + row]
            for byte in range(len(source)):
                target[byte] = source[byte]


@leaf
def _append(store: Lines, slots: Ints, counts: Ints, positions: Records, rows: Ints) -> None:
    source = 0
    for at in range(len(slots)):
        line = store.lines[slots[at]]
        for _ in range(counts[at]):
            row = rows[source] = line["base"] + line["stop"]
            vertex = store.vertices[row]
            position = positions[source]
            vertex["x"], vertex["y"], vertex["z"] = position["x"], position["y"], position["z"]
            if line["stop"]:
                before = store.vertices[row - 1]
                vertex["along_mm"] = before["along_mm"] + round(1000.0 * distance_m(before, vertex))
            line["stop"] += 1
            source += 1
