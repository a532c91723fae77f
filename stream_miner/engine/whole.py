"""A whole log as one window."""

from stream_miner.config import Config
from stream_miner.engine.core import Slide
from stream_miner.engine.lanes import Lanes
from stream_miner.tracks.points import FOREVER_MS, Points
from stream_miner.tracks.trips import Tracks, cut_trips
from stream_miner.tracks.window import Window, slide_end_ms


def mine_points(points: Points, config: Config) -> Slide:
    """Every pattern, each as `appeared`, and a `slide` event for each miner and split."""
    slide_ms = config.window.slide_ms
    first_ms, last_ms = int(points.time_ms.min()), int(points.time_ms.max())
    window = Window(slide_end_ms(first_ms, slide_ms) - slide_ms, slide_end_ms(last_ms, slide_ms))
    cut = cut_trips(Tracks(), points, config.trips, window.start_ms, FOREVER_MS)
    events = [event for name in config.miners for event in Lanes(config, name).mine_whole(cut.fixes, window)]
    return Slide(window.end_ms, events, len(cut.fixes), cut.rejected, cut.reasons)
