"""The track stage: panes in, closed slides out. It gives each point its one verdict.

A point waits until the clock closes its slide. The slide's points are then cleaned and cut into trips together, so the
order in which they arrived changes nothing.
"""

from collections.abc import Iterator
from dataclasses import asdict, replace
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.config import Config
from stream_miner.config.top_level import TripSettings
from stream_miner.model.panes import Pane
from stream_miner.model.patterns import Json
from stream_miner.model.points import FOREVER_MS, NEVER_MS, Points
from stream_miner.model.reasons import Reason
from stream_miner.model.slides import Slide
from stream_miner.model.window import slide_end_ms
from stream_miner.track.clock import STRAY_MS, Clock
from stream_miner.track.losses import Losses
from stream_miner.track.progress import ClockRules
from stream_miner.track.trips import Tracks, cut_trips


class TrackRules(NamedTuple):
    """All the settings that a verdict depends on."""

    clock: ClockRules
    trips: TripSettings

    @classmethod
    def of(cls, config: Config) -> TrackRules:
        window = config.window
        clock = ClockRules(
            slide_ms=window.slide_ms,
            lateness_ms=window.lateness_ms,
            window_ms=config.longest_window_ms,
            outage_ms=window.outage_ms,
            idle_timeout_ms=config.kafka.idle_timeout_ms,
        )
        return cls(clock, config.trips)

    def stored(self) -> Json:
        return {"clock": self.clock._asdict(), "trips": self.trips.model_dump()}


class Tracker:
    """A pure function of the panes that it takes."""

    def __init__(self, rules: TrackRules) -> None:
        self.rules = rules
        self.clock = Clock()
        self.end_ms = NEVER_MS
        """The end of the last closed slide."""
        self.slide_count = 0
        """How many slides it has given, with the repeats."""
        self._newest_ms = NEVER_MS
        self._last_pane_was_idle = False
        self._silent_slides = 0
        """How many slides' worth of the feed's silence the last slide told of."""
        self._losses = Losses()
        self._tracks = Tracks()
        self._waiting: dict[int, list[Points]] = {}
        """By the end of the slide that they are due in."""

    @classmethod
    def restored(cls, snapshot: Json, rules: TrackRules | None = None) -> Tracker:
        """By default under the rules that it had. New ones may have another slide, so times are put on its grid."""
        stored = snapshot["rules"]
        old_rules = TrackRules(ClockRules(**stored["clock"]), TripSettings.model_construct(**stored["trips"]))
        tracker = cls(rules or old_rules)
        slide_ms = tracker.rules.clock.slide_ms
        tracker.clock = Clock.of(snapshot["clock"])
        tracker.clock.closed_ms = max(tracker.clock.closed_ms // slide_ms * slide_ms, NEVER_MS)
        tracker.end_ms = max(snapshot["end_ms"] // slide_ms * slide_ms, NEVER_MS)
        tracker.slide_count = snapshot["slide_count"]
        tracker._newest_ms = snapshot["newest_ms"]
        tracker._last_pane_was_idle = snapshot["heartbeat"]
        tracker._silent_slides = snapshot["silent_slides"]
        tracker._losses = Losses(**snapshot["losses"])
        tracker._tracks = Tracks(**snapshot["tracks"])
        for due_ms, points in snapshot["pending"]:
            if slide_ms == old_rules.clock.slide_ms:
                tracker._waiting[due_ms] = [points]
            else:
                tracker._hold(points, slide_end_ms(np.maximum(points.time_ms, tracker.end_ms), slide_ms))
        return tracker

    def snapshot(self) -> Json:
        """All of its state. The leaves are JSON values, arrays and `Points`."""
        return {
            "rules": self.rules.stored(),
            "clock": asdict(self.clock),
            "end_ms": self.end_ms,
            "slide_count": self.slide_count,
            "newest_ms": self._newest_ms,
            "heartbeat": self._last_pane_was_idle,
            "silent_slides": self._silent_slides,
            "losses": asdict(self._losses),
            "tracks": dict(vars(self._tracks)),
            "pending": [(due_ms, Points.join(parts)) for due_ms, parts in self._waiting.items()],
        }

    @property
    def waiting_points(self) -> int:
        """How many points wait for their slide to close."""
        return sum(len(part) for parts in self._waiting.values() for part in parts)

    @property
    def silence_ms(self) -> int:
        """How long the whole of a live feed has been silent, or 0."""
        return self.clock.silence_ms(self.rules.clock)

    def take(self, pane: Pane) -> None:
        """Take in a pane. The slides of the last one must have been closed."""
        self._hold(pane.points, self.clock.advance(pane, self.rules.clock))
        self._last_pane_was_idle = pane.idle_ms > 0
        if self._silent_slides:
            self._silent_slides = min(self._silent_slides, self.silence_ms // self.rules.clock.slide_ms)
        if self.clock.mode == "live":
            self._losses.add(pane)

    def next_slide(self) -> Slide | None:
        """Close the next slide, if it is ready."""
        if (end_ms := self._next_end_ms()) <= self.clock.closed_ms:
            slide = self._close(end_ms)
        elif self._owes_a_repeat():
            slide = Slide(self.end_ms, is_repeat=True)
        else:
            return None
        self.slide_count += 1
        return replace(slide, news=self._news(slide))

    def slides(self) -> Iterator[Slide]:
        return iter(self.next_slide, None)

    def catch_up(self, slide_count: int) -> None:
        """Close the slides that are ready, and that were published before a restart."""
        while self.slide_count < slide_count and self.next_slide():
            pass

    def _owes_a_repeat(self) -> bool:
        """Whether the clock has waited through another slide's length of silence."""
        rules = self.rules.clock
        if not self._last_pane_was_idle or self.end_ms == NEVER_MS:
            return False
        return (self._silent_slides + 1) * rules.slide_ms <= self.silence_ms < rules.outage_ms

    def _news(self, slide: Slide) -> Json:
        """Each loss is told once."""
        losses = self._losses
        self._losses = Losses()
        if self.clock.mode != "live":
            return {}
        news = losses.properties(slide.accepted, slide.reasons)
        silence_ms = self.silence_ms
        self._silent_slides = silence_ms // self.rules.clock.slide_ms
        return {**news, "silent_s": silence_ms // 1000} if silence_ms else news

    def _hold(self, points: Points, due_ms: Ints) -> None:
        if not len(points):
            return
        if (due_ms[1:] < due_ms[:-1]).any():
            order = np.argsort(due_ms, kind="stable")
            points, due_ms = points[order], due_ms[order]
        starts = [0, *(np.flatnonzero(due_ms[1:] != due_ms[:-1]) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], len(points)], strict=True):
            self._waiting.setdefault(int(due_ms[start]), []).append(points[start:stop])

    def _next_end_ms(self) -> int:
        """The next slide, skipping those that would follow an empty window with another."""
        rules = self.rules.clock
        if self.end_ms > NEVER_MS and (len(self._tracks.held) or self._newest_ms >= self.end_ms - rules.window_ms):
            return self.end_ms + rules.slide_ms
        earliest_ms = self.clock.started_ms - STRAY_MS
        waiting = [due_ms for due_ms in self._waiting if due_ms >= earliest_ms]
        if self._last_pane_was_idle and self.clock.closed_ms > self.end_ms:
            waiting.append(self.clock.closed_ms)
        return min(waiting, default=FOREVER_MS)

    def _close(self, end_ms: int) -> Slide:
        stray = self._strays_before(end_ms)
        log_ends_ms = self.clock.log_ends_ms
        now_ms = FOREVER_MS if end_ms in log_ends_ms else end_ms
        log_ends_ms[:] = [log_end_ms for log_end_ms in log_ends_ms if log_end_ms > end_ms]
        points = Points.join(self._waiting.pop(end_ms, []))
        cut = cut_trips(self._tracks, points, self.rules.trips, end_ms - self.rules.clock.window_ms, now_ms)
        self.end_ms = end_ms
        self._tracks = cut.tracks
        if len(cut.fixes):
            self._newest_ms = max(self._newest_ms, int(cut.fixes.points.time_ms.max()))
        reasons = np.concatenate([np.full(len(stray), Reason.stray_time), cut.reasons])
        return Slide(end_ms, cut.fixes, Points.join([stray, cut.rejected]), reasons)

    def _strays_before(self, end_ms: int) -> Points:
        """The points that are dated so long before the feed began that the first slide has passed over them."""
        passed = sorted(due_ms for due_ms in self._waiting if due_ms < end_ms) if self.end_ms == NEVER_MS else []
        return Points.join([part for due_ms in passed for part in self._waiting.pop(due_ms)])
