"""Local time in *slots*: the 48 half hours of a day, on each kind of day."""

from datetime import datetime
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

SLOT_MS = 1_800_000
QUARTER_MS = SLOT_MS // 2
SLOTS_A_DAY = 48


class Slot(NamedTuple):
    day: int
    """The local date's ordinal."""
    kind: int
    """The day's place in `DAY_KINDS`."""
    number: int


def slot_at(time_ms: int, zone: ZoneInfo) -> Slot:
    """
    >>> slot_at(1_372_665_615_000, ZoneInfo("Europe/Lisbon"))[1:]  # Monday, 09:00:15
    (0, 18)
    """
    return _slot(time_ms // SLOT_MS, zone)


@lru_cache(maxsize=1 << 15)
def _slot(half_hours: int, zone: ZoneInfo) -> Slot:
    local = datetime.fromtimestamp(half_hours * SLOT_MS // 1000, zone)
    return Slot(local.toordinal(), max(local.weekday() - 4, 0), 2 * local.hour + local.minute // 30)
