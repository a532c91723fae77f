"""The track and mine stages in one process, as `replay` and Python run them."""

from collections.abc import Iterator

from stream_miner.engine.jobs import Dispatcher
from stream_miner.engine.miners import Miners
from stream_miner.model.panes import Pane
from stream_miner.model.slides import MinedSlide
from stream_miner.plan import Plan
from stream_miner.track.tracker import Tracker, TrackRules


class Engine:
    def __init__(self, plan: Plan) -> None:
        self.tracker = Tracker(TrackRules.of(plan))
        self._dispatcher = Dispatcher(plan, partitions=1)
        self._miners = Miners(plan)

    def feed(self, pane: Pane) -> Iterator[MinedSlide]:
        """Take in a pane. Each slide that is then ready is closed and mined as it is asked for."""
        self.tracker.take(pane)
        return self._mined()

    def _mined(self) -> Iterator[MinedSlide]:
        for slide in self.tracker.slides():
            (job,) = self._dispatcher.jobs(slide).values()
            yield MinedSlide.of(slide, self._miners.do(job, slide.fixes))
