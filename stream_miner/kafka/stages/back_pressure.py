"""Back-pressure: an input partition that runs ahead of the others waits in Kafka, not in memory.

The track stage *releases* a source's panes once the watermark has caught up with them, by
committing their input offsets for the group `NAME.released`. A decoder stops while more than
`CREDIT_POINTS` of its points are not released. The source that holds the watermark always has all its panes
released, so something can always go on, and so do all sources while the clock waits for a backlog.
This changes when points are read, and never what is mined.
"""

import time
from collections import deque
from typing import NamedTuple

from aiokafka import TopicPartition

from stream_miner.config import Config
from stream_miner.kafka.client.offsets import Offsets
from stream_miner.model.panes import Pane, source_name
from stream_miner.track.clock import Clock

CREDIT_POINTS = 100_000
_TELL_AFTER_POINTS = CREDIT_POINTS // 8
_TELL_AFTER_S = 2.0


def released_group(config: Config) -> str:
    return f"{config.name}.released"


class Credit:
    """A decoder's side. It starts afresh with each owner."""

    def __init__(self, partition: TopicPartition, released: Offsets) -> None:
        self._partition = partition
        self._released = released
        self._sent: deque[tuple[int, int]] = deque()
        self._points = 0

    def spend(self, offset: int, points: int) -> None:
        if points:
            self._sent.append((offset, points))
            self._points += points

    async def is_spent(self) -> bool:
        if self._points > CREDIT_POINTS:
            offset = (await self._released.committed([self._partition])).get(self._partition, 0)
            while self._sent and self._sent[0][0] <= offset:
                self._points -= self._sent.popleft()[1]
        return self._points > CREDIT_POINTS


class _Taken(NamedTuple):
    offset: int
    points: int
    reached_ms: int


class Releases:
    """The track stage's side."""

    def __init__(self, released: Offsets, offsets: dict[TopicPartition, int]) -> None:
        """`offsets` are released from the start: those of the panes from before a restart."""
        self._released = released
        self._offsets = offsets
        self._waiting: dict[TopicPartition, deque[_Taken]] = {}
        self._untold_points = 0
        self._told_s = 0.0

    def note(self, pane: Pane, clock: Clock) -> None:
        """Call this after the clock has taken the pane."""
        if len(pane.points):
            taken = _Taken(pane.offset, len(pane.points), clock.reached_ms(source_name(pane.topic, pane.partition)))
            self._waiting.setdefault(TopicPartition(pane.topic, pane.partition), deque()).append(taken)

    async def tell(self, clock: Clock) -> None:
        for partition, waiting in self._waiting.items():
            is_awaited = clock.backlog or clock.reached_ms(source_name(*partition)) <= clock.watermark_ms
            while waiting and (is_awaited or waiting[0].reached_ms <= clock.watermark_ms):
                self._offsets[partition], points, _ = waiting.popleft()
                self._untold_points += points
        # Repeating it also keeps Kafka from expiring the offsets of a group that has no members.
        if self._offsets and (
            self._untold_points >= _TELL_AFTER_POINTS or time.monotonic() > self._told_s + _TELL_AFTER_S
        ):
            await self._released.commit(self._offsets)
            self._untold_points, self._told_s = 0, time.monotonic()
