"""The group miner. Each slide puts members into tiles, finds the closed sets, and reports those that have a core.

The four kinds differ only in what a tile is and in what connects a core.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.config import notation
from stream_miner.miners.family import Setup
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.cells import CellTiler
from stream_miner.miners.groups.cores import NO_CORE, CoreRules, Cores, find_cores
from stream_miner.miners.groups.description import Describer
from stream_miner.miners.groups.episodes import Moment, Rules
from stream_miner.miners.groups.near import NearTiler
from stream_miner.miners.groups.relation import Relation
from stream_miner.miners.groups.reported_convoys import ReportedConvoys
from stream_miner.miners.groups.reported_groups import ReportedGroups
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.groups.shortlist import Overloaded, Shortlist
from stream_miner.miners.groups.state import State
from stream_miner.miners.groups.tiles import MEMBER, TILE, Features, News, Tiler
from stream_miner.miners.key_numbers import KeyNumbers
from stream_miner.miners.members import member_keys, member_names, with_members
from stream_miner.model.patterns import Changes, Json
from stream_miner.model.points import NEVER_MS, NO_FIXES, Fixes
from stream_miner.model.window import Window
from stream_miner.spaces import make_space
from stream_miner.track.legs import LastFixes

_RETRY_EVERY_MS = 600_000
"""After a search that ran out of steps. One in every slide could hold up the whole stream."""

_FEWEST_CANDIDATES = 50_000
"""Episodes are looked for among at least this many of the largest groups, since many groups are covered by others."""


class GroupMiner:
    def __init__(self, settings: GroupSettings, setup: Setup) -> None:
        near = settings.space.kind == "near"
        timed = settings.time is not None
        self.settings = settings
        self._bins = bins = TimeBins(settings.time, setup.resources.zone.key)
        self._must_be_active = setup.live and settings.kind == "convoy" and bins.absolute
        self._members, self._tiles = known = KeyNumbers(MEMBER), KeyNumbers(TILE)
        space = None if near else make_space(settings.space, setup.resources)
        self._tiler: Tiler = CellTiler(settings, space, bins, known) if space else NearTiler(settings, bins, known)
        self._touching = lru_cache(maxsize=1 << 16)(space.neighbours if space else lambda _: [])
        min_bins = max(settings.min_bins, settings.min_tiles if near else 1) if timed else 1
        connected = (settings.kind == "flow", settings.kind == "convoy", bins.cycle)
        min_places = 1 if near else settings.min_places
        self._rules = CoreRules(*connected, settings.min_tiles, min_places, min_bins, settings.gap_bins)
        self._features = Features(settings)
        self._last = LastFixes(NO_FIXES)
        self._relation = Relation()
        self._core_bins = min_tiles = max(self._rules.min_tiles, self._rules.min_places, min_bins)
        cure = "shorten the `near` distance in `space`" if near else "raise `min_members`, or use a finer `space`"
        self._most = max(settings.max_patterns, _FEWEST_CANDIDATES if settings.has_episodes else 0)
        self._shortlist = Shortlist(min_tiles, self._most, lambda *sets: self._cores(*sets).last_bins, cure)
        describer = Describer(settings, space, bins)
        self._reported = ReportedGroups(describer, bins, self._cores)
        rules = Rules(bins.size_ms, settings.gap_bins, min_tiles, setup.gap_ms)
        self._convoys = ReportedConvoys(describer, rules, self._tiler, self._cores) if settings.has_episodes else None
        self._setup = setup
        self._window = Window(0, 0)
        self._lacking = 0
        self._unmined = 0
        """The slides with fixes that it has neither mined nor recalled the episodes of."""

    def slide(self, entered: Fixes, window: Window) -> None:
        kind = self.settings.member
        self._window = window
        self._unmined += len(entered) > 0
        fixes, new = self._last.before(with_members(entered, kind, window.start_ms), window.start_ms)
        numbers, first = self._members.number(member_keys(fixes.rows, kind, self._bins.zone)[new])
        self._members.texts[len(self._members) - len(first) :] = member_names(fixes, new[first], kind, self._bins.zone)
        self._members.records["object"][numbers] = fixes.rows["object"][new]
        np.maximum.at(self._members.records["time_ms"], numbers, fixes.points.time_ms[new])
        labels = self._features.labels(fixes.points)
        self._lacking = int(np.count_nonzero(labels[new] == "")) if self.settings.features else 0
        self._tiler.add(fixes, new, labels)

    def mine(self) -> Changes:
        news, changed = self._settle()
        if self._window.end_ms % _RETRY_EVERY_MS < self._setup.slide_ms:
            self._shortlist.allow_retry()
        self._shortlist.update(self._relation, self._keys(), changed, self._floors()[0])
        changes = self._report(news)
        self._unmined = 0
        self._forget_the_empty()
        return changes

    def carry(self) -> Mapping[str, Records]:
        return {}

    def memory(self) -> Any:
        return {"floor": self._shortlist.memory(), "episodes": self._convoys.memory() if self._convoys else None}

    def recall(self, memory: Any) -> None:
        if self._convoys and memory["episodes"] is not None:
            self._members.number(self._convoys.recall(memory["episodes"]))
            self._unmined = 0
        news, _ = self._settle()
        self._shortlist.recall(self._relation, self._keys(), memory["floor"])
        if self._convoys:
            self._convoys.resume(self._state(news))
        elif memory["floor"] > 0:
            self._report(news)
        self._reported.list_all = True

    def _settle(self) -> tuple[News, Flags]:
        news = self._tiler.news(self._window.start_ms)
        if news.problem:
            self._shortlist.clear()
        return news, self._relation.update(news.witnesses, len(self._members), news.gone, self._window.start_ms)

    def _report(self, news: News) -> Changes:
        floor, min_members = self._floors()
        first_active = first_new = NO_CORE + 1
        if self._must_be_active:
            first_active, first_new = self._first_bins()
        try:
            if news.problem:
                raise Overloaded(news.problem)
            rows = self._shortlist.groups(self._relation, self._keys(), floor, min_members, first_new)
        except Overloaded as problem:
            changes = (self._convoys or self._reported).end_all("overloaded")
            changes.summary = {"overloaded": True, "advice": str(problem)}
        else:
            state, best = self._state(news), rows[: self._most]
            if not self._convoys:
                changes = self._reported.update(state, best, min_members, first_active)
            elif self._setup.live:
                now = Moment(self._window.end_ms, self._heard_ms(), first_active, first_new, self._unmined > 1)
                changes = self._convoys.update(state, self._with_news(best), now)
            else:
                changes = self._convoys.whole(state, best, self.settings.max_patterns)
            changes.summary = {"truncated": True} if len(rows) > self._most else {}
        if self._convoys and any(ending.reason == "below_threshold" for ending in changes.ended.values()):
            changes.summary |= self._window_advice()
        if self.settings.space.layer and self._present().any() and not len(self._relation.by_member.items):
            changes.summary["advice"] = "no point is in a tile; check that the layer covers the data"
        if self.settings.features:
            changes.summary["missing_features"] = self._lacking
        return changes

    def _with_news(self, rows: Ints) -> Ints:
        """Without the groups whose episodes are settled and have not grown. With features, a run can outlast a core."""
        if self.settings.features or not self._convoys:
            return rows
        settled = self._convoys.settled()
        keys, last_bins = self._shortlist.closed.sets["key"][rows].tolist(), self._shortlist.last_bins[rows].tolist()
        return rows[np.flatnonzero([settled.get(key) != last for key, last in zip(keys, last_bins, strict=True)])]

    def _window_advice(self) -> Json:
        """An episode's core must stay in the window until a slide has shown whether it goes on."""
        bins = self._core_bins + self._rules.gap + 2
        needed_ms = bins * self._bins.size_ms + self._setup.slide_ms + 2 * self._setup.gap_ms
        if self._window.end_ms - self._window.start_ms >= needed_ms:
            return {}
        return {"advice": f"convoys break up as they leave the window; make it at least {notation.duration(needed_ms)}"}

    def _first_bins(self) -> tuple[int, int]:
        """The earliest that is within `active_within`, and the earliest that can be news in this slide."""
        size_ms, end_ms = self._bins.size_ms, self._window.end_ms
        within_ms = max(self.settings.active_within_ms, 2 * size_ms)
        first_active = -(-(end_ms - within_ms) // size_ms) - 1
        if not self._convoys:
            return first_active, first_active
        first_open = (end_ms - self._setup.slide_ms - self._setup.gap_ms) // size_ms - self._rules.gap - 1
        return first_active, min(first_active, first_open)

    def _heard_ms(self) -> dict[int, int]:
        """When each member's object last reported."""
        members, last = self._members.records, self._last.fixes.rows
        rows = np.searchsorted(last["object"], members["object"])
        is_known = np.append(last["object"], 0)[rows] == members["object"]
        times_ms = np.where(is_known, np.append(last["time_ms"], NEVER_MS)[rows], NEVER_MS)
        return dict(zip(members["key"].tolist(), times_ms.tolist(), strict=True))

    def _state(self, news: News) -> State:
        return State(self._relation, self._members, self._tiles, self._shortlist.closed, news.from_expiry)

    def _floors(self) -> tuple[int, int]:
        """The fewest members to search for, and `min_members`."""
        threshold = self.settings.min_members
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
