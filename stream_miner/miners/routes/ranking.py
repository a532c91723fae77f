"""Which roads are busiest: one route leads for each, and the others that share its busiest piece are its branches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_miner.kernels import Ints, kernel
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, UNLIMITED, Index, put, survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.match import Reach, Span
from stream_miner.miners.routes.routes import Route, RouteSet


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
    """For each row of `pieces`: the first earlier row that has a rank and whose route follows it, or -1."""
    leaders = np.empty(len(pieces), np.int64)
    ranked = np.zeros(len(routes.alive), np.uint64)
    row_of = np.empty(len(routes.store.lines), np.int64)
    for row in range(len(pieces)):
        slot, piece = pieces[row, 0], Span(pieces[row, 1], pieces[row, 2])
        route = routes.store.vertices[alive_part(routes.store.lines[slot])]
        _, count = survey(routes, route, piece, reach, ranked, (EVERY_ENTRY, NEVER, UNLIMITED))
        leader = row
        for other in routes.followers[:count]:
            if routes.tallies[other]["reached"] == piece.goal - piece.origin:
                leader = min(leader, row_of[other])
        leaders[row] = leader if leader < row else -1
        row_of[slot] = row
        put(ranked, slot, leader == row)
    return leaders
