"""Makes aiokafka hand over Kafka's batches unopened, so that a backlog waits as bytes and not as objects.

It still checks each batch's CRC and leaves out aborted transactions. It takes each batch for one record, whose
offset is the batch's last.
"""

from collections.abc import Iterator
from typing import Any

from aiokafka import TopicPartition
from aiokafka.consumer.fetcher import FetchResult


class Unopened:
    """A batch with what aiokafka asks of a batch and of a record. `size` is its fetch's bytes, on the first one."""

    is_control_batch = False

    def __init__(self, batch: Any, size: int) -> None:
        self.records, self.size = batch, size
        self.validate_crc, self.producer_id = batch.validate_crc, batch.producer_id
        self.is_transactional, self.base_offset = batch.is_transactional, batch.base_offset
        self.next_offset, self.offset = batch.next_offset, batch.next_offset - 1

    def __iter__(self) -> Iterator[Unopened]:
        return iter((self,))


class _Batches:
    """In place of a fetch's `MemoryRecords`."""

    def __init__(self, memory: Any) -> None:
        self._memory, self._size = memory, memory.size_in_bytes()
        self.has_next = memory.has_next

    def next_batch(self) -> Any:
        batch = self._memory.next_batch()
        if batch.is_control_batch:
            return batch
        size, self._size = self._size, 0
        return Unopened(batch, size)


class Buffer(dict[TopicPartition, Any]):
    """In place of a fetcher's `_records`."""

    def __setitem__(self, partition: TopicPartition, result: Any) -> None:
        if isinstance(result, FetchResult):
            fetched = result._partition_records
            fetched._records, fetched._consumer_record = _Batches(fetched._records), lambda _, batch: batch
        super().__setitem__(partition, result)
