"""Who is near whom at one moment: the maximal sets of which every two are near, or the chains."""

import numpy as np

from stream_miner.arrays import Records, Words
from stream_miner.jit.bits import lowest_bit, popcount
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.miners.groups.relation import Lists, part, start_lists
from stream_miner.model.geodesy import distance_m

MOST_MEMBERSHIPS = 2_000_000
"""In one bin, for the pairs that are near and for the tiles' members. A dense crowd has no end of cliques."""


@kernel
def neighbours(positions: Records, radius_m: float) -> tuple[Lists, bool]:
    """For each position, those within the radius that have its `feature`; and whether they were within the limit."""
    # Slice space across its two widest axes. Within a strip, sorted along the other, neighbours are close by.
    spreads = np.array([np.ptp(positions["x"]), np.ptp(positions["y"]), np.ptp(positions["z"])])
    across = positions["x"] if spreads.argmin() != 0 else positions["y"]
    along = positions["z"] if spreads.argmin() != 2 else positions["y"]
    side_m = radius_m + 1.0
    cells = np.empty(len(positions), np.int64)
    for row in range(len(positions)):
        cells[row] = (np.int64((across[row] + 7e6) / side_m) << 32) + np.int64((along[row] + 7e6) / side_m)
    order = np.argsort(cells)
    ends = np.empty(min(MOST_MEMBERSHIPS, len(positions) ** 2) + 2, np.int32)
    count = beside = 0
    for place in range(len(order)):
        one = positions[order[place]]
        cell = cells[order[place]]
        while beside < len(order) and cells[order[beside]] < cell + (1 << 32) - 1:
            beside += 1
        for other, last in ((place + 1, cell + 1), (beside, cell + (1 << 32) + 1)):
            while other < len(order) and cells[order[other]] <= last:
                two = positions[order[other]]
                if one["feature"] == two["feature"] and distance_m(one, two) <= radius_m:
                    ends[count], ends[count + 1] = order[place], order[other]
                    count += 2
                    if count > MOST_MEMBERSHIPS:
                        return Lists(np.zeros(1, np.int64), ends[:0]), False
                other += 1
    starts, items = np.zeros(len(positions) + 1, np.int64), np.empty(count, np.int32)
    start_lists(ends[:count], starts)
    for at in range(count):
        items[starts[ends[at] + 1]] = ends[at ^ 1]
        starts[ends[at] + 1] += 1
    return Lists(starts, items), True


@kernel
def chains(near: Lists, smallest: int) -> tuple[Lists, bool]:
    """The connected sets with at least `smallest` members."""
    count = len(near.starts) - 1
    starts, items = np.zeros(count + 1, np.int64), np.empty(count, np.int32)
    taken = np.zeros(count, np.bool_)
    found = 0
    for seed in range(count):
        if taken[seed]:
            continue
        at, stop = starts[found], starts[found] + 1
        items[at] = seed
        taken[seed] = True
        while at < stop:
            for other in near.items[part(near, items[at])]:
                if not taken[other]:
                    items[stop] = other
                    taken[other] = True
                    stop += 1
            at += 1
        starts[found + 1] = stop
        found += stop - starts[found] >= smallest
    return Lists(starts[: found + 1], items[: starts[found]]), True


@kernel
def cliques(near: Lists, smallest: int) -> tuple[Lists, bool]:
    """The maximal cliques with at least `smallest` members, by Bron and Kerbosch's method with pivots."""
    count = len(near.starts) - 1
    starts, items = np.empty(MOST_MEMBERSHIPS + 2, np.int64), np.empty(MOST_MEMBERSHIPS, np.int32)
    place = np.full(count, -1, np.int64)
    found = 0
    starts[0] = 0
    for seed in range(count):
        around = near.items[part(near, seed)]
        if len(around) + 1 < smallest:
            continue
        words = len(around) // 64 + 1
        adjacent = np.zeros((len(around), words), np.uint64)
        stack = np.zeros((len(around) + 2, 3, words), np.uint64)
        for bit in range(len(around)):
            place[around[bit]] = bit
            _flip(stack[0, _OPEN if around[bit] > seed else _DONE], bit)
        for bit in range(len(around)):
            for other in near.items[part(near, around[bit])]:
                if place[other] >= 0:
                    _flip(adjacent[bit], place[other])
        for other in around:
            place[other] = -1
        path = np.full(len(around) + 2, seed, np.int32)
        found = _extend(adjacent, stack, around, path, Lists(starts, items), found, smallest)
        if found < 0:
            return Lists(starts[:1], items[:0]), False
    return Lists(starts[: found + 1].copy(), items[: starts[found]].copy()), True


_OPEN, _DONE, _BRANCHES = 0, 1, 2
"""The bitsets at each depth: who may still join, whose cliques are already listed, and who is yet to be tried."""


@inline
def _flip(bits: Words, bit: int) -> None:
    bits[bit >> 6] ^= np.uint64(1) << np.uint64(bit & 63)


@inline
def _lowest(bits: Words) -> int:
    for word in range(len(bits)):
        if bits[word]:
            return 64 * word + lowest_bit(bits[word])
    return -1


@leaf
def _choose_branches(adjacent: Words, level: Words) -> None:
    """Only the open members that are not next to the pivot need trying. The best pivot leaves fewest."""
    most, pivot = -1, 0
    for bit in range(len(adjacent)):
        if (level[_OPEN, bit >> 6] | level[_DONE, bit >> 6]) >> np.uint64(bit & 63) & np.uint64(1):
            count = 0
            for word in range(level.shape[1]):
                count += popcount(adjacent[bit, word] & level[_OPEN, word])
            if count > most:
                most, pivot = count, bit
    for word in range(level.shape[1]):
        level[_BRANCHES, word] = level[_OPEN, word] & ~adjacent[pivot, word] if most >= 0 else np.uint64(0)


@leaf
def _extend(
    adjacent: Words, stack: Words, around: Records, path: Records, out: Lists, found: int, smallest: int
) -> int:
    """Append the cliques that begin with `path[0]`. Returns how many there now are, or -1 past the limit."""
    depth = 0
    arrived = True
    while depth >= 0:
        level = stack[depth]
        if arrived:
            if _lowest(level[_OPEN]) < 0 and _lowest(level[_DONE]) < 0 and depth + 1 >= smallest:
                start = out.starts[found]
                if start + depth + 1 > len(out.items):
                    return -1
                for at in range(depth + 1):
                    out.items[start + at] = path[at]
                found += 1
                out.starts[found] = start + depth + 1
            _choose_branches(adjacent, level)
        bit = _lowest(level[_BRANCHES])
        arrived = bit >= 0
        if arrived:
            for word in range(level.shape[1]):
                stack[depth + 1, _OPEN, word] = level[_OPEN, word] & adjacent[bit, word]
                stack[depth + 1, _DONE, word] = level[_DONE, word] & adjacent[bit, word]
            for row in (_OPEN, _DONE, _BRANCHES):
                _flip(level[row], bit)
            path[depth + 1] = around[bit]
        depth += 1 if arrived else -1
    return found
