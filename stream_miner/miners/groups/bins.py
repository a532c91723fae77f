"""Bins of time: absolute ones from the epoch, or those of the local day or week."""

import math
from zoneinfo import ZoneInfo

import numpy as np

from stream_miner.arrays import Floats, Ints, counted_off
from stream_miner.config.tessellation import BinSpec
from stream_miner.miners.local_time import QUARTER_MS, local_ms
from stream_miner.model.window import format_time
from stream_miner.track.clock import DAY_MS

_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


class TimeBins:
    """With no `spec`, all of time is bin 0."""

    def __init__(self, spec: BinSpec | None, timezone: str) -> None:
        self._spec = spec
        self.zone = ZoneInfo(timezone)
        self.absolute = spec is not None and not spec.period_ms
        self.size_ms = spec.size_ms if spec else 0
        self.cycle = spec.period_ms // spec.size_ms if spec else 0
        """How many bins there are before they wrap round, or 0."""

    def of(self, time_ms: Ints) -> Ints:
        if self._spec is None:
            return np.zeros(len(time_ms), np.int64)
        if self.absolute:
            return time_ms // self.size_ms
        since_monday_ms = local_ms(time_ms, self.zone) + 3 * DAY_MS  # the epoch was a Thursday
        return np.asarray(since_monday_ms % self._spec.period_ms // self.size_ms)

    def during(self, start_ms: Floats, end_ms: Floats) -> tuple[Ints, Ints]:
        """The row and the bin of each time that a period, without its end, is in a bin."""
        if self._spec is None:
            return np.arange(len(start_ms)), np.zeros(len(start_ms), np.int64)
        step_ms = self.size_ms if self.absolute else math.gcd(self.size_ms, QUARTER_MS)
        first = np.floor(start_ms / step_ms).astype(np.int64)
        row, number = counted_off(np.maximum(np.ceil(end_ms / step_ms).astype(np.int64) - first, 1))
        return row, self.of((first[row] + number) * step_ms)

    def name(self, number: int) -> str | None:
        """When a bin starts: "2013-07-01T08:00:00Z", "08:00" or "Mon 08:00"."""
        if self._spec is None:
            return None
        start = format_time(number * self.size_ms)
        if self.absolute:
            return start
        clock = start[11:19] if self.size_ms % 60_000 else start[11:16]
        return clock if self._spec.period_ms == DAY_MS else f"{_DAYS[number * self.size_ms // DAY_MS]} {clock}"
