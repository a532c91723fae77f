"""Enumerates the closed sets that have enough members and enough tiles.

Tiles are put in an order, and a set is grown by adding later tiles, so its members only shrink. A node is
a dead end if a tile that it skipped holds all its members, since that set is found from the earlier tile.
Both thresholds prune, and each sharpens the other: a tile needs `floor` of the node's members, and a member
needs enough of the remaining tiles to reach `min_tiles`.

Each set is found from its first tile. So putting the changed tiles first, and starting only from those,
finds exactly the sets that hold a changed tile.

Large nodes work on lists. Once a node's members are few, `dense` takes over with bitsets.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.kernels import Flags, Ints, Record, Records, inline, kernel, leaf
from stream_miner.miners.groups.dense import FRAME, Dense, search_dense
from stream_miner.miners.groups.harvest import OUT_OF_ROOM, SET, STATE, Harvest, compact, store, visit
from stream_miner.miners.groups.relation import Lists, Relation, part, transposed

_NODE = np.dtype([(name, "i8") for name in ("tile", "depth", "start", "stop", "top")])
"""Adds `tile`, and has `depth` tiles up to it. Its members are `start:stop` of a stack that is free from `top`."""


class Limits(NamedTuple):
    floor: int
    min_tiles: int
    most: int
    """Past this many sets, the floor rises."""
    visits: int


class Found(NamedTuple):
    sets: Records
    pool: Records
    floor: int


class _Sparse(NamedTuple):
    """Tiles are numbered in search order here."""

    by_member: Lists
    names: Records
    keys: Ints
    nodes: Records
    stack: Records
    counts: Records
    """Zero between nodes."""
    seen: Records


def closed_sets(relation: Relation, keys: tuple[Ints, Ints], roots: Flags, limits: Limits) -> Found | None:
    """Those that hold one of the `roots`, or None past the limit on visits.

    `keys` are the members' and the tiles'. They make the order, and so the visits, depend on the window alone.
    """
    members, sizes = _peel(relation.by_member, len(roots), limits.floor, limits.min_tiles)
    names = np.flatnonzero(sizes >= limits.floor)
    names = names[np.lexsort((keys[1][names], sizes[names], ~roots[names]))].astype(np.int32)
    by_tile = _restrict(relation.by_tile, names, members)
    by_member, tiles, largest = transposed(by_tile, len(members)), len(names) + 2, int(sizes.max(initial=0))
    room = 2 * len(by_tile.items) + 100_000
    while True:  # memory that is never written costs nothing, so be generous
        state = np.array([(*limits, 0, 0, 0, 0)], STATE)
        sets = np.empty(min(2 * limits.most + 2, 16 * room), SET)
        harvest = Harvest(state, sets, np.empty(room + 32 * len(sets), np.int32), np.zeros(largest + 2, np.int64))
        counts, seen, chosen = np.zeros((3, tiles), np.int32)
        sparse = _Sparse(by_member, names, keys[0], np.empty(room, _NODE), np.empty(4 * room, np.int32), counts, seen)
        bits, rows, counter = (np.empty(size, np.uint64) for size in (4 * room, largest // 64 + 1, 64))
        frames, bit_keys = np.empty(tiles, FRAME), np.empty(largest, np.int64)
        dense = Dense(bits, np.empty(4 * room, np.int32), frames, chosen, bit_keys, rows, counter)
        _search(by_tile, int(roots[names].sum()), sparse, dense, harvest)
        if state["stop"] != OUT_OF_ROOM:
            break
        room *= 4
    if state["stop"]:
        return None
    compact(harvest)
    return Found(sets[: state["stored"][0]].copy(), harvest.pool[: state["pooled"][0]].copy(), int(state["floor"][0]))


@kernel
def _peel(by_member: Lists, tiles: int, floor: int, min_tiles: int) -> tuple[Flags, Ints]:
    """The members that are in enough tiles that have enough members, and how many of them each tile has."""
    sizes, members = np.zeros(tiles, np.int64), np.ones(len(by_member.starts) - 1, np.bool_)
    for tile in by_member.items:
        sizes[tile] += 1
    large = sizes >= floor
    for member in range(len(members)):
        own, count = by_member.items[part(by_member, member)], 0
        for tile in own:
            count += large[tile]
        if count < min_tiles:
            members[member] = False
            for tile in own:
                sizes[tile] -= 1
    return members, sizes


@kernel
def _restrict(lists: Lists, owners: Records, wanted: Flags) -> Lists:
    starts, items, count = np.zeros(len(owners) + 1, np.int64), np.empty(len(lists.items) + 1, np.int32), 0
    for place in range(len(owners)):
        for at in range(lists.starts[owners[place]], lists.starts[owners[place] + 1]):
            items[count] = lists.items[at]
            count += wanted[lists.items[at]]
        starts[place + 1] = count
    return Lists(starts, items[:count])


@kernel
def _search(by_tile: Lists, roots: int, sparse: _Sparse, dense: Dense, harvest: Harvest) -> None:
    state = harvest.state[0]
    for root in range(roots - 1, -1, -1):  # the largest tiles first, whose sets raise the floor soonest
        count = by_tile.starts[root + 1] - by_tile.starts[root]
        for at in range(count):
            sparse.stack[at] = by_tile.items[by_tile.starts[root] + at]
        _set_node(sparse.nodes[0], root, 1, (0, count, count))
        waiting = 1
        while waiting and not state["stop"]:
            waiting -= 1
            node = sparse.nodes[waiting]
            if node["stop"] - node["start"] >= state["floor"]:
                seen = _count_tiles(sparse, node, state)
                waiting += _expand(sparse, dense, harvest, waiting, sparse.seen[:seen])
                for tile in sparse.seen[:seen]:
                    sparse.counts[tile] = 0


@inline
def _set_node(node: Record, tile: int, depth: int, span: tuple[int, int, int]) -> None:
    node["tile"], node["depth"] = tile, depth
    node["start"], node["stop"], node["top"] = span


@leaf
def _count_tiles(sparse: _Sparse, node: Record, state: Record) -> int:
    """Count the node's members in each tile, less those that cannot reach `min_tiles`, which leave the node.

    Returns how many tiles are in `sparse.seen`.
    """
    counts, stack, seen, needed = sparse.counts, sparse.stack, 0, state["min_tiles"] - node["depth"]
    last, floor, stop = node["tile"], state["floor"], node["start"]
    for member in stack[node["start"] : node["stop"]]:
        own = sparse.by_member.items[part(sparse.by_member, member)]
        if needed <= 0 or (len(own) > needed and own[len(own) - needed] > last):
            stack[stop] = member
            stop += 1
            for tile in own:
                sparse.seen[seen] = tile
                seen += counts[np.uint32(tile)] == 0
                counts[np.uint32(tile)] += 1
    while needed > 0 and stop - node["start"] >= floor:
        before, stop = stop, node["start"]
        for member in stack[node["start"] : before]:
            own, useful = sparse.by_member.items[part(sparse.by_member, member)], 0
            for tile in own:
                useful += (tile > last) & (counts[np.uint32(tile)] >= floor)
            stack[stop] = member
            stop += useful >= needed
            if useful < needed:
                for tile in own:
                    counts[np.uint32(tile)] -= 1
        if 8 * (before - stop) <= before - node["start"]:
            break
    node["stop"] = stop
    return seen


@kernel
def _expand(sparse: _Sparse, dense: Dense, harvest: Harvest, place: int, seen: Records) -> int:
    """Report the node at `place`, and search below it or put its children there. Returns how many."""
    node, state, counts = sparse.nodes[place], harvest.state[0], sparse.counts
    members, last = sparse.stack[node["start"] : node["stop"]], node["tile"]
    if len(members) < state["floor"]:
        return 0
    depth = earlier = useful = tried = 0
    for at in range(len(seen)):
        tile = seen[at]
        if counts[tile] == len(members):
            dense.chosen[depth] = sparse.names[tile]
            depth, earlier = depth + 1, earlier + (tile <= last)
        if counts[tile] >= state["floor"]:
            seen[at], seen[useful] = seen[useful], tile
            useful, tried = useful + 1, tried + (tile <= last)
    if earlier > node["depth"] or earlier + useful - tried < state["min_tiles"]:
        return 0
    visit(state)
    if depth >= state["min_tiles"]:
        key = 0
        for member in members:
            key += sparse.keys[member]
        store(harvest, key, len(members), dense.chosen[:depth])
    if useful - tried == depth - earlier:
        return 0
    for tile in seen[useful:]:
        counts[tile] = 0
    if len(members) <= max(512, 16 * state["floor"]):
        _go_dense(sparse, dense, harvest, (members, seen[:useful]), (last, depth))
        return 0
    return _deliver(sparse, state, place, np.sort(seen[:useful]))


@leaf
def _deliver(sparse: _Sparse, state: Record, place: int, tiles: Records) -> int:
    """Replace a node by its children, and deal its members out to them. `counts` becomes each child's cursor."""
    node, counts = sparse.nodes[place], sparse.counts
    members, last, depth, top = sparse.stack[node["start"] : node["stop"]], node["tile"], node["depth"], node["top"]
    children = 0
    for tile in tiles:
        count, counts[tile] = counts[tile], 0
        if tile > last and count == len(members):
            depth += 1
        elif tile > last:
            if top + count > min(len(sparse.stack), 2**31 - 1) or place + children == len(sparse.nodes):
                state["stop"] = OUT_OF_ROOM
                return 0
            _set_node(sparse.nodes[place + children], tile, depth + 1, (top, top + count, top + count))
            counts[tile], top, children = top, top + count, children + 1
    for member in members:
        for tile in sparse.by_member.items[part(sparse.by_member, member)]:
            if counts[tile]:
                sparse.stack[counts[tile]] = member
                counts[tile] += 1
    return children


@kernel
def _go_dense(
    sparse: _Sparse, dense: Dense, harvest: Harvest, node: tuple[Records, Records], where: tuple[int, int]
) -> None:
    (members, tiles), (last, depth), counts = node, where, sparse.counts
    words = (len(members) + 63) // 64
    if len(tiles) * words > len(dense.bits):
        harvest.state[0]["stop"] = OUT_OF_ROOM
        return
    # Columns: the earlier tiles, then the candidates from the smallest up, which keeps subtrees small.
    order, columns, tried = np.empty(len(tiles), np.int64), 0, 0
    for tile in tiles:
        if counts[tile] < len(members):
            order[columns] = (np.int64(counts[tile]) << 32) * (tile > last) + tile
            columns, tried = columns + 1, tried + (tile <= last)
        counts[tile] = 0
    order[:columns].sort()
    for column in range(columns):
        tile = order[column] & 0xFFFFFFFF
        dense.tiles[column], counts[tile] = sparse.names[tile], column + 1
    dense.bits[: columns * words] = 0
    for bit in range(len(members)):
        dense.keys[bit] = sparse.keys[members[bit]]
        for tile in sparse.by_member.items[part(sparse.by_member, members[bit])]:
            if counts[tile]:
                dense.bits[(counts[tile] - 1) * words + (bit >> 6)] |= np.uint64(1) << np.uint64(bit & 63)
    frame = dense.frames[0]
    frame["first"], frame["candidates"], frame["next"], frame["stop"], frame["depth"] = (
        0,
        tried,
        columns,
        columns,
        depth,
    )
    search_dense(dense, harvest, words)
