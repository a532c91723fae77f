"""Whether a closed set has a core, and so is a group of its kind.

A core is a connected part of the set's tiles that reaches `min_tiles`, `min_places` and `min_bins`. A flow's tiles are
connected through cells that touch, and a convoy's through bins with no more than `max_gap` between them. For the other
kinds all are.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.groups.relation import Lists, part

NO_CORE = -(2**62)


class CoreRules(NamedTuple):
    by_cells: bool
    by_bins: bool
    """What connects tiles. With neither, a set's core is all its tiles."""
    cycle: int
    min_tiles: int
    min_places: int
    min_bins: int
    gap: int
    """How many bins may be missing between two that are connected."""


class Cores(NamedTuple):
    last_bins: Ints
    """For each set, the last bin of its latest core, or `NO_CORE`."""
    inside: Flags
    """For each of its tiles, whether it is in a core. Of a convoy's cores, only the latest counts."""


def find_cores(
    sizes: Ints, numbers: Records, tiles: Records, rules: CoreRules, touching: Callable[[int], list[int]]
) -> Cores:
    """`numbers` has the tiles of one set after another, and `sizes` how many each has."""
    used = np.zeros(len(tiles), np.bool_)
    used[numbers] = True
    places = np.zeros(len(tiles), np.int64)
    cells, places[used] = np.unique(tiles["cell"][used], return_inverse=True)
    around: list[list[int]] = [[]] * len(cells)
    if rules.by_cells:
        known = {cell: place for place, cell in enumerate(cells.tolist())}
        around = [[known[other] for other in touching(cell) if other in known] for cell in known]
    starts = np.cumsum([0, *map(len, around)], dtype=np.int64)
    borders = Lists(starts, np.array([place for places_ in around for place in places_], np.int32))
    sets = Lists(np.concatenate(([0], np.cumsum(sizes))), numbers)
    return Cores(*_find_cores(sets, tiles, places, borders, rules))


@inline
def _root(parents: Ints, at: int) -> int:
    while parents[at] != at:
        parents[at] = parents[parents[at]]
        at = parents[at]
    return at


@inline
def _alike(one: Record, two: Record) -> bool:
    """Equal nominal features, and numeric ones in the same or neighbouring bins."""
    alike: bool = one["nominal"] == two["nominal"]
    for shift in range(0, 64, 16):
        alike &= abs((one["numeric"] >> shift & 0xFFFF) - (two["numeric"] >> shift & 0xFFFF)) <= 1
    return alike


@leaf
def _connect(own: Records, tiles: Records, space: tuple[Ints, Lists, Ints], rules: CoreRules, parents: Ints) -> None:
    """Join the tiles of one set, which are in order of bin. `marks` is scratch space for each place."""
    places, borders, marks = space
    for at in range(len(own)):
        parents[at] = at if rules.by_cells or rules.by_bins else 0
    for at in range(len(own) if rules.by_cells or rules.by_bins else 0):
        one = tiles[own[at]]
        place = places[own[at]]
        marks[place] = place
        for border in borders.items[part(borders, place)]:
            marks[border] = place
        for step in range(1, len(own)):
            other = at + step - (len(own) if at + step >= len(own) else 0)
            ahead = tiles[own[other]]["bin"] - one["bin"] + (rules.cycle if other < at else 0)
            if ahead > 1 + rules.gap or (other < at and not rules.cycle):
                break
            if (rules.by_bins or marks[places[own[other]]] == place) and _alike(one, tiles[own[other]]):
                parents[_root(parents, other)] = _root(parents, at)
                if rules.by_bins and one["numeric"] == tiles[own[other]]["numeric"]:
                    break  # that one joins all the later tiles that this one would


@kernel
def _find_cores(sets: Lists, tiles: Records, places: Ints, borders: Lists, rules: CoreRules) -> tuple[Ints, Flags]:
    last_bins = np.full(len(sets.starts) - 1, NO_CORE, np.int64)
    inside = np.zeros(len(sets.items), np.bool_)
    marks = np.full(len(borders.starts), -1, np.int64)
    counted = np.full(len(borders.starts), -1, np.int64)
    parents = np.empty(len(tiles), np.int64)
    keys = np.empty(len(tiles), np.int64)
    piece = 0
    for number in range(len(last_bins)):
        start, size = sets.starts[number], sets.starts[number + 1] - sets.starts[number]
        for at in range(start + size, min(start + 2 * size, len(sets.items))):
            prefetch(tiles, sets.items[at])
            prefetch(places, sets.items[at])
        for at in range(size):
            keys[at] = tiles[sets.items[start + at]]["bin"]
        order = np.argsort(keys[:size])
        own = sets.items[start : start + size][order]
        _connect(own, tiles, (places, borders, marks), rules, parents)
        for at in range(size):
            keys[at] = _root(parents, at) * size + at
        by_part = np.argsort(keys[:size])
        first = 0
        while first < size:
            stop = first
            place_count = bin_count = 0
            last_bin = NO_CORE
            piece += 1
            while stop < size and keys[by_part[stop]] // size == keys[by_part[first]] // size:
                tile = own[by_part[stop]]
                place_count += counted[places[tile]] != piece
                bin_count += tiles[tile]["bin"] != last_bin
                counted[places[tile]] = piece
                last_bin = tiles[tile]["bin"]
                stop += 1
            if stop - first >= rules.min_tiles and place_count >= rules.min_places and bin_count >= rules.min_bins:
                if last_bin > last_bins[number]:
                    last_bins[number] = last_bin
                    inside[start : start + size] = False
                for at in by_part[first:stop]:
                    inside[start + order[at]] = last_bin == last_bins[number]
            first = stop
    return last_bins, inside
