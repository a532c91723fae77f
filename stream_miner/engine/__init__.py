"""Points in, events out. Nothing here does I/O or reads a clock."""

from stream_miner.engine.core import Engine, Slide
from stream_miner.engine.logs import mine_points, replay_log, replay_points

__all__ = ["Engine", "Slide", "mine_points", "replay_log", "replay_points"]
