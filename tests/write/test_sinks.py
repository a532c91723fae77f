"""What a run promises to any sink."""

import pytest

from stream_miner.errors import InputError
from stream_miner.run.core import Run
from stream_miner.run.sources import LogSource, PointSource
from stream_miner.write.formats import SINKS, file_sink
from stream_miner.write.sink import Sink
from tests.support import PAPER, drive, points_of, replayed, route_config

POINTS = points_of([*drive("a", 0), *drive("b", 0)])


class Diary(Sink):
    def __init__(self):
        self.calls, self.features = [], []

    def open(self):
        self.calls.append("open")

    def take(self, features):
        self.features += features

    def close(self):
        self.calls.append("close")

    def release(self):
        self.calls.append("release")


def test_a_sink_gets_every_event_of_a_replay_and_only_the_patterns_of_a_whole_log():
    sliding, whole = Diary(), Diary()
    list(Run(PointSource(POINTS), route_config(), [sliding]).replay())
    Run(PointSource(POINTS), route_config(), [whole]).mine()
    assert sliding.features == replayed(POINTS, route_config())
    assert [event["properties"]["event"] for event in whole.features] == ["appeared"]
    assert sliding.calls == whole.calls == ["open", "close", "release"]


def test_a_sink_is_released_but_not_closed_if_the_source_is_bad(tmp_path):
    sink = Diary()
    with pytest.raises(InputError, match="absent"):
        Run(LogSource([tmp_path / "absent.csv"]), route_config(), [sink]).replay()
    assert sink.calls == ["open", "release"]


@pytest.mark.parametrize("suffix", SINKS)
def test_a_run_that_stops_early_leaves_the_older_file(suffix, tmp_path):
    path = tmp_path / f"events{suffix}"
    path.write_text("an older result")
    slides = Run(PointSource(POINTS), route_config(), [file_sink(path)]).replay()
    next(slides)
    slides.close()
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "an older result")


def test_a_run_refuses_a_sink_that_would_write_its_source():
    with pytest.raises(InputError, match="one of the logs"):
        Run(LogSource([PAPER]), route_config(), [file_sink(PAPER)])
