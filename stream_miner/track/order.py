"""The order in which points are cleaned, which depends on the points alone and not on how they arrived."""

import numpy as np
from numpy.typing import NDArray

from stream_miner.arrays import Flags, Ints, plain
from stream_miner.jit.decorators import kernel
from stream_miner.model.points import NEVER_MS, Points
from stream_miner.model.texts import numbered


def canonical_order(points: Points) -> Ints:
    """By object and time, and then by latitude, longitude, trip and attributes."""
    objects = points.id.keys
    times_ms = plain(points.time_ms)
    numbers, first = numbered(objects)
    ranked = np.argsort(objects[first])
    order, tying, is_in_order = _by_object(numbers, ranked, times_ms, np.arange(len(points)))
    if not is_in_order:
        order, tying, _ = _by_object(numbers, ranked, times_ms, np.argsort(times_ms, kind="stable"))
    if len(places := np.flatnonzero(tying)):
        tied = points[order[places]]
        keys = [column.keys for _, column in sorted(tied.attributes.items())] + [tied.trip.keys, tied.lon, tied.lat]
        runs = np.cumsum(np.append(False, (np.diff(tied.time_ms) != 0) | (np.diff(numbers[order[places]]) != 0)))
        # Most ties are plain repeats, which need no sorting.
        differs = np.logical_or.reduce([key[1:] != key[:-1] for key in keys]) & (runs[1:] == runs[:-1])
        mixed = np.flatnonzero(np.isin(runs, runs[1:][differs]))
        order[places[mixed]] = order[places[mixed]][np.lexsort([key[mixed] for key in (*keys, runs)])]
    return order


@kernel
def _by_object(numbers: NDArray[np.int32], ranked: Ints, times_ms: Ints, rows: Ints) -> tuple[Ints, Flags, bool]:
    """A counting sort of `rows` by their objects' `numbers`, in the order of `ranked`.

    Also which places tie with a neighbour, and whether each object's rows were in time order.
    """
    starts = np.zeros(len(ranked), np.int64)
    for number in numbers:
        starts[number] += 1
    place = 0
    for number in ranked:
        starts[number], place = place, place + starts[number]
    order = np.empty(len(rows), np.int64)
    tying = np.zeros(len(rows), np.bool_)
    latest_ms = np.full(len(ranked), NEVER_MS)
    for row in rows:
        number = numbers[row]
        place = starts[number]
        if times_ms[row] < latest_ms[number]:
            return order, tying, False
        if times_ms[row] == latest_ms[number]:
            tying[place - 1] = tying[place] = True
        order[place] = row
        starts[number] = place + 1
        latest_ms[number] = times_ms[row]
    return order, tying, True
