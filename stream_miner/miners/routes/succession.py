"""Which new route takes over the id of one that went in the same slide: its *heir*, on the same road."""

from collections.abc import Collection, Iterator

import numpy as np

from stream_miner.arrays import Records
from stream_miner.miners.matching.match import STAND, Reach, follows
from stream_miner.miners.routes.route_set import Route


def heirs(gone: Collection[Route], new: Collection[Route], same_road: Reach) -> Iterator[tuple[Route, Route]]:
    """Pairs of an old route and its heir, which has its busiest piece or lies wholly along it.

    The oldest chooses first, and takes the longest.
    """
    free = sorted(new, key=lambda route: (-route.length_mm, route.key))
    for old in sorted(gone, key=lambda route: (route.born_ms, route.key)):
        first, last = old.projection.peak
        busiest = old.vertices[first : last + 1]
        for route in free:
            if _follows(route, busiest, same_road) or _follows(old, route.vertices, same_road):
                free.remove(route)
                yield old, route
                break


def _follows(route: Route, polyline: Records, reach: Reach) -> bool:
    return follows(route.vertices, polyline, reach, np.empty(2 * len(route.vertices), STAND))
