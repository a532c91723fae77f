"""How long partitions are, and how far a consumer group has got in them."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager

from aiokafka import AIOKafkaConsumer, TopicPartition

from stream_miner.config import Config
from stream_miner.kafka.client.connections import connected, patiently, reader
from stream_miner.kafka.runtime.clients import committed_offsets


class Offsets:
    """One group's offsets, seen from outside the group."""

    def __init__(self, consumer: AIOKafkaConsumer) -> None:
        self._consumer = consumer

    async def first(self, partition: TopicPartition) -> int:
        return int((await self._consumer.beginning_offsets([partition]))[partition])

    async def ends(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        return dict(await patiently(lambda: self._consumer.end_offsets(list(partitions))))

    async def committed(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        """Leaves out those that have none."""
        return await committed_offsets(self._consumer, list(partitions))

    async def unread(self, partitions: Collection[TopicPartition]) -> dict[TopicPartition, int]:
        ends, done = await self.ends(partitions), await self.committed(partitions)
        if missing := [partition for partition in partitions if partition not in done]:
            done |= await self._consumer.beginning_offsets(missing)
        return {partition: max(ends[partition] - done[partition], 0) for partition in partitions}

    async def commit(self, offsets: dict[TopicPartition, int]) -> None:
        """Only for a group that has no members."""
        if self._consumer.assignment() != offsets.keys():
            self._consumer.assign(list(offsets))
            self._consumer.pause(*offsets)
        await self._consumer.commit(offsets)


async def written_ends(config: Config, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """With what is not yet committed. A commit reaches its partitions one by one; a read up to here waits for it."""
    async with reader(config, partitions, committed=False) as consumer:
        return dict(await consumer.end_offsets(partitions))


@asynccontextmanager
async def watching_offsets(config: Config, group: str | None = None) -> AsyncIterator[Offsets]:
    """By default, those of the workers' group."""
    options = {"group_id": group or config.name, "enable_auto_commit": False, "isolation_level": "read_committed"}
    async with connected(AIOKafkaConsumer, config, **options) as consumer:
        yield Offsets(consumer)
