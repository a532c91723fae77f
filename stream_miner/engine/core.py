"""The engine that the worker and `replay` both run: order, clean, cut trips, slide, mine, diff."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import NamedTuple

import numpy as np

from stream_miner.config import Config
from stream_miner.engine.lanes import Lanes, Owns, end_miner
from stream_miner.engine.threads import side_by_side
from stream_miner.kernels import Ints
from stream_miner.miners.interface import Json
from stream_miner.outputs.events import Event
from stream_miner.tracks.clock import STRAY_MS, Clock
from stream_miner.tracks.losses import Losses
from stream_miner.tracks.panes import Pane
from stream_miner.tracks.points import FOREVER_MS, NEVER_MS, NO_FIXES, NO_POINTS, Fixes, Points
from stream_miner.tracks.progress import ClockRules
from stream_miner.tracks.reasons import Reason
from stream_miner.tracks.trips import Tracks, cut_trips
from stream_miner.tracks.window import Window, slide_end_ms


class Slide(NamedTuple):
    """One closed slide: every miner's events, and the points that cleaning rejected.

    While the clock waits for a silent feed, the last slide is repeated, with only its `slide` events.
    """

    end_ms: int
    events: list[Event]
    fixes: Fixes
    rejected: Points
    reasons: Ints

    @property
    def accepted(self) -> int:
        return len(self.fixes)


class Engine:
    """A pure function of the panes that it is fed.

    To rebuild one, make it from a `snapshot` taken when `end_ms` was at or before the window's start,
    `take` and `catch_up` on each pane since, `skip_to` the last slide, and `recall` the latest `memory`.
    """

    def __init__(self, config: Config, snapshot: Json | None = None, owns: Owns = lambda *_: True) -> None:
        """It cleans every point, and mines the splits of each miner that it `owns`."""
        self._config = config
        window = config.window
        self._rules = ClockRules(
            window.slide_ms,
            window.lateness_ms,
            config.longest_window_ms,
            window.outage_ms,
            config.kafka.idle_timeout_ms,
        )
        self.end_ms = NEVER_MS
        """The end of the last closed slide."""
        self._newest_ms = NEVER_MS
        self._heartbeat = False
        self._silent_slides = 0
        """How many slides' worth of the feed's silence the last `slide` event told of."""
        self._losses = Losses()
        self.clock = Clock()
        self._tracks = Tracks()
        self._pending: dict[int, list[Points]] = {}
        carries = self._restore(snapshot) if snapshot else {}
        self._miners = {name: Lanes(config, name, carries.get(name), owns=owns) for name in config.miners}
        self._removed: Json = {}
        """The count of each removed miner's events, for one that takes its name later."""

    @property
    def waiting_points(self) -> int:
        """How many points wait for their slide to close."""
        return sum(len(part) for parts in self._pending.values() for part in parts)

    @property
    def silence_ms(self) -> int:
        """How long the whole of a live feed has been silent, or 0."""
        return self.clock.silence_ms(self._rules)

    def take(self, pane: Pane) -> None:
        """Take in a pane. The slides of the last one must have been closed."""
        self._hold(pane.points, self.clock.advance(pane, self._rules))
        self._heartbeat = pane.idle_ms > 0
        if self._silent_slides:
            self._silent_slides = min(self._silent_slides, self.silence_ms // self._rules.slide_ms)
        if self.clock.mode == "live":
            self._losses.add(pane)

    def slides(self) -> Iterator[Slide]:
        """Close and mine each slide that is ready. The engine is consistent at every yield."""
        while (end_ms := self._next_end_ms()) <= self.clock.closed_ms:
            slide = self._close(end_ms)
            found = side_by_side(partial(_mine, slide, self._news(slide)), self._at_work(), len(slide.fixes))
            yield slide._replace(events=[event for events in found for event in events])
        if repeat := self._repeat():
            news = self._news(repeat)
            yield repeat._replace(
                events=[event for miner in self._at_work() for event in miner.repeat(self.end_ms, news)]
            )

    def feed(self, pane: Pane) -> Iterator[Slide]:
        self.take(pane)
        return self.slides()

    def catch_up(self, until_ms: int) -> None:
        """Close the slides that are ready, up to one whose events were published, without mining them."""
        while (end_ms := self._next_end_ms()) <= min(self.clock.closed_ms, until_ms):
            slide = self._close(end_ms)
            for miner in self._at_work():
                miner.slide(slide.fixes, end_ms)
            self._news(slide)
        if end_ms > self.clock.closed_ms and (repeat := self._repeat()):
            self._news(repeat)

    def skip_to(self, until_ms: int) -> None:
        """Close the published slides that `catch_up` left open, as it does if the clock's settings have changed."""
        if (end_ms := until_ms // self._rules.slide_ms * self._rules.slide_ms) > self.end_ms:
            self.clock.closed_ms = max(self.clock.closed_ms, end_ms)
            self.catch_up(end_ms)
            self.end_ms = end_ms

    def snapshot(self) -> Json:
        """All that later panes depend on, except the window. Its leaves are JSON values, arrays and `Points`."""
        return {
            "end_ms": self.end_ms,
            "newest_ms": self._newest_ms,
            "heartbeat": self._heartbeat,
            "silent_slides": self._silent_slides,
            "losses": asdict(self._losses),
            "clock": asdict(self.clock),
            "tracks": dict(vars(self._tracks)),
            "pending": [(due_ms, Points.join(parts)) for due_ms, parts in self._pending.items()],
            "miners": {name: miner.carry() for name, miner in self._miners.items()},
        }

    def memory(self) -> Json:
        """The reported patterns, and what the miners' next choices depend on. `recall` takes it as read back."""
        return self._removed | {name: miner.memory() for name, miner in self._miners.items()}

    def recall(self, memory: Json) -> list[Event]:
        """Take up a `memory`. Returns the endings of any miner that is gone or is now of another kind."""
        events = []
        for name, remembered in memory.items():
            settings = self._config.miners.get(name)
            if settings is None or settings.kind != remembered["kind"]:
                end_ms = max(self.end_ms, 0)
                endings, ledgers = end_miner(name, remembered, Window(end_ms - self._config.window.size_ms, end_ms))
                events += endings
                remembered = {**remembered, "kind": settings and settings.kind, "ledgers": ledgers}
            if name in self._miners:
                self._miners[name].recall(remembered)
            else:
                self._removed[name] = {**remembered, "miners": {}}
        return events

    def _at_work(self) -> list[Lanes]:
        return [miner for miner in self._miners.values() if miner.is_at_work]

    def _repeat(self) -> Slide | None:
        """The last slide again, if the clock has waited for another slide's length of silence."""
        if not self._heartbeat or self.end_ms == NEVER_MS:
            return None
        if not (self._silent_slides + 1) * self._rules.slide_ms <= self.silence_ms < self._rules.outage_ms:
            return None
        return Slide(self.end_ms, [], NO_FIXES, NO_POINTS, np.empty(0, np.int64))

    def _news(self, slide: Slide) -> Json:
        """What a `slide` event says about a live feed. Each loss is told once."""
        losses, self._losses = self._losses, Losses()
        if self.clock.mode != "live":
            return {}
        news = losses.properties(slide.accepted, slide.reasons)
        silence_ms = self.silence_ms
        self._silent_slides = silence_ms // self._rules.slide_ms
        return {**news, "silent_s": silence_ms // 1000} if silence_ms else news

    def _restore(self, snapshot: Json) -> Json:
        slide_ms = self._rules.slide_ms  # which may have changed, so the times are put on its grid
        self.end_ms = max(snapshot["end_ms"] // slide_ms * slide_ms, NEVER_MS)
        self._newest_ms, self._heartbeat = snapshot["newest_ms"], snapshot["heartbeat"]
        self._silent_slides = snapshot.get("silent_slides", 0)
        self._losses = Losses(**snapshot.get("losses", {}))
        self.clock = Clock.of(snapshot["clock"])
        self.clock.closed_ms = max(self.clock.closed_ms // slide_ms * slide_ms, NEVER_MS)
        self._tracks = Tracks(**snapshot["tracks"])
        for due_ms, points in snapshot["pending"]:
            self._pending.setdefault(slide_end_ms(due_ms - 1, slide_ms), []).append(points)
        return dict(snapshot["miners"])

    def _hold(self, points: Points, due_ms: Ints) -> None:
        if not len(points):
            return
        if (due_ms[1:] < due_ms[:-1]).any():
            order = np.argsort(due_ms, kind="stable")
            points, due_ms = points[order], due_ms[order]
        starts = [0, *(np.flatnonzero(due_ms[1:] != due_ms[:-1]) + 1).tolist()]
        for start, stop in zip(starts, [*starts[1:], len(points)], strict=True):
            self._pending.setdefault(int(due_ms[start]), []).append(points[start:stop])

    def _next_end_ms(self) -> int:
        """The next slide, skipping those that would follow an empty window with another."""
        if self.end_ms > NEVER_MS and (
            len(self._tracks.held) or self._newest_ms >= self.end_ms - self._rules.window_ms
        ):
            return self.end_ms + self._rules.slide_ms
        earliest_ms = self.clock.started_ms - STRAY_MS
        waiting = [due_ms for due_ms in self._pending if due_ms >= earliest_ms]
        if self._heartbeat and self.clock.closed_ms > self.end_ms:
            waiting.append(self.clock.closed_ms)
        return min(waiting, default=FOREVER_MS)

    def _close(self, end_ms: int) -> Slide:
        strays = (
            [self._pending.pop(due_ms) for due_ms in sorted(self._pending) if due_ms < end_ms]
            if self.end_ms == NEVER_MS
            else []
        )
        log_ends_ms = self.clock.log_ends_ms
        now_ms = FOREVER_MS if end_ms in log_ends_ms else end_ms
        log_ends_ms[:] = [log_end_ms for log_end_ms in log_ends_ms if log_end_ms > end_ms]
        points = Points.join(self._pending.pop(end_ms, []))
        cut = cut_trips(self._tracks, points, self._config.trips, end_ms - self._rules.window_ms, now_ms)
        self.end_ms, self._tracks = end_ms, cut.tracks
        if len(cut.fixes):
            self._newest_ms = max(self._newest_ms, int(cut.fixes.points.time_ms.max()))
        if not strays:
            return Slide(end_ms, [], cut.fixes, cut.rejected, cut.reasons)
        stray = Points.join([part for parts in strays for part in parts])
        reasons = np.concatenate([np.full(len(stray), Reason.stray_time), cut.reasons])
        return Slide(end_ms, [], cut.fixes, Points.join([stray, cut.rejected]), reasons)


def _mine(slide: Slide, news: Json, miner: Lanes) -> list[Event]:
    miner.slide(slide.fixes, slide.end_ms)
    return miner.events(slide.end_ms, news)
