"""Which partition of the panes topic mines each miner and each of its `split_by` values.

A hash would share a handful of them out unevenly, so they are dealt in turn instead. A worker that meets
a new one appends its name to the placement topic, and the order of first mentions there decides. Past
`MAX_DEALT` values of one miner, there are enough for a hash to be even.
"""

import asyncio
from collections import Counter
from collections.abc import Collection, Iterable

from aiokafka import AIOKafkaProducer, TopicPartition

from stream_miner.config import Config
from stream_miner.errors import ServiceError
from stream_miner.kafka.clients import connected, read_until, reader
from stream_miner.kafka.packing import pack, unpack
from stream_miner.kafka.topics import Topics
from stream_miner.tracks.points import Points
from stream_miner.tracks.texts import text_key

MAX_DEALT = 256

type Lane = tuple[str, str]
"""A miner and a split, which is "" for the points that have none."""


class Deal:
    """A pure function of the placement topic.

    >>> deal = Deal(2)
    >>> deal.add([("a", ""), ("b", ""), ("a", "x"), ("a", ""), ("a", "y")])
    >>> [deal.partition(*lane) for lane in [("a", ""), ("b", ""), ("a", "x"), ("a", "y"), ("a", "z")]]
    [0, 1, 0, 1, None]
    """

    def __init__(self, partitions: int) -> None:
        self.partitions = partitions
        self._dealt: dict[Lane, int] = {}
        self._values: Counter[str] = Counter()

    def add(self, lanes: Iterable[Lane]) -> None:
        for miner, split in lanes:
            if self.partition(miner, split) is None:
                turn = self._dealt[miner, ""] + self._values[miner] if split else len(self._values)
                self._dealt[miner, split] = turn % self.partitions
                self._values[miner] += bool(split)

    def partition(self, miner: str, split: str) -> int | None:
        if (miner, split) not in self._dealt and self._values[miner] >= MAX_DEALT:
            return text_key(f"{miner}/{split}") % self.partitions
        return self._dealt.get((miner, split))


class Placement:
    """One worker's copy of the deal."""

    def __init__(self, config: Config, partitions: int) -> None:
        self.deal = Deal(partitions)
        self._config = config
        self._topic = TopicPartition(Topics.of(config).placement, 0)
        self._offset = 0
        self._lock = asyncio.Lock()

    def missing(self, points: Points) -> list[Lane]:
        """The lanes that these points may open, and that have no partition yet."""
        lanes = [
            (name, split)
            for name, miner in self._config.miners.items()
            for split in ("", *(points.attribute(miner.split_by).values if miner.split_by else ()))
        ]
        return self._unplaced(lanes)

    async def place(self, lanes: Collection[Lane] = ()) -> None:
        """Learn what the other workers have placed, and then place any of `lanes` that is left."""
        async with self._lock:
            await self._read()
            while new := self._unplaced(lanes)[:MAX_DEALT]:
                async with connected(AIOKafkaProducer, self._config, enable_idempotence=True) as producer:
                    value = pack({"partitions": self.deal.partitions, "lanes": new})
                    await producer.send_and_wait(self._topic.topic, value, partition=0)
                await self._read()

    def _unplaced(self, lanes: Iterable[Lane]) -> list[Lane]:
        return [lane for lane in dict.fromkeys(lanes) if self.deal.partition(*lane) is None]

    async def _read(self) -> None:
        async with reader(self._config, [self._topic]) as consumer:
            if (await consumer.beginning_offsets([self._topic]))[self._topic]:
                raise ServiceError(f"records were deleted from {self._topic.topic}; start again under a new `name`")
            consumer.seek(self._topic, self._offset)
            async for records in read_until(consumer, await consumer.end_offsets([self._topic])):
                for record in records:
                    found = unpack(record.value or b"", f"the record at offset {record.offset} of {record.topic}")
                    if found["partitions"] != self.deal.partitions:
                        raise ServiceError(
                            f"{Topics.of(self._config).panes} had {found['partitions']} partitions, and new ones "
                            "lack the window; start again under a new `name`"
                        )
                    self.deal.add(found["lanes"])
                    self._offset = record.offset + 1
