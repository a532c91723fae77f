"""A cache of bitsets of trips: those that pass near a small *patch*, and those that cross a *gate*.

A bitset is made when first needed, and catches up with its cell's list on each use. It keeps the bits of
segments that have expired, so it is a superset. No result depends on this cache.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.kernels import Ints, Records, Words, inline, leaf, probe
from stream_miner.miners.routes.grid import MARGIN_M, Grid, cell_key, listed, passes
from stream_miner.miners.routes.index import Index

HEADINGS = 8
_BYTES_A_VERTEX = 400

_SET = np.dtype([("cell", "i4"), ("cursor", "i4")])


class Bitsets(NamedTuple):
    table: Ints
    sets: Records
    bits: Words
    used: Ints
    candidates: Words
    spare: Words


def make_bitsets(index: Index, words: int) -> Bitsets:
    """An empty cache for up to 64 × `words` trips, whose size is in proportion to the window's."""
    vertices = len(index.store.vertices) + 1000
    count = min(_BYTES_A_VERTEX * vertices // (8 * words), vertices)
    return Bitsets(
        np.zeros((1 << (3 * count // 2).bit_length(), 2), np.int64),
        np.zeros(count, _SET),
        np.empty((count, words), np.uint64),
        np.ones(1, np.int64),
        np.zeros(words, np.uint64),
        np.zeros(words, np.uint64),
    )


@inline
def _unread(cache: Bitsets, grid: Grid, key: int, x: float, y: float) -> tuple[int, slice, float, float]:
    """A set's row, the entries that it has yet to see, and its centre (x, y) from their cell's corner."""
    slot = probe(cache.table, key)
    row = cache.table[slot, 1]
    if row == 0:
        if cache.used[0] == len(cache.sets):
            cache.table[:, 1] = 0
            cache.used[0], slot = 1, probe(cache.table, key)
        row = cache.used[0]
        cache.used[0], cache.table[slot, 0], cache.table[slot, 1] = row + 1, key, row
        cache.sets[row]["cell"], cache.sets[row]["cursor"], cache.bits[row, :] = 0, 0, 0
    known, cell_m = cache.sets[row], grid.plane.cell_m
    cell_column, cell_row = math.floor(x / cell_m), math.floor(y / cell_m)
    if known["cell"] == 0:
        known["cell"] = grid.table[probe(grid.table, cell_key(cell_column, cell_row)), 1]
    cell = grid.cells[known["cell"]]
    unread = listed(cell, known["cursor"])
    known["cursor"] = cell["count"]
    return row, unread, x - cell_column * cell_m, y - cell_row * cell_m


@leaf
def patch(cache: Bitsets, grid: Grid, x: float, y: float, fineness: int, by_points: bool) -> int:
    """The row of the trips that may be within the tolerance of a position, or have a vertex there.

    Patches are squares of at most 1 / 2**`fineness` of the tolerance, which fit into the cells.
    """
    plane = grid.plane
    side_m = plane.cell_m / (math.ceil(plane.cell_m / plane.radius_m) << fineness)
    column, row = math.floor(x / side_m), math.floor(y / side_m)
    key = cell_key(column, row) + ((HEADINGS + fineness) << 59)
    at, unread, x, y = _unread(cache, grid, key, (column + 0.5) * side_m, (row + 0.5) * side_m)
    bits, entries, radius_m = cache.bits[at], grid.entries[unread], plane.radius_m + side_m * math.sqrt(0.5)
    for place in range(len(entries)):
        entry = entries[place]
        if by_points:
            wx, wy = x - entry["x"], y - entry["y"]
            near = min(wx * wx + wy * wy, (wx - entry["dx"]) ** 2 + (wy - entry["dy"]) ** 2) <= radius_m**2
        else:
            near = passes(entry, x, y, radius_m)
        bits[entry["line"] >> 6] |= np.uint64(near) << np.uint64(entry["line"] & 63)
    return at


@inline
def heading_vector(heading: int) -> tuple[float, float]:
    angle = 2 * math.pi * heading / HEADINGS
    return math.cos(angle), math.sin(angle)


@inline
def gate_size_m(grid: Grid) -> tuple[float, float]:
    """The distance between two levels of gates, and a gate's width."""
    return grid.plane.radius_m / 4, 2 * (grid.plane.radius_m - MARGIN_M)


@leaf
def gate(cache: Bitsets, grid: Grid, heading: int, level: int, lane: int) -> int:
    """The row of the trips that may cross a gate forwards.

    The gate lies across its heading: `level` spacings ahead of the plane's origin, and `lane` widths to the left.
    """
    (hx, hy), (spacing_m, width_m) = heading_vector(heading), gate_size_m(grid)
    ahead_m, left_m = level * spacing_m, (lane + 0.5) * width_m
    key = cell_key(level, lane) + (heading << 59)
    at, unread, x, y = _unread(cache, grid, key, ahead_m * hx - left_m * hy, ahead_m * hy + left_m * hx)
    bits, entries, side_m = cache.bits[at], grid.entries[unread], grid.plane.radius_m
    for place in range(len(entries)):
        entry = entries[place]
        wx, wy = entry["x"] - x, entry["y"] - y
        ahead, forwards = wx * hx + wy * hy, entry["dx"] * hx + entry["dy"] * hy
        left, leftwards = wy * hx - wx * hy, entry["dy"] * hx - entry["dx"] * hy
        crosses = (ahead <= MARGIN_M) & (ahead + forwards >= -MARGIN_M) & (forwards > -MARGIN_M)
        beside = (min(left, left + leftwards) <= side_m) & (max(left, left + leftwards) >= -side_m)
        bits[entry["line"] >> 6] |= np.uint64(crosses & beside) << np.uint64(entry["line"] & 63)
    return at
