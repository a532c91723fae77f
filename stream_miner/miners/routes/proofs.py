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

from stream_miner.kernels import Ints, Record, Records, inline, kernel, leaf, prefetch
from stream_miner.miners.routes.bitsets import Bitsets
from stream_miner.miners.routes.bounds import bound_support
from stream_miner.miners.routes.grid import locate
from stream_miner.miners.routes.index import Index, furthest, has, survey
from stream_miner.miners.routes.match import Reach, Span

PROOF = np.dtype([(name, "i4") for name in ("last", "end", "route", "bound", "cell", "visits", "cursor")])
"""`end` is 0 where there is no proof yet. `cell` is 0 where the trip ends before any gap does, and `end`
is then its vertex count. `cursor` is the length of the cell's list if the bound was counted exactly."""

NO_ROUTE = -1
NO_GAP = (-1, -1, -1)
_NOT_COUNTED = -1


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
    rules: Rules


@inline
def _holds(proof: Record, vertices: int, cells: Records, routes: Records, min_support: int) -> bool:
    if proof["end"] == 0 or (proof["route"] != NO_ROUTE and not has(routes, proof["route"])):
        return False
    if proof["cell"] == 0:
        return bool(proof["end"] == vertices)
    return bool(proof["bound"] + cells[proof["cell"]]["visits"] - proof["visits"] < min_support)


@kernel
def unproven(search: Search) -> Ints:
    """The trips that have a vertex whose proof does not hold."""
    lines, cells, proofs = search.trips.store.lines, search.trips.grid.cells, search.proofs
    found = np.empty(len(lines), np.int64)
    count = 0
    for slot in range(len(lines)):
        line, coming = lines[slot], lines[min(slot + 2, len(lines) - 1)]
        for row in range(coming["base"] + coming["first"], coming["base"] + coming["stop"], 2):
            prefetch(proofs, row)  # hopping from proof to proof defeats the processor's own guesses
        start = line["first"]
        while start < line["stop"] - 1:
            proof = proofs[line["base"] + start]
            if not _holds(proof, line["stop"], cells, search.routes.alive, search.rules.min_support):
                found[count] = slot
                count += 1
                break
            start = proof["last"] + 1
    return found[:count]


@leaf
def next_gap(search: Search, slots: Ints) -> tuple[int, int, int]:
    """The first frequent gap of these trips, as (place in `slots`, start, end), or `NO_GAP`."""
    cells, routes = search.trips.grid.cells, search.routes.alive
    for place in range(len(slots)):
        line = search.trips.store.lines[slots[place]]
        trip = search.trips.store.vertices[line["base"] : line["base"] + line["stop"]]
        proofs = search.proofs[line["base"] : line["base"] + line["stop"]]
        start = line["first"]
        while start < line["stop"] - 1:
            proof = proofs[start]
            if not _holds(proof, line["stop"], cells, routes, search.rules.min_support):
                if not _renew(search, trip, start, proof):
                    gap = _prove(search, trip, start, proof)
                    if gap.goal >= 0:
                        return place, gap.origin, gap.goal
                for covered in range(start + 1, proof["last"] + 1):
                    proofs[covered] = proofs[start]
            start = proof["last"] + 1
    return NO_GAP


@leaf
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
    if proof["cursor"] == _NOT_COUNTED:
        return False
    trips, room = search.trips, search.rules.min_support - proof["bound"]
    if room <= 0:
        return False
    span, limits = (
        Span(np.int64(proof["end"]), np.int64(proof["last"])),
        (np.int64(proof["cursor"]), -1, room),
    )
    new, _ = survey(trips, trip, span, search.rules.support, trips.alive, limits)
    if new >= room:
        return False
    cell = trips.grid.cells[proof["cell"]]
    proof["bound"], proof["visits"], proof["cursor"] = proof["bound"] + new, cell["visits"], cell["count"]
    return True


@inline
def _write(search: Search, trip: Records, proof: Record, stretch: Span, bound: int, counted: bool) -> None:
    cell = locate(search.trips.grid, trip[stretch.goal])[0] if stretch.goal < len(trip) else 0
    proof["last"], proof["end"], proof["bound"], proof["cell"] = stretch.origin, stretch.goal, bound, cell
    proof["visits"] = search.trips.grid.cells[cell]["visits"]
    proof["cursor"] = search.trips.grid.cells[cell]["count"] if counted else _NOT_COUNTED


@leaf
def _prove(search: Search, trip: Records, start: int, proof: Record) -> Span:
    """Write a proof for `start`; or return the first gap from there on, if that is frequent."""
    rules, trips, proved = search.rules, search.trips, Span(-1, -1)
    proof["end"], proof["route"] = 0, NO_ROUTE
    end = start + 1
    while end < len(trip) and trip[end]["along_mm"] - trip[start]["along_mm"] < rules.min_length_mm:
        end += 1
    # A proof with some room to spare lasts for many slides.
    few = rules.min_support - 1 - rules.min_support // 8
    if end < len(trip):
        for vertex in range(end, max(start, 1) - 1, -1):
            visits = trips.grid.cells[locate(trips.grid, trip[vertex])[0]]["visits"]
            if visits <= few:
                _write(search, trip, proof, Span(vertex, vertex), np.int64(visits), False)
                return proved
        covered, route = furthest(search.routes, trip, Span(start, len(trip) - 1), rules.cover)
        if covered >= end:
            end, proof["route"] = covered + 1, route
    if end == len(trip):
        _write(search, trip, proof, Span(end - 1, end), 0, False)
        return proved
    last = max(furthest(search.routes, trip, Span(end, start), rules.cover)[0] - 1, start)
    while trip[end]["along_mm"] - trip[last]["along_mm"] < rules.min_length_mm:
        last -= 1
    goals = (few, rules.min_support - 1)
    bound, since = bound_support(search.bitsets, trips, trip, Span(end, last), rules.support, goals)
    if bound < rules.min_support:
        _write(search, trip, proof, Span(since, end), bound, False)
        return proved
    limits = (0, few, rules.min_support)
    bound, _ = survey(trips, trip, Span(end, last), rules.support, search.bitsets.candidates, limits)
    if bound < rules.min_support:
        _write(search, trip, proof, Span(last, end), bound, True)
        return proved
    return Span(last, end)
