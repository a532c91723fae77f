"""The lanes of one configured miner. A *lane* mines one value of `split_by`, and has its own patterns and events."""

import heapq
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from stream_miner.arrays import Records
from stream_miner.engine.ledger import Ledger, Origin, Reported
from stream_miner.engine.splits import Admission, Splits, forget_before_ms
from stream_miner.miners.family import Setup
from stream_miner.miners.interface import Miner
from stream_miner.miners.registry import family_of
from stream_miner.model.events import Event
from stream_miner.model.patterns import Changes, Ending, Json, Supporter
from stream_miner.model.points import NO_FIXES, Fixes
from stream_miner.model.window import Window, slide_end_ms
from stream_miner.plan import Plan
from stream_miner.track.selection import RUN, select


@dataclass
class _Lane:
    miner: Miner
    leaving: list[tuple[int, int]] = field(default_factory=list)
    """A heap of the end of a slide, and how many of the window's points leave it in that slide."""
    points: int = 0
    had_points: bool = False


class Lanes:
    def __init__(self, plan: Plan, name: str, carry: Json | None = None, *, live: bool = True) -> None:
        """A whole log is not `live`: its end is no present moment."""
        self._plan = plan
        self._name = name
        self._settings = plan.miners[name]
        self._live = live
        self._advice = ""
        self._flags: Json = {}
        """Whether the last slide with no split was truncated or overloaded."""
        self._ledgers: dict[str, Ledger] = {}
        self._runs = carry["runs"] if carry else np.empty(0, RUN)
        self._lanes = {split: self._new_lane(own) for split, own in carry["lanes"].items()} if carry else {}

    def slide(self, fixes: Fixes, end_ms: int, admission: Admission) -> None:
        """Take in a slide's fixes, without mining them yet."""
        window = self._plan.window_of(self._name, end_ms)
        for split, entered in self._enter(fixes, window, admission).items():
            self._count(self._lanes[split], entered, window)
        for split in self._lanes.keys() - admission.splits:
            lane, family = self._lanes[split], family_of(self._settings.kind)
            if not (lane.had_points or self._has_reported(split) or family.has_learned(lane.miner)):
                del self._lanes[split]

    def events(self, end_ms: int, news: Json) -> list[Event]:
        """Mine the slide that was just taken in. A split says nothing while its window stays empty.

        `news` about the feed goes into the `slide` event that has no split.
        """
        window = self._plan.window_of(self._name, end_ms)
        events = []
        for split, lane in sorted(self._lanes.items()):
            if not split:
                events += self._mine(split, window, lane.points, news)
                self._flags = {name: events[-1]["properties"][name] for name in ("truncated", "overloaded")}
            elif lane.points or lane.had_points or self._has_reported(split):
                events += self._mine(split, window, lane.points, {})
        return events

    def repeat(self, end_ms: int, news: Json) -> list[Event]:
        """The last `slide` event that had no split, with other `news`."""
        if "" not in self._lanes:
            return []
        window = self._plan.window_of(self._name, end_ms)
        return [self._ledger("").slide_event(window, self._lanes[""].points, self._flags | news)]

    def mine_whole(self, fixes: Fixes, window: Window) -> list[Event]:
        """Every pattern of a log that is taken as one window."""
        entered = self._enter(fixes, window, Splits(self._plan, self._name).admit(fixes, window))
        return [event for split in sorted(entered) for event in self._mine(split, window, len(entered[split]), {})]

    def supporters(self, pattern: Event) -> Sequence[Supporter]:
        """Those of a pattern that `mine_whole` gave. Its family sees its lists whole, though the event's may be cut."""
        split = pattern["properties"]["split"] or ""
        ledger = self._ledgers[split]
        key = pattern["id"].removeprefix(ledger.origin.id(""))
        properties = {**pattern["properties"], **ledger.reported[key].properties}
        return family_of(self._settings.kind).supporters(self._lanes[split].miner, key, properties)

    def empty_window(self) -> None:
        """Forget every fix, before they are all given again. The next events say what differs from the last."""
        self._runs = np.empty(0, RUN)
        self._lanes = {}
        self._resume({split: Ledger(old.origin, old.seq, old.reported) for split, old in self._ledgers.items()})

    def carry(self) -> Json:
        """The state of each object that its later fixes depend on."""
        return {"runs": self._runs, "lanes": {split: dict(lane.miner.carry()) for split, lane in self._lanes.items()}}

    def memory(self) -> Json:
        """The reported patterns, and what the miners' next choices depend on besides the window."""
        return {
            "kind": self._settings.kind,
            "settings": self._settings.model_dump_json(),
            "flags": self._flags,
            "miners": {split: lane.miner.memory() for split, lane in self._lanes.items()},
            "ledgers": {split: ledger.memory() for split, ledger in self._ledgers.items()},
        }

    def recall(self, memory: Json) -> None:
        """With changed settings the miners start afresh, and the next slide's events say what differs."""
        self._resume(_ledgers(self._name, memory))
        self._flags = memory["flags"]
        # A setting that did not exist when the memory was stored has not been changed.
        is_same = json.loads(memory["settings"]).items() <= json.loads(self._settings.model_dump_json()).items()
        if is_same or family_of(self._settings.kind).keeps_memory:
            for split in memory["miners"].keys() & self._lanes.keys():
                self._lanes[split].miner.recall(memory["miners"][split])

    def _resume(self, ledgers: dict[str, Ledger]) -> None:
        """A split that has patterns needs a lane, even if only to end them."""
        self._ledgers = ledgers
        for split in filter(self._has_reported, ledgers.keys() - self._lanes.keys()):
            self._lanes[split] = self._new_lane({})

    def _mine(self, split: str, window: Window, points: int, news: Json) -> list[Event]:
        changes = self._lanes[split].miner.mine()
        if not split and self._advice:
            changes.summary["advice"] = self._advice
        changes.summary |= news
        return self._ledger(split).close_slide(changes, window, points, self._settings.max_patterns)

    def _new_lane(self, carry: Mapping[str, Records]) -> _Lane:
        plan = self._plan
        trips = plan.trips
        setup = Setup(plan.resources, trips.gap_ms, plan.window.slide_ms, self._live, carry, trips.max_speed_mps)
        return _Lane(family_of(self._settings.kind).new_miner(self._settings, setup))

    def _ledger(self, split: str) -> Ledger:
        if split not in self._ledgers:
            self._ledgers[split] = Ledger(Origin(self._name, self._settings.kind, split))
        return self._ledgers[split]

    def _has_reported(self, split: str) -> bool:
        return split in self._ledgers and bool(self._ledgers[split].reported)

    def _enter(self, fixes: Fixes, window: Window, admission: Admission) -> dict[str, Fixes]:
        """Give each lane its fixes, which are also returned."""
        oldest_ms = forget_before_ms(window, self._plan)
        self._runs, chosen = select(self._runs, fixes, self._settings, admission.splits, oldest_ms)
        self._advice = admission.advice
        for split in admission.splits:
            if split not in self._lanes:
                self._lanes[split] = self._new_lane({})
        entered = {split: chosen.get(split, NO_FIXES) for split in self._lanes}
        for split, lane in self._lanes.items():
            lane.miner.slide(entered[split], window)
        return entered

    def _count(self, lane: _Lane, entered: Fixes, window: Window) -> None:
        slide_ms = self._plan.window.slide_ms
        lane.had_points = lane.points > 0 or len(entered) > 0  # a held fix may be older than the window
        while lane.leaving and lane.leaving[0][0] <= window.end_ms:
            lane.points -= heapq.heappop(lane.leaving)[1]
        if len(entered):
            times_ms = entered.points.time_ms
            last_ms = times_ms[times_ms >= window.start_ms] + (window.end_ms - window.start_ms)
            ends_ms, counts = np.unique(slide_end_ms(last_ms, slide_ms), return_counts=True)
            for leaving in zip(ends_ms.tolist(), counts.tolist(), strict=True):
                heapq.heappush(lane.leaving, leaving)
            lane.points += len(last_ms)


def _ledgers(name: str, memory: Json) -> dict[str, Ledger]:
    return {
        split: Ledger(Origin(name, memory["kind"], split), seq, {key: Reported(*old) for key, old in reported.items()})
        for split, (seq, reported) in memory["ledgers"].items()
    }


def end_miner(name: str, memory: Json, window: Window) -> tuple[list[Event], Json]:
    """End the patterns of a miner that is gone. Also returns the ledgers for one that takes over its name."""
    ledgers = _ledgers(name, memory)
    events = []
    for _, ledger in sorted(ledgers.items()):
        events += ledger.diff(Changes(ended=dict.fromkeys(ledger.reported, Ending("miner_removed"))), window, 1)
    return events, {split: (ledger.seq, {}) for split, ledger in ledgers.items()}
