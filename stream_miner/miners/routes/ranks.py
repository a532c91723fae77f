"""Which roads are busiest: one route has a rank for each, and the others on that road are its branches.

Two routes are on one road if the busiest piece of either lies along the other.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.jit.decorators import kernel
from stream_miner.miners.matching.match import Reach, Span
from stream_miner.miners.routes.index import NO_LIMITS, Index, survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.route_set import Route, RouteSet


class Standing(NamedTuple):
    """A route has one of the two."""

    rank: int | None
    branch_of: str | None


def standings(routes: RouteSet, same_road: Reach) -> Iterator[tuple[Route, Standing]]:
    """From the highest `peak_support` down, then from the longest, then by id."""
    order = sorted(routes, key=lambda route: (-route.projection.peak_support, -route.length_mm, route.key))
    pieces = np.array([(route.slot, *route.projection.peak) for route in order], np.int64).reshape(-1, 3)
    rank = 0
    for route, leader in zip(order, _leaders(routes.index, pieces, same_road).tolist(), strict=True):
        if leader < 0:
            rank += 1
            yield route, Standing(rank, None)
        else:
            yield route, Standing(None, order[leader].key)


@kernel
def _leaders(routes: Index, pieces: Ints, reach: Reach) -> Ints:
    """For each row of `pieces`: the first earlier row that has a rank and is on the same road, or -1."""
    count = len(pieces)
    row_of = np.empty(len(routes.store.lines), np.int64)
    for row in range(count):
        row_of[pieces[row, 0]] = row
    leaders = np.full(count, count, np.int64)
    followers = np.empty(count, np.int64)
    for row in range(count):
        piece = Span(pieces[row, 1], pieces[row, 2])
        route = routes.store.vertices[alive_part(routes.store.lines[pieces[row, 0]])]
        _, considered = survey(routes, route, piece, reach, routes.alive, NO_LIMITS)
        found = 0
        for slot in routes.followers[:considered]:
            followers[found] = row_of[slot]
            found += routes.tallies[slot]["reached"] == piece.goal - piece.origin
        for other in followers[:found]:
            if other < row and leaders[other] < 0:
                leaders[row] = min(leaders[row], other)
        if leaders[row] == count:
            leaders[row] = -1
            for other in followers[:found]:
                leaders[other] = min(leaders[other], row) if other > row else leaders[other]
    return leaders
