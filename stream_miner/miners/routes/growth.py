"""Grows a frequent gap into the route that will cover it.

The gap's own trip may be a noisy one whose stretches soon stop being frequent. So the gap is also grown on
a few of its supporters, and the longest result that still covers it wins. That gives about as few routes as
taking the longest of all the frequent stretches would, without counting them all.
"""

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.jit.decorators import kernel, leaf
from stream_miner.miners.routes.bounds import bound_growth, bound_support
from stream_miner.miners.routes.counts import Counting
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, UNLIMITED, put, survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.match import Reach, Span, follows

RIVALS = 4


@kernel
def grow(counting: Counting, trips: Records, slot: int, gap: Span, cover: Reach) -> tuple[int, int, int]:
    """A trip, and the start and end of the maximal frequent stretch of it, which follows the gap within `cover`."""
    store = counting.trips.store
    base = store.lines[slot]["base"]
    stretch = store.vertices[base + gap.origin : base + gap.goal + 1]
    seeds = np.empty((1 + RIVALS, 3), np.int64)
    seeds[0, 0], seeds[0, 1], seeds[0, 2] = slot, gap.origin, gap.goal
    return _longest(counting, stretch, seeds[: _add_rivals(counting, stretch, trips, seeds)], cover)


@kernel
def grow_along(counting: Counting, route: Records, vertex: int) -> tuple[int, int]:
    """The first and last vertex of a route's frequent piece, grown from one vertex forwards and then backwards."""
    bound_support(counting.bitsets, counting.trips, route, Span(vertex + 1, vertex), counting.reach, NEVER)
    last = _frequent_to(counting, route, Span(vertex, len(route) - 1))
    return _frequent_to(counting, route, Span(last, 0)), last


@leaf
def _add_rivals(counting: Counting, gap: Records, trips: Records, seeds: Ints) -> int:
    """Add the other supporters with the lowest keys, each with its first and last vertex inside the match."""
    index, reach, last, size = counting.trips, counting.reach, len(gap) - 1, 1
    bound_support(counting.bitsets, index, gap, Span(last, 0), reach, NEVER)
    _, count = survey(index, gap, Span(0, last), reach, counting.bitsets.candidates, (EVERY_ENTRY, NEVER, UNLIMITED))
    index.tallies[seeds[0, 0]]["reached"] = 0
    while size < len(seeds):
        lowest = -1
        for slot in index.followers[:count]:
            if index.tallies[slot]["reached"] == last and (lowest < 0 or trips[slot]["key"] < trips[lowest]["key"]):
                lowest = slot
        if lowest < 0:
            break
        tally = index.tallies[lowest]
        seeds[size, 0], seeds[size, 1] = lowest, min(tally["origin"] + (not reach.by_points), tally["goal"])
        seeds[size, 2], tally["reached"], size = max(tally["goal"], tally["origin"] + 1), 0, size + 1
    return size


@kernel
def _longest(counting: Counting, gap: Records, seeds: Ints, cover: Reach) -> tuple[int, int, int]:
    """Grow each seed forwards and then backwards. The first seed is the gap itself."""
    trips = counting.trips
    best, best_mm = (0, 0, 0), -1
    for seed in range(len(seeds)):
        line = trips.store.lines[seeds[seed, 0]]
        trip, first = trips.store.vertices[alive_part(line)], line["first"]
        start, end = seeds[seed, 1] - first, seeds[seed, 2] - first
        bound, _ = bound_support(counting.bitsets, trips, trip, Span(end, start), counting.reach, NEVER)
        if bound < counting.min_support:
            continue
        # Walks are costly, so the bitsets say first how far it is worth going, and whether it could be the longest.
        last, earliest = (
            _might_reach(counting, trip, Span(end, len(trip) - 1)),
            _might_reach(counting, trip, Span(start, 0)),
        )
        if trip[last]["along_mm"] - trip[earliest]["along_mm"] <= best_mm:
            continue
        reached = _frequent_to(counting, trip, Span(start, last))
        if reached < end and seed > 0:
            continue
        end, earliest = max(end, reached), _might_reach(counting, trip, Span(start, 0))
        if earliest < start and trip[end]["along_mm"] - trip[earliest]["along_mm"] > best_mm:
            start = min(start, _frequent_to(counting, trip, Span(end, earliest)))
        length_mm = trip[end]["along_mm"] - trip[start]["along_mm"]
        if seed == 0 or (length_mm > best_mm and follows(trip[start : end + 1], gap, cover, trips.stands)):
            best, best_mm = (seeds[seed, 0], start + first, end + first), length_mm
    return best


@leaf
def _might_reach(counting: Counting, trip: Records, span: Span) -> int:
    return bound_growth(counting.bitsets, counting.trips, trip, span, counting.reach, counting.min_support)


@kernel
def _frequent_to(counting: Counting, trip: Records, span: Span) -> int:
    """The furthest vertex of a span to which it is frequent among the cache's candidates, who become its supporters."""
    trips, limits = counting.trips, (EVERY_ENTRY, NEVER, UNLIMITED)
    _, count = survey(trips, trip, span, counting.reach, counting.bitsets.candidates, limits)
    reaching = np.zeros(abs(span.goal - span.origin) + 1, np.int64)
    for line in trips.followers[:count]:
        reaching[trips.tallies[line]["reached"]] += 1
    segments, support = len(reaching) - 1, reaching[-1]
    while segments > 0 and support < counting.min_support:
        segments -= 1
        support += reaching[segments]
    counting.bitsets.candidates[:] = 0
    for line in trips.followers[:count]:
        put(counting.bitsets.candidates, line, trips.tallies[line]["reached"] >= segments)
    return span.origin + (segments if span.goal > span.origin else -segments)
