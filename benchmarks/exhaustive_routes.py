"""The exhaustive baseline: TrajGrowth from every start of every trip, in numba, with a grid index.

It shares the product's thinning, index and free-space step, so the comparison is of algorithms alone. It
stops at the maximal frequent stretches: choosing routes among them is left out, in its favour.
"""

import numpy as np
from numba import njit

from stream_miner.miners.matching.match import ROUNDING_M, STAND, Reach, advance_path, enter
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.miner import RouteMiner
from stream_miner.miners.routes.segment_grid import look_up


def maximal_stretches(fixes, window, settings, gap_ms):
    """The number of maximal frequent stretches of at least `min_length`."""
    miner = RouteMiner(settings, gap_ms, {})
    miner.slide(fixes, window)
    trips, min_length_mm = miner._trips, round(1000 * settings.min_length_m)
    min_support = settings.min_support.of(trips.count(min_length_mm))
    room = 2 * len(trips.index.store.vertices)
    scratch = np.zeros(2 * room, STAND), np.zeros((len(trips.trips), 3), np.int64)
    return _count(trips.index, Reach(settings.tolerance_m + ROUNDING_M, False), min_length_mm, min_support, *scratch)


@njit(_nrt=False)
def _count(index, reach, min_length_mm, min_support, stands, database):
    count = 0
    for slot in range(len(index.store.lines)):
        trip = index.store.vertices[alive_part(index.store.lines[slot])]
        previous_end = 0
        for start in range(len(trip) - 1):
            end = _grow(index, trip, start, reach, min_support, stands, database)
            count += end > previous_end and trip[end]["along_mm"] - trip[start]["along_mm"] >= min_length_mm
            previous_end = end
    return count


@njit(_nrt=False)
def _grow(index, trip, start, reach, min_support, stands, database):
    """The last vertex to which the stretch from `start` is frequent.

    A row of the projected database is a supporter, and where its stands begin and end.
    """
    store = index.store
    entries = index.grid.entries[look_up(index.grid, trip[start], np.int64(0), reach)]
    rows = used = 0
    for at in range(len(entries)):
        entry = entries[at]
        if index.grid.flags[at]:
            line = store.vertices[alive_part(store.lines[entry["line"]])]
            if enter(line, entry["segment"], 1, trip[start], reach, stands[used:]):
                if rows == 0 or database[rows - 1, 0] != entry["line"]:
                    database[rows, 0], database[rows, 1] = entry["line"], used
                    rows += 1
                used += 1
                database[rows - 1, 2] = used
    for end in range(start, len(trip) - 1):
        if rows < min_support:
            return max(end - 1, start)
        kept, used = 0, len(stands) // 2 * ((end - start + 1) % 2)
        for row in range(rows):
            line = store.vertices[alive_part(store.lines[database[row, 0]])]
            where = (database[row, 1], database[row, 2], used)
            count = advance_path(line, 1, trip[end], trip[end + 1], reach.radius_m, stands, where, len(line))
            if count:
                database[kept, 0], database[kept, 1], database[kept, 2] = database[row, 0], used, used + count
                kept, used = kept + 1, used + count
        rows = kept
    return len(trip) - 1 if rows >= min_support else len(trip) - 2
