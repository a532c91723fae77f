"""Lets a new route take over the id of one that went in the same slide, if the two are on the same road."""

from collections.abc import Collection, Iterator

import numpy as np

from stream_miner.miners.routes.match import STAND, Reach, follows
from stream_miner.miners.routes.routes import Route


def heirs(gone: Collection[Route], new: Collection[Route], same_road: Reach) -> Iterator[tuple[Route, Route]]:
    """Pairs of an old route and its heir. The oldest chooses first, and takes the longest."""
    free = sorted(new, key=lambda route: (-route.length_mm, route.key))
    for old in sorted(gone, key=lambda route: (route.born_ms, route.key)):
        for route in free:
            if _has_peak_of(route, old, same_road) or _has_peak_of(old, route, same_road):
                free.remove(route)
                yield old, route
                break


def _has_peak_of(route: Route, other: Route, reach: Reach) -> bool:
    first, last = other.projection.peak
    return follows(route.vertices, other.vertices[first : last + 1], reach, np.empty(2 * len(route.vertices), STAND))
