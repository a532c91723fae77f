"""The search for closed sets among nodes that have many members, which works on each member's list of tiles.

At each node it counts the members in each tile. The tiles that hold them all make the node's set, and each later tile
that holds enough makes a child. `search` has the rules.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.groups.dense import Dense, search_dense
from stream_miner.miners.groups.relation import Lists, part
from stream_miner.miners.groups.set_buffer import OUT_OF_ROOM, SetBuffer, spend, store

NODE = np.dtype([(name, "i8") for name in ("tile", "depth", "start", "stop", "top")])
"""Adds `tile`, and has `depth` tiles up to it. Its members are `start:stop` of a stack that is free from `top`."""

_FEW = 512


class Sparse(NamedTuple):
    """Tiles are numbered in search order here."""

    by_member: Lists
    names: Records
    keys: Ints
    nodes: Records
    stack: Records
    counts: Records
    """Zero between nodes."""
    seen: Records


@kernel
def search_sparse(by_root: Lists, whole: Sparse, local: Sparse, dense: Dense, buffer: SetBuffer) -> None:
    for root in range(len(by_root.starts) - 2, -1, -1):  # the largest tiles first, whose sets raise the floor soonest
        count = by_root.starts[root + 1] - by_root.starts[root]
        for at in range(count):
            whole.stack[at] = by_root.items[by_root.starts[root] + at]
        _set_node(whole.nodes[0], root, 1, (0, count, count))
        if count > _FEW:
            _copy_members(whole, local, whole.nodes[0])
        _search_below(local if count > _FEW else whole, dense, buffer)


@kernel
def _search_below(sparse: Sparse, dense: Dense, buffer: SetBuffer) -> None:
    state = buffer.state[0]
    waiting = 1
    while waiting and not state["stop"]:
        waiting -= 1
        node = sparse.nodes[waiting]
        if node["stop"] - node["start"] >= state["floor"]:
            seen = _count_tiles(sparse, node, state)
            if node["stop"] - node["start"] >= state["floor"]:
                waiting += _expand(sparse, dense, buffer, waiting, sparse.seen[:seen])
            for tile in sparse.seen[:seen]:
                sparse.counts[np.uint32(tile)] = 0


@inline
def _set_node(node: Record, tile: int, depth: int, span: tuple[int, int, int]) -> None:
    node["tile"] = tile
    node["depth"] = depth
    node["start"], node["stop"], node["top"] = span


@inline
def _has_later(tiles: Records, last: int, needed: int) -> bool:
    return needed <= 0 or bool(len(tiles) > needed and tiles[len(tiles) - needed] > last)


@leaf
def _copy_members(whole: Sparse, local: Sparse, root: Record) -> None:
    """Put a large root's members side by side, so that the nodes below it find them in the processor's cache."""
    source = whole.by_member
    target = local.by_member
    members = whole.stack[: root["stop"]]
    for at in range(len(members)):
        far, near = members[min(at + 24, len(members) - 1)], members[min(at + 12, len(members) - 1)]
        prefetch(source.starts, far)
        prefetch(whole.keys, far)
        prefetch(source.items, source.starts[near])
        prefetch(source.items, source.starts[near + 1] - 1)
        own = source.items[part(source, members[at])]
        for place in range(len(own)):
            target.items[target.starts[at] + place] = own[place]
        target.starts[at + 1] = target.starts[at] + len(own)
        local.keys[at] = whole.keys[members[at]]
        members[at] = at


@inline
def _tally(sparse: Sparse, tile: int, seen: int) -> int:
    sparse.seen[np.uint32(seen)] = tile
    sparse.counts[np.uint32(tile)] += 1
    return int(seen + (sparse.counts[np.uint32(tile)] == 1))


@leaf
def _count_tiles(sparse: Sparse, node: Record, state: Record) -> int:
    """Count the node's members in each tile, less those that cannot reach `min_tiles`, which leave the node.

    Most nodes die of that, so the earlier tiles are counted last. Returns how many tiles are in `sparse.seen`.
    """
    starts, items = sparse.by_member
    stack = sparse.stack
    last = node["tile"]
    floor = state["floor"]
    needed = state["min_tiles"] - node["depth"]
    start = stop = node["start"]
    seen = large = 0
    for member in stack[start : node["stop"]]:
        spend(state, starts[member + 1] - starts[member])
        if _has_later(items[part(sparse.by_member, member)], last, needed):
            stack[stop] = member
            at = starts[member + 1] - 1
            stop += 1
            while items[np.uint64(at)] > last:  # every member has `last` itself
                tile = items[np.uint64(at)]
                seen = _tally(sparse, tile, seen)
                at -= 1
                large += sparse.counts[np.uint32(tile)] == floor
    stop = stop if large >= needed else start
    while needed > 0 and stop - start >= floor:
        before = stop
        stop = start
        for place in range(start, before):
            member = stack[place]
            at = starts[member + 1] - 1
            useful = 0
            while useful < needed and items[np.uint64(at)] > last:
                useful += sparse.counts[np.uint32(items[np.uint64(at)])] >= floor
                at -= 1
            stack[place], stack[stop] = stack[stop], member
            stop += useful >= needed
        for member in stack[stop:before]:  # only now, or the steps would depend on the members' order
            at = starts[member + 1] - 1
            while items[np.uint64(at)] > last:
                sparse.counts[np.uint32(items[np.uint64(at)])] -= 1
                at -= 1
        if 8 * (before - stop) <= before - start:
            break
    node["stop"] = stop
    for member in stack[start : stop if stop - start >= floor else start]:
        for tile in items[part(sparse.by_member, member)]:
            if tile > last:
                break
            seen = _tally(sparse, tile, seen)
    return seen


@kernel
def _expand(sparse: Sparse, dense: Dense, buffer: SetBuffer, place: int, seen: Records) -> int:
    """Report the node at `place`, and search below it or put its children there. Returns how many."""
    node = sparse.nodes[place]
    state = buffer.state[0]
    counts = sparse.counts
    members = sparse.stack[node["start"] : node["stop"]]
    last = node["tile"]
    depth = earlier = useful = tried = 0
    for at in range(len(seen)):
        tile = seen[at]
        if counts[tile] == len(members):
            dense.chosen[depth] = sparse.names[tile]
            depth += 1
            earlier += tile <= last
        if counts[tile] >= state["floor"]:
            seen[at], seen[useful] = seen[useful], tile
            useful += 1
            tried += tile <= last
    if earlier > node["depth"] or earlier + useful - tried < state["min_tiles"]:
        return 0
    if depth >= state["min_tiles"]:
        key = 0
        for member in members:
            key += sparse.keys[member]
        store(buffer, key, len(members), dense.chosen[:depth])
    if useful - tried == depth - earlier:
        return 0
    for tile in seen[useful:]:
        counts[tile] = 0
    if len(members) <= max(_FEW, 16 * state["floor"]):
        _go_dense(sparse, dense, buffer, members, seen[:useful], last, depth)
        return 0
    return _deliver(sparse, state, place, np.sort(seen[:useful]))


@leaf
def _deliver(sparse: Sparse, state: Record, place: int, tiles: Records) -> int:
    """Replace a node by its children, and deal its members out to them. `counts` then says which child a tile has."""
    node = sparse.nodes[place]
    counts = sparse.counts
    members = sparse.stack[node["start"] : node["stop"]]
    last = node["tile"]
    depth = node["depth"]
    top = node["top"]
    children = full = 0
    for tile in tiles:
        count = counts[tile]
        counts[tile] = 0
        if tile > last and count == len(members):
            depth += 1
            full += 1
        elif tile > last:
            if top + count > len(sparse.stack) or place + children == len(sparse.nodes):
                state["stop"] = OUT_OF_ROOM
                return 0
            _set_node(sparse.nodes[place + children], tile, depth + 1, (top, top, top + count))
            counts[tile] = children + 1
            top += count
            children += 1
    for member in members:
        own = sparse.by_member.items[part(sparse.by_member, member)]
        later = 0
        for at in range(len(own) - 1, -1, -1):
            if own[at] <= last:
                break
            if counts[own[at]]:
                child = sparse.nodes[place + counts[own[at]] - 1]
                sparse.stack[child["stop"]] = member
                child["stop"] += child["depth"] + later + full >= state["min_tiles"]
                later += 1
    return children


@kernel
def _go_dense(
    sparse: Sparse, dense: Dense, buffer: SetBuffer, members: Records, tiles: Records, last: int, depth: int
) -> None:
    """Turn a node's `tiles` into bitsets of its `members`, and search below it with those."""
    counts = sparse.counts
    words = (len(members) + 63) // 64
    if len(tiles) * words > len(dense.bits):
        buffer.state[0]["stop"] = OUT_OF_ROOM
        return
    # Columns: the earlier tiles, then the candidates from the smallest up, which keeps subtrees small.
    order = np.empty(len(tiles), np.int64)
    columns = tried = 0
    for tile in tiles:
        if counts[tile] < len(members):
            order[columns] = (np.int64(counts[tile]) << 32) * (tile > last) + tile
            columns += 1
            tried += tile <= last
        counts[tile] = 0
    order[:columns].sort()
    for column in range(columns):
        tile = order[column] & 0xFFFFFFFF
        dense.tiles[column] = sparse.names[tile]
        counts[tile] = column + 1
    dense.bits[: columns * words] = 0
    for bit in range(len(members)):
        dense.keys[bit] = sparse.keys[members[bit]]
        for tile in sparse.by_member.items[part(sparse.by_member, members[bit])]:
            if counts[tile]:
                dense.bits[(counts[tile] - 1) * words + (bit >> 6)] |= np.uint64(1) << np.uint64(bit & 63)
    frame = dense.frames[0]
    frame["first"], frame["stop"] = 0, columns
    frame["candidates"], frame["next"] = tried, columns
    frame["depth"] = depth
    search_dense(dense, buffer, words)
