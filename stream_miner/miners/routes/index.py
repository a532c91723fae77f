"""Lines (trips, or routes) with a grid of their segments, to answer one question: which lines follow this polyline?

The grid lists the segments that come near the polyline's first vertex. A *walk* starts from one of them, and matches
that line against the polyline for as far as it follows. A `survey` walks them all.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints, Record, Records, Words, grown
from stream_miner.jit.bits import has, put
from stream_miner.jit.decorators import inline, leaf
from stream_miner.jit.prefetch import prefetch
from stream_miner.miners.matching.match import STAND, Reach, Span, direction, enter, follow
from stream_miner.miners.routes.lines import Lines, LineStore, alive_part
from stream_miner.miners.routes.segment_grid import Grid, GridStore, listed, look_up, plane_through

TALLY = np.dtype([("entries", "i4"), ("reached", "i4"), ("origin", "i4"), ("goal", "i4")])
"""For one line in one `survey`: how many segments it follows the span for, and where on the line."""

EVERY_ENTRY, NEVER, UNLIMITED = 0, -1, 2**62
"""For each of `survey`'s three limits, the value that turns it off."""
NO_LIMITS = (EVERY_ENTRY, NEVER, UNLIMITED)

_MOST_AHEAD = 16
LOOK_AHEAD = 4
"""Each walk starts on another trip, far away in memory, so its vertices are fetched this early."""


class Index(NamedTuple):
    store: Lines
    grid: Grid
    alive: Words
    """A bit for each line that has a segment."""
    stands: Records
    """This and the rest are scratch space, which the next search overwrites."""
    tallies: Records
    followers: Ints
    near: Ints


class IndexStore:
    """The grid's plane and cell size are chosen from the first lines."""

    def __init__(self, radius_m: float, *columns: np.dtype) -> None:
        self.store = LineStore(*columns)
        self._radius_m = radius_m
        self._grid: GridStore | None = None
        self._alive = np.zeros(0, np.uint64)
        self._stands = np.zeros(0, STAND)
        self._tallies = np.zeros(0, TALLY)
        self._followers = np.zeros(0, np.int64)
        self._near = np.zeros(0, np.int64)
        self.view = self._view(GridStore(plane_through(np.ones(1, self.store.vertices.dtype), 1, 1)))

    def extend(self, slots: Ints, counts: Ints, positions: Records) -> Ints:
        """As `LineStore.extend`."""
        store = self.store
        rows = store.extend(slots, counts, positions)
        if self._grid is None:
            # Cells smaller than a typical segment would only multiply its entries.
            step_m = store.vertices["along_mm"][rows[np.cumsum(counts) - 1]].sum() / 1000 / len(rows)
            cell_m = max(2 * self._radius_m, step_m, 25.0)
            self._grid = GridStore(plane_through(positions, cell_m, self._radius_m))
        self._grid.add(store.view, slots, counts)
        self._alive = grown(self._alive, (store.count + 63) // 64)
        self._stands = grown(self._stands, 2 * store.longest)
        self._tallies = grown(self._tallies, store.count)
        self._followers = grown(self._followers, store.count)
        self._near = grown(self._near, len(self._grid.view.flags))
        self.view = self._view(self._grid)
        refresh(self.view, slots)
        return rows

    def prune(self) -> None:
        """Drop the entries of dead lines. This spoils every cursor."""
        _prune(self.view)

    def _view(self, grid: GridStore) -> Index:
        alive = self._alive[: (self.store.count + 63) // 64]
        return Index(self.store.view, grid.view, alive, self._stands, self._tallies, self._followers, self._near)


@leaf
def refresh(index: Index, slots: Ints) -> None:
    """Bring `alive` up to date for lines that grew or shrank."""
    for slot in slots:
        put(index.alive, slot, index.store.lines[slot]["stop"] - index.store.lines[slot]["first"] >= 2)


@leaf
def _prune(index: Index) -> None:
    for number in range(len(index.grid.cells)):
        cell = index.grid.cells[number]
        kept = 0
        entries = index.grid.entries[listed(cell, 0)]
        for at in range(len(entries)):
            entries[kept] = entries[at]
            kept += has(index.alive, entries[at]["line"])
        cell["count"] = kept


@inline
def fetch_ahead(store: Lines, entry: Record, span: Span) -> None:
    """Start to load the vertices that a `walk` is likely to need. Two fill a cache line."""
    row = store.lines[entry["line"]]["base"] + entry["segment"]
    step = direction(span)
    for ahead in range(-1, min(abs(span.goal - span.origin), _MOST_AHEAD) + 3, 2):
        prefetch(store.vertices, row + step * ahead)


@inline
def walk(store: Lines, entry: Record, polyline: Records, span: Span, reach: Reach, stands: Records) -> tuple[int, int]:
    """`follow` from an entry of the cell of the span's origin: the segments followed, and where it ends."""
    line = store.lines[entry["line"]]
    segment = entry["segment"] - line["first"]
    vertices = store.vertices[alive_part(line)]
    step = direction(span)
    if segment < 0 or not enter(vertices, segment, step, polyline[span.origin], reach, stands):
        return 0, 0
    at, place = follow(vertices, polyline, span, reach, stands)
    return abs(at - span.origin), place + line["first"]


@inline
def list_near(index: Index, entries: Records, among: Words, latest_first: bool) -> int:
    """Put into `index.near` the entries that `look_up` flagged, of the lines in `among`. Returns how many."""
    nearby = 0
    for turn in range(len(entries)):
        at = index.near[nearby] = len(entries) - 1 - turn if latest_first else turn
        nearby += index.grid.flags[at] & has(among, entries[at]["line"])
    return nearby


@leaf
def survey(
    index: Index, polyline: Records, span: Span, reach: Reach, among: Words, limits: tuple[int, int, int]
) -> tuple[int, int]:
    """Walk the lines in `among` along a span. Returns a bound on how many follow all of it, and n.

    `index.followers[:n]` are the lines that were considered, and their tallies say how far they got.
    `limits` is (since, few, enough): only entries from the cursor `since` count, and the survey stops once
    at most `few` can follow or `enough` do. If it does not stop early, the bound is exact. A line that follows
    it twice is tallied for the first time, or in a backward survey for the last.
    """
    since, few, enough = limits
    store, tallies, followers, stands = index.store, index.tallies, index.followers, index.stands
    backwards = span.goal < span.origin
    entries = index.grid.entries[look_up(index.grid, polyline[span.origin], since, reach)]
    near = index.near
    nearby = list_near(index, entries, among, backwards)
    count = 0
    for at in range(nearby):
        tally = tallies[entries[near[at]]["line"]]
        if tally["entries"] == 0:
            followers[count] = entries[near[at]]["line"]
            tally["reached"] = 0
            count += 1
        tally["entries"] += 1
    bound = count
    found = 0
    whole = abs(span.goal - span.origin)
    for at in range(nearby):
        if bound <= few or found >= enough:
            break
        fetch_ahead(store, entries[near[min(at + LOOK_AHEAD, nearby - 1)]], span)
        entry = entries[near[at]]
        tally = tallies[entry["line"]]
        if tally["reached"] < whole:
            reached, place = walk(store, entry, polyline, span, reach, stands)
            if reached > tally["reached"]:
                tally["reached"] = reached
                tally["origin"], tally["goal"] = entry["segment"], place
                found += reached == whole
        tally["entries"] -= 1
        bound -= tally["entries"] == 0 and tally["reached"] < whole
    for at in range(count):
        tallies[followers[at]]["entries"] = 0
    return bound, count


@leaf
def furthest(index: Index, polyline: Records, span: Span, reach: Reach) -> tuple[int, int]:
    """The furthest vertex of a span that a single live line follows it to, and that line (or -1)."""
    step = direction(span)
    grid = index.grid
    at, best = span.origin, -1
    if at == span.goal:
        return at, best
    entries = grid.entries[look_up(grid, polyline[at], EVERY_ENTRY, reach)]
    near = index.near[: list_near(index, entries, index.alive, True)]
    for place in range(len(near)):
        entry = entries[near[place]]
        if best >= 0 and not index.tallies[entry["line"]]["reached"]:
            continue
        reached, _ = walk(index.store, entry, polyline, span, reach, index.stands)
        if reached > abs(at - span.origin):
            at, best = span.origin + step * reached, entry["line"]
            if at == span.goal:
                break
            for other in near[place:]:  # only a line that comes near the next vertex can do better
                index.tallies[entries[other]["line"]]["reached"] = 0
            ahead = grid.entries[look_up(grid, polyline[at + step], EVERY_ENTRY, reach)]
            for other in range(len(ahead)):
                index.tallies[ahead[other]["line"]]["reached"] |= grid.flags[other]
    return at, best
