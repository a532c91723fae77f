"""The search for closed sets below a node that has few members, so that each tile can be a short bitset of them.

Think of a table with a row for each of the node's members and a column for each tile that could still matter. First
come the tiles that were tried before (a set that lies in one of them is found elsewhere), and then the candidates for
adding. `search` has the rules.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, Words
from stream_miner.jit.bits import lowest_bit, popcount
from stream_miner.jit.decorators import inline, leaf
from stream_miner.miners.groups.set_buffer import OUT_OF_ROOM, SetBuffer, spend, store

FRAME = np.dtype([(name, "i8") for name in ("first", "candidates", "next", "stop", "depth")])
"""Its columns run from `first` to `stop`. Those from `candidates` up to `next` are yet to be tried."""

_STEPS_A_COLUMN = 2


class Dense(NamedTuple):
    bits: Words
    """Column c has the `words` words from `c * words` on."""
    tiles: Records
    frames: Records
    chosen: Records
    """The current set's tiles."""
    keys: Ints
    """The key of the member that each bit stands for."""
    rows: Words
    counter: Words


@leaf
def search_dense(dense: Dense, buffer: SetBuffer, words: int) -> None:
    """Search below `dense.frames[0]`."""
    state = buffer.state[0]
    level = 0
    rows = dense.rows[:words]
    while level >= 0 and not state["stop"]:
        parent = dense.frames[level]
        if parent["next"] == parent["candidates"]:
            level -= 1
            continue
        parent["next"] -= 1
        if parent["depth"] + parent["stop"] - parent["next"] < state["min_tiles"]:
            continue
        room = 2 * parent["stop"] - parent["first"]
        if room * words > len(dense.bits) or room > len(dense.tiles):
            state["stop"] = OUT_OF_ROOM
            return
        child = dense.frames[level + 1]
        spend(state, (parent["stop"] - parent["first"]) * (words + _STEPS_A_COLUMN))
        members = _descend(dense, parent, child, rows, state)
        if members:
            if child["depth"] >= state["min_tiles"]:
                store(buffer, _key(rows, dense.keys), members, dense.chosen[: child["depth"]])
            level += members > state["floor"]


@inline
def _descend(dense: Dense, parent: Record, child: Record, rows: Words, state: Record) -> int:
    """Make the child that adds the column `parent["next"]`. Returns its members, or 0 if it is a dead end."""
    words = len(rows)
    column = parent["next"]
    members = 0
    for word in range(words):
        rows[word] = dense.bits[column * words + word]
        members += popcount(rows[word])
    if members < state["floor"]:
        return 0
    dense.chosen[parent["depth"]] = dense.tiles[column]
    child["depth"] = parent["depth"] + 1
    child["first"] = parent["stop"]
    # Candidates first, since most dead ends show in them. They go after room for the columns tried before.
    child["candidates"] = child["first"] + column - parent["first"]
    source = (column + 1, parent["stop"])
    while True:
        child["stop"] = child["next"] = _narrow(dense, source, child, rows, members, state["floor"])
        needed = state["min_tiles"] - child["depth"]
        if needed > child["stop"] - child["candidates"]:
            return 0
        before = members
        members = members if needed <= 0 else _drop_rows(dense, child, rows, needed)
        if members < state["floor"]:
            return 0
        if members == before:
            break
        source = (child["candidates"], child["stop"])
    first = child["candidates"]
    for tried in range(column - 1, parent["first"] - 1, -1):
        count = _intersect(dense.bits, tried * words, rows, (first - 1) * words)
        if count == members:
            return 0
        first -= count >= state["floor"]
    child["first"] = first
    return members


@inline
def _intersect(bits: Words, source: int, rows: Words, target: int) -> int:
    count = 0
    for word in range(len(rows)):
        both = bits[np.uint64(source + word)] & rows[word]
        bits[np.uint64(target + word)] = both
        count += popcount(both)
    return count


@inline
def _narrow(dense: Dense, source: tuple[int, int], child: Record, rows: Words, members: int, floor: int) -> int:
    """Cut candidates down to `rows`. One that has them all joins the set; one with too few goes."""
    stop = child["candidates"]
    for column in range(source[0], source[1]):
        count = _intersect(dense.bits, column * len(rows), rows, stop * len(rows))
        dense.tiles[stop] = dense.tiles[column]
        if count == members:
            dense.chosen[child["depth"]] = dense.tiles[column]
            child["depth"] += 1
        else:
            stop += count >= floor
    return int(stop)


@inline
def _drop_rows(dense: Dense, child: Record, rows: Words, needed: int) -> int:
    """Keep the members that are in `needed` candidates, by counting for 64 at once in bit-sliced binary."""
    counter = dense.counter
    members = 0
    planes = 1
    while 1 << planes < needed:
        planes += 1
    for word in range(len(rows)):
        for plane in range(planes):  # start at 2**planes - needed, so that reaching `needed` overflows
            counter[plane] = ~np.uint64(0) if ((1 << planes) - needed) >> plane & 1 else np.uint64(0)
        enough = np.uint64(0)
        for column in range(child["candidates"], child["stop"]):
            carry = dense.bits[np.uint64(column * len(rows) + word)]
            for plane in range(planes):
                counter[plane], carry = counter[plane] ^ carry, counter[plane] & carry
            enough |= carry
        rows[word] &= enough
        members += popcount(rows[word])
    return members


@inline
def _key(rows: Words, keys: Ints) -> int:
    key = 0
    for word in range(len(rows)):
        left = rows[word]
        while left:
            key += keys[64 * word + lowest_bit(left)]
            left &= left - np.uint64(1)
    return key
