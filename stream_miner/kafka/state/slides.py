"""Reads closed slides back from the slides topic."""

from collections import deque
from collections.abc import AsyncIterator, Callable

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_miner.errors import ServiceError
from stream_miner.kafka.runtime.clients import Record
from stream_miner.model.points import FOREVER_MS

_WAIT_MS = 500
_MARKERS = 2
"""The next slide starts this many offsets after the last one's end, if a commit's marker is between them."""


class SlideReader:
    """Gives a slide's bytes, for `decode_fixes`. It is quick for slides that follow each other."""

    def __init__(self, consumer: AIOKafkaConsumer, partition: TopicPartition, go_on: Callable[[], None]) -> None:
        """`go_on` is called while it waits, and may raise."""
        self._consumer = consumer
        self._partition = partition
        self._go_on = go_on
        self._fetched: deque[Record] = deque()
        self._last_ms = FOREVER_MS
        self._last_offset = 0

    async def read(self, end_ms: int, offset: int) -> bytes:
        """The slide that ends at `end_ms`, which is at `offset` or after it."""
        if end_ms <= self._last_ms or offset > self._last_offset + _MARKERS:
            self._seek(offset)
        while (slide := await self._next())[0] < end_ms:
            pass
        if slide[0] > end_ms:
            raise ServiceError(
                f"{self._partition.topic} lacks a slide that the window needs: it was lost to retention. "
                "Start again under a new `name`"
            )
        return slide[1]

    async def read_all(self, offset: int, until_ms: int) -> AsyncIterator[tuple[int, bytes]]:
        """Each slide's end and bytes, from `offset` up to the one that ends at `until_ms`."""
        self._seek(offset)
        while True:
            yield await self._next()
            if self._last_ms >= until_ms:
                return

    def _seek(self, offset: int) -> None:
        self._fetched.clear()
        self._consumer.seek(self._partition, offset)

    async def _next(self) -> tuple[int, bytes]:
        parts = []
        while True:
            while not self._fetched:
                self._go_on()
                found = await self._consumer.getmany(timeout_ms=_WAIT_MS)
                self._fetched.extend(found.get(self._partition, ()))
            record = self._fetched.popleft()
            parts.append(record.value)
            end_ms, chunks_left = map(int, record.key.split(b"/"))
            if not chunks_left:
                self._last_ms = end_ms
                self._last_offset = record.offset
                return end_ms, b"".join(parts)
