"""The group miner. Each slide puts members into tiles, finds the closed sets, and reports those that have a core.

The four kinds differ only in what a tile is and in what connects a core.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.miners.family import Setup
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.cells import CellTiler
from stream_miner.miners.groups.cores import NO_CORE, CoreRules, Cores, find_cores
from stream_miner.miners.groups.description import Describer
from stream_miner.miners.groups.near import NearTiler
from stream_miner.miners.groups.relation import Relation
from stream_miner.miners.groups.reported_groups import ReportedGroups, State
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.groups.shortlist import Overloaded, Shortlist
from stream_miner.miners.groups.tiles import MEMBER, TILE, Features, News, Tiler
from stream_miner.miners.key_numbers import KeyNumbers
from stream_miner.miners.members import member_keys, member_names, with_members
from stream_miner.model.patterns import Changes
from stream_miner.model.points import NO_FIXES, Fixes
from stream_miner.model.window import Window
from stream_miner.spaces import make_space
from stream_miner.track.legs import LastFixes

_RETRY_EVERY_MS = 600_000
"""After a search that ran out of steps. One in every slide could hold up the whole stream."""


class GroupMiner:
    def __init__(self, settings: GroupSettings, setup: Setup) -> None:
        near = settings.space.kind == "near"
        timed = settings.time is not None
        self._settings = settings
        self._bins = bins = TimeBins(settings.time, setup.resources.zone.key)
        self._must_be_active = setup.live and settings.kind == "convoy" and bins.absolute
        self._members, self._tiles = known = KeyNumbers(MEMBER), KeyNumbers(TILE)
        space = None if near else make_space(settings.space, setup.resources)
        self._tiler: Tiler = CellTiler(settings, space, bins, known) if space else NearTiler(settings, bins, known)
        self._touching = lru_cache(maxsize=1 << 16)(space.neighbours if space else lambda _: [])
        min_bins = max(settings.min_bins, settings.min_tiles if near else 1) if timed else 1
        connected = (settings.kind == "flow", settings.kind == "convoy", bins.cycle)
        self._rules = CoreRules(*connected, settings.min_tiles, 1 if near else settings.min_places, min_bins)
        self._features = Features(settings)
        self._last = LastFixes(NO_FIXES)
        self._relation = Relation()
        min_tiles = max(self._rules.min_tiles, self._rules.min_places, min_bins)
        cure = "shorten the `near` distance in `space`" if near else "raise `min_members`, or use a finer `space`"
        self._shortlist = Shortlist(min_tiles, settings.max_patterns, lambda *sets: self._cores(*sets).last_bins, cure)
        self._reported = ReportedGroups(Describer(settings, space, bins), bins, self._cores)
        self._window = Window(0, 0)
        self._slide_ms = setup.slide_ms
        self._lacking = 0

    def slide(self, entered: Fixes, window: Window) -> None:
        kind = self._settings.member
        self._window = window
        fixes, new = self._last.before(with_members(entered, kind, window.start_ms), window.start_ms)
        numbers, first = self._members.number(member_keys(fixes.rows, kind, self._bins.zone)[new])
        self._members.texts[len(self._members) - len(first) :] = member_names(fixes, new[first], kind, self._bins.zone)
        np.maximum.at(self._members.records["time_ms"], numbers, fixes.points.time_ms[new])
        labels = self._features.labels(fixes.points)
        self._lacking = int(np.count_nonzero(labels[new] == "")) if self._settings.features else 0
        self._tiler.add(fixes, new, labels)

    def mine(self) -> Changes:
        news, changed = self._settle()
        if self._window.end_ms % _RETRY_EVERY_MS < self._slide_ms:
            self._shortlist.allow_retry()
        self._shortlist.update(self._relation, self._keys(), changed, self._floors()[0])
        changes = self._report(news)
        self._forget_the_empty()
        return changes

    def carry(self) -> Mapping[str, Records]:
        return {}

    def memory(self) -> Any:
        return self._shortlist.memory()

    def recall(self, memory: Any) -> None:
        news, _ = self._settle()
        self._shortlist.recall(self._relation, self._keys(), memory)
        if memory > 0:
            self._report(news)
        self._reported.list_all = True

    def _settle(self) -> tuple[News, Flags]:
        news = self._tiler.news(self._window.start_ms)
        if news.problem:
            self._shortlist.clear()
        return news, self._relation.update(news.witnesses, len(self._members), news.gone, self._window.start_ms)

    def _report(self, news: News) -> Changes:
        floor, min_members = self._floors()
        first_bin = NO_CORE + 1
        if self._must_be_active:
            within_ms = max(self._settings.active_within_ms, 2 * self._bins.size_ms)
            first_bin = -(-(self._window.end_ms - within_ms) // self._bins.size_ms) - 1
        try:
            if news.problem:
                raise Overloaded(news.problem)
            rows = self._shortlist.groups(self._relation, self._keys(), floor, min_members, first_bin)
        except Overloaded as problem:
            changes = self._reported.end_all("overloaded")
            changes.summary = {"overloaded": True, "advice": str(problem)}
        else:
            state = State(self._relation, self._members, self._tiles, self._shortlist.closed, news.from_expiry)
            changes = self._reported.update(state, rows[: self._settings.max_patterns], min_members, first_bin)
            changes.summary = {"truncated": len(rows) > self._settings.max_patterns}
        if self._settings.space.layer and self._present().any() and not len(self._relation.by_member.items):
            changes.summary["advice"] = "no point is in a tile; check that the layer covers the data"
        if self._settings.features:
            changes.summary["missing_features"] = self._lacking
        return changes

    def _floors(self) -> tuple[int, int]:
        """The fewest members to search for, and `min_members`."""
        threshold = self._settings.min_members
        min_members = threshold.of(int(np.count_nonzero(self._present())))
        # A share moves. The margin pays only where a slide leaves most tiles alone.
        return min_members - (min_members // 10 if threshold.share and self._bins.absolute else 0), min_members

    def _present(self) -> Flags:
        present: Flags = self._members.records["time_ms"] >= self._window.start_ms
        return present

    def _keys(self) -> tuple[Ints, Ints]:
        return np.ascontiguousarray(self._members.records["key"]), self._tiles.records["key"]

    def _cores(self, sizes: Ints, tiles: Records) -> Cores:
        return find_cores(sizes, tiles, self._tiles.records, self._rules, self._touching)

    def _forget_the_empty(self) -> None:
        members = self._present()
        tiles = np.diff(self._relation.by_tile.starts) > 0
        if len(members) + len(tiles) > 2 * (members.sum() + tiles.sum()) + 10:
            self._members.keep(members)
            numbers = self._tiles.keep(tiles)
            self._relation.renumber(members, tiles, numbers)
            self._shortlist.closed.pool = numbers[self._shortlist.closed.pool]
