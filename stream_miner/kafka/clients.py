"""Connections to Kafka, with the settings that every command shares."""

import asyncio
from collections.abc import AsyncIterator, Coroutine, Iterable
from contextlib import asynccontextmanager
from typing import Any, TypeVar

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaConnectionError, KafkaError

from stream_miner.config import Config
from stream_miner.errors import ServiceError

Record = Any
"""An `aiokafka.ConsumerRecord`."""

_T = TypeVar("_T")

FETCH_BYTES = 4 << 20


def run(work: Coroutine[Any, Any, _T]) -> _T:
    """Run a command's coroutine, with Kafka's errors as ours."""
    try:
        return asyncio.run(work)
    except KafkaError as error:
        raise ServiceError(f"Kafka failed: {error}") from error


def connection_options(config: Config) -> dict[str, Any]:
    return {"bootstrap_servers": config.kafka.bootstrap_servers, "client_id": f"stream-miner-{config.name}"}


@asynccontextmanager
async def connected(kind: Any, config: Config, **options: Any) -> AsyncIterator[Any]:
    """A started aiokafka consumer, producer or admin client."""
    client = kind(**connection_options(config), **options)
    try:
        try:
            await client.start()
        except KafkaConnectionError:
            raise ServiceError(
                f"cannot reach Kafka at {config.kafka.bootstrap_servers}; "
                "start it (`make kafka` runs a local one) or set `kafka.bootstrap_servers`"
            ) from None
        yield client
    finally:
        await (client.stop() if hasattr(client, "stop") else client.close())


@asynccontextmanager
async def reader(
    config: Config, partitions: Iterable[TopicPartition], *, committed: bool = True, group: bool = False
) -> AsyncIterator[AIOKafkaConsumer]:
    """A consumer of fixed partitions, from their start. With `group` it can read the workers' offsets."""
    async with connected(
        AIOKafkaConsumer,
        config,
        group_id=config.name if group else None,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed" if committed else "read_uncommitted",
        max_partition_fetch_bytes=FETCH_BYTES,
        fetch_max_wait_ms=100,
    ) as consumer:
        consumer.assign(list(partitions))
        yield consumer


async def read_until(consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int]) -> AsyncIterator[list[Record]]:
    """The records before each partition's end offset. Transaction markers use up offsets, so ask the position."""
    while waiting := [partition for partition, end in ends.items() if await consumer.position(partition) < end]:
        for partition, records in (await consumer.getmany(*waiting, timeout_ms=50)).items():
            yield [record for record in records if record.offset < ends[partition]]
