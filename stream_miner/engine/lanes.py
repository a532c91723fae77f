"""One configured miner: a lane for each of its `split_by` values, each with its own patterns and events."""

import json
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from stream_miner.config import Config
from stream_miner.config.miners import GroupSettings, SequenceSettings
from stream_miner.kernels import Records
from stream_miner.miners.groups import GroupMiner
from stream_miner.miners.interface import Changes, Ending, Json, Miner
from stream_miner.miners.routes import RouteMiner
from stream_miner.outputs.events import Event, Ledger, Origin, Reported
from stream_miner.tracks.points import NEVER_MS, NO_FIXES, Fixes
from stream_miner.tracks.selection import RUN, select
from stream_miner.tracks.window import Window

type Owns = Callable[[str, str], bool]
"""Whether a miner's split is mined here. The answer for a pair must never change."""


@dataclass
class _Lane:
    miner: Miner
    leaving: Counter[int] = field(default_factory=Counter)
    """How many of the window's points leave in each slide, by slide number."""
    points: int = 0
    had_points: bool = False


class Lanes:
    def __init__(
        self, config: Config, name: str, carry: Json | None = None, *, live: bool = True, owns: Owns = lambda *_: True
    ) -> None:
        """A whole log is not `live`: its end is no present moment."""
        self._live = live
        self._owns = owns
        self._advice = ""
        self._flags: Json = {}
        """Whether the last slide with no split was truncated or overloaded."""
        self._config = config
        self._name = name
        self._settings = config.miners[name]
        self._window_ms = config.window_ms(self._settings)
        self._runs = carry["runs"] if carry else np.empty(0, RUN)
        self._lanes: dict[str, _Lane] = {}
        self._ledgers: dict[str, Ledger] = {}
        self._newest_ms: dict[str, int] = dict(carry["newest_ms"]) if carry else {}
        """The latest fix of every split, wherever it is mined, so that all workers apply the same limit."""
        for split, objects in (carry["lanes"] if carry else {"": {}}).items():
            if owns(name, split):
                self._lanes[split] = _Lane(self._new_miner(objects))

    def slide(self, fixes: Fixes, end_ms: int) -> None:
        window = Window(end_ms - self._window_ms, end_ms)
        forget_ms = window.start_ms - 2 * self._config.trips.gap_ms
        for split, lane in self._enter(fixes, window, forget_ms).items():
            self._count(self._lanes[split], lane, window)
        self._newest_ms = {split: time_ms for split, time_ms in self._newest_ms.items() if time_ms >= forget_ms}
        for split, known in list(self._lanes.items()):
            is_reported = split in self._ledgers and self._ledgers[split].reported
            if split and split not in self._newest_ms and not known.had_points and not is_reported:
                del self._lanes[split]

    def events(self, end_ms: int, news: Json) -> list[Event]:
        """Mine the slide that was just taken in. A split says nothing while its window stays empty.

        `news` about the feed goes into the `slide` event that has no split.
        """
        window, events = Window(end_ms - self._window_ms, end_ms), []
        for split, lane in sorted(self._lanes.items()):
            if not split or lane.points or lane.had_points or self._ledger(split).reported:
                changes = self._mine(split)
                changes.summary |= {} if split else news
                events += self._ledger(split).close_slide(changes, window, lane.points, self._settings.max_patterns)
                if not split:
                    self._flags = {name: events[-1]["properties"][name] for name in ("truncated", "overloaded")}
        return events

    def repeat(self, end_ms: int, news: Json) -> list[Event]:
        """The last `slide` event that had no split, with other `news`."""
        if "" not in self._lanes:
            return []
        window = Window(end_ms - self._window_ms, end_ms)
        return [self._ledger("").slide_event(window, self._lanes[""].points, self._flags | news)]

    def mine_whole(self, fixes: Fixes, window: Window) -> list[Event]:
        """Every pattern of a log that is taken as one window."""
        entered, limit = self._enter(fixes, window, window.start_ms), self._settings.max_patterns
        return [
            event
            for split in sorted(self._lanes)
            for event in self._ledger(split).close_slide(self._mine(split), window, len(entered[split]), limit)
        ]

    @property
    def is_at_work(self) -> bool:
        """Otherwise the whole miner belongs to another engine."""
        return bool(self._lanes or self._settings.split_by)

    def carry(self) -> Json:
        lanes = {split: dict(lane.miner.carry()) for split, lane in self._lanes.items()}
        return {"runs": self._runs, "lanes": lanes, "newest_ms": dict(self._newest_ms)}

    def memory(self) -> Json:
        return {
            "kind": self._settings.kind,
            "settings": self._settings.model_dump_json(),
            "flags": self._flags,
            "miners": {split: lane.miner.memory() for split, lane in self._lanes.items()},
            "ledgers": {split: ledger.memory() for split, ledger in self._ledgers.items()},
        }

    def recall(self, memory: Json) -> None:
        """With changed settings the miners start afresh, and the next slide's events say what differs."""
        self._ledgers = _ledgers(self._name, memory)
        self._flags = memory.get("flags", {})
        for split, ledger in self._ledgers.items():
            if ledger.reported and split not in self._lanes:
                self._lanes[split] = _Lane(self._new_miner({}))
        # A setting that did not exist when the memory was stored has not been changed.
        stored, settings = json.loads(memory["settings"]), json.loads(self._settings.model_dump_json())
        if stored.items() <= settings.items():
            for split in memory["miners"].keys() & self._lanes.keys():
                self._lanes[split].miner.recall(memory["miners"][split])

    def _mine(self, split: str) -> Changes:
        changes = self._lanes[split].miner.mine()
        if not split and self._advice:
            changes.summary["advice"] = self._advice
        return changes

    def _new_miner(self, carry: Mapping[str, Records]) -> Miner:
        if isinstance(self._settings, GroupSettings):
            return GroupMiner(self._settings, self._config, live=self._live)
        if isinstance(self._settings, SequenceSettings):
            from stream_miner.miners.sequences import SequenceMiner  # with shapely and lark, which are heavy

            return SequenceMiner(self._settings, self._config.trips.gap_ms, carry, live=self._live)
        slide_ms = self._config.window.slide_ms if self._live else None
        return RouteMiner(self._settings, self._config.trips.gap_ms, carry, slide_ms)

    def _ledger(self, split: str) -> Ledger:
        if split not in self._ledgers:
            self._ledgers[split] = Ledger(Origin(self._name, self._settings.kind, split))
        return self._ledgers[split]

    def _enter(self, fixes: Fixes, window: Window, forget_ms: int) -> dict[str, Fixes]:
        self._runs, chosen = select(self._runs, fixes, self._settings, forget_ms)
        self._advice = ""
        room = self._settings.max_splits - len(self._newest_ms.keys() - {""})
        for split in sorted(chosen.keys() - self._newest_ms.keys() - {""})[max(room, 0) :]:
            del chosen[split]
            self._advice = "`split_by` has more values than `max_splits`, and the further ones are not mined; raise it"
        for split, own in chosen.items():
            if len(own):
                self._newest_ms[split] = max(self._newest_ms.get(split, NEVER_MS), int(own.points.time_ms.max()))
            if split not in self._lanes and self._owns(self._name, split):
                self._lanes[split] = _Lane(self._new_miner({}))
        if len(fixes) and not chosen and max(self._newest_ms.values(), default=NEVER_MS) < window.start_ms:
            self._advice = "no point matches `where`; check its names and values"
        entered = {split: chosen.get(split, NO_FIXES) for split in self._lanes}
        for split, lane in self._lanes.items():
            lane.miner.slide(entered[split], window)
        return entered

    def _count(self, lane: _Lane, entered: Fixes, window: Window) -> None:
        slide_ms = self._config.window.slide_ms
        lane.had_points = lane.points > 0
        lane.points -= lane.leaving.pop(window.end_ms // slide_ms, 0)
        if len(entered):
            times_ms = entered.points.time_ms
            slides = (times_ms[times_ms >= window.start_ms] + self._window_ms) // slide_ms + 1
            numbers, counts = np.unique(slides, return_counts=True)
            lane.leaving.update(dict(zip(numbers.tolist(), counts.tolist(), strict=True)))
            lane.points += len(slides)


def _ledgers(name: str, memory: Json) -> dict[str, Ledger]:
    return {
        split: Ledger(Origin(name, memory["kind"], split), seq, {key: Reported(*old) for key, old in reported.items()})
        for split, (seq, reported) in memory["ledgers"].items()
    }


def end_miner(name: str, memory: Json, window: Window) -> tuple[list[Event], Json]:
    """End the patterns of a miner that is gone. Also returns the ledgers for one that takes over its name."""
    ledgers, events = _ledgers(name, memory), []
    for _, ledger in sorted(ledgers.items()):
        events += ledger.diff(Changes(ended=dict.fromkeys(ledger.reported, Ending("miner_removed"))), window, 1)
    return events, {split: (ledger.seq, {}) for split, ledger in ledgers.items()}
