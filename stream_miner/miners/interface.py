"""What every miner is told, and what it answers."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.model.patterns import Changes
from stream_miner.model.points import Fixes
from stream_miner.model.window import Window


def best_order(ranks: Records, keys: Ints) -> Ints:
    """The order in which `max_patterns` keeps patterns: by falling rank, then by `number_key`."""
    return np.lexsort((keys.view(np.uint64), -ranks))


class Miner(Protocol):
    """One miner of one split.

    To rebuild one: make it with the `carry` that it had at or before the window's start, `slide` through
    everything since without calling `mine`, and `recall` its latest `memory`.
    """

    def slide(self, entered: Fixes, window: Window) -> None:
        """Take in a slide's fixes, and let go of those before the window."""

    def mine(self) -> Changes:
        """What has changed since the last call."""

    def carry(self) -> Mapping[str, Records]:
        """The state of each object that its later fixes depend on."""

    def memory(self) -> Any:
        """As JSON values: what the next result depends on besides the window."""

    def recall(self, memory: Any) -> None:
        """Take up a `memory`. The next `mine` lists every pattern."""
