"""The sequence miner: stops, then the frequent sequences of the window's stops."""

from collections.abc import Mapping
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.miners.family import Setup
from stream_miner.miners.geometry import line_geometry
from stream_miner.miners.interface import best_order
from stream_miner.miners.sequences.counter import SequenceCounter
from stream_miner.miners.sequences.database import WindowStops
from stream_miner.miners.sequences.extensions import ANY, Rules
from stream_miner.miners.sequences.properties import SequenceProperties
from stream_miner.miners.sequences.query import query_of
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.miners.sequences.stops import StopFinder
from stream_miner.miners.sequences.supporters import Supporters, names_of
from stream_miner.miners.sequences.tree import median_legs
from stream_miner.model.patterns import Changes, Ending, Json, Pattern, number_key
from stream_miner.model.points import FOREVER_MS, NO_FIXES, Fixes
from stream_miner.model.window import Window
from stream_miner.query import Query
from stream_miner.track.clock import DAY_MS


def rules_of(settings: SequenceSettings, query: Query) -> Rules:
    max_gap = ANY if settings.max_gap == "any" else settings.max_gap
    max_leg_ms = ANY if settings.max_leg_ms is None else settings.max_leg_ms
    return Rules(query.automaton, max_gap, max_leg_ms, settings.max_stops)


def _why_no_stop(settings: SequenceSettings) -> str:
    if settings.still_m is None or settings.layers["places"]:
        return "check that the places cover the data, and `radius`"
    return "no object kept within `still_within` of one position for `min_stay`"


class SequenceMiner:
    def __init__(self, settings: SequenceSettings, setup: Setup) -> None:
        query = query_of(settings, setup.resources)
        self._settings = settings
        self._places = query.places
        self._live = setup.live
        self._finder = StopFinder(settings, query.places, setup.gap_ms, setup.carry)
        self._window = WindowStops(settings, query, setup.resources.zone)
        self._counter = SequenceCounter(rules_of(settings, query), settings.max_patterns, setup.live)
        self._span = Window(0, 0)
        self._log = NO_FIXES
        """The fixes of a whole log. A live miner keeps none."""
        self._reported_nodes = np.empty(0, np.int64)
        self._geometries: dict[int, Json | None] = {}
        """Of the standing sequences, by key."""

    def slide(self, entered: Fixes, window: Window) -> None:
        self._span = window
        if not self._live:
            self._log = entered
        stops = self._finder.find(entered, window.start_ms, window.end_ms if self._live else FOREVER_MS)
        self._window.add(stops, window.start_ms)

    def mine(self) -> Changes:
        self._window.settle(self._span.start_ms)
        database = self._window.database
        limit = self._settings.max_patterns
        before = self._geometries
        min_support = self._settings.min_support.of(len(database.members))
        rows = self._counter.update(database, min_support)
        if rows is None:
            self._geometries = {}
            advice = f"over {self._counter.most:,} sequences are frequent; raise `min_support` or lower `max_gap`"
            ended = {number_key(key): Ending("overloaded") for key in before}
            return Changes(ended=ended, summary={"overloaded": True, "advice": advice})
        nodes = self._counter.tree.nodes
        rows = rows[best_order(nodes["support"][rows], nodes["key"][rows])]
        self._reported_nodes = rows[:limit]
        keys = nodes["key"][rows[:limit]].tolist()
        changes = Changes(total=len(database.members), summary={"truncated": len(rows) > limit})
        if not len(rows) and (reason := self._why_none()):
            changes.summary["advice"] = reason
        self._geometries = {key: before[key] for key in keys if key in before}
        is_new = np.array([key not in before for key in keys], np.bool_)
        changes.patterns = self._describe(rows[:limit][is_new | (nodes["touched"][rows[:limit]] != 0)])
        # Where the cap binds, it would have ended a sequence before the threshold did.
        ending = Ending("truncated" if len(rows) > limit else "below_threshold")
        changes.ended = {number_key(key): ending for key in before.keys() - self._geometries.keys()}
        return changes

    @cached_property
    def supporters(self) -> Supporters:
        """Of a whole log, once it is mined."""
        return Supporters(self._counter, self._reported_nodes, names_of(self._window, self._log, self._settings.member))

    def carry(self) -> Mapping[str, Records]:
        return self._finder.carry()

    def memory(self) -> Any:
        return None

    def recall(self, memory: Any) -> None:
        self.mine()
        self._counter.tree.nodes["touched"] = 1

    def _why_none(self) -> str:
        """The reason why there is no sequence, if it is plain."""
        if len(self._log) and not len(self._window.stops):
            return f"there is no stop; {_why_no_stop(self._settings)}"
        if self._live and self._settings.member == "day" and self._span.end_ms - self._span.start_ms < 2 * DAY_MS:
            return 'members are days, so the window must hold several; set its `size` to "28d", say'
        return ""

    def _describe(self, rows: Ints) -> dict[str, Pattern]:
        if not len(rows):
            return {}
        matches = self._counter.matches(rows)
        nodes = self._counter.tree.nodes
        patterns = {}
        nodes["touched"][rows] = 0
        firsts, medians_ms, entered = median_legs(matches, nodes, self._counter.stops, self._window.fresh)
        own = nodes.take(matches[firsts, 0])[["key", "support", "depth"]].tolist()
        medians_s = np.round(medians_ms / 1000, 1).tolist()
        found = zip(own, matches[firsts].tolist(), medians_s, entered.tolist(), strict=True)
        for (key, support, depth), match, legs_s, is_entered in found:
            places = self._window.places[match[depth:0:-1]].tolist()
            if key not in self._geometries:
                self._geometries[key] = self._geometry(places) if self._settings.level == "ID" else None
            properties: SequenceProperties = {
                "places": list(map(self._window.label, places)),
                "support": support,
                "legs_s": legs_s[: depth - 1],
            }
            patterns[number_key(key)] = Pattern(support, self._geometries[key], properties, is_entered)
        return patterns

    def _geometry(self, places: list[int]) -> Json:
        path = [position for position, _ in groupby(map(self._places.centre, places))]
        return line_geometry(path) if len(path) > 1 else {"type": "Point", "coordinates": path[0]}
