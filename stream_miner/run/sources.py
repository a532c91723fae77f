"""Where a run's points come from."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from stream_miner.config import Config
from stream_miner.engine.logs import OrderedLog, WholeLog
from stream_miner.model.points import Points
from stream_miner.read.files.sources import Progress
from stream_miner.read.logs import open_logs, read_logs
from stream_miner.read.tally import Tally


class Source:
    """It gives its valid points in time order, and counts every row in the tally."""

    paths: Sequence[Path] = ()
    """What it reads, which no sink may write."""

    def read(self, config: Config, tally: Tally) -> Points:
        raise NotImplementedError

    def open(self, config: Config, tally: Tally, progress: Progress | None) -> AbstractContextManager[OrderedLog]:
        """A batch at a time, which matters only for a source that may not fit in memory."""
        return nullcontext(WholeLog(self.read(config, tally)))


class LogSource(Source):
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths = paths

    def read(self, config: Config, tally: Tally) -> Points:
        return read_logs(self.paths, config, tally)

    def open(self, config: Config, tally: Tally, progress: Progress | None) -> AbstractContextManager[OrderedLog]:
        return open_logs(self.paths, config, tally, progress)


class PointSource(Source):
    def __init__(self, points: Points) -> None:
        self._points = points

    def read(self, config: Config, tally: Tally) -> Points:
        tally.rows = len(self._points)
        tally.objects = len(self._points.id.compact().values)
        return self._points
