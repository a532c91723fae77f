"""An upper bound on a stretch's support, far cheaper than the exact count.

A supporter passes within the tolerance of every point of the stretch. So the plane is cut into small
*patches*, each with a bitset of the trips that pass near it, and the bitsets along the stretch are ANDed.

A bitset is made when first needed, and catches up with its cell's list on each use. It keeps the bits of
segments that have expired, which only loosens the bound. No result depends on this cache.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.kernels import Ints, Record, Records, Words, leaf, popcount, probe
from stream_miner.miners.routes.grid import Grid, cell_key, listed, passes, project
from stream_miner.miners.routes.index import Index
from stream_miner.miners.routes.match import Reach, Span

_PATCHES_A_RADIUS = 4
_BYTES_A_VERTEX = 400
_MOST_SAMPLES = 8
"""For one segment. More seldom remove a further trip."""

PATCH = np.dtype([("cell", "i4"), ("cursor", "i4"), ("x", "f4"), ("y", "f4")])


class Patches(NamedTuple):
    across: int
    """Patches along the side of a cell."""
    table: Ints
    patches: Records
    bitsets: Words
    used: Ints
    candidates: Words


def make_patches(index: Index, radius_m: float, words: int) -> Patches:
    """An empty cache for up to 64 × `words` trips, whose size is in proportion to the window's."""
    vertices = len(index.store.vertices) + 1000
    count = min(_BYTES_A_VERTEX * vertices // (8 * words), 2 * vertices)
    return Patches(
        min(math.ceil(index.grid.plane.cell_m / radius_m * _PATCHES_A_RADIUS), 256),
        np.zeros((1 << (2 * count).bit_length(), 2), np.int64),
        np.zeros(count, PATCH),
        np.empty((count, words), np.uint64),
        np.ones(1, np.int64),
        np.zeros(words, np.uint64),
    )


@leaf
def _bitset(cache: Patches, grid: Grid, x: float, y: float, reach: Reach) -> int:
    """The row of `cache.bitsets` for the patch that holds a position, brought up to date."""
    side_m = grid.plane.cell_m / cache.across
    column, row = math.floor(x / side_m), math.floor(y / side_m)
    slot = probe(cache.table, cell_key(column, row))
    at = cache.table[slot, 1]
    if at == 0:
        if cache.used[0] == len(cache.patches):
            cache.table[:, 1] = 0
            cache.used[0], slot = 1, probe(cache.table, cell_key(column, row))
        at = cache.used[0]
        cache.used[0], cache.table[slot, 0], cache.table[slot, 1] = at + 1, cell_key(column, row), at
        new = cache.patches[at]
        new["cell"], new["cursor"] = 0, 0
        new["x"], new["y"] = (column % cache.across + 0.5) * side_m, (row % cache.across + 0.5) * side_m
        cache.bitsets[at, :] = 0
    patch = cache.patches[at]
    if patch["cell"] == 0:
        patch["cell"] = grid.table[
            probe(grid.table, cell_key(column // cache.across, row // cache.across)), 1
        ]
    cell = grid.cells[patch["cell"]]
    if patch["cursor"] < cell["count"]:
        radius_m = grid.plane.radius_m + side_m * math.sqrt(0.5)
        _mark(cache.bitsets[at], grid.entries[listed(cell, patch["cursor"])], patch, radius_m)
        patch["cursor"] = cell["count"]
    return int(at)


@leaf
def _mark(bits: Words, entries: Records, patch: Record, radius_m: float) -> None:
    x, y = float(patch["x"]), float(patch["y"])
    for at in range(len(entries)):
        line = entries[at]["line"]
        bits[line >> 6] |= np.uint64(passes(entries[at], x, y, radius_m)) << np.uint64(line & 63)


@leaf
def _intersect(candidates: Words, bits: Words) -> int:
    count = 0
    for word in range(len(candidates)):
        candidates[word] &= bits[word]
        count += popcount(candidates[word])
    return count


@leaf
def bound_support(
    cache: Patches, index: Index, polyline: Records, span: Span, reach: Reach, few: int
) -> tuple[int, int]:
    """Bound the support of a span that runs backwards, and stop as soon as the bound is `few` or less.

    Returns the bound and the vertex from which, to the span's origin, it holds. `cache.candidates` has
    the trips that it counts.
    """
    grid = index.grid
    candidates = cache.candidates[: len(index.alive)]
    for word in range(len(candidates)):
        candidates[word] = index.alive[word]
    count = 0
    for vertex in range(span.origin, span.goal - 1, -1):
        x, y = project(grid.plane, polyline[vertex], polyline[vertex], 0.0)
        count = _intersect(candidates, cache.bitsets[_bitset(cache, grid, x, y, reach)])
        if count <= few:
            return count, vertex
    for vertex in range(span.origin, span.goal, -1):
        a, b = polyline[vertex], polyline[vertex - 1]
        samples = min(int((a["along_mm"] - b["along_mm"]) / (1000 * reach.radius_m)), _MOST_SAMPLES)
        for sample in range(1, samples + 1):
            x, y = project(grid.plane, a, b, sample / (samples + 1))
            count = _intersect(candidates, cache.bitsets[_bitset(cache, grid, x, y, reach)])
            if count <= few:
                return count, span.goal
    return count, span.goal
