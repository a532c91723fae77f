"""Where a search stores the closed sets that it finds.

When there are too many, the smallest are dropped, and the search goes on with a higher *floor* on members.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records
from stream_miner.jit.decorators import inline, leaf

SET = np.dtype([("key", "i8"), ("members", "i8"), ("start", "i8"), ("tiles", "i8")])
"""`key` is the sum of its members' keys. Its tiles are `tiles` items of a pool, from `start` on."""

STATE = np.dtype(
    [(name, "i8") for name in ("floor", "min_tiles", "most", "steps_left", "stored", "pooled", "kept", "stop")]
)
"""`floor` is the fewest members that a set may have. It rises so that at most `most` sets are `kept`. `stored` and
`pooled` count the sets and the tiles in the buffer, kept or not. `stop` says why the search must, or is 0."""

OUT_OF_ROOM, OUT_OF_STEPS = 1, 2
_STEPS_A_STORED_TILE = 200
"""For judging it later. This also bounds the pool."""


class SetBuffer(NamedTuple):
    state: Records
    sets: Records
    pool: Records
    sizes: Ints
    """How many stored sets have each number of members."""


@inline
def spend(state: Record, steps: int) -> None:
    """A step is a look at one membership, or at one word of a bitset."""
    state["steps_left"] -= steps
    if state["steps_left"] < 0:
        state["stop"] = OUT_OF_STEPS


@leaf
def store(buffer: SetBuffer, key: int, members: int, tiles: Records) -> None:
    state = buffer.state[0]
    if state["stored"] == len(buffer.sets):
        compact(buffer)
    if state["pooled"] + len(tiles) > len(buffer.pool) or state["stored"] == len(buffer.sets):
        state["stop"] = OUT_OF_ROOM
        return
    spend(state, _STEPS_A_STORED_TILE * len(tiles))
    new = buffer.sets[state["stored"]]
    new["key"] = key
    new["members"] = members
    new["start"], new["tiles"] = state["pooled"], len(tiles)
    for at in range(len(tiles)):
        buffer.pool[state["pooled"] + at] = tiles[at]
    state["stored"] += 1
    state["pooled"] += len(tiles)
    state["kept"] += 1
    buffer.sizes[members] += 1
    while state["kept"] > state["most"]:
        state["kept"] -= buffer.sizes[state["floor"]]
        state["floor"] += 1


@leaf
def compact(buffer: SetBuffer) -> None:
    """Drop the sets that the floor has risen above."""
    state = buffer.state[0]
    stored = pooled = 0
    for at in range(state["stored"]):
        old = buffer.sets[at]
        if old["members"] >= state["floor"]:
            for tile in range(old["tiles"]):
                buffer.pool[pooled + tile] = buffer.pool[old["start"] + tile]
            old["start"] = pooled
            buffer.sets[stored] = buffer.sets[at]
            pooled += buffer.sets[stored]["tiles"]
            stored += 1
    state["stored"], state["pooled"] = stored, pooled
