"""What aiokafka's clients do wrongly, or cannot do through their public methods."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import CoordinatorNotAvailableError, KafkaError

type Record = Any
"""One of aiokafka's records. In a worker's fetches it has only `offset`, `timestamp`, `key` and `value`."""


class PatientProducer(AIOKafkaProducer):  # type: ignore[misc]
    """aiokafka's gives up for good if a broker stops just as it is being asked who the coordinator is."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        look_up = self.client.coordinator_lookup

        async def look_up_or_wait(kind: int, key: str) -> Any:
            try:
                return await look_up(kind, key)
            except KafkaError as error:
                raise CoordinatorNotAvailableError if error.retriable else error from None

        self.client.coordinator_lookup = look_up_or_wait


async def close(client: Any) -> None:
    """A consumer can let out the cancellation of a task of its own, which would silently end the caller's."""
    closing = asyncio.create_task(client.stop() if hasattr(client, "stop") else client.close())
    await asyncio.wait([closing])
    await (client._client.close() if closing.cancelled() else closing)


async def committed_offsets(consumer: AIOKafkaConsumer, partitions: list[TopicPartition]) -> dict[TopicPartition, int]:
    """In one request. The consumer's own method would ask for them one by one."""
    found = await consumer._coordinator.fetch_committed_offsets(partitions)
    return {partition: committed.offset for partition, committed in found.items()}
