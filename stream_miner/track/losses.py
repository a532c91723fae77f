"""Input that was not mined, and whether it is enough to tell the user about."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from stream_miner.arrays import Ints
from stream_miner.model.panes import Pane
from stream_miner.model.reasons import Reason

SMALL_SHARE = 0.01
_HARMLESS = (Reason.duplicate.name, Reason.not_a_point.name)


def by_name(counts: Mapping[int, int]) -> dict[str, int]:
    return {Reason(reason).name: count for reason, count in counts.items()}


def worth_saying(rejected: Mapping[str, int], used: int) -> dict[str, int]:
    """The rejections that lose a position, if there are more of them than a small share.

    >>> worth_saying({"late": 1, "duplicate": 50}, 100), worth_saying({"late": 2, "duplicate": 50}, 100)
    ({}, {'late': 2})
    """
    harmful = {reason: count for reason, count in sorted(rejected.items()) if reason not in _HARMLESS}
    total = sum(harmful.values())
    return harmful if total > SMALL_SHARE * (total + used) else {}


@dataclass
class Losses:
    """What the decoders have reported since the last `slide` event."""

    decoded: int = 0
    rejected: dict[str, int] = field(default_factory=dict)
    lost: int = 0

    def add(self, pane: Pane) -> None:
        self.decoded += len(pane.points)
        self.lost += pane.lost
        for reason, count in pane.rejected.items():
            self.rejected[reason] = self.rejected.get(reason, 0) + count

    def properties(self, accepted: int, reasons: Ints) -> dict[str, Any]:
        """For a `slide` event, with what cleaning did in that slide. Decoding may be far ahead, so it counts apart."""
        rejected = Counter(worth_saying(self.rejected, self.decoded))
        rejected.update(worth_saying(by_name(Counter(reasons.tolist())), accepted))
        found = {"rejected": dict(rejected), "lost": self.lost}
        return {name: value for name, value in found.items() if value}
