"""Finds a frequent stretch that no route covers, or shows that there is none, and so that the routes are complete.

A part of a frequent stretch is frequent, and a part of a covered stretch is covered. So it is enough to look at the
shortest uncovered stretches: those of at least `min_length` that no route covers and that contain no other such
stretch. We call them *gaps*. The routes are complete when every gap is infrequent.

To count every gap in every slide would be slow. So each vertex of each trip keeps a *proof*, which is the reason why
no stretch that starts there needs a new route:

- those that end before the vertex `end` are too short, or the route `route` covers them;
- the longer ones all contain the stretch from `last` to `end`, which is infrequent: we remember an upper bound on its
  support (see `counts`).

A vertex is looked at again only when that route goes or that bound reaches `min_support`. A proof only ever lets an
infrequent gap be skipped, so it never changes which frequent gap is found first.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, Words
from stream_miner.jit.bits import has, put, widen
from stream_miner.jit.decorators import inline, leaf
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.matching.match import Reach, Span
from stream_miner.miners.routes.counts import (
    CountContext,
    count_of,
    infrequent_part,
    is_infrequent,
    is_within,
    rarely_visited_part,
    renew,
)
from stream_miner.miners.routes.index import Index, furthest
from stream_miner.miners.routes.schedule import SKIP

PROOF = np.dtype([(name, "i4") for name in ("last", "end", "route")])
"""`end` is 0 where there is no proof yet, and the trip's vertex count where it ends before any gap does."""

NO_ROUTE = -1
NAMED_BITS = 512
NO_GAP = (-1, -1, -1)


class Search(NamedTuple):
    context: CountContext
    routes: Index
    cover: Reach
    min_length_mm: int
    proofs: Records
    counts: Records
    named: Words
    """For each trip, a bit for each route that its proofs may name. Routes share bits."""
    firsts: Ints
    """For each trip, the vertex from which its gaps are looked at, or `SKIP`."""


class _Trip(NamedTuple):
    """One trip's part of a `Search`, with its expired vertices."""

    vertices: Records
    proofs: Records
    counts: Records
    named: Words


@inline
def _trip(search: Search, slot: int) -> _Trip:
    store = search.context.trips.store
    line = store.lines[slot]
    rows = slice(line["base"], line["base"] + line["stop"])
    return _Trip(store.vertices[rows], search.proofs[rows], search.counts[rows], search.named[slot])


@inline
def _infrequent(proof: Record) -> Span:
    return Span(widen(proof["last"]), widen(proof["end"]))


@inline
def _is_covered(search: Search, proof: Record) -> bool:
    return bool(proof["end"] > 0 and (proof["route"] == NO_ROUTE or has(search.routes.alive, proof["route"])))


@inline
def _first_unproven(search: Search, trip: _Trip, start: int) -> int:
    """The first start of one trip, from `start` on, whose proof does not hold as it is; or -1."""
    cells = search.context.trips.grid.cells
    min_support = search.context.min_support
    while start < len(trip.proofs) - 1:
        proof = trip.proofs[start]
        if not _is_covered(search, proof):
            return start
        if proof["end"] < len(trip.proofs):
            count = count_of(trip.counts, _infrequent(proof))
            if not (is_within(count, _infrequent(proof)) and is_infrequent(count, cells, min_support)):
                return start
        put(trip.named, proof["route"] % NAMED_BITS, True)
        start = proof["last"] + 1
    return -1


def unproven(search: Search, route: int) -> Ints:
    """The trips that have a vertex whose proof does not hold. Unless `route` is `NO_ROUTE`, only for want of it."""
    found = np.empty(len(search.context.trips.store.lines) + 1, np.int64)
    return found[: _list_unproven(search, route, found)]


@leaf
def _list_unproven(search: Search, route: int, found: Ints) -> int:
    lines = search.context.trips.store.lines
    firsts = search.firsts
    suspects = count = 0
    for slot in range(len(lines)):
        found[suspects] = slot
        suspects += firsts[slot] != SKIP and (route == NO_ROUTE or has(search.named[slot], route % NAMED_BITS))
    for at in range(suspects):
        slot = found[at]
        coming = found[min(at + 2, suspects - 1)]
        for row in range(lines[coming]["base"] + firsts[coming], lines[coming]["base"] + lines[coming]["stop"], 5):
            prefetch(search.proofs, row)  # hopping from proof to proof defeats the processor's own guesses
        found[count] = slot
        count += _first_unproven(search, _trip(search, slot), firsts[slot]) >= 0
    return count


@leaf
def next_gap(search: Search, slots: Ints) -> tuple[int, int, int]:
    """The first frequent gap of these trips, as (place in `slots`, start, end), or `NO_GAP`."""
    for place in range(len(slots)):
        trip = _trip(search, slots[place])
        first = search.firsts[slots[place]]
        if first == search.context.trips.store.lines[slots[place]]["first"]:
            trip.named[:] = 0
        start = _first_unproven(search, trip, first)
        while start >= 0:
            proof = trip.proofs[start]
            if not _mend(search, trip, start):
                gap = _prove(search, trip, start)
                if gap.goal >= 0:
                    trip.named[:] = ~np.uint64(0)  # this start has no proof, so any route may matter
                    return place, gap.origin, gap.goal
            for covered in range(start + 1, proof["last"] + 1):
                trip.proofs[covered] = trip.proofs[start]
            put(trip.named, proof["route"] % NAMED_BITS, True)
            start = _first_unproven(search, trip, proof["last"] + 1)
    return NO_GAP


@inline
def _mend(search: Search, trip: _Trip, start: int) -> bool:
    """Try to make a proof hold again: by tightening its bound, and with another route for one that went."""
    proof = trip.proofs[start]
    if proof["end"] == 0:
        return False
    if proof["end"] < len(trip.proofs):
        count = count_of(trip.counts, _infrequent(proof))
        if not (is_within(count, _infrequent(proof)) and renew(search.context, trip.vertices, count)):
            return False
    if not _is_covered(search, proof):
        covered, route = furthest(search.routes, trip.vertices, Span(start, max(proof["end"] - 1, start)), search.cover)
        if covered < proof["end"] - 1:
            return False
        proof["route"] = route
    return True


@inline
def _prove(search: Search, trip: _Trip, start: int) -> Span:
    """Write a proof for `start`; or return the first gap from there on, if that is frequent."""
    vertices = trip.vertices
    proof = trip.proofs[start]
    proof["end"] = 0
    proof["route"] = NO_ROUTE
    end = start + 1
    part = Span(-1, -1)
    while end < len(vertices) and vertices[end]["along_mm"] - vertices[start]["along_mm"] < search.min_length_mm:
        end += 1
    if end < len(vertices):
        part = rarely_visited_part(search.context, vertices, trip.counts, Span(start, end))
    if part.goal < 0 and end < len(vertices):
        covered, route = furthest(search.routes, vertices, Span(start, len(vertices) - 1), search.cover)
        if covered >= end:
            end = covered + 1
            proof["route"] = route
    if end == len(vertices):
        part = Span(end - 1, end)
    if part.goal < 0:
        last = max(furthest(search.routes, vertices, Span(end, start), search.cover)[0] - 1, start)
        while vertices[end]["along_mm"] - vertices[last]["along_mm"] < search.min_length_mm:
            last -= 1
        part = infrequent_part(search.context, vertices, trip.counts, Span(last, end))
        if part.goal < 0:
            return Span(last, end)
    proof["last"], proof["end"] = part
    return Span(-1, -1)
