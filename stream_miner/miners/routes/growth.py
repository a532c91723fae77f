"""Grows a frequent gap into the route that will cover it.

The gap's own trip may be a noisy one whose stretches soon stop being frequent. So the gap is also grown on
a few of its supporters, and the longest result that still covers it wins. That gives about as few routes as
taking the longest of all the frequent stretches would, without counting them all.
"""

import numpy as np

from stream_miner.kernels import Ints, Records, kernel, leaf
from stream_miner.miners.routes.bounds import bound_support
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, UNLIMITED, put, survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.match import Span, enter, follow
from stream_miner.miners.routes.proofs import Search

RIVALS = 4


def grow(search: Search, keys: Ints, slot: int, gap: Span) -> tuple[int, Span]:
    """The trip and the maximal frequent stretch of it. `keys` puts the supporters in their order."""
    store = search.trips.store
    line = store.lines[slot]
    stretch = store.vertices[line["base"] + gap.origin : line["base"] + gap.goal + 1]
    supporters = _supporters(search, stretch)
    supporters = supporters[supporters[:, 0] != slot]
    rivals = supporters[np.argsort(keys[supporters[:, 0]])[:RIVALS]]
    slot, start, end = _longest(search, stretch, np.vstack(([(slot, *gap)], rivals)))
    return int(slot), Span(int(start), int(end))


@kernel
def _supporters(search: Search, stretch: Records) -> Ints:
    """For each supporter: its slot, and the first and last of its vertices inside the match."""
    trips, reach, last = search.trips, search.rules.support, len(stretch) - 1
    bound_support(search.bitsets, trips, stretch, Span(last, 0), reach, (NEVER, UNLIMITED))
    _, count = survey(trips, stretch, Span(0, last), reach, search.bitsets.candidates, (EVERY_ENTRY, NEVER, UNLIMITED))
    found, size = np.empty((count, 3), np.int64), 0
    for slot in trips.followers[:count]:
        tally = trips.tallies[slot]
        start = tally["origin"] + (not reach.by_points)
        found[size, 0], found[size, 1] = slot, min(start, tally["goal"])
        found[size, 2] = max(tally["goal"], tally["origin"] + 1)
        size += tally["reached"] == last
    return found[:size]


@kernel
def _longest(search: Search, gap: Records, seeds: Ints) -> tuple[int, int, int]:
    """Grow each seed forwards and then backwards. The first seed is the gap itself."""
    trips, rules, best, best_mm = search.trips, search.rules, (0, 0, 0), -1
    for seed in range(len(seeds)):
        line = trips.store.lines[seeds[seed, 0]]
        trip, first = trips.store.vertices[alive_part(line)], line["first"]
        start, end = seeds[seed, 1] - first, seeds[seed, 2] - first
        bound, _ = bound_support(search.bitsets, trips, trip, Span(end, start), rules.support, (NEVER, UNLIMITED))
        if bound < rules.min_support or trip[-1]["along_mm"] - trip[0]["along_mm"] <= best_mm:
            continue
        reached = _frequent_to(search, trip, Span(start, len(trip) - 1))
        if reached < end and seed > 0:
            continue
        end = max(end, reached)
        start = min(start, _frequent_to(search, trip, Span(end, 0)))
        length_mm = trip[end]["along_mm"] - trip[start]["along_mm"]
        if seed == 0 or (length_mm > best_mm and _covers(search, trip[start : end + 1], gap)):
            best, best_mm = (seeds[seed, 0], start + first, end + first), length_mm
    return best


@kernel
def _frequent_to(search: Search, trip: Records, span: Span) -> int:
    """The furthest vertex of a span to which it is frequent among the cache's candidates, who become its supporters."""
    trips, rules = search.trips, search.rules
    limits = (EVERY_ENTRY, NEVER, UNLIMITED)
    _, count = survey(trips, trip, span, rules.support, search.bitsets.candidates, limits)
    reaching = np.zeros(abs(span.goal - span.origin) + 1, np.int64)
    for line in trips.followers[:count]:
        reaching[trips.tallies[line]["reached"]] += 1
    segments, support = len(reaching) - 1, reaching[-1]
    while segments > 0 and support < rules.min_support:
        segments -= 1
        support += reaching[segments]
    search.bitsets.candidates[:] = 0
    for line in trips.followers[:count]:
        put(search.bitsets.candidates, line, trips.tallies[line]["reached"] >= segments)
    return span.origin + (segments if span.goal > span.origin else -segments)


@leaf
def _covers(search: Search, route: Records, gap: Records) -> bool:
    reach, stands, span = search.rules.cover, search.trips.stands, Span(0, len(gap) - 1)
    for segment in range(len(route) - 1):
        if enter(route, segment, 1, gap[0], reach, stands) and follow(route, gap, span, reach, stands)[0] == span.goal:
            return True
    return False
