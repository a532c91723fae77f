"""The count of what was read and what was rejected, for the summary."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.model.reasons import EXPLANATIONS, Reason


@dataclass
class Tally:
    rows: int = 0
    accepted: int = 0
    objects: int = 0
    columns: set[str] = field(default_factory=set)
    """A line for each way that a log was read: its columns, format, times and CRS."""
    skipped: dict[str, str] = field(default_factory=dict)
    """The files in folders and archives that are not logs, and why."""
    rejected: Counter[Reason] = field(default_factory=Counter)
    examples: dict[Reason, str] = field(default_factory=dict)

    def reject(self, reasons: Ints, where: Callable[[int], str]) -> None:
        """Count the reasons that are not 0. `where` says where the row at an index came from."""
        rows = np.flatnonzero(reasons != 0)
        for code, first, count in zip(*np.unique(reasons[rows], return_index=True, return_counts=True), strict=True):
            reason = Reason(int(code))
            self.rejected[reason] += int(count)
            if reason not in self.examples:
                self.examples[reason] = where(int(rows[first]))

    def explain(self, reason: Reason) -> str:
        return f"{self.rejected[reason]:,} {reason.name}: {EXPLANATIONS[reason]} (first: {self.examples[reason]})"
