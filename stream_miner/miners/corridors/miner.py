"""The corridor miner of a live feed: it finds each slide's passes, has them judged, and says what changed.

All that it knows follows from the fixes alone, and is in its `carry`. So its `memory`, which is stored with every
commit and dropped when a setting changes, is empty.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Records
from stream_miner.miners.corridors.halts import Breaks
from stream_miner.miners.corridors.network import Figures, Network, network_of
from stream_miner.miners.corridors.passes import PassFinder
from stream_miner.miners.corridors.properties import STATES
from stream_miner.miners.corridors.settings import CorridorSettings
from stream_miner.miners.corridors.tallies import Ratios
from stream_miner.miners.corridors.watch import Watch
from stream_miner.miners.family import Setup
from stream_miner.model.patterns import Changes, Ending, Pattern
from stream_miner.model.points import Fixes
from stream_miner.model.window import Window

_HEARD_WITHIN_MS = 300_000
"""A trip that has been silent for longer is not taken to be on its way."""


class _Account(NamedTuple):
    """What an event tells of a corridor, less `usual_trips`."""

    state: int
    support: int
    duration_ms: float
    usual_duration_ms: float
    """0 until it is known."""
    last_seen_ms: int
    overdue: int


class CorridorMiner:
    def __init__(self, settings: CorridorSettings, setup: Setup) -> None:
        self._network = network_of(settings, setup.resources)
        self._gap_ms = setup.gap_ms
        self._max_patterns = settings.max_patterns
        carry = _renumbered(setup.carry, self._network)
        breaks = Breaks(setup.gap_ms, setup.max_speed_mps)
        self._finder = PassFinder(self._network.courses, settings.min_step_m, breaks, carry)
        ratios = Ratios(settings.slow_ratio, settings.busy_ratio, settings.quiet_ratio)
        self._watch = Watch(ratios, setup.resources.zone, carry)
        self._window = Window(0, 1)
        self._before: dict[int, _Account] = {}
        self._now: dict[int, _Account] = {}
        """By corridor: after the last slide but one, and after the last."""
        self._told: dict[int, _Account] = {}

    @property
    def is_watching(self) -> bool:
        return len(self._watch.corridors) > 0

    def slide(self, entered: Fixes, window: Window) -> None:
        self._before = self._now or self._accounts(window.start_ms)
        self._window = window
        passes = self._finder.take(entered, window.start_ms - 2 * self._gap_ms)
        under_way = self._finder.under_way(window.end_ms - _HEARD_WITHIN_MS)
        self._watch.advance(passes, under_way, entered.points.time_ms, window)
        self._now = self._accounts(window.start_ms)

    def mine(self) -> Changes:
        corridors = self._network.corridors
        changes = Changes(summary=dict(self._network.summary))
        for number in self._told.keys() - self._now.keys():
            changes.ended[corridors[number].key] = Ending("inactive")
        usual_trips = self._watch.usual_trips(self._window).tolist()
        # One that `max_patterns` has left out may appear at any time, and must then have today's `usual_trips`.
        is_truncated = max(len(self._told), len(self._now)) > self._max_patterns
        for (number, account), usual in zip(self._now.items(), usual_trips, strict=True):
            if is_truncated or account != self._told.get(number):
                changes.patterns[corridors[number].key] = self._describe(number, account, usual)
        self._told = self._now
        return changes

    def carry(self) -> Mapping[str, Records]:
        return {"corridor_keys": self._network.keys, **self._finder.carry(), **self._watch.carry()}

    def memory(self) -> None:
        """All is in the `carry`."""

    def recall(self, memory: None) -> None:
        self._told = {}

    def _accounts(self, start_ms: int) -> dict[int, _Account]:
        watch = self._watch
        usual_ms = watch.usual_durations_ms()
        columns = (
            watch.tallies["state"],
            watch.trips_since(start_ms),
            watch.latest_durations_ms(),
            np.fmax(usual_ms, 0),
            watch.last_seen_ms,
            watch.tallies["overdue"],
        )
        accounts = map(_Account, *(column.tolist() for column in columns), strict=True)
        return dict(zip(watch.corridors.tolist(), accounts, strict=True))

    def _describe(self, number: int, account: _Account, usual_trips: float) -> Pattern:
        corridor = self._network.corridors[number]
        state, support, duration_ms, usual_ms, last_seen_ms, overdue = account
        figures = Figures(STATES[state], support, usual_trips, duration_ms, usual_ms or np.nan, last_seen_ms)
        properties = corridor.properties(figures)
        properties["overdue"] = overdue
        before = self._before.get(number)
        has_only_lost_trips = before is not None and before._replace(support=support) == account
        return Pattern(support, corridor.geometry, properties, not has_only_lost_trips)


def _renumbered(carry: Mapping[str, Records], network: Network) -> dict[str, Records]:
    """A copy that has the corridors' present numbers, for the layer may have changed. Those that are gone have -1."""
    if "corridor_keys" not in carry:  # a fresh start, or a miner of another kind had this name
        return {}
    copy = {name: array.copy() for name, array in carry.items()}
    numbers = network.numbers_of(copy["corridor_keys"])
    for name in ("attempts", "watched", "recent"):
        copy[name]["corridor"] = numbers[copy[name]["corridor"]]
    copy["attempts"] = copy["attempts"][copy["attempts"]["corridor"] >= 0]
    return copy
