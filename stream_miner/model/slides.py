"""A slide once it is closed, and once it is mined."""

from dataclasses import dataclass, field

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.model.points import NO_FIXES, NO_POINTS, Fixes, Points


@dataclass(frozen=True)
class Slide:
    """The verdict on each point that was due by `end_ms`: it is one of the `fixes`, or is `rejected` for a reason."""

    end_ms: int
    fixes: Fixes = NO_FIXES
    rejected: Points = NO_POINTS
    reasons: Ints = field(default_factory=lambda: np.empty(0, np.int64))
    news: Json = field(default_factory=dict)
    """What its `slide` events say about a live feed: silence and losses."""
    is_repeat: bool = False
    """While the clock waits for a silent feed, the last slide is repeated with no points, for the sake of `news`."""

    @property
    def accepted(self) -> int:
        return len(self.fixes)


@dataclass(frozen=True)
class MinedSlide(Slide):
    events: list[Event] = field(default_factory=list)

    @classmethod
    def of(cls, slide: Slide, events: list[Event]) -> MinedSlide:
        return cls(**vars(slide), events=events)
