"""A *silence* is a time in which nothing at all reports. It lasts from a minute after a fix until the next one."""

import numpy as np

from stream_miner.arrays import Ints

SILENT_AFTER_MS = 60_000


def silence_edges_ms(times_ms: Ints, heard_ms: int) -> Ints:
    """The start and the end of each silence in turn, given the time of the fix before these. The last has no end.

    So a time is silent if an odd number of edges are at or before it.

    >>> silence_edges_ms(np.array([200_000, 30_000, 210_000]), 0).tolist()
    [90000, 200000, 270000]
    """
    times_ms = np.sort(np.append(times_ms, heard_ms))
    starts_ms = times_ms + SILENT_AFTER_MS
    before = np.flatnonzero(starts_ms[:-1] < times_ms[1:])
    return np.append(np.column_stack((starts_ms[before], times_ms[before + 1])), starts_ms[-1])
