"""The closed sets that are worth keeping: enough of them to know the `max_patterns` largest groups.

We keep those with at least some number of members, the *floor*. It is `min_members`, less a margin if that is a share,
unless there are far more groups than will be reported. Then it rises. When too few groups are left above it, the
window is searched afresh.

The miner is overloaded if more than `MOST_SETS` closed sets are as large as the smallest group that it would
have to know. That depends on the window alone. A search may also pass through any number of sets that
have too few tiles, so there is a limit on its steps too. Their count depends only on the window, the changed
tiles and the floor, which is remembered, so a restarted worker decides the same.
"""

from collections.abc import Callable

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.miners.groups.closed import ClosedSets
from stream_miner.miners.groups.relation import Relation
from stream_miner.miners.groups.search import Limits
from stream_miner.miners.interface import best_order

MOST_SETS = 1_000_000
MOST_STEPS, MORE_STEPS_A_MEMBERSHIP = 10_000_000_000, 2000
_EXHAUSTED = -1


class Overloaded(Exception):
    """The message says what to change."""


class Shortlist:
    def __init__(self, min_tiles: int, max_patterns: int, judge: Callable[[Ints, Records], Ints], cure: str) -> None:
        """`judge` takes sets' sizes and tiles, and gives each one's last bin as `cores` does."""
        self.closed = ClosedSets()
        self.last_bins = np.empty(0, np.int64)
        """For each closed set, the last bin of its latest core."""
        self._is_exhausted = False
        """Whether a search ran out of steps. No other is tried until `allow_retry`."""
        self._min_tiles = min_tiles
        self._max_patterns = max_patterns
        self._most = max(MOST_SETS, 4 * max_patterns)
        self._judge = judge
        self._cure = cure

    def update(self, relation: Relation, keys: tuple[Ints, Ints], changed: Flags, floor: int) -> None:
        """Bring the kept sets up to date, from `floor` or their own floor up."""
        if self.closed.floor:
            limits = self._limits(relation, max(floor, self.closed.floor), self._most)
            same = self.closed.update(relation, keys, changed, limits)
            self._judge_new(np.empty(0, np.int64) if same is None else self.last_bins[same])

    def allow_retry(self) -> None:
        self._is_exhausted = False

    def memory(self) -> int:
        """The floor, which is positive only if sets are kept."""
        return _EXHAUSTED if self._is_exhausted else self.closed.floor

    def recall(self, relation: Relation, keys: tuple[Ints, Ints], memory: int) -> None:
        self._is_exhausted = memory == _EXHAUSTED
        if memory > 0:
            self.closed.search(relation, keys, Limits(memory, self._min_tiles, self._most, 2**62))
            self._judge_new(np.empty(0, np.int64))

    def groups(self, relation: Relation, keys: tuple[Ints, Ints], floor: int, min_members: int, first_bin: int) -> Ints:
        """The rows of the groups, best first: all of them, or more than `max_patterns`.

        A new search starts from `floor`. A core must reach `first_bin`.
        """
        most = 0
        while True:
            if self._is_exhausted:
                self._give_up("too many closed sets to look through")
            sets = self.closed.sets
            rows = np.flatnonzero((sets["members"] >= min_members) & (self.last_bins >= first_bin))
            enough = 0 < self.closed.floor <= min_members or len(rows) > self._max_patterns
            if enough and len(sets) <= self._most:
                break
            if most == self._most:
                self._give_up(f"over {self._most:,} closed sets")
            most = min(4 * max(most, len(sets), self._max_patterns + 250), self._most)
            self._is_exhausted = not self.closed.search(relation, keys, self._limits(relation, floor, most))
            self._judge_new(np.empty(0, np.int64))
        rows = rows[best_order(sets["members"][rows], sets["key"][rows])]
        spare = 3 * self._max_patterns // 2 + 10
        if len(rows) > 2 * spare and (higher := int(sets["members"][rows[spare]])) > self.closed.floor:
            kept = self.closed.raise_floor(higher)
            self.last_bins = self.last_bins[kept]
            rows = (np.cumsum(kept) - 1)[rows[kept[rows]]]
        return rows

    def clear(self) -> None:
        self.closed.clear()
        self.last_bins = np.empty(0, np.int64)

    def _limits(self, relation: Relation, floor: int, most: int) -> Limits:
        return Limits(floor, self._min_tiles, most, MOST_STEPS + MORE_STEPS_A_MEMBERSHIP * len(relation.by_tile.items))

    def _give_up(self, why: str) -> None:
        self.clear()
        raise Overloaded(f"the window has {why}; {self._cure}")

    def _judge_new(self, known: Ints) -> None:
        new = self.closed.sets[len(known) :]
        last_bins = self._judge(np.ascontiguousarray(new["tiles"]), self.closed.tiles_of(new))
        self.last_bins = np.concatenate([known, last_bins])
