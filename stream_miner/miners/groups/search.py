"""Lists the closed sets that have enough members and enough tiles.

A *closed set* is some members with all the tiles that they share, such that no other member is in all those tiles.
It is a group if it also has a core. The *floor* is the fewest members that a set must have to be listed.

Tiles are put in an order, and a set is grown by adding later tiles, so its members only shrink. Each set on the way is
a *node* of the search. A node is a dead end if a tile that it skipped holds all its members, since that set is found
from the earlier tile. Both thresholds prune, and each sharpens the other: a tile needs `floor` of the node's members,
and a member needs enough of the remaining tiles to reach `min_tiles`.

Each set is found from its first tile, its *root*. So putting the changed tiles first, and starting only from those,
finds exactly the sets that hold a changed tile.

`sparse` searches the large nodes. Once a node's members are few, `dense` takes over with bitsets.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.jit.decorators import inline, kernel
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.groups.dense import FRAME, Dense
from stream_miner.miners.groups.relation import Lists, Relation, part
from stream_miner.miners.groups.set_buffer import OUT_OF_ROOM, SET, STATE, SetBuffer, compact
from stream_miner.miners.groups.sparse import NODE, Sparse, search_sparse


class Limits(NamedTuple):
    floor: int
    min_tiles: int
    most: int
    """Past this many sets, the floor rises."""
    steps: int


class Found(NamedTuple):
    sets: Records
    pool: Records
    floor: int


def closed_sets(relation: Relation, keys: tuple[Ints, Ints], roots: Flags, limits: Limits) -> Found | None:
    """Those that hold one of the `roots`, or None past the limit on steps.

    `keys` are the members' and the tiles'. They make the order, and so the steps, depend on the window alone.
    """
    own, sizes = _peel(relation.by_member, relation.by_tile, limits.floor, limits.min_tiles)
    names = np.flatnonzero(sizes >= limits.floor)
    tiles = len(names) + 2
    largest = int(sizes.max(initial=0))
    names = names[np.argsort(keys[1][names])].astype(np.int32)
    ranks = (sizes[names] + largest * ~roots[names]).astype(np.min_scalar_type(2 * largest))  # sorted by radix if small
    names = names[np.argsort(ranks, kind="stable")]
    by_member, by_root = _arrange(relation.by_tile, names, own, int(roots[names].sum()), limits.min_tiles)
    room = 2 * len(by_member.items) + 100_000
    while True:  # memory that is never written costs nothing, so be generous
        state = np.array([(*limits, 0, 0, 0, 0)], STATE)
        sets = np.empty(min(2 * limits.most + 2, 16 * room), SET)
        buffer = SetBuffer(state, sets, np.empty(room + 32 * len(sets), np.int32), np.zeros(largest + 2, np.int64))
        counts, seen, chosen = np.zeros((3, tiles), np.int32)
        sparse = Sparse(by_member, names, keys[0], np.empty(room, NODE), np.empty(4 * room, np.int32), counts, seen)
        copied = Lists(np.zeros(largest + 1, np.int64), np.empty_like(by_member.items))
        local = sparse._replace(by_member=copied, keys=np.empty(largest, np.int64))
        bits, rows, counter = (np.empty(size, np.uint64) for size in (4 * room, largest // 64 + 1, 64))
        frames = np.empty(tiles, FRAME)
        bit_keys = np.empty(largest, np.int64)
        dense = Dense(bits, np.empty(4 * room, np.int32), frames, chosen, bit_keys, rows, counter)
        search_sparse(by_root, sparse, local, dense, buffer)
        if state["stop"] != OUT_OF_ROOM:
            break
        room *= 4
    if state["stop"]:
        return None
    compact(buffer)
    return Found(sets[: state["stored"][0]].copy(), buffer.pool[: state["pooled"][0]].copy(), int(state["floor"][0]))


@inline
def _count_flagged(flags: Flags, tiles: Records) -> int:
    count = 0
    for tile in tiles:
        count += flags[np.uint32(tile)]
    return count


@kernel
def _peel(by_member: Lists, by_tile: Lists, floor: int, min_tiles: int) -> tuple[Records, Ints]:
    """Leaves out the members that are in too few tiles that have enough members.

    Returns how many of the tiles that still have enough each member is in, and how many members each tile has.
    """
    sizes = by_tile.starts[1:] - by_tile.starts[:-1]
    counts = np.empty(len(by_member.starts) - 1, np.int32)
    large = sizes >= floor
    for member in range(len(counts)):
        own = by_member.items[part(by_member, member)]
        counts[member] = _count_flagged(large, own)
        if counts[member] < min_tiles:
            counts[member] = 0
            for tile in own:
                sizes[tile] -= 1
    large = sizes >= floor
    for member in range(len(counts)):
        if counts[member]:
            counts[member] = _count_flagged(large, by_member.items[part(by_member, member)])
    return counts, sizes


@kernel
def _arrange(by_tile: Lists, names: Records, counts: Records, roots: int, min_tiles: int) -> tuple[Lists, Lists]:
    """Each member's tiles in search order; and each root's members that have enough tiles from it on."""
    starts = np.zeros(len(counts) + 1, np.int64)
    cursors = np.empty(len(counts), np.int64)
    for row in range(len(counts)):
        starts[row + 1] = starts[row] + counts[row]
        cursors[row] = starts[row]
    tiles = np.empty(starts[-1], np.int32)
    count = 0
    by_root = Lists(np.zeros(roots + 1, np.int64), np.empty(starts[-1] + 1, np.int32))
    for tile in range(len(names)):
        prefetch(by_tile.starts, names[min(tile + 16, len(names) - 1)])
        prefetch(by_tile.items, by_tile.starts[names[min(tile + 8, len(names) - 1)]])
        for at in range(by_tile.starts[names[tile]], by_tile.starts[names[tile] + 1]):
            member = np.uint32(by_tile.items[np.uint64(at)])
            if counts[member]:
                tiles[np.uint64(cursors[member])] = tile
                by_root.items[np.uint64(count)] = member
                count += tile < roots and starts[member + 1] - cursors[member] >= min_tiles
                cursors[member] += 1
        by_root.starts[min(tile + 1, roots)] = count
    return Lists(starts, tiles), by_root
