"""When an input partition is idle: it has nothing left to read, and its time has not moved for a while.

Messages alone are no sign of life. A partition of garbage, or of one parked tracker that repeats its last
fix, would otherwise hold the clock for ever.
"""

from stream_miner.model.points import NEVER_MS


class Silence:
    """
    >>> silence = Silence(timeout_ms=10_000, slide_ms=8000, now_s=0)
    >>> [silence.report(77, False, now_s) for now_s in (1, 10, 11, 14, 15)]
    [0, 0, 10000, 0, 4000]
    """

    def __init__(self, timeout_ms: int, slide_ms: int, now_s: float) -> None:
        self._timeout_ms = self._patience_ms = timeout_ms
        self._slide_ms = slide_ms
        self._since_s = now_s
        self._newest_ms = self._recent_ms = NEVER_MS
        self.is_idle = False

    def report(self, latest_ms: int, is_busy: bool, now_s: float) -> int:
        """How much silence to report after a fetch whose newest point is at `latest_ms`, or 0."""
        if is_busy or latest_ms > self._newest_ms:
            self._newest_ms, self._recent_ms = max(self._newest_ms, latest_ms), NEVER_MS
            self._since_s, self._patience_ms = now_s, self._timeout_ms
            self.is_idle = False
            return 0
        self._recent_ms = max(self._recent_ms, latest_ms)
        if (quiet_ms := round(1000 * (now_s - self._since_s))) < self._patience_ms:
            return 0
        if self._recent_ms > NEVER_MS:  # one fix that ran ahead must not make all later ones look old
            self._newest_ms = self._recent_ms
        # Once idle, say so often enough for each slide of a silent feed to close about on time.
        self._since_s, self._patience_ms = now_s, min(self._timeout_ms, self._slide_ms // 2)
        self.is_idle = True
        return quiet_ms
