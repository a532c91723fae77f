"""Rule 2: finds a frequent stretch that no route follows, or proves that there is none.

A part of a frequent stretch is frequent, and a part of a covered stretch is covered. So it is enough to
look at the *gaps*: the stretches of at least `min_length` that no route covers, and that contain no other
such stretch. Rule 2 holds when every gap is infrequent.

Each vertex of each trip keeps a proof for the stretches that start at it: those that end before `end` are
too short or are covered by `route`, and the rest contain the stretch from `last` to `end`, which had at most
`bound` supporters. A proof outlives slides. A new supporter must end on a new segment near `end`, so the
proof holds until that cell has had enough visits to close the distance to the threshold, or the route ends.

Proofs only ever let a gap be skipped that is infrequent, so they never change which gap is found first.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.kernels import Ints, Record, Records, Words, inline, kernel, leaf, prefetch, widen
from stream_miner.miners.routes.bitsets import Bitsets
from stream_miner.miners.routes.bounds import bound_support
from stream_miner.miners.routes.grid import locate
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, Index, furthest, has, put, survey
from stream_miner.miners.routes.match import Reach, Span

PROOF = np.dtype([(name, "i4") for name in ("last", "end", "route", "bound", "cell", "visits", "cursor")])
"""`end` is 0 where there is no proof yet. `cell` is 0 where the trip ends before any gap does, and `end`
is then its vertex count. `visits` and `cursor` are the cell's when `bound` was last brought up to date."""

NO_ROUTE = -1
NAMED_BITS = 512
NO_GAP = (-1, -1, -1)
_MOST_NEW_ENTRIES = 300
"""Past this, a new proof costs less than the renewal of an old one."""


class Rules(NamedTuple):
    support: Reach
    cover: Reach
    min_length_mm: int
    min_support: int


class Search(NamedTuple):
    trips: Index
    routes: Index
    bitsets: Bitsets
    proofs: Records
    named: Words
    """For each trip, a bit for each route that its proofs may name. Routes share bits."""
    rules: Rules


@inline
def _holds(proof: Record, vertices: int, cells: Records, routes: Words, min_support: int) -> bool:
    if proof["end"] == 0 or (proof["route"] != NO_ROUTE and not has(routes, proof["route"])):
        return False
    if proof["cell"] == 0:
        return bool(proof["end"] == vertices)
    return bool(proof["bound"] + cells[proof["cell"]]["visits"] - proof["visits"] < min_support)


@leaf
def _first_unproven(proofs: Records, start: int, cells: Records, routes: Words, min_support: int) -> int:
    """The first start of one trip, from `start` on, whose proof does not hold; or -1."""
    while start < len(proofs) - 1:
        if not _holds(proofs[start], len(proofs), cells, routes, min_support):
            return start
        start = proofs[start]["last"] + 1
    return -1


@kernel
def unproven(search: Search, route: int) -> Ints:
    """The trips that have a vertex whose proof does not hold. Unless `route` is `NO_ROUTE`, only for want of it."""
    lines, cells, routes = search.trips.store.lines, search.trips.grid.cells, search.routes.alive
    found, suspects, count = np.empty(len(lines) + 1, np.int64), 0, 0
    for slot in range(len(lines)):
        found[suspects] = slot
        suspects += has(search.trips.alive, slot) and (route == NO_ROUTE or has(search.named[slot], route % NAMED_BITS))
    for at in range(suspects):
        slot = found[at]
        line, coming = lines[slot], lines[found[min(at + 2, suspects - 1)]]
        for row in range(coming["base"] + coming["first"], coming["base"] + coming["stop"], 2):
            prefetch(search.proofs, row)  # hopping from proof to proof defeats the processor's own guesses
        proofs = search.proofs[line["base"] : line["base"] + line["stop"]]
        found[count] = slot
        count += _first_unproven(proofs, line["first"], cells, routes, search.rules.min_support) >= 0
    return found[:count]


@leaf
def next_gap(search: Search, slots: Ints) -> tuple[int, int, int]:
    """The first frequent gap of these trips, as (place in `slots`, start, end), or `NO_GAP`."""
    cells, routes, min_support = search.trips.grid.cells, search.routes.alive, search.rules.min_support
    for place in range(len(slots)):
        line = search.trips.store.lines[slots[place]]
        trip = search.trips.store.vertices[line["base"] : line["base"] + line["stop"]]
        proofs = search.proofs[line["base"] : line["base"] + line["stop"]]
        start = _first_unproven(proofs, line["first"], cells, routes, min_support)
        while start >= 0:
            proof = proofs[start]
            if not _renew(search, trip, start, proof):
                gap = _prove(search, trip, start, proof)
                if gap.goal >= 0:
                    search.named[slots[place], :] = ~np.uint64(0)  # this start has no proof, so any route may matter
                    return place, gap.origin, gap.goal
            for covered in range(start + 1, proof["last"] + 1):
                proofs[covered] = proofs[start]
            put(search.named[slots[place]], proof["route"] % NAMED_BITS, True)
            start = _first_unproven(proofs, proof["last"] + 1, cells, routes, min_support)
    return NO_GAP


@inline
def _renew(search: Search, trip: Records, start: int, proof: Record) -> bool:
    """Try to mend a proof: with another route for one that ended, and by counting only the new supporters."""
    if proof["end"] == 0 or (proof["cell"] == 0 and proof["end"] != len(trip)):
        return False
    if proof["route"] != NO_ROUTE and not has(search.routes.alive, proof["route"]):
        covered, route = furthest(search.routes, trip, Span(start, max(proof["end"] - 1, start)), search.rules.cover)
        if covered < proof["end"] - 1:
            return False
        proof["route"] = route
    if _holds(proof, len(trip), search.trips.grid.cells, search.routes.alive, search.rules.min_support):
        return True
    cell = search.trips.grid.cells[proof["cell"]]
    if proof["last"] == proof["end"] or cell["count"] - proof["cursor"] > _MOST_NEW_ENTRIES:
        return False
    trips, room = search.trips, search.rules.min_support - proof["bound"]
    if room <= 0:
        return False
    span, limits = (Span(widen(proof["end"]), widen(proof["last"])), (widen(proof["cursor"]), NEVER, room))
    new, _ = survey(trips, trip, span, search.rules.support, trips.alive, limits)
    if new >= room:
        return False
    proof["bound"], proof["visits"], proof["cursor"] = proof["bound"] + new, cell["visits"], cell["count"]
    return True


@inline
def _write(search: Search, trip: Records, proof: Record, stretch: Span, bound: int) -> None:
    cell = locate(search.trips.grid, trip[stretch.goal])[0] if stretch.goal < len(trip) else 0
    proof["last"], proof["end"], proof["bound"], proof["cell"] = stretch.origin, stretch.goal, bound, cell
    proof["visits"] = search.trips.grid.cells[cell]["visits"]
    proof["cursor"] = search.trips.grid.cells[cell]["count"]


@inline
def _prove(search: Search, trip: Records, start: int, proof: Record) -> Span:
    """Write a proof for `start`; or return the first gap from there on, if that is frequent."""
    rules, trips, proved = search.rules, search.trips, Span(-1, -1)
    proof["end"], proof["route"] = 0, NO_ROUTE
    end = start + 1
    while end < len(trip) and trip[end]["along_mm"] - trip[start]["along_mm"] < rules.min_length_mm:
        end += 1
    # A proof with some room to spare lasts for many slides.
    few, enough = (rules.min_support - 1) * 7 // 8, rules.min_support - 1
    if end < len(trip):
        for vertex in range(end, max(start, 1) - 1, -1):
            visits = trips.grid.cells[locate(trips.grid, trip[vertex])[0]]["visits"]
            if visits <= few:
                _write(search, trip, proof, Span(vertex, vertex), widen(visits))
                return proved
        covered, route = furthest(search.routes, trip, Span(start, len(trip) - 1), rules.cover)
        if covered >= end:
            end, proof["route"] = covered + 1, route
    if end == len(trip):
        _write(search, trip, proof, Span(end - 1, end), 0)
        return proved
    last = max(furthest(search.routes, trip, Span(end, start), rules.cover)[0] - 1, start)
    while trip[end]["along_mm"] - trip[last]["along_mm"] < rules.min_length_mm:
        last -= 1
    bound, since = bound_support(search.bitsets, trips, trip, Span(end, last), rules.support, (few, enough))
    if bound < rules.min_support:
        _write(search, trip, proof, Span(since, end), bound)
        return proved
    limits = (EVERY_ENTRY, enough, rules.min_support)
    bound, _ = survey(trips, trip, Span(end, last), rules.support, search.bitsets.candidates, limits)
    if bound < rules.min_support:
        _write(search, trip, proof, Span(last, end), bound)
        return proved
    return Span(last, end)
