"""What the track and mine stages share: state that is rebuilt from a checkpoint and the records after it."""

import logging
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator

from aiokafka import TopicPartition

from stream_miner.kafka.client.connections import read_until, reader
from stream_miner.kafka.runtime.clients import Record
from stream_miner.kafka.stages.claim import Claim, Shared, Stage
from stream_miner.kafka.state.checkpoints import Checkpoint, Checkpoints, Position, refuse_lost_records
from stream_miner.model.points import NEVER_MS
from stream_miner.model.window import format_time

COMMIT_AFTER_S = 1.0
"""In a backlog, several slides share a transaction."""

log = logging.getLogger("stream_miner.worker")


class StatefulStage(Stage, ABC):
    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        super().__init__(shared, partition)
        self._checkpoints = Checkpoints(shared.config, shared.topics.checkpoints_of(partition))
        self._is_restored = False
        self._offset = 0
        """It has taken the records before this one."""
        self._oldest_offset = 0
        """That of the oldest snapshot, as of the last commit."""

    async def restore(self, claim: Claim) -> int:
        last_head = self._checkpoints.last_head
        checkpoint = await self._checkpoints.load()
        if self._is_restored and self._checkpoints.last_head == last_head:  # nobody else has had it since
            return self._offset
        self._is_restored = False
        since = checkpoint.since if checkpoint else Position(0, NEVER_MS)
        refuse_lost_records(self._partition, await self._shared.offsets.first(self._partition), since)
        self._checkpoints.resume(checkpoint)
        self._oldest_offset = since.offset
        self._offset = checkpoint.until.offset if checkpoint else 0
        await self._rebuild(checkpoint, claim)
        self._is_restored = True
        if checkpoint:
            end = format_time(max(checkpoint.until.end_ms, 0))
            log.info("%s/%d: restored the window that ends at %s", *self._partition, end)
        return self._offset

    @abstractmethod
    async def _rebuild(self, checkpoint: Checkpoint | None, claim: Claim) -> None:
        """Make the state as it was at the last commit."""

    async def _records_since_snapshot(self, checkpoint: Checkpoint, claim: Claim) -> AsyncIterator[list[Record]]:
        async with reader(self._shared.config, [self._partition]) as consumer:
            consumer.seek(self._partition, checkpoint.since.offset)
            async for records in read_until(consumer, {self._partition: checkpoint.until.offset}):
                yield records
                claim.go_on()
