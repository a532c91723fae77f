"""Which part of the window a slide searches for new routes, when completeness may lag.

It is the stretches that end at the slide's new points, which hold nearly all that becomes frequent, and the whole of
those trips whose turn it is. Turns go by a trip's key and the slide's number, so a restart changes nothing.
"""

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.jit.bits import has
from stream_miner.jit.decorators import kernel
from stream_miner.miners.routes.index import Index

MOST_LAG_SLIDES = 5
SKIP = -1


def lag_slides(window_ms: int, slide_ms: int) -> int:
    """In how many slides every trip has its turn. That is never more than half a window.

    >>> lag_slides(60, 1), lag_slides(60, 10), lag_slides(60, 60)
    (5, 3, 1)
    """
    return min(max(window_ms // (2 * slide_ms), 1), MOST_LAG_SLIDES)


@kernel
def whole_trips(index: Index, trips: Records, slide: int, lag: int) -> Ints:
    """For each trip, the vertex to search from: its first if it has its turn, or else `SKIP`."""
    firsts = np.empty(len(index.store.lines), np.int64)
    for slot in range(len(firsts)):
        has_turn = has(index.alive, slot) and (trips[slot]["key"] >> 1) % lag == slide % lag
        firsts[slot] = index.store.lines[slot]["first"] if has_turn else SKIP
    return firsts


@kernel
def with_new_stretches(firsts: Ints, index: Index, trips: Records, turn: int, min_length_mm: int) -> Ints:
    """`firsts`, and for each other trip that grew, the last vertex that is `min_length` before its new ones."""
    firsts = firsts.copy()
    for slot in range(len(firsts)):
        if firsts[slot] == SKIP and trips[slot]["grew"] == turn and has(index.alive, slot):
            line = index.store.lines[slot]
            vertices = index.store.vertices[line["base"] :]
            new = trips[slot]["first_new"]
            first = max(new - 1, line["first"])
            while first > line["first"] and vertices[new]["along_mm"] - vertices[first]["along_mm"] < min_length_mm:
                first -= 1
            firsts[slot] = first
    return firsts
