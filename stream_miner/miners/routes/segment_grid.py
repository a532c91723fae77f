"""A spatial index of segments: each cell lists every segment within a radius of any part of it.

Cells lie in one plane, onto which positions are projected at right angles. That projection never
lengthens a distance, so a list is complete anywhere on Earth. Far from the data's centre it only holds
more false candidates, which the exact test removes.

An item of a list is an *entry*. Entries are only added at the end, so a reader can keep a *cursor*, the number that
it has read, and look only at what is new.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records, grown
from stream_miner.jit.decorators import inline, kernel, leaf, vectorised
from stream_miner.jit.hash_table import probe, rehashed
from stream_miner.miners.matching.match import FLAT_M, Reach
from stream_miner.miners.routes.lines import Lines
from stream_miner.model.geodesy import EQUATOR_M, POLE_M, UPRIGHT, distance_m

MARGIN_M = 0.25
"""Covers the sag of a `FLAT_M` chord and the rounding of an entry's coordinates."""

CELL = np.dtype([("start", "i8"), ("count", "i4"), ("room", "i4"), ("visits", "i4"), ("coming", "i4")])
"""`visits` counts the (line, batch) pairs in the list: a bound on the lines that have come since any time."""

ENTRY = np.dtype([("line", "i4"), ("segment", "i4"), ("x", "f4"), ("y", "f4"), ("dx", "f4"), ("dy", "f4")])
"""A segment, or a piece of a long one. `x` and `y` are from the cell's corner."""

_PIECE = np.dtype([("line", "i4"), ("segment", "i4"), ("x", "f8"), ("y", "f8"), ("dx", "f8"), ("dy", "f8")])

type Vector = tuple[float, float, float]


class Plane(NamedTuple):
    east: Vector
    north: Vector
    cell_m: float
    radius_m: float


class Grid(NamedTuple):
    """Cell 0 is always empty, and stands for every cell that has no entry."""

    plane: Plane
    table: Ints
    cells: Records
    entries: Records
    flags: Flags
    """Scratch space, longer than any list."""


def plane_through(positions: Records, cell_m: float, radius_m: float) -> Plane:
    """The plane that touches the Earth in the middle of `positions`."""
    sample = positions[:: len(positions) // 1000 + 1]
    x, y, z = (float(np.median(sample[axis])) for axis in "xyz")
    lon, lat = math.atan2(y, x), math.atan2(z, math.hypot(x, y))
    east = (-math.sin(lon), math.cos(lon), 0.0)
    north = (-math.sin(lat) * math.cos(lon), -math.sin(lat) * math.sin(lon), math.cos(lat))
    return Plane(east, north, float(cell_m), radius_m + MARGIN_M)


class GridStore:
    def __init__(self, plane: Plane) -> None:
        self.view = Grid(
            plane, np.zeros((64, 2), np.int64), np.zeros(32, CELL), np.zeros(0, ENTRY), np.zeros(1, np.bool_)
        )
        self._cells = 1
        self._used = 0

    def add(self, store: Lines, slots: Ints, counts: Ints) -> None:
        """Index the segments that end at the last `counts` vertices of each line."""
        plane, table, cells, entries, flags = self.view
        pieces = _pieces(plane, store, slots, counts)
        table, pairs, corners, self._cells = _pair_up(plane, table, self._cells, pieces)
        cells = grown(cells, self._cells)
        touched = np.empty(min(len(pairs), self._cells), np.int64)
        count, needed, longest = _count(cells, pairs, touched)
        self.view = Grid(plane, table, cells, grown(entries, self._used + needed), grown(flags, longest + 1))
        self._used = _fill(self.view, touched[:count], self._used, pairs, corners, pieces)


@inline
def project(plane: Plane, a: Record, b: Record, part: float) -> tuple[float, float]:
    """The place on the ground that is `part` of the way from `a` to `b`, in the plane."""
    x, y, z = a["x"], a["y"], a["z"]
    if part != 0.0:
        x, y, z = x + part * (b["x"] - x), y + part * (b["y"] - y), z + part * (b["z"] - z)
        lift = 1.0 / math.sqrt((x * x + y * y) / EQUATOR_M**2 + z * z / POLE_M**2 + 1e-12)
        x, y, z = x * lift, y * lift, z + z * (lift - 1.0) * UPRIGHT
    east, north = plane.east, plane.north
    return x * east[0] + y * east[1] + z * east[2], x * north[0] + y * north[1] + z * north[2]


@inline
def cell_key(column: int, row: int) -> int:
    """Leaves the top bits free: even the smallest patches number under 2**27 from the origin to the rim."""
    return (column << 30) + row


@inline
def locate(grid: Grid, vertex: Record) -> tuple[int, float, float]:
    """A vertex's cell, and its position from the cell's corner."""
    x, y = project(grid.plane, vertex, vertex, 0.0)
    cell_m = grid.plane.cell_m
    column, row = math.floor(x / cell_m), math.floor(y / cell_m)
    return grid.table[probe(grid.table, cell_key(column, row)), 1], x - column * cell_m, y - row * cell_m


@inline
def look_up(grid: Grid, vertex: Record, since: int, reach: Reach) -> slice:
    """The entries of a vertex's cell from a cursor on, with `grid.flags` set for those that may be near."""
    cell, x, y = locate(grid, vertex)
    found = listed(grid.cells[cell], since)
    passing(grid.entries[found], x, y, reach.radius_m + MARGIN_M, reach.by_points, grid.flags)
    return found


@inline
def listed(cell: Record, since: int) -> slice:
    """Where a cell's entries are, from the cursor `since` on."""
    return slice(cell["start"] + since, cell["start"] + cell["count"])


@vectorised
def passing(entries: Records, x: float, y: float, radius_m: float, by_points: bool, flags: Flags) -> None:
    """Flag the entries of a cell that come within `radius_m` of a position in it, or that end there."""
    zero, one = np.float32(0), np.float32(1)
    tiny = np.float32(1e-9)
    x32, y32 = np.float32(x), np.float32(y)
    limit = np.float32(radius_m * radius_m)
    for at in range(len(entries)):
        entry = entries[at]
        wx, wy = x32 - entry["x"], y32 - entry["y"]
        dx, dy = entry["dx"], entry["dy"]
        part = min(max((wx * dx + wy * dy) / (dx * dx + dy * dy + tiny), zero), one)
        part = (one if part + part > one else zero) if by_points else part
        wx, wy = wx - part * dx, wy - part * dy
        flags[at] = wx * wx + wy * wy <= limit


@kernel
def _pieces(plane: Plane, store: Lines, slots: Ints, counts: Ints) -> Records:
    """The new segments in the plane, with the long ones cut so that they follow the ground."""
    total = 0
    for at in range(len(slots)):
        line = store.lines[slots[at]]
        new = store.vertices[line["base"] + max(line["stop"] - counts[at] - 1, 0) : line["base"] + line["stop"]]
        total += len(new) + int((new[-1]["along_mm"] - new[0]["along_mm"] + len(new)) / (1000 * FLAT_M))
    pieces = np.empty(total, _PIECE)
    count = 0
    for at in range(len(slots)):
        line = store.lines[slots[at]]
        for segment in range(max(line["stop"] - counts[at] - 1, 0), line["stop"] - 1):
            a, b = store.vertices[line["base"] + segment], store.vertices[line["base"] + segment + 1]
            cuts = int(distance_m(a, b) / FLAT_M) + 1
            x, y = project(plane, a, b, 0.0)
            for cut in range(1, cuts + 1):
                to_x, to_y = project(plane, a, b, cut / cuts) if cut < cuts else project(plane, b, b, 0.0)
                piece = pieces[count]
                piece["line"], piece["segment"] = slots[at], segment
                piece["x"], piece["y"] = x, y
                piece["dx"], piece["dy"] = to_x - x, to_y - y
                x, y = to_x, to_y
                count += 1
    return pieces[:count]


@inline
def _cells_crossed(low: float, high: float, plane: Plane) -> range:
    low, high = min(low, high) - plane.radius_m, max(low, high) + plane.radius_m
    return range(math.floor(low / plane.cell_m), math.floor(high / plane.cell_m) + 1)


@inline
def _columns(piece: Record, row: int, plane: Plane) -> range:
    """The columns of one row of cells that come within the radius of a piece."""
    low, high = 0.0, 1.0
    if abs(piece["dy"]) > 1e-6:
        below = (row * plane.cell_m - plane.radius_m - piece["y"]) / piece["dy"]
        above = ((row + 1) * plane.cell_m + plane.radius_m - piece["y"]) / piece["dy"]
        low, high = max(min(below, above), 0.0), min(max(below, above), 1.0)
    return _cells_crossed(piece["x"] + low * piece["dx"], piece["x"] + high * piece["dx"], plane)


@kernel
def _pair_up(plane: Plane, table: Ints, cells: int, pieces: Records) -> tuple[Ints, Records, Records, int]:
    """Every (cell, piece) pair that needs an entry, and the piece's start from that cell's corner."""
    total = 0
    for at in range(len(pieces)):
        for row in _cells_crossed(pieces[at]["y"], pieces[at]["y"] + pieces[at]["dy"], plane):
            total += len(_columns(pieces[at], row, plane))
    pairs = np.empty((total, 2), np.int32)
    corners = np.empty((total, 2), np.float32)
    count = 0
    for at in range(len(pieces)):
        piece = pieces[at]
        for row in _cells_crossed(piece["y"], piece["y"] + piece["dy"], plane):
            for column in _columns(piece, row, plane):
                key = cell_key(column, row)
                slot = probe(table, key)
                if table[slot, 1] == 0:
                    table[slot, 0], table[slot, 1] = key, cells
                    cells += 1
                pairs[count, 0], pairs[count, 1] = table[slot, 1], at
                corners[count, 0] = piece["x"] - column * plane.cell_m
                corners[count, 1] = piece["y"] - row * plane.cell_m
                count += 1
                if 2 * cells > len(table):
                    table = rehashed(table, 4 * len(table))
    return table, pairs, corners, cells


@leaf
def _room_for(cell: Record) -> int:
    """The size of the new place that a cell needs for its coming entries, or 0."""
    needed = cell["count"] + cell["coming"]
    return 0 if needed <= cell["room"] else int(2 * needed if cell["count"] else needed)


@leaf
def _count(cells: Records, pairs: Records, touched: Ints) -> tuple[int, int, int]:
    """Set each cell's `coming`. Returns how many are `touched`, the new room they need, and the longest list."""
    count = needed = longest = 0
    for pair in range(len(pairs)):
        cell = cells[pairs[pair, 0]]
        if cell["coming"] == 0:
            touched[count] = pairs[pair, 0]
            count += 1
        cell["coming"] += 1
    for at in range(count):
        cell = cells[touched[at]]
        needed += _room_for(cell)
        longest = max(longest, cell["count"] + cell["coming"])
    return count, needed, longest


@leaf
def _fill(grid: Grid, touched: Ints, used: int, pairs: Records, corners: Records, pieces: Records) -> int:
    cells, entries = grid.cells, grid.entries
    for at in range(len(touched)):
        cell = cells[touched[at]]
        room = _room_for(cell)
        if room:
            for entry in range(cell["count"]):
                entries[used + entry] = entries[cell["start"] + entry]
            cell["start"], cell["room"] = used, room
            used += room
    for pair in range(len(pairs)):
        cell = cells[pairs[pair, 0]]
        piece = pieces[pairs[pair, 1]]
        place = cell["start"] + cell["count"]
        cell["visits"] += cell["coming"] > 0 or entries[place - 1]["line"] != piece["line"]
        cell["count"] += 1
        cell["coming"] = 0
        entry = entries[place]
        entry["line"], entry["segment"] = piece["line"], piece["segment"]
        entry["x"], entry["y"] = corners[pair, 0], corners[pair, 1]
        entry["dx"], entry["dy"] = piece["dx"], piece["dy"]
    return used
