"""Enumerates the closed sets that have enough members and enough tiles.

Tiles are put in an order, and a set is grown by adding later tiles, so its members only shrink. A node is
a dead end if a tile that it skipped holds all its members, since that set is found from the earlier tile.
Both thresholds prune, and each sharpens the other: a tile needs `floor` of the node's members, and a member
needs enough of the remaining tiles to reach `min_tiles`.

Each set is found from its first tile. So putting the changed tiles first, and starting only from those,
finds exactly the sets that hold a changed tile.

`sparse` searches the large nodes. Once a node's members are few, `dense` takes over with bitsets.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.jit.decorators import kernel
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.groups.dense import FRAME, Dense
from stream_miner.miners.groups.harvest import OUT_OF_ROOM, SET, STATE, Harvest, compact
from stream_miner.miners.groups.relation import Lists, Relation, part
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
    own, sizes = _peel((relation.by_member, relation.by_tile), limits.floor, limits.min_tiles)
    names = np.flatnonzero(sizes >= limits.floor)
    tiles, largest = len(names) + 2, int(sizes.max(initial=0))
    names = names[np.argsort(keys[1][names])].astype(np.int32)
    ranks = (sizes[names] + largest * ~roots[names]).astype(np.min_scalar_type(2 * largest))  # sorted by radix if small
    names = names[np.argsort(ranks, kind="stable")]
    by_member, by_root = _arrange(relation.by_tile, names, own, int(roots[names].sum()), limits.min_tiles)
    room = 2 * len(by_member.items) + 100_000
    while True:  # memory that is never written costs nothing, so be generous
        state = np.array([(*limits, 0, 0, 0, 0)], STATE)
        sets = np.empty(min(2 * limits.most + 2, 16 * room), SET)
        harvest = Harvest(state, sets, np.empty(room + 32 * len(sets), np.int32), np.zeros(largest + 2, np.int64))
        counts, seen, chosen = np.zeros((3, tiles), np.int32)
        sparse = Sparse(by_member, names, keys[0], np.empty(room, NODE), np.empty(4 * room, np.int32), counts, seen)
        copied = Lists(np.zeros(largest + 1, np.int64), np.empty_like(by_member.items))
        local = sparse._replace(by_member=copied, keys=np.empty(largest, np.int64))
        bits, rows, counter = (np.empty(size, np.uint64) for size in (4 * room, largest // 64 + 1, 64))
        frames, bit_keys = np.empty(tiles, FRAME), np.empty(largest, np.int64)
        dense = Dense(bits, np.empty(4 * room, np.int32), frames, chosen, bit_keys, rows, counter)
        search_sparse(by_root, sparse, local, dense, harvest)
        if state["stop"] != OUT_OF_ROOM:
            break
        room *= 4
    if state["stop"]:
        return None
    compact(harvest)
    return Found(sets[: state["stored"][0]].copy(), harvest.pool[: state["pooled"][0]].copy(), int(state["floor"][0]))


@kernel
def _peel(relation: tuple[Lists, Lists], floor: int, min_tiles: int) -> tuple[Records, Ints]:
    """Leaves out the members that are in too few tiles that have enough members.

    Returns how many of the tiles that still have enough each member is in, and how many members each tile has.
    """
    by_member, by_tile = relation
    sizes, counts = by_tile.starts[1:] - by_tile.starts[:-1], np.ones(len(by_member.starts) - 1, np.int32)
    for is_last in (False, True):
        large = sizes >= floor
        for member in range(len(counts)):
            own, count = by_member.items[part(by_member, member)], 0
            for tile in own if counts[member] else own[:0]:
                count += large[np.uint32(tile)]
            if counts[member] and count < min_tiles and not is_last:
                count = 0
                for tile in own:
                    sizes[tile] -= 1
            counts[member] = count
    return counts, sizes


@kernel
def _arrange(by_tile: Lists, names: Records, counts: Records, roots: int, min_tiles: int) -> tuple[Lists, Lists]:
    """Each member's tiles in search order; and each root's members that have enough tiles from it on."""
    starts, cursors = np.zeros(len(counts) + 1, np.int64), np.empty(len(counts), np.int64)
    for row in range(len(counts)):
        starts[row + 1], cursors[row] = starts[row] + counts[row], starts[row]
    tiles, count = np.empty(starts[-1], np.int32), 0
    by_root = Lists(np.zeros(roots + 1, np.int64), np.empty(starts[-1] + 1, np.int32))
    for tile in range(len(names)):
        prefetch(by_tile.starts, names[min(tile + 16, len(names) - 1)])
        prefetch(by_tile.items, by_tile.starts[names[min(tile + 8, len(names) - 1)]])
        for at in range(by_tile.starts[names[tile]], by_tile.starts[names[tile] + 1]):
            member = np.uint32(by_tile.items[np.uint64(at)])
            if counts[member]:
                tiles[np.uint64(cursors[member])], by_root.items[np.uint64(count)] = tile, member
                count += tile < roots and starts[member + 1] - cursors[member] >= min_tiles
                cursors[member] += 1
        by_root.starts[min(tile + 1, roots)] = count
    return Lists(starts, tiles), by_root
