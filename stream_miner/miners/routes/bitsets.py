"""A cache of sets of trips, a bit for each trip, from which `bounds` works out who could support a stretch.

A *patch* is a small square of ground, and its set has the trips that pass within the tolerance of it. A *gate* is a
short straight line, and its set has the trips that cross it forwards.

A set is made when it is first needed, and each use adds the segments that have come since. Segments that have left
the window are not taken out, so a set may have too many trips but never too few. No result depends on this cache.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Records, Words
from stream_miner.jit.decorators import inline, vectorised
from stream_miner.jit.hash_table import probe
from stream_miner.miners.routes.index import Index
from stream_miner.miners.routes.segment_grid import MARGIN_M, Grid, cell_key, listed, passing

HEADINGS = 8
_COSINES = np.cos(2 * np.pi * np.arange(HEADINGS) / HEADINGS)
_BYTES_A_VERTEX = 400

_ROW, _CELL, _CURSOR = 1, 2, 3
"""The table's columns after the key. They share a cache line, which a lookup's cost depends on."""


class Bitsets(NamedTuple):
    table: Ints
    bits: Words
    used: Ints
    candidates: Words
    """The trips that could support the stretch that was last bounded."""
    spare: Words


def make_bitsets(index: Index, words: int) -> Bitsets:
    """An empty cache for up to 64 × `words` trips, whose size is in proportion to the window's."""
    vertices = len(index.store.vertices) + 1000
    count = min(_BYTES_A_VERTEX * vertices // (8 * words), vertices // 2)
    return Bitsets(
        np.zeros((1 << (4 * count // 3).bit_length(), 4), np.int64),
        np.empty((count, words), np.uint64),
        np.ones(1, np.int64),
        np.zeros(words, np.uint64),
        np.zeros(words, np.uint64),
    )


@inline
def _unread(cache: Bitsets, grid: Grid, key: int, x: float, y: float) -> tuple[int, slice, float, float]:
    """A set's row, the entries that it has yet to see, and its centre (x, y) from their cell's corner."""
    known = cache.table[probe(cache.table, key)]
    if known[_ROW] == 0:
        if cache.used[0] == len(cache.bits):
            cache.table[:, :] = 0
            cache.used[0] = 1
            known = cache.table[probe(cache.table, key)]
        known[0] = key
        known[_ROW] = cache.used[0]
        cache.bits[cache.used[0], :] = 0
        cache.used[0] += 1
    cell_m = grid.plane.cell_m
    column, row = math.floor(x / cell_m), math.floor(y / cell_m)
    if known[_CELL] == 0:
        known[_CELL] = grid.table[probe(grid.table, cell_key(column, row)), 1]
    cell = grid.cells[known[_CELL]]
    unread = listed(cell, known[_CURSOR])
    known[_CURSOR] = cell["count"]
    return known[_ROW], unread, x - column * cell_m, y - row * cell_m


@inline
def _add_flagged(bits: Words, entries: Records, flags: Flags) -> None:
    for at in range(len(entries)):
        line = np.uint64(entries[at]["line"])
        bits[line >> np.uint64(6)] |= np.uint64(flags[at]) << (line & np.uint64(63))


@inline
def patch(cache: Bitsets, grid: Grid, place: tuple[float, float], fineness: int, by_points: bool) -> int:
    """The row of the trips that may be within the tolerance of a place in the plane, or have a vertex there.

    Patches are squares of at most 1 / 2**`fineness` of the tolerance, which fit into the cells.
    """
    plane = grid.plane
    x, y = place
    side_m = plane.cell_m / (math.ceil(plane.cell_m / plane.radius_m) << fineness)
    column, row = math.floor(x / side_m), math.floor(y / side_m)
    key = cell_key(column, row) + ((HEADINGS + fineness) << 59)
    at, unread, x, y = _unread(cache, grid, key, (column + 0.5) * side_m, (row + 0.5) * side_m)
    entries = grid.entries[unread]
    if len(entries):
        passing(entries, x, y, plane.radius_m + side_m * math.sqrt(0.5), by_points, grid.flags)
        _add_flagged(cache.bits[at], entries, grid.flags)
    return at


@inline
def heading_vector(heading: int) -> tuple[float, float]:
    return _COSINES[heading], _COSINES[(heading - HEADINGS // 4) % HEADINGS]


@inline
def gate_size_m(grid: Grid) -> tuple[float, float]:
    """The distance between two levels of gates, and a gate's width."""
    return grid.plane.radius_m / 4, 2 * (grid.plane.radius_m - MARGIN_M)


@inline
def gate(cache: Bitsets, grid: Grid, heading: int, level: int, lane: int) -> int:
    """The row of the trips that may cross a gate forwards.

    The gate lies across its heading: `level` spacings ahead of the plane's origin, and `lane` widths to the left.
    """
    (hx, hy), (spacing_m, width_m) = heading_vector(heading), gate_size_m(grid)
    ahead_m, left_m = level * spacing_m, (lane + 0.5) * width_m
    key = cell_key(level, lane) + (heading << 59)
    at, unread, x, y = _unread(cache, grid, key, ahead_m * hx - left_m * hy, ahead_m * hy + left_m * hx)
    _crossing(grid.entries[unread], x, y, hx, hy, grid.plane.radius_m, grid.flags)
    _add_flagged(cache.bits[at], grid.entries[unread], grid.flags)
    return at


@vectorised
def _crossing(entries: Records, x: float, y: float, hx: float, hy: float, side_m: float, flags: Flags) -> None:
    for at in range(len(entries)):
        entry = entries[at]
        wx, wy = entry["x"] - x, entry["y"] - y
        ahead, forwards = wx * hx + wy * hy, entry["dx"] * hx + entry["dy"] * hy
        left, leftwards = wy * hx - wx * hy, entry["dy"] * hx - entry["dx"] * hy
        crosses = (ahead <= MARGIN_M) & (ahead + forwards >= -MARGIN_M) & (forwards > -MARGIN_M)
        flags[at] = crosses & (min(left, left + leftwards) <= side_m) & (max(left, left + leftwards) >= -side_m)
