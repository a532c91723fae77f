"""Grows a frequent gap into the route that will cover it."""

import numpy as np

from stream_miner.kernels import Records, kernel
from stream_miner.miners.routes.bounds import bound_support
from stream_miner.miners.routes.index import survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.match import Span
from stream_miner.miners.routes.proofs import Search


@kernel
def _frequent_to(search: Search, trip: Records, span: Span) -> int:
    """The furthest vertex of a span to which it is frequent among the cache's candidates."""
    trips, rules = search.trips, search.rules
    limits = (0, -1, len(trips.followers) + 1)
    _, count = survey(trips, trip, span, rules.support, search.patches.candidates, limits)
    reaching = np.zeros(abs(span.goal - span.origin) + 1, np.int64)
    for line in trips.followers[:count]:
        reaching[trips.tallies[line]["reached"]] += 1
    segments, support = len(reaching) - 1, reaching[-1]
    while segments > 0 and support < rules.min_support:
        segments -= 1
        support += reaching[segments]
    return span.origin + (segments if span.goal > span.origin else -segments)


@kernel
def grow(search: Search, slot: int, start: int, end: int) -> tuple[int, int, int]:
    line = search.trips.store.lines[slot]
    trip, first = search.trips.store.vertices[alive_part(line)], line["first"]
    start, end = start - first, end - first
    bound_support(search.patches, search.trips, trip, Span(end, start), search.rules.support, -1)
    end = max(end, _frequent_to(search, trip, Span(start, len(trip) - 1)))
    start = min(start, _frequent_to(search, trip, Span(end, 0)))
    return slot, start + first, end + first
