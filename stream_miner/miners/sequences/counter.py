"""Keeps the frequent sequences of a window whose stops change.

A *prefix* is the start of a sequence that could still match the query. We extend the prefixes that at least some number
of members make, the *floor*. It is `min_support`, unless more than `MOST_PREFIXES` prefixes would reach that. Then any
floor will do at which they fit and more than `max_patterns` sequences reach it. If there is none, the miner is
overloaded. That depends on the window alone.

A slide takes the members whose stops changed out of the tree of prefixes and puts them in again. If many changed, it
builds the tree afresh.
"""

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.miners.key_numbers import KeyNumbers
from stream_miner.miners.sequences.database import Database, signatures
from stream_miner.miners.sequences.extensions import Rules
from stream_miner.miners.sequences.tree import ADD, GROW, MATCHES, ON_THE_WAY, REMOVE, Tree, Walk

MOST_PREFIXES = 500_000
_MOST_KEPT_PREFIXES = 100_000
"""With more, their infrequent children would fill the memory, so each slide is mined afresh."""
_SYMBOL = np.dtype([("key", "i8")])


class SequenceCounter:
    def __init__(self, rules: Rules, max_patterns: int, live: bool) -> None:
        self._rules = rules
        self._max_patterns = max_patterns
        self.most = max(MOST_PREFIXES, 4 * max_patterns)
        self._live = live
        self.symbols = KeyNumbers(_SYMBOL)
        self.tree = Tree()
        self._signatures = np.empty(0, np.int64)
        self._worth_keeping = False
        self._floor = 0
        self._renew_at = 0
        """The tree can be updated while it has fewer nodes than this. 0 if it was not built for that."""

    def update(self, database: Database, min_support: int) -> Ints | None:
        """The nodes of the frequent sequences: all, or more than `max_patterns`. None if overloaded."""
        hashes = signatures(database)
        gone = np.flatnonzero(~np.isin(self._signatures, hashes))
        new = np.flatnonzero(~np.isin(hashes, self._signatures))
        # A changed member is walked twice, and growing visits the others too. So past a point, afresh is cheaper.
        self._worth_keeping = self._live and len(gone) + len(new) <= len(hashes) // 2 + 10
        updatable = self._worth_keeping and len(self.tree.nodes) < self._renew_at
        if updatable:
            self._walk(REMOVE, gone)
        else:
            self.symbols = KeyNumbers(_SYMBOL)
        self.stops = database._replace(symbols=self.symbols.number(database.symbols)[0])
        if updatable:
            self._walk(ADD, new)
        self._signatures = hashes
        floor = max(min_support, self._floor)
        found = self._frequent(floor, True) if updatable else None
        if found is not None and (floor == min_support or len(found) > self._max_patterns):
            return found
        return self._search(min_support)

    def matches(self, rows: Ints) -> Ints:
        """Each supporter's first match of these nodes, as `Tree.walk` gives them."""
        self.tree.want(rows, MATCHES)
        found = self._walk(GROW, np.arange(len(self._signatures)), floor=2**62)
        assert found is not None
        return found

    def _search(self, min_support: int) -> Ints | None:
        """Afresh, by halving between a floor with too many prefixes and one with too few sequences."""
        low, high = min_support - 1, len(self._signatures) + 1
        floor = min_support
        self._renew_at = 0
        while True:
            self.tree = Tree()
            found = self._frequent(floor, False)
            if found is not None and (floor == min_support or len(found) > self._max_patterns):
                break
            low, high = (floor, high) if found is None else (low, floor)
            if high - low <= 1:
                return None
            floor = min((low + high) // 2, 2 * floor)
        if self._worth_keeping and len(self.tree.nodes) < _MOST_KEPT_PREFIXES // 2:
            self.tree = Tree()
            found = self._frequent(floor, True)
            self._renew_at = 3 * len(self.tree.nodes) + 1000
        self._floor = floor if floor > min_support else 0
        return found

    def _frequent(self, floor: int, keep_all: bool) -> Ints | None:
        nodes = self.tree.nodes
        most = min(_MOST_KEPT_PREFIXES, self.most) if keep_all else self.most
        nodes["alive"][0] = 2**31 - 1
        frequent = np.flatnonzero(nodes["alive"] >= floor)
        new = frequent[(nodes["expanded"][frequent] == 0) & (nodes["depth"][frequent] < self._rules.max_stops)]
        room = most - len(frequent) + 1
        if len(new):
            self.tree.want(new, ON_THE_WAY)
            if self._walk(GROW, np.arange(len(self._signatures)), floor=floor, keep_all=keep_all, most=room) is None:
                return None
        nodes = self.tree.nodes
        if np.count_nonzero(nodes["alive"] >= floor) - 1 > most:
            return None
        return np.flatnonzero(nodes["support"] >= floor)

    def _walk(self, action: int, members: Ints, **options: int) -> Ints | None:
        keys = np.ascontiguousarray(self.symbols.records["key"])
        return self.tree.walk(self.stops, members, self._rules, keys, Walk(action, **options))  # type: ignore[arg-type]
