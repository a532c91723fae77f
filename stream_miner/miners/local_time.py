"""Times on the clock of the configured zone."""

from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.track.clock import DAY_MS

QUARTER_MS = 900_000
"""Zones' offsets, and the moments when they change, are multiples of a quarter of an hour."""


def local_ms(time_ms: Ints, zone: ZoneInfo) -> Ints:
    """Milliseconds since the zone's clocks showed the start of 1970."""
    quarters, which = np.unique(time_ms // QUARTER_MS, return_inverse=True)
    offsets_ms = np.array([_offset_ms(quarter, zone) for quarter in quarters.tolist()], np.int64)
    return time_ms + offsets_ms[which]


def local_days(time_ms: Ints, zone: ZoneInfo) -> Ints:
    """Each time's local date, as days since 1 January 1970.

    >>> local_days(np.array([0, 5 * 3_600_000]), ZoneInfo("America/New_York")).tolist()
    [-1, 0]
    """
    return local_ms(time_ms, zone) // DAY_MS


def _offset_ms(quarter: int, zone: ZoneInfo) -> int:
    offset = datetime.fromtimestamp(quarter * QUARTER_MS // 1000, zone).utcoffset()
    return round(offset.total_seconds() * 1000) if offset else 0
