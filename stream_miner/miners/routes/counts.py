"""Shows that a stretch of a trip is infrequent, and keeps showing it from slide to slide for little work.

A *count* is an upper bound on one stretch's support. A new supporter must end on a new segment near the
stretch's end, so the bound rises by at most the visits to that cell. When those would reach the threshold, only
the new segments are walked. The bound falls as the supporters that were counted leave the window, so a stretch
that stays just under the threshold need not be counted again.

A count is kept at the middle vertex of its stretch, where it outlives the routes that made it a gap. Routes
at the threshold come and go, so the same gap soon returns.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Record, Records, Words
from stream_miner.jit.bits import widen
from stream_miner.jit.decorators import inline
from stream_miner.miners.routes.bitsets import Bitsets
from stream_miner.miners.routes.bounds import bound_support, tighten
from stream_miner.miners.routes.grid import locate
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, Index, survey
from stream_miner.miners.routes.match import Reach, Span
from stream_miner.miners.routes.passes import presume

COUNT = np.dtype(
    [*((name, "i4") for name in ("start", "end", "bound", "cell", "visits", "cursor")), ("period", "i8"), ("due", "u8")]
)
"""`end` is 0 where there is none. `visits`, `cursor` and `period` are as of the last time that `bound` was set.
`due` has four bits for each period from then on: how many of the counted supporters, at least, leave with it."""

PERIODS_A_WINDOW = 30
_PERIODS_DUE = 16
_WORTH_TIGHTENING = 256
"""From this `min_support` up, so many stretches share each small patch that its bitset pays."""
_MOST_NEW_ENTRIES = 300
"""Past this, a new count costs less than the renewal of an old one."""


class Counting(NamedTuple):
    trips: Index
    bitsets: Bitsets
    notes: Records
    reach: Reach
    min_support: int
    few: int
    """A bound as low as this is not worth tightening."""
    period_ms: int
    period: int
    """The one in which the window starts."""
    slides: bool
    """False in the first window, which is often the only one. Nothing is then worked out for later slides."""


@inline
def count_of(counts: Records, stretch: Span) -> Record:
    return counts[(stretch.origin + stretch.goal) >> 1]


@inline
def is_within(count: Record, stretch: Span) -> bool:
    """Then its bound holds for `stretch` too."""
    return bool(count["start"] >= stretch.origin and 0 < count["end"] <= stretch.goal)


@inline
def is_low(count: Record, cells: Records, min_support: int) -> bool:
    return bool(count["bound"] + cells[count["cell"]]["visits"] - count["visits"] < min_support)


@inline
def _set(counting: Counting, count: Record, bound: int) -> None:
    cell = counting.trips.grid.cells[count["cell"]]
    count["bound"], count["visits"], count["cursor"] = bound, cell["visits"], cell["count"]


@inline
def _write(counting: Counting, trip: Records, counts: Records, stretch: Span, bound: int) -> Span:
    count = count_of(counts, stretch)
    count["start"], count["end"] = stretch
    count["cell"] = locate(counting.trips.grid, trip[stretch.goal])[0]
    count["period"], count["due"] = counting.period, 0
    _set(counting, count, bound)
    return stretch


@inline
def renew(counting: Counting, trip: Records, count: Record) -> bool:
    """Try to show that a count is still low, by those that have left and those that are new."""
    trips, cells = counting.trips, counting.trips.grid.cells
    while count["due"] and count["period"] < counting.period:
        count["bound"] -= widen(count["due"] & np.uint64(15))
        count["due"], count["period"] = count["due"] >> np.uint64(4), count["period"] + 1
    count["period"] = counting.period
    if is_low(count, cells, counting.min_support):
        return True
    room = counting.min_support - count["bound"]
    if (
        room <= 0
        or count["start"] == count["end"]
        or cells[count["cell"]]["count"] - count["cursor"] > _MOST_NEW_ENTRIES
    ):
        return False
    span, limits = Span(widen(count["end"]), widen(count["start"])), (widen(count["cursor"]), NEVER, room)
    # Most of the trips that reach a long stretch's end did not come from its start, and are not worth a walk.
    head = Span(min(span.goal + 2, span.origin), span.goal)
    bound_support(counting.bitsets, trips, trip, head, counting.reach, NEVER)
    new, considered = survey(trips, trip, span, counting.reach, counting.bitsets.candidates, limits)
    if new < room:
        count["due"] = _with_followers(counting, count["due"], span, considered)
        _set(counting, count, count["bound"] + new)
    return bool(new < room)


@inline
def quiet_part(counting: Counting, trip: Records, counts: Records, stretch: Span) -> Span:
    """The last vertex of a stretch that few trips have come near, with a count; or (-1, -1)."""
    grid = counting.trips.grid
    for vertex in range(stretch.goal, max(stretch.origin, 1) - 1, -1):
        visits = widen(grid.cells[locate(grid, trip[vertex])[0]]["visits"])
        if visits <= counting.few:
            return _write(counting, trip, counts, Span(vertex, vertex), visits)
    return Span(-1, -1)


@inline
def infrequent_part(counting: Counting, trip: Records, counts: Records, stretch: Span) -> Span:
    """A part of a stretch that now has a low count; or (-1, -1) if the stretch is frequent."""
    middle = (stretch.origin + stretch.goal) >> 1
    for at in (middle, middle + 1, middle - 1):
        if (
            stretch.origin <= at <= stretch.goal
            and is_within(counts[at], stretch)
            and renew(counting, trip, counts[at])
        ):
            return Span(widen(counts[at]["start"]), widen(counts[at]["end"]))
    trips, cache, backwards = counting.trips, counting.bitsets, Span(stretch.goal, stretch.origin)
    bound, since = bound_support(cache, trips, trip, backwards, counting.reach, counting.few)
    if bound <= counting.few:
        return _write(counting, trip, counts, Span(since, stretch.goal), bound)
    vertices = trip[stretch.origin : stretch.goal + 1]
    if counting.min_support >= _WORTH_TIGHTENING:
        if bound >= counting.min_support:
            bound = tighten(cache, trips, vertices, counting.reach, counting.min_support - 1)
        if bound < counting.min_support:
            return _write(counting, trip, counts, stretch, bound)
    bound = presume(trips, vertices, counting.reach, cache.candidates, cache.spare)
    due = np.uint64(0)
    if bound < counting.min_support:
        for line in trips.followers[:bound]:
            due = _with_due(counting, due, line)
        bound, due = _walk(counting, trip, backwards, cache.spare, (bound, due))
    if bound >= counting.min_support:
        bound, due = _walk(counting, trip, backwards, cache.candidates, (0, np.uint64(0)))
    if bound >= counting.min_support:
        return Span(-1, -1)
    _write(counting, trip, counts, stretch, bound)
    count_of(counts, stretch)["due"] = due
    return stretch


@inline
def _walk(
    counting: Counting, trip: Records, backwards: Span, among: Words, known: tuple[int, np.uint64]
) -> tuple[int, np.uint64]:
    """Add the supporters in `among` to a bound and its `due`."""
    trips, (bound, due) = counting.trips, known
    limits = (EVERY_ENTRY, counting.few - bound, counting.min_support - bound)
    more, considered = survey(trips, trip, backwards, counting.reach, among, limits)
    return bound + more, _with_followers(counting, due, backwards, considered)


@inline
def _with_followers(counting: Counting, due: np.uint64, backwards: Span, considered: int) -> np.uint64:
    """Add to `due` the supporters that the last survey found."""
    trips = counting.trips
    for line in trips.followers[:considered]:
        if trips.tallies[line]["reached"] == backwards.origin - backwards.goal:
            due = _with_due(counting, due, line)
    return due


@inline
def _with_due(counting: Counting, due: np.uint64, line: int) -> np.uint64:
    """A supporter leaves when the start of its latest match does."""
    if not counting.slides:
        return due
    start = counting.trips.store.lines[line]["base"] + counting.trips.tallies[line]["goal"]
    shift = np.uint64(4 * (counting.notes[start]["time_ms"] // counting.period_ms - counting.period))
    return due + (np.uint64(1) << shift) if shift < 4 * _PERIODS_DUE and (due >> shift) & np.uint64(15) < 15 else due
