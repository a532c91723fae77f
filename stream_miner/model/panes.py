"""What the engine is fed: one source's points and its news about time."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from stream_miner.arrays import Ints
from stream_miner.model.points import NO_POINTS, Points


def source_name(topic: str, partition: int) -> str:
    return f"{topic}/{partition}"


class Mark(NamedTuple):
    """A replay's promise that this source has sent every point before `time_ms`."""

    kind: Literal["start", "slide", "end"]
    time_ms: int


@dataclass(frozen=True)
class Pane:
    """Mining is a pure function of the sequence of panes, so every wall-clock fact travels in one."""

    points: Points = NO_POINTS
    received_ms: Ints | None = None
    """When Kafka received each point, at the latest. No point moves the clock past that."""
    mark: Mark | None = None
    """A start mark comes before the points; any other comes after them."""
    idle_ms: int = 0
    """How much longer the source has been silent, with nothing left to read."""
    caught_up: bool = False
    """Whether it had nothing left to read at `read_ms`."""
    read_ms: int | None = None
    """The worker's wall clock when Kafka gave it these points."""
    rejected: dict[str, int] = field(default_factory=dict)
    """How many messages and points the decoder rejected, by reason."""
    lost: int = 0
    """How many messages retention deleted before they were read."""
    busy: Sequence[str] = ()
    """Other sources that had unread messages when this pane was made."""
    topic: str = ""
    partition: int = 0
    offset: int = 0
    """How far its source has been read."""
    partitions: dict[str, int] = field(default_factory=lambda: {"": 1})
    """The partition count of every input topic: the sources that the clock waits for."""
