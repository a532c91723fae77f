"""Where a search puts the closed sets that it finds, and the threshold that rises as they pile up."""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records
from stream_miner.jit.decorators import inline, leaf

SET = np.dtype([("key", "i8"), ("members", "i8"), ("start", "i8"), ("tiles", "i8")])
"""`key` is the sum of its members' keys. Its tiles are `tiles` items of a pool, from `start` on."""

STATE = np.dtype(
    [(name, "i8") for name in ("floor", "min_tiles", "most", "steps_left", "stored", "pooled", "kept", "stop")]
)
"""`floor` is the fewest members that a set may have. It rises so that at most `most` sets are `kept`."""

OUT_OF_ROOM, OUT_OF_STEPS = 1, 2
_STEPS_A_STORED_TILE = 200
"""For judging it later. This also bounds the pool."""


class Harvest(NamedTuple):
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
def store(harvest: Harvest, key: int, members: int, tiles: Records) -> None:
    state = harvest.state[0]
    if state["stored"] == len(harvest.sets):
        compact(harvest)
    if state["pooled"] + len(tiles) > len(harvest.pool) or state["stored"] == len(harvest.sets):
        state["stop"] = OUT_OF_ROOM
        return
    spend(state, _STEPS_A_STORED_TILE * len(tiles))
    new = harvest.sets[state["stored"]]
    new["key"], new["members"], new["start"], new["tiles"] = key, members, state["pooled"], len(tiles)
    for at in range(len(tiles)):
        harvest.pool[state["pooled"] + at] = tiles[at]
    state["stored"], state["pooled"], state["kept"] = (
        state["stored"] + 1,
        state["pooled"] + len(tiles),
        state["kept"] + 1,
    )
    harvest.sizes[members] += 1
    while state["kept"] > state["most"]:
        state["kept"] -= harvest.sizes[state["floor"]]
        state["floor"] += 1


@leaf
def compact(harvest: Harvest) -> None:
    """Drop the sets that the floor has risen above."""
    state, stored, pooled = harvest.state[0], 0, 0
    for at in range(state["stored"]):
        old = harvest.sets[at]
        if old["members"] >= state["floor"]:
            for tile in range(old["tiles"]):
                harvest.pool[pooled + tile] = harvest.pool[old["start"] + tile]
            old["start"] = pooled
            harvest.sets[stored] = harvest.sets[at]
            stored, pooled = stored + 1, pooled + harvest.sets[stored]["tiles"]
    state["stored"], state["pooled"] = stored, pooled
