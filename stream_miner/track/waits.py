"""The two waits of the event clock that are measured on the wall clock, as the panes report it."""

from dataclasses import dataclass, field

from stream_miner.arrays import Ints
from stream_miner.model.points import NEVER_MS

_STEPS_A_DELAY = 50
_LONGEST_BACKLOG_MS = 60_000


@dataclass
class Lead:
    """How far the fastest partition of one topic had got, a short while ago.

    >>> lead = Lead()
    >>> for second in range(10):
    ...     lead.note(1000 * second, 500 + second, 3000)
    >>> lead.at(6500)
    506
    """

    steps: list[tuple[int, int]] = field(default_factory=list)
    """The wall clock, and the event time that had been read by then."""

    def note(self, read_ms: int, clock_ms: int, delay_ms: int) -> None:
        """`delay_ms` is how far back `at` will be asked about."""
        steps = self.steps
        if steps and clock_ms <= steps[-1][1]:
            return
        if len(steps) > 1 and read_ms - steps[-2][0] < delay_ms // _STEPS_A_DELAY:
            steps.pop()
        steps.append((read_ms, clock_ms))
        while len(steps) > 1 and steps[1][0] < read_ms - 2 * delay_ms:
            del steps[0]

    def at(self, wall_ms: int) -> int:
        return max((clock_ms for read_ms, clock_ms in self.steps if read_ms <= wall_ms), default=NEVER_MS)


@dataclass
class Backlog:
    """A feed that returns from a silence may send what it had buffered, and in any order. The clock waits for it."""

    began_ms: int
    """On the wall clock, as is `last_ms`, when the latest of its points was read."""
    last_ms: int
    from_ms: int
    """The event times that the silence spans are from here to `to_ms`."""
    to_ms: int

    def goes_on(self, times_ms: Ints, read_ms: int, patience_ms: int) -> bool:
        """Take in a pane's points. It is over once none of them has been from the silence for `patience_ms`."""
        if ((times_ms >= self.from_ms) & (times_ms < self.to_ms)).any():
            self.last_ms = max(self.last_ms, read_ms)
        return read_ms < min(self.last_ms + patience_ms, self.began_ms + max(patience_ms, _LONGEST_BACKLOG_MS))
