"""The window's closed sets (see `search`) that have at least some number of members, kept from slide to slide.

A tile has changed if a member entered or left it. A slide can only affect the sets that hold such a tile, or held one:

1. Those that hold one now are found by a search from the changed tiles.
2. A set that held one, and is not found again, stays with its other tiles if no further member is in all of those.
   Otherwise it is gone.
3. Every other set stays, unless the search finds its members with a further tile.
"""

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records, counted_off
from stream_miner.jit.decorators import inline, kernel
from stream_miner.jit.hash_table import probe, table_of
from stream_miner.miners.groups.relation import Lists, Relation, common_items
from stream_miner.miners.groups.search import Found, Limits, closed_sets
from stream_miner.miners.groups.set_buffer import SET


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
        self.sets = self.sets[kept]
        self.floor = floor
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
    found_keys = table_of(found.sets["key"])
    sets, pool = np.empty(len(old) + len(found.sets), SET), np.empty(len(old_pool) + len(found.pool), np.int32)
    same = np.empty(len(old), np.int64)
    members = np.empty(len(by_tile.items), np.int32)
    shrunk = np.empty(len(old), np.int64)
    count = pooled = shrinking = 0
    for row in range(len(old)):
        was = old[row]
        if was["members"] >= found.floor and not found_keys[probe(found_keys, was["key"]), 1]:
            left = _copy_unchanged(old_pool, was, changed, pool, pooled)
            if left == was["tiles"]:
                sets[count] = old[row]
                same[count] = row
                sets[count]["start"] = pooled
                count += 1
                pooled += left
            elif left >= min_tiles:
                shrunk[shrinking] = row
                shrinking += 1
    unchanged = count
    for row in shrunk[:shrinking]:
        left = _copy_unchanged(old_pool, old[row], changed, pool, pooled)
        if common_items(by_tile, pool[pooled : pooled + left], members) == old[row]["members"]:
            sets[count] = old[row]
            sets[count]["start"], sets[count]["tiles"] = pooled, left
            count += 1
            pooled += left
    for at in range(len(found.sets)):
        sets[count + at] = found.sets[at]
        sets[count + at]["start"] += pooled
    for at in range(len(found.pool)):
        pool[pooled + at] = found.pool[at]
    return sets[: count + len(found.sets)], pool[: pooled + len(found.pool)], same[:unchanged]
