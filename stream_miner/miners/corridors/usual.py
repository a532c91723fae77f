"""What is usual on a corridor, for each slot of each kind of day.

A *summary* is what one slot of one day saw. The usual figures are medians over the days' summaries, so an incident
changes nothing until it has come at the same time on most of them.

- The usual travel time is the lower median of the slot's summaries. If those have fewer than ten trips, ever more of
  the slots on either side are taken in, then the whole day, then every kind of day.
- The usual number of trips is the mean of the days that are near the median. A median alone would be 0 on a thin road.
- Rush hours do not start on the half hour. So a trip is judged by the slower of the two slots that it is nearest to,
  and a count by the busiest or the emptiest of three slots, with a margin that shrinks as days are added.
"""

import numpy as np

from stream_miner.arrays import Floats, Ints, Records
from stream_miner.miners.corridors.slots import SLOTS_A_DAY

FEWEST_TRIPS = 10

SUMMARY = np.dtype([("trips", "f4"), ("duration_ms", "f4"), ("change", "f4")])
"""All NaN if the slot was not watched. The last two are medians: `change` is that of the size of
log(a trip's time / the last one's).
"""

USUAL = np.dtype([(name, "f8") for name in ("trips", "most", "fewest", "duration_ms", "slower_ms", "spread")])
"""For a quarter of an hour. The counts are those of a whole slot. `spread` is the deviation of log(travel time)."""

_REACHES = (0, 1, 2, 4, 8)
_CHANGE_IN_DEVIATIONS = 0.954
"""The median distance between two draws from a normal distribution."""
_LEAST_SPREAD = 0.05


def unwatched(*shape: int) -> Records:
    return np.full(shape, np.nan, SUMMARY)


def medians(groups: Ints, values: Records, count: int) -> Floats:
    """The median of each of `count` groups, leaving out NaN.

    >>> medians(np.array([0, 2, 0]), np.array([1.0, 5.0, 2.0]), 3).tolist()
    [1.5, nan, 5.0]
    """
    known = ~np.isnan(values)
    groups, values = groups[known], values[known]
    ordered = np.append(values[np.lexsort((values, groups))], np.nan)
    sizes = np.bincount(groups, minlength=count)
    firsts = np.cumsum(sizes) - sizes
    return np.where(sizes > 0, (ordered[firsts + (sizes - 1) // 2] + ordered[firsts + sizes // 2]) / 2, np.nan)


def summaries(groups: Ints, durations_ms: Ints, changes: Floats, count: int) -> Records:
    found = np.empty(count, SUMMARY)
    found["trips"] = np.bincount(groups, minlength=count)
    found["duration_ms"] = medians(groups, durations_ms, count)
    found["change"] = medians(groups, changes, count)
    return found


def usual_durations_ms(days: Records) -> Floats:
    """By corridor, kind of day and slot, from summaries by corridor, kind of day, day and slot."""
    corridors, kinds = days.shape[:2]
    trips = np.nansum(days["trips"], axis=2)
    by_slot_ms = days["duration_ms"].swapaxes(2, 3)
    found_ms = np.full(trips.shape, np.nan)
    for reach in _REACHES:
        near = (np.arange(SLOTS_A_DAY)[:, None] + np.arange(-reach, reach + 1)) % SLOTS_A_DAY
        corridor, kind, slot = np.nonzero(np.isnan(found_ms) & (trips[..., near].sum(axis=-1) >= FEWEST_TRIPS))
        if len(slot):
            pooled_ms = by_slot_ms[corridor[:, None], kind[:, None], near[slot]]
            found_ms[corridor, kind, slot] = _middles(pooled_ms.reshape(len(slot), -1))[0]
    for pools in (kinds, 1):
        whole_ms = _middles(by_slot_ms.reshape(corridors, pools, -1))[0]
        whole_ms[trips.reshape(corridors, pools, -1).sum(axis=-1) < FEWEST_TRIPS] = np.nan
        found_ms = np.where(np.isnan(found_ms), whole_ms[..., None], found_ms)
    return found_ms


def usual_of(days: Records, durations_ms: Floats) -> Records:
    """`USUAL` records by corridor, kind of day and quarter of an hour. They are NaN where nothing is known."""
    counts = days["trips"].swapaxes(2, 3).astype(float)
    watched = np.maximum(np.count_nonzero(~np.isnan(counts), axis=-1), 1)
    lower, upper = _middles(counts)
    median = (lower + upper) / 2
    is_near = np.abs(counts - median[..., None]) <= 3 * np.sqrt(median[..., None] + 1)
    near = is_near.sum(axis=-1)
    trips = np.where(near > 0, np.sum(counts, axis=-1, where=is_near) / np.maximum(near, 1), median)
    most = np.fmax.reduce(_with_neighbours(np.maximum(upper, trips)))
    fewest = np.fmin.reduce(_with_neighbours(np.minimum(lower, trips)))
    change = _middles(days["change"].reshape(len(days), -1).astype(float))[1]

    usual = np.empty((*trips.shape, 2), USUAL)
    usual["trips"] = trips[..., None]
    usual["most"] = (most + np.sqrt((most + 1) / watched))[..., None]
    usual["fewest"] = np.maximum(fewest - np.sqrt(fewest / watched), 0)[..., None]
    usual["duration_ms"] = durations_ms[..., None]
    before_ms, _, after_ms = _with_neighbours(durations_ms)
    usual["slower_ms"] = np.maximum(durations_ms[..., None], np.stack((before_ms, after_ms), axis=-1))
    usual["spread"] = np.fmax(change / _CHANGE_IN_DEVIATIONS, _LEAST_SPREAD)[:, None, None, None]
    return usual.reshape(*trips.shape[:2], 2 * SLOTS_A_DAY)


def _with_neighbours(by_slot: Floats) -> list[Floats]:
    return [np.roll(by_slot, shift, axis=-1) for shift in (1, 0, -1)]


def _middles(values: Records) -> tuple[Floats, Floats]:
    """The lower and the upper median along the last axis, leaving out NaN."""
    ordered = np.sort(values, axis=-1)
    sizes = np.count_nonzero(~np.isnan(ordered), axis=-1, keepdims=True)
    lower, upper = (np.take_along_axis(ordered, middle, axis=-1)[..., 0] for middle in ((sizes - 1) // 2, sizes // 2))
    return lower, upper
