"""Mines one excerpt again and again with other settings, until its time is up."""

from typing import Any, NamedTuple

import numpy as np

from stream_miner.advice.excerpts import Excerpt
from stream_miner.config.miners import MinerSettings
from stream_miner.config.units import Threshold
from stream_miner.engine.lanes import Lanes
from stream_miner.engine.logs import log_span, replay_points
from stream_miner.jit.compile_events import working_time_s
from stream_miner.miners.advice import Advice
from stream_miner.miners.registry import family_of
from stream_miner.model.patterns import Json
from stream_miner.model.points import FOREVER_MS, NO_TRIP
from stream_miner.plan import Plan
from stream_miner.track.trips import Tracks, cut_trips


class OutOfTime(Exception):
    pass


class Budget:
    """Processor time, so that neither a busy machine nor a first run changes the advice. A probe is never cut short."""

    def __init__(self, seconds: float) -> None:
        self._end_s = working_time_s() + seconds

    def shorten(self, seconds: float) -> None:
        self._end_s = min(self._end_s, working_time_s() + seconds)

    def check(self) -> None:
        if working_time_s() >= self._end_s:
            raise OutOfTime


def like(threshold: object, count: int) -> Threshold | int:
    """A count as a value for the field that holds `threshold`."""
    return Threshold(count) if isinstance(threshold, Threshold) else count


def advice_for(settings: MinerSettings) -> Advice:
    return family_of(settings.kind).advice(settings)


class Found(NamedTuple):
    patterns: list[Json]
    """Their properties."""
    excessive: bool
    """Whether it was truncated or overloaded."""

    def __bool__(self) -> bool:
        return bool(self.patterns) or self.excessive


class Probe:
    """The excerpt is cleaned once, and each probe takes it as one window."""

    def __init__(self, excerpt: Excerpt, config: Plan, budget: Budget, *, sliding: bool) -> None:
        self.excerpt, self.config, self.budget, self.sliding = excerpt, config, budget, sliding
        self._window = log_span(excerpt.points, config.window.slide_ms)
        self._fixes = cut_trips(Tracks(), excerpt.points, config.trips, self._window.start_ms, FOREVER_MS).fixes
        trips = self._fixes.rows["trip"]
        self.trips = len(np.unique(trips[1:][(trips[1:] == trips[:-1]) & (trips[1:] != NO_TRIP)]))
        """Those with more than one point."""
        self.objects = len(np.unique(self._fixes.rows["object"]))

    def mine(self, settings: MinerSettings) -> Found:
        self.budget.check()
        live = self.sliding and advice_for(settings).probes_live
        events = Lanes(self._with(settings), "probe", live=live).mine_whole(self._fixes, self._window)
        found = [event["properties"] for event in events]
        excessive = any(event.get("truncated") or event.get("overloaded") for event in found)
        return Found([event for event in found if event["event"] == "appeared"], excessive)

    def appears_in_replay(self, settings: MinerSettings) -> bool:
        for slide in replay_points(self.excerpt.points, self._with(settings)):
            if any(event["properties"]["event"] == "appeared" for event in slide.events):
                return True
            self.budget.check()
        return False

    def _with(self, settings: MinerSettings) -> Plan:
        return self.config.model_copy(update={"miners": {"probe": settings}})

    def changed[Settings: MinerSettings](self, settings: Settings, **fields: Any) -> Settings:
        return settings.model_copy(update=fields)

    def highest(self, settings: MinerSettings, field: str, lowest: int, ceiling: int) -> tuple[int, Found] | None:
        """The highest count from `lowest` to `ceiling` at which a threshold lets something through, and what."""
        # One pattern settles it, and a group miner prunes its search by this.
        settings, best, count = self.changed(settings, max_patterns=1), None, ceiling
        # From above, because a miner is slowest where it finds the most.
        while lowest <= ceiling:
            if found := self.mine(self.changed(settings, **{field: like(getattr(settings, field), count)})):
                best, lowest = (count, found), count + 1
            else:
                ceiling = count - 1
            count = (lowest + ceiling + 1) // 2
        return best
