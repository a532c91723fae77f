"""The window's closed sets from some number of members up, kept from slide to slide.

A slide can only affect the sets that hold a changed tile, or held one:

1. Those that hold one now are found by a search from the changed tiles.
2. A set that held one, and is not found again, keeps its members if its other tiles alone still single
   them out. Otherwise it is gone.
3. Every other set stays, unless the search finds its members with a further tile.
"""

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records, counted_off
from stream_miner.jit.decorators import inline, kernel
from stream_miner.jit.hash_table import probe
from stream_miner.miners.groups.harvest import SET
from stream_miner.miners.groups.relation import Lists, Relation, common_items
from stream_miner.miners.groups.search import Found, Limits, closed_sets


class ClosedSets:
    """It has every closed set with at least `floor` members and `min_tiles` tiles. `floor` is 0 if it has none."""

    def __init__(self) -> None:
        self.clear()

    def clear(self) -> None:
        self.sets, self.pool, self.floor = np.empty(0, SET), np.empty(0, np.int32), 0

    def search(self, relation: Relation, keys: tuple[Ints, Ints], limits: Limits) -> bool:
        """Start afresh. Says whether the search stayed within its steps."""
        self.clear()
        found = closed_sets(relation, keys, np.ones(len(keys[1]), np.bool_), limits)
        if found:
            self.sets, self.pool, self.floor = found
        return found is not None

    def update(self, relation: Relation, keys: tuple[Ints, Ints], changed: Flags, limits: Limits) -> Ints | None:
        """Returns the old rows of the sets that did not change, which now come first; or None as above."""
        found = closed_sets(relation, keys, changed, limits)
        if found is None:
            self.clear()
            return None
        self.sets, self.pool, same = _merge(self.sets, self.pool, found, relation.by_tile, changed, limits.min_tiles)
        self.floor = found.floor
        return same

    def raise_floor(self, floor: int) -> Flags:
        """Says which sets stay."""
        kept = self.sets["members"] >= floor
        self.sets, self.floor = self.sets[kept], floor
        self.pool = self.tiles_of(self.sets)
        self.sets["start"] = np.cumsum(self.sets["tiles"]) - self.sets["tiles"]
        return kept

    def tiles_of(self, sets: Records) -> Records:
        row, number = counted_off(sets["tiles"])
        tiles: Records = self.pool[sets["start"][row] + number]
        return tiles


@inline
def _copy_unchanged(old_pool: Records, was: Record, changed: Flags, pool: Records, start: int) -> int:
    stop = start
    for at in range(was["start"], was["start"] + was["tiles"]):
        tile = pool[np.uint64(stop)] = old_pool[np.uint64(at)]
        stop += not changed[np.uint32(tile)]
    return stop - start


@kernel
def _merge(
    old: Records, old_pool: Records, found: Found, by_tile: Lists, changed: Flags, min_tiles: int
) -> tuple[Records, Records, Ints]:
    size = 4
    while size < 2 * len(found.sets):
        size *= 2
    again = np.zeros((size, 2), np.int64)
    for at in range(len(found.sets)):
        slot = probe(again, found.sets[at]["key"])
        again[slot, 0], again[slot, 1] = found.sets[at]["key"], 1
    sets, pool = np.empty(len(old) + len(found.sets), SET), np.empty(len(old_pool) + len(found.pool), np.int32)
    same, members = np.empty(len(old), np.int64), np.empty(len(by_tile.items), np.int32)
    shrunk, count, pooled, shrinking = np.empty(len(old), np.int64), 0, 0, 0
    for row in range(len(old)):
        was = old[row]
        if was["members"] >= found.floor and not again[probe(again, was["key"]), 1]:
            left = _copy_unchanged(old_pool, was, changed, pool, pooled)
            if left == was["tiles"]:
                sets[count], same[count] = old[row], row
                sets[count]["start"], count, pooled = pooled, count + 1, pooled + left
            elif left >= min_tiles:
                shrunk[shrinking], shrinking = row, shrinking + 1
    unchanged = count
    for row in shrunk[:shrinking]:
        left = _copy_unchanged(old_pool, old[row], changed, pool, pooled)
        if common_items(by_tile, pool[pooled : pooled + left], members) == old[row]["members"]:
            sets[count] = old[row]
            sets[count]["start"], sets[count]["tiles"], count, pooled = pooled, left, count + 1, pooled + left
    for at in range(len(found.sets)):
        sets[count + at] = found.sets[at]
        sets[count + at]["start"] += pooled
    for at in range(len(found.pool)):
        pool[pooled + at] = found.pool[at]
    return sets[: count + len(found.sets)], pool[: pooled + len(found.pool)], same[:unchanged]
