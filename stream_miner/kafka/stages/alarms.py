"""What a worker says when it runs but its results suffer: many rejections, or a clock that is stuck."""

import logging
import time
from collections import Counter
from collections.abc import Mapping

from stream_miner.model.points import NEVER_MS
from stream_miner.model.reasons import EXPLANATIONS, Reason
from stream_miner.track.losses import by_name, worth_saying

_WARN_EVERY_S = 60.0

log = logging.getLogger("stream_miner.worker")


class RejectionLog:
    """Warns at once, and then at most once a minute."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._rejected: Counter[str] = Counter()
        self._used = 0
        self._since_s = time.monotonic()
        self._quiet_until_s = 0.0

    def add(self, used: int, reasons: Mapping[int, int]) -> None:
        self._used += used
        self._rejected.update(by_name(reasons))
        if (now_s := time.monotonic()) < self._quiet_until_s:
            return
        if many := worth_saying(self._rejected, self._used):
            total = sum(many.values())
            causes = "; ".join(f"{count:,} {name} ({EXPLANATIONS[Reason[name]]})" for name, count in many.items())
            log.warning("%s: rejected %s of %s: %s", self._place, f"{total:,}", f"{total + self._used:,}", causes)
            self._quiet_until_s = now_s + _WARN_EVERY_S
        if many or now_s > self._since_s + _WARN_EVERY_S:
            self._rejected, self._used, self._since_s = Counter(), 0, now_s


class ClockWatch:
    """The event clock is stuck if it stands still for a long time while points keep coming, or wait in Kafka.

    >>> watch = ClockWatch(patience_s=10)
    >>> for now_s in range(13):
    ...     watch.note(77, has_input=True, is_excused=False, now_s=now_s)
    >>> watch.is_stuck(12), watch.is_stuck(30)
    (True, False)
    """

    def __init__(self, patience_s: float) -> None:
        self._patience_s = patience_s
        self._watermark_ms = NEVER_MS
        self._first_input_s: float | None = None
        self._last_input_s = 0.0

    def note(self, watermark_ms: int, *, has_input: bool, is_excused: bool, now_s: float) -> None:
        """A silent feed excuses a clock that stands still, and so does a replay that is running slowly."""
        if is_excused or watermark_ms > self._watermark_ms:
            self._watermark_ms, self._first_input_s = watermark_ms, None
        elif has_input:
            self._last_input_s = now_s
            if self._first_input_s is None:
                self._first_input_s = now_s

    def is_stuck(self, now_s: float) -> bool:
        if self._first_input_s is None or now_s > self._last_input_s + self._patience_s:
            return False
        return self._last_input_s > self._first_input_s + self._patience_s
