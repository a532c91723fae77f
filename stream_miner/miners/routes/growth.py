"""Grows a frequent stretch that no route covers (a *gap*; see `proofs`) into the route that will cover it.

The gap's own trip may be a noisy one whose stretches soon stop being frequent. So the gap is also grown on a few of
its supporters, its *rivals*, and the longest result that still covers it wins. That gives about as few routes as
taking the longest of all the frequent stretches would, without counting them all.
"""

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.jit.bits import put
from stream_miner.jit.decorators import kernel, leaf
from stream_miner.miners.matching.match import Reach, Span, direction, follows
from stream_miner.miners.routes.bounds import bound_support, keep_near
from stream_miner.miners.routes.counts import CountContext
from stream_miner.miners.routes.index import NEVER, NO_LIMITS, survey
from stream_miner.miners.routes.lines import alive_part

RIVALS = 4


@kernel
def grow(context: CountContext, trips: Records, slot: int, gap: Span, cover: Reach) -> tuple[int, int, int]:
    """A trip, and the start and end of the maximal frequent stretch of it, which follows the gap within `cover`."""
    store = context.trips.store
    base = store.lines[slot]["base"]
    stretch = store.vertices[base + gap.origin : base + gap.goal + 1]
    seeds = np.empty((1 + RIVALS, 3), np.int64)
    seeds[0, 0], seeds[0, 1], seeds[0, 2] = slot, gap.origin, gap.goal
    return _longest(context, stretch, seeds[: _add_rivals(context, stretch, trips, seeds)], cover)


@kernel
def grow_along(context: CountContext, route: Records, vertex: int) -> tuple[int, int]:
    """The first and last vertex of a route's frequent piece, grown from one vertex forwards and then backwards."""
    bound_support(context.bitsets, context.trips, route, Span(vertex + 1, vertex), context.reach, NEVER)
    last = _frequent_to(context, route, Span(vertex, len(route) - 1))
    return _frequent_to(context, route, Span(last, 0)), last


@leaf
def _add_rivals(context: CountContext, gap: Records, trips: Records, seeds: Ints) -> int:
    """Add the other supporters with the lowest keys, each with its first and last vertex inside the match."""
    index = context.trips
    last = len(gap) - 1
    size = 1
    bound_support(context.bitsets, index, gap, Span(last, 0), context.reach, NEVER)
    _, count = survey(index, gap, Span(0, last), context.reach, context.bitsets.candidates, NO_LIMITS)
    index.tallies[seeds[0, 0]]["reached"] = 0
    while size < len(seeds):
        lowest = -1
        for slot in index.followers[:count]:
            if index.tallies[slot]["reached"] == last and (lowest < 0 or trips[slot]["key"] < trips[lowest]["key"]):
                lowest = slot
        if lowest < 0:
            break
        tally = index.tallies[lowest]
        seeds[size, 0] = lowest
        seeds[size, 1] = min(tally["origin"] + (not context.reach.by_points), tally["goal"])
        seeds[size, 2] = max(tally["goal"], tally["origin"] + 1)
        tally["reached"] = 0
        size += 1
    return size


@kernel
def _longest(context: CountContext, gap: Records, seeds: Ints, cover: Reach) -> tuple[int, int, int]:
    """Grow each seed forwards, then backwards. A seed is (trip, first vertex, last vertex), and seed 0 is the gap."""
    trips = context.trips
    best, best_mm = (0, 0, 0), -1
    for seed in range(len(seeds)):
        line = trips.store.lines[seeds[seed, 0]]
        trip = trips.store.vertices[alive_part(line)]
        first = line["first"]
        start, end = seeds[seed, 1] - first, seeds[seed, 2] - first
        bound, _ = bound_support(context.bitsets, trips, trip, Span(end, start), context.reach, NEVER)
        if bound < context.min_support:
            continue
        # Walks are costly, so the bitsets say first how far it is worth going, and whether it could be the longest.
        last = _might_reach(context, trip, Span(end, len(trip) - 1))
        earliest = _might_reach(context, trip, Span(start, 0))
        if trip[last]["along_mm"] - trip[earliest]["along_mm"] <= best_mm:
            continue
        reached = _frequent_to(context, trip, Span(start, last))
        if reached < end and seed > 0:
            continue
        end = max(end, reached)
        earliest = _might_reach(context, trip, Span(start, 0))
        if earliest < start and trip[end]["along_mm"] - trip[earliest]["along_mm"] > best_mm:
            start = min(start, _frequent_to(context, trip, Span(end, earliest)))
        length_mm = trip[end]["along_mm"] - trip[start]["along_mm"]
        if seed == 0 or (length_mm > best_mm and follows(trip[start : end + 1], gap, cover, trips.stands)):
            best, best_mm = (seeds[seed, 0], start + first, end + first), length_mm
    return best


@leaf
def _might_reach(context: CountContext, trip: Records, span: Span) -> int:
    """The furthest vertex of a span to which `min_support` of the cache's candidates could follow it."""
    cache = context.bitsets
    step = direction(span)
    left = cache.spare[: len(context.trips.alive)]
    for word in range(len(left)):
        left[word] = cache.candidates[word]
    for vertex in range(span.origin + step, span.goal + step, step):
        if keep_near(left, cache, context.trips.grid, trip[vertex], context.reach) < context.min_support:
            return vertex - step
    return span.goal


@kernel
def _frequent_to(context: CountContext, trip: Records, span: Span) -> int:
    """The furthest vertex of a span to which it is frequent among the cache's candidates, who become its supporters."""
    trips = context.trips
    _, count = survey(trips, trip, span, context.reach, context.bitsets.candidates, NO_LIMITS)
    reaching = np.zeros(abs(span.goal - span.origin) + 1, np.int64)
    for line in trips.followers[:count]:
        reaching[trips.tallies[line]["reached"]] += 1
    segments = len(reaching) - 1
    support = reaching[-1]
    while segments > 0 and support < context.min_support:
        segments -= 1
        support += reaching[segments]
    context.bitsets.candidates[:] = 0
    for line in trips.followers[:count]:
        put(context.bitsets.candidates, line, trips.tallies[line]["reached"] >= segments)
    return span.origin + direction(span) * segments
