"""The two ways to mine a log whose points are in time order: as one window, or slide by slide."""

from collections.abc import Iterator

from stream_miner.config import Config
from stream_miner.engine.core import Engine, Slide
from stream_miner.engine.lanes import Lanes
from stream_miner.tracks.panes import Mark, Pane
from stream_miner.tracks.points import FOREVER_MS, Points
from stream_miner.tracks.trips import Tracks, cut_trips
from stream_miner.tracks.window import Window, slide_end_ms


def log_span(points: Points, slide_ms: int) -> Window:
    """From the start of the slide that holds the first point to the end of the one that holds the last."""
    first_ms, last_ms = int(points.time_ms[0]), int(points.time_ms[-1])
    return Window(slide_end_ms(first_ms, slide_ms) - slide_ms, slide_end_ms(last_ms, slide_ms))


def mine_points(points: Points, config: Config) -> Slide:
    """Every pattern, each as `appeared`, and a `slide` event for each miner and split."""
    window = log_span(points, config.window.slide_ms)
    cut = cut_trips(Tracks(), points, config.trips, window.start_ms, FOREVER_MS)
    events = [
        event for name in config.miners for event in Lanes(config, name, live=False).mine_whole(cut.fixes, window)
    ]
    return Slide(window.end_ms, events, len(cut.fixes), cut.rejected, cut.reasons)


def replay_points(points: Points, config: Config) -> Iterator[Slide]:
    """The slides that a worker closes when the same points are replayed into Kafka."""
    span, engine = log_span(points, config.window.slide_ms), Engine(config)
    engine.take(Pane(mark=Mark("start", span.start_ms)))
    return engine.feed(Pane(points, mark=Mark("end", span.end_ms)))
