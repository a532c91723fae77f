"""The two ways to mine a log whose points are in time order: as one window, or slide by slide."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from stream_miner.engine.core import Engine
from stream_miner.engine.lanes import Lanes
from stream_miner.engine.threads import side_by_side
from stream_miner.model.events import Event
from stream_miner.model.panes import Mark, Pane
from stream_miner.model.patterns import Supporter
from stream_miner.model.points import FOREVER_MS, Points
from stream_miner.model.slides import MinedSlide
from stream_miner.model.window import Window, slide_end_ms
from stream_miner.plan import Plan
from stream_miner.track.trips import Tracks, cut_trips


class OrderedLog(Protocol):
    """Points in time order, a batch at a time, with their number and the times of the first and the last."""

    @property
    def count(self) -> int: ...

    @property
    def first_ms(self) -> int: ...

    @property
    def last_ms(self) -> int: ...

    def batches(self) -> Iterable[Points]: ...


class WholeLog:
    """An `OrderedLog` that is in memory."""

    def __init__(self, points: Points) -> None:
        self._points, self.count = points, len(points)
        self.first_ms, self.last_ms = points.time_ms[[0, -1]].tolist()

    def batches(self) -> Iterable[Points]:
        return [self._points]


@dataclass(frozen=True)
class MinedLog(MinedSlide):
    """A whole log as one slide, with the miners as they stand after it."""

    miners: Mapping[str, Lanes] = field(default_factory=dict)

    def supporters(self, pattern: Event) -> Sequence[Supporter]:
        return self.miners[pattern["properties"]["miner"]].supporters(pattern)


def slides_between(first_ms: int, last_ms: int, slide_ms: int) -> Window:
    """From the start of the slide that holds the first time to the end of the one that holds the last."""
    return Window(slide_end_ms(first_ms, slide_ms) - slide_ms, slide_end_ms(last_ms, slide_ms))


def log_span(points: Points, slide_ms: int) -> Window:
    return slides_between(int(points.time_ms[0]), int(points.time_ms[-1]), slide_ms)


def mine_points(points: Points, plan: Plan) -> MinedLog:
    """Every pattern, each as `appeared`, and a `slide` event for each miner and split."""
    window = log_span(points, plan.window.slide_ms)
    cut = cut_trips(Tracks(), points, plan.trips, window.start_ms, FOREVER_MS)
    miners = {name: Lanes(plan, name, live=False) for name in plan.miners}
    found = side_by_side(lambda miner: miner.mine_whole(cut.fixes, window), miners.values(), len(cut.fixes))
    events = [event for events in found for event in events]
    return MinedLog(window.end_ms, cut.fixes, cut.rejected, cut.reasons, events=events, miners=miners)


def replay_points(points: Points, plan: Plan) -> Iterator[MinedSlide]:
    """The slides that a worker closes when the same points are replayed into Kafka."""
    return replay_log(WholeLog(points), plan)


def replay_log(log: OrderedLog, plan: Plan) -> Iterator[MinedSlide]:
    """The slides of `replay_points`, however the batches are cut. Only a batch and the window are held."""
    engine, span = Engine(plan), slides_between(log.first_ms, log.last_ms, plan.window.slide_ms)
    engine.tracker.take(Pane(mark=Mark("start", span.start_ms)))
    for points in filter(len, log.batches()):
        # The next batch may hold more points of the last time, whose slide this mark leaves open.
        yield from engine.feed(Pane(points, mark=Mark("slide", int(points.time_ms[-1]))))
    yield from engine.feed(Pane(mark=Mark("end", span.end_ms)))
