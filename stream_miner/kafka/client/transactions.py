"""Writes that happen together or not at all, by the one owner of a partition."""

import asyncio
from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Any, Self

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import InvalidProducerEpoch, InvalidTxnState, ProducerFenced

from stream_miner.config import Config
from stream_miner.errors import ServiceError
from stream_miner.kafka.client.connections import connected
from stream_miner.kafka.client.messages import MAX_VALUE_BYTES, Message
from stream_miner.kafka.client.topics import MAX_BATCH_BYTES
from stream_miner.kafka.runtime.clients import PatientProducer


class Batches:
    """Fills a batch for each partition, which costs far less than a `send` for each message."""

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self._producer = producer
        self._open: dict[tuple[str, int], tuple[Any, int]] = {}
        self._sent: list[asyncio.Future[Any]] = []

    async def add(self, messages: Iterable[Message]) -> None:
        for topic, partition, key, value in messages:
            batch, size = self._open.get((topic, partition)) or (self._producer.create_batch(), 0)
            cost = len(key or b"") + len(value or b"") + 32
            if size and size + cost > MAX_VALUE_BYTES:
                await self._send(topic, partition, batch)
                batch, size = self._producer.create_batch(), 0
            if batch.append(key=key, value=value, timestamp=None) is None:
                raise ServiceError(f"a message of {cost:,} bytes for {topic} is too large for Kafka")
            self._open[topic, partition] = batch, size + cost

    async def flush(self) -> None:
        """Return once the broker has everything."""
        for (topic, partition), (batch, _) in self._open.items():
            await self._send(topic, partition, batch)
        sent, self._open, self._sent = self._sent, {}, []
        await asyncio.gather(*sent)

    async def _send(self, topic: str, partition: int, batch: Any) -> None:
        self._sent.append(await self._producer.send_batch(batch, topic, partition=partition))


PRODUCER_OPTIONS = {"enable_idempotence": True, "max_batch_size": MAX_BATCH_BYTES, "retry_backoff_ms": 20}
PUBLISHER_OPTIONS = {**PRODUCER_OPTIONS, "request_timeout_ms": 600_000}
"""aiokafka drops a batch that has waited so long for a leader. A worker recovers from that, and a publisher cannot."""


class Owner:
    """The transactional producer of one input partition. Starting it fences off any earlier owner."""

    def __init__(self, config: Config, partition: TopicPartition) -> None:
        self._config = config
        self._partition = partition
        self._stack = AsyncExitStack()

    async def start(self) -> None:
        name = f"{self._config.name}/{self._partition.topic}/{self._partition.partition}"
        client = connected(PatientProducer, self._config, transactional_id=name, **PRODUCER_OPTIONS)
        self._producer = await self._stack.enter_async_context(client)

    async def stop(self) -> None:
        await self._stack.aclose()

    async def __aenter__(self) -> Self:
        await self.start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.stop()

    async def commit(self, messages: Iterable[Message], offset: int) -> None:
        """Publish the messages, and record that the partition has been read up to `offset`.

        Any failure must end the worker, whose memory is then ahead of Kafka. The next owner aborts the rest.
        """
        try:
            await self._producer.begin_transaction()
            batches = Batches(self._producer)
            await batches.add(messages)
            offsets = self._producer.send_offsets_to_transaction({self._partition: offset}, self._config.name)
            await asyncio.gather(batches.flush(), offsets)
            await self._producer.commit_transaction()
        except (ProducerFenced, InvalidProducerEpoch, InvalidTxnState) as error:
            raise ServiceError(
                f"another worker has taken over partition {self._partition.partition} of {self._partition.topic}"
            ) from error
