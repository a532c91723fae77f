"""The event clock: which slide each point counts from, and which slides may close.

1. Each source (an input partition) has a clock: the latest time of its fixes, but never past the
   moment when Kafka received them.
2. A fix that is more than a window ahead, or dated more than `lateness` after it was received, moves it only
   when three in a row agree, and they come from more than one object or the source has only one. So one bad
   clock cannot drag it.
3. The watermark is the earliest clock among the sources that are not idle. It never goes back. A slide
   closes when the watermark is `lateness` past its end.
4. A source does not hold the watermark if it is more than a window behind it, or if it has nothing left
   to read and is more than a day and a window behind another. Its devices' clocks are wrong.
5. A source that has nothing left to read counts as having got as far as the fastest partition of its topic
   had, `lateness` earlier on the wall clock.
6. When all sources are idle the feed is silent, and the watermark waits at the latest clock. Once the silence has
   lasted for `outage`, it moves on by the length of the silence. An idle source that is seen to have unread
   messages holds the watermark until its next pane.
7. When a feed returns from a silence of more than `lateness`, the watermark waits for its backlog.
8. From a replay's start mark to its end marks, only marks move the clocks. Silence after a replay does not.
   If points keep coming and marks do not, the replay is over, unless its marks return.

Rules 1 to 3 are applied after every single point, so the cutting of batches changes nothing.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.model.panes import Mark, Pane, source_name
from stream_miner.model.points import FOREVER_MS, NEVER_MS
from stream_miner.model.window import slide_end_ms
from stream_miner.track.progress import ClockRules, Progress, follow
from stream_miner.track.waits import Backlog, Lead

DAY_MS = 86_400_000
STRAY_MS = 30 * DAY_MS
"""A point this far from all the others has a wrong date."""

MARKS_STOPPED_MS = 10_000
"""A running replay sends marks far more often than this."""


@dataclass
class Source:
    progress: tuple[int, int, int, int, int, int] = tuple(Progress())  # type: ignore[assignment]
    silent_ms: int = 0
    caught_up: bool = False
    marked_ms: int = NEVER_MS
    ended: bool = False
    awaited: bool = False
    excused_ms: int = NEVER_MS
    """By rule 5, it holds the watermark no earlier than this."""
    mark_read_ms: int = FOREVER_MS
    """When its last mark came, at the latest."""

    @property
    def clock_ms(self) -> int:
        return self.progress[0]

    @property
    def holds_ms(self) -> int:
        return max(self.clock_ms, self.excused_ms)


@dataclass
class Clock:
    sources: dict[str, Source] = field(default_factory=dict)
    partitions: dict[str, int] = field(default_factory=dict)
    mode: Literal["live", "replay", "replayed"] = "live"
    marks_stopped: bool = False
    """Whether a replay gave way to live points without having ended."""
    watermark_ms: int = NEVER_MS
    closed_ms: int = NEVER_MS
    """Every slide that ends at or before this may close."""
    started_ms: int = NEVER_MS
    """The first watermark of a live feed."""
    log_ends_ms: list[int] = field(default_factory=list)
    """The slides at which replayed logs end. The engine removes each when it gets there."""
    leads: dict[str, Lead] = field(default_factory=dict)
    """By topic."""
    moved_ms: int | None = None
    """The wall clock when a source's clock last moved."""
    backlog: Backlog | None = None

    @classmethod
    def of(cls, stored: dict[str, Any]) -> Clock:
        """From what `asdict` gave, after it was stored as JSON."""
        clock = cls(**stored)
        clock.sources = {name: Source(**source) for name, source in stored["sources"].items()}
        clock.leads = {topic: Lead(list(lead["steps"])) for topic, lead in stored["leads"].items()}
        clock.backlog = Backlog(**stored["backlog"]) if stored["backlog"] else None
        clock.log_ends_ms = list(clock.log_ends_ms)
        return clock

    def advance(self, pane: Pane, rules: ClockRules) -> Ints:
        """Take in a pane. Returns, for each point, the end of the first slide that may count it."""
        source = self._source(pane)
        source.awaited = False
        for other in filter(None, map(self.sources.get, pane.busy)):
            if other.silent_ms:
                other.awaited = True
                other.caught_up = False
        self._choose_mode(source, pane)
        due_ms = np.maximum(slide_end_ms(pane.points.time_ms, rules.slide_ms), self.closed_ms + rules.slide_ms)
        if self.mode == "replay":
            if pane.mark:
                self._follow_mark(source, pane.mark, rules)
            return due_ms
        before_ms = source.clock_ms
        if pane.read_ms is not None:
            self._await_backlog(source, pane.points.time_ms, pane.read_ms, rules)
        if len(pane.points):
            self.mode = "live"
            self._follow_points(source, pane, due_ms, rules)
        if source.clock_ms > before_ms:
            source.silent_ms = 0
            self.moved_ms = pane.read_ms
        elif not pane.caught_up and not pane.idle_ms:
            source.silent_ms = 0
        source.silent_ms += pane.idle_ms
        source.caught_up = pane.caught_up
        if pane.read_ms is not None:
            self._excuse(source, pane.topic, pane.read_ms, rules)
        if self.mode == "live" and not self.backlog:
            self._raise_watermark(self._live_watermark_ms(pane.read_ms or FOREVER_MS, rules), rules)
        return due_ms

    def silence_ms(self, rules: ClockRules) -> int:
        """How long the whole of a live feed has been silent, or 0."""
        leader_ms = max((source.clock_ms for source in self.sources.values()), default=NEVER_MS)
        if self.mode != "live" or any(self._is_active(source, leader_ms, rules) for source in self.sources.values()):
            return 0
        return min((source.silent_ms for source in self.sources.values() if source.silent_ms), default=0)

    def reached_ms(self, name: str) -> int:
        """How far a source has got, by the measure that moves the watermark."""
        source = self.sources.get(name) or Source()
        return source.marked_ms if self.mode == "replay" else source.clock_ms

    def _source(self, pane: Pane) -> Source:
        if pane.partitions != self.partitions:
            # A topic can gain partitions but never lose any. One that is no longer an input must hold nothing up.
            self.partitions = {
                topic: max(count, self.partitions.get(topic, 0)) for topic, count in pane.partitions.items()
            }
            names = (source_name(topic, number) for topic, count in self.partitions.items() for number in range(count))
            self.sources = {name: self.sources.get(name) or Source() for name in names}
        return self.sources[source_name(pane.topic, pane.partition)]

    def _choose_mode(self, source: Source, pane: Pane) -> None:
        """Rule 8."""
        if pane.mark:
            source.mark_read_ms = pane.read_ms or FOREVER_MS
            if pane.mark.kind == "start":
                # The other sources' start marks may be far behind in the log, so this one speaks for them all.
                for other in self.sources.values() if self.mode != "replay" else [source]:
                    other.ended = False
            if pane.mark.kind == "start" or self.marks_stopped:
                self.mode = "replay"
                self.marks_stopped = False
                self.backlog = None
        elif self.mode == "replay" and len(pane.points) and pane.received_ms is not None:
            source.mark_read_ms = min(source.mark_read_ms, int(pane.received_ms[0]))
            if pane.received_ms[-1] > source.mark_read_ms + MARKS_STOPPED_MS:
                self._end_replay()
                self.marks_stopped = True

    def _end_replay(self) -> None:
        self.mode = "replayed"
        self.leads = {}
        self.moved_ms = None
        for source in self.sources.values():
            source.progress = tuple(Progress(self.watermark_ms))  # type: ignore[assignment]
            source.silent_ms = 0
            source.caught_up = False
            source.excused_ms = NEVER_MS

    def _await_backlog(self, source: Source, times_ms: Ints, read_ms: int, rules: ClockRules) -> None:
        """Rule 7."""
        if self.backlog:
            if not self.backlog.goes_on(times_ms, read_ms, rules.idle_timeout_ms):
                self.backlog = None
        elif (
            self.moved_ms is not None
            and read_ms - self.moved_ms > rules.lateness_ms
            and (times_ms > source.clock_ms).any()
            and self.silence_ms(rules)
        ):
            leader_ms = max(other.clock_ms for other in self.sources.values())
            from_ms = leader_ms - rules.lateness_ms
            self.backlog = Backlog(read_ms, read_ms, from_ms, from_ms + read_ms - self.moved_ms)

    def _excuse(self, source: Source, topic: str, read_ms: int, rules: ClockRules) -> None:
        """Rule 5."""
        lead = self.leads.setdefault(topic, Lead())
        lead.note(read_ms, source.clock_ms, rules.lateness_ms)
        if source.caught_up:
            source.excused_ms = max(source.excused_ms, lead.at(read_ms - rules.lateness_ms))

    def _follow_mark(self, source: Source, mark: Mark, rules: ClockRules) -> None:
        source.marked_ms = max(source.marked_ms, mark.time_ms)
        source.ended = mark.kind == "end"
        if source.ended and mark.time_ms > self.closed_ms and mark.time_ms not in self.log_ends_ms:
            self.log_ends_ms.append(mark.time_ms)
        marked_ms = min(other.marked_ms for other in self.sources.values())
        if marked_ms > NEVER_MS:
            self.closed_ms = max(self.closed_ms, marked_ms // rules.slide_ms * rules.slide_ms)
            self.watermark_ms = max(self.watermark_ms, marked_ms)
        if all(other.ended for other in self.sources.values()):
            self._end_replay()

    def _follow_points(self, source: Source, pane: Pane, due_ms: Ints, rules: ClockRules) -> None:
        times_ms = pane.points.time_ms
        received_ms = times_ms if pane.received_ms is None else pane.received_ms
        others = self._holding(rules, but=source)
        slowest = min(others, key=lambda other: other.holds_ms, default=Source((FOREVER_MS, 0, 0, 0, 0, 0)))
        trusted_ms = slowest.holds_ms + rules.window_ms + DAY_MS if slowest.caught_up else FOREVER_MS
        progress, watermark_ms, first_ms = follow(
            Progress(*source.progress),
            (self.watermark_ms, self.watermark_ms if self.backlog else slowest.holds_ms, trusted_ms),
            (np.minimum(times_ms, received_ms), pane.points.id.keys, times_ms > received_ms + rules.lateness_ms),
            due_ms,
            rules,
        )
        source.progress = tuple(map(int, progress))  # type: ignore[assignment]
        self._raise_watermark(int(first_ms), rules)
        self._raise_watermark(int(watermark_ms), rules)

    def _holding(self, rules: ClockRules, but: Source | None = None) -> list[Source]:
        leader_ms = max(source.clock_ms for source in self.sources.values())
        return [
            source
            for source in self.sources.values()
            if source is not but and (source.awaited or self._is_active(source, leader_ms, rules))
        ]

    def _is_active(self, source: Source, leader_ms: int, rules: ClockRules) -> bool:
        return (
            not source.silent_ms
            and source.holds_ms >= self.watermark_ms - rules.window_ms
            and not (source.caught_up and NEVER_MS < source.clock_ms < leader_ms - rules.window_ms - DAY_MS)
        )

    def _live_watermark_ms(self, wall_ms: int, rules: ClockRules) -> int:
        if holding := self._holding(rules):
            return min(source.holds_ms for source in holding)
        leader = max(self.sources.values(), key=lambda source: (source.clock_ms, -source.silent_ms))
        if leader.clock_ms == NEVER_MS or self.silence_ms(rules) < rules.outage_ms:
            return leader.clock_ms
        return min(leader.clock_ms + leader.silent_ms, wall_ms)

    def _raise_watermark(self, time_ms: int, rules: ClockRules) -> None:
        if time_ms > self.watermark_ms:
            if self.watermark_ms == NEVER_MS:
                self.started_ms = time_ms
            self.watermark_ms = time_ms
            closable_ms = (time_ms - rules.lateness_ms) // rules.slide_ms * rules.slide_ms
            self.closed_ms = max(self.closed_ms, closable_ms)
