"""Shows that a stretch of a trip is infrequent, and keeps showing it from slide to slide for little work.

For such a stretch we remember a *count*: an upper bound on its support. It stays true without a new search:

- A new supporter must have a new segment near the stretch's end. So the support has risen by no more than the visits
  to that cell of the grid. Only when those could make the stretch frequent do we match the new segments against it.
- We note in which *period* (a thirtieth of a window) each supporter that we found will leave the window, and
  lower the bound as they do. So a stretch that stays just under `min_support` need not be counted again.

A count is stored at the middle vertex of its stretch, whichever routes stand. Routes near the threshold come and go,
so the same stretch is soon asked about again.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Record, Records, Words
from stream_miner.jit.bits import widen
from stream_miner.jit.decorators import inline
from stream_miner.miners.matching.match import Reach, Span
from stream_miner.miners.routes.bitsets import Bitsets
from stream_miner.miners.routes.bounds import bound_support, tighten
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, Index, survey
from stream_miner.miners.routes.passes import presume
from stream_miner.miners.routes.segment_grid import locate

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


class CountContext(NamedTuple):
    """The window's trips, and the thresholds that their stretches are counted against."""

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
    """Whether the counted stretch is a part of `stretch`. Then its bound holds for `stretch` too."""
    return bool(count["start"] >= stretch.origin and 0 < count["end"] <= stretch.goal)


@inline
def is_infrequent(count: Record, cells: Records, min_support: int) -> bool:
    return bool(count["bound"] + cells[count["cell"]]["visits"] - count["visits"] < min_support)


@inline
def _set(context: CountContext, count: Record, bound: int) -> None:
    cell = context.trips.grid.cells[count["cell"]]
    count["bound"] = bound
    count["visits"] = cell["visits"]
    count["cursor"] = cell["count"]


@inline
def _write(context: CountContext, trip: Records, counts: Records, stretch: Span, bound: int) -> Span:
    count = count_of(counts, stretch)
    count["start"], count["end"] = stretch
    count["cell"] = locate(context.trips.grid, trip[stretch.goal])[0]
    count["period"] = context.period
    count["due"] = 0
    _set(context, count, bound)
    return stretch


@inline
def renew(context: CountContext, trip: Records, count: Record) -> bool:
    """Try to bring a count below `min_support` again, from the supporters that have left and the new segments."""
    while count["due"] and count["period"] < context.period:
        count["bound"] -= widen(count["due"] & np.uint64(15))
        count["due"] >>= np.uint64(4)
        count["period"] += 1
    count["period"] = context.period
    if is_infrequent(count, context.trips.grid.cells, context.min_support):
        return True
    room = context.min_support - count["bound"]
    new_entries = context.trips.grid.cells[count["cell"]]["count"] - count["cursor"]
    if room <= 0 or count["start"] == count["end"] or new_entries > _MOST_NEW_ENTRIES:
        return False
    span = Span(widen(count["end"]), widen(count["start"]))
    limits = (widen(count["cursor"]), NEVER, room)
    # Most of the trips that reach a long stretch's end did not come from its start, and are not worth a walk.
    head = Span(min(span.goal + 2, span.origin), span.goal)
    bound_support(context.bitsets, context.trips, trip, head, context.reach, NEVER)
    new, considered = survey(context.trips, trip, span, context.reach, context.bitsets.candidates, limits)
    if new < room:
        count["due"] = _with_followers(context, count["due"], span, considered)
        _set(context, count, count["bound"] + new)
    return bool(new < room)


@inline
def rarely_visited_part(context: CountContext, trip: Records, counts: Records, stretch: Span) -> Span:
    """The last vertex of a stretch that few trips have come near, which is given a count; or (-1, -1)."""
    grid = context.trips.grid
    for vertex in range(stretch.goal, max(stretch.origin, 1) - 1, -1):
        visits = widen(grid.cells[locate(grid, trip[vertex])[0]]["visits"])
        if visits <= context.few:
            return _write(context, trip, counts, Span(vertex, vertex), visits)
    return Span(-1, -1)


@inline
def infrequent_part(context: CountContext, trip: Records, counts: Records, stretch: Span) -> Span:
    """A part of a stretch that now has a count below `min_support`; or (-1, -1) if the stretch is frequent."""
    middle = (stretch.origin + stretch.goal) >> 1
    for at in (middle, middle + 1, middle - 1):
        if stretch.origin <= at <= stretch.goal and is_within(counts[at], stretch) and renew(context, trip, counts[at]):
            return Span(widen(counts[at]["start"]), widen(counts[at]["end"]))
    trips = context.trips
    cache = context.bitsets
    backwards = Span(stretch.goal, stretch.origin)
    bound, since = bound_support(cache, trips, trip, backwards, context.reach, context.few)
    if bound <= context.few:
        return _write(context, trip, counts, Span(since, stretch.goal), bound)
    vertices = trip[stretch.origin : stretch.goal + 1]
    if context.min_support >= _WORTH_TIGHTENING:
        if bound >= context.min_support:
            bound = tighten(cache, trips, vertices, context.reach, context.min_support - 1)
        if bound < context.min_support:
            return _write(context, trip, counts, stretch, bound)
    bound = presume(trips, vertices, context.reach, cache.candidates, cache.spare)
    due = np.uint64(0)
    if bound < context.min_support:
        for line in trips.followers[:bound]:
            due = _with_due(context, due, line)
        bound, due = _walk(context, trip, backwards, cache.spare, (bound, due))
    if bound >= context.min_support:
        bound, due = _walk(context, trip, backwards, cache.candidates, (0, np.uint64(0)))
    if bound >= context.min_support:
        return Span(-1, -1)
    _write(context, trip, counts, stretch, bound)
    count_of(counts, stretch)["due"] = due
    return stretch


@inline
def _walk(
    context: CountContext, trip: Records, backwards: Span, among: Words, known: tuple[int, np.uint64]
) -> tuple[int, np.uint64]:
    """Add the supporters in `among` to a bound and its `due`."""
    bound, due = known
    limits = (EVERY_ENTRY, context.few - bound, context.min_support - bound)
    more, considered = survey(context.trips, trip, backwards, context.reach, among, limits)
    return bound + more, _with_followers(context, due, backwards, considered)


@inline
def _with_followers(context: CountContext, due: np.uint64, backwards: Span, considered: int) -> np.uint64:
    """Add to `due` the supporters that the last survey found."""
    for line in context.trips.followers[:considered]:
        if context.trips.tallies[line]["reached"] == backwards.origin - backwards.goal:
            due = _with_due(context, due, line)
    return due


@inline
def _with_due(context: CountContext, due: np.uint64, line: int) -> np.uint64:
    """A supporter leaves when the start of its latest match does."""
    if not context.slides:
        return due
    start = context.trips.store.lines[line]["base"] + context.trips.tallies[line]["goal"]
    shift = np.uint64(4 * (context.notes[start]["time_ms"] // context.period_ms - context.period))
    return due + (np.uint64(1) << shift) if shift < 4 * _PERIODS_DUE and (due >> shift) & np.uint64(15) < 15 else due
