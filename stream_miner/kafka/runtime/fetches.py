"""Makes Faust hand an agent one event for each partition's whole fetch, read committed.

Faust's own offsets are not used: it commits past failures, and drops queued events in a rebalance. Each
fetch says which offsets it spans instead, so the agent can tell whether it is the one that comes next.
The overrides touch Faust's and aiokafka's internals, which is why both are pinned.
"""

import asyncio
import time
from collections.abc import Iterator, Mapping
from itertools import chain, dropwhile
from typing import Any, NamedTuple

import aiokafka
from aiokafka import TopicPartition
from aiokafka.coordinator.assignors.roundrobin import RoundRobinPartitionAssignor
from faust.types import TP, ConsumerMessage

from stream_miner.kafka.runtime.batches import Buffer, Unopened
from stream_miner.kafka.runtime.bridge import driver
from stream_miner.kafka.runtime.clients import Record, close

_LINGER_S = 0.04
"""After a small fetch. Each one costs Faust more than its records do."""
_EMPTY_EVERY_S = 0.25
_FETCH_BYTES = 2 << 20
_BUSY_BYTES = 200_000
_UNKNOWN = 2**62


class Fetch(NamedTuple):
    """Everything that is readable from `start` to before `stop`. It may be empty."""

    partition: TopicPartition
    start: int
    stop: int
    batches: list[Unopened]
    caught_up: bool
    """Whether it ends where the committed records did at `read_ms`, the wall clock when the broker answered."""
    read_ms: int

    def gaps(self) -> Iterator[range]:
        """The offsets that no batch has: transaction markers, aborted records, and whatever was deleted."""
        offset = self.start
        for batch in self.batches:
            if batch.base_offset > offset:
                yield range(offset, batch.base_offset)
            offset = batch.next_offset
        if self.stop > offset:
            yield range(offset, self.stop)

    def records(self) -> Iterator[Record]:
        """They can be read only once. The first batch may begin before `start`."""
        first, rest = self.batches[:1], self.batches[1:]
        wanted = [dropwhile(lambda record: record.offset < self.start, batch.records) for batch in first]
        return chain.from_iterable([*wanted, *(batch.records for batch in rest)])


class WholeFetches:
    """Faust's `ConsumerScheduler`."""

    def iterate(self, fetches: Mapping[TP, Fetch]) -> Iterator[tuple[TP, Fetch]]:
        return iter(fetches.items())


class _Consumer(aiokafka.AIOKafkaConsumer):  # type: ignore[misc]
    def __setattr__(self, name: str, value: Any) -> None:
        if name == "_fetcher" and value is not None:  # `start` makes it, and lets it fetch before it returns
            value._records = Buffer()
        super().__setattr__(name, value)


class _Thread(driver.AIOKafkaConsumerThread):  # type: ignore[misc]
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._positions: dict[TopicPartition, tuple[object, int]] = {}
        self._busy = False
        self._empty_due_s = 0.0

    def _create_worker_consumer(self, transport: Any) -> aiokafka.AIOKafkaConsumer:
        settings = self.app.conf
        return _Consumer(
            **self.app.connection_options,
            group_id=settings.id,
            partition_assignment_strategy=[RoundRobinPartitionAssignor],
            isolation_level="read_committed",
            enable_auto_commit=False,
            auto_offset_reset="earliest",
            max_partition_fetch_bytes=_FETCH_BYTES,
            fetch_max_wait_ms=100,
            max_poll_interval_ms=int(1000 * settings.broker_max_poll_interval),
            session_timeout_ms=int(1000 * settings.broker_session_timeout),
            rebalance_timeout_ms=int(1000 * settings.broker_rebalance_timeout),
            heartbeat_interval_ms=1000,
            metadata_max_age_ms=30_000,
        )

    async def _fetch_records(self, consumer: Any, active: set[TP], **_: Any) -> dict[TP, Fetch]:
        if not self._busy:
            await asyncio.sleep(_LINGER_S)
        wanted = {tp for tp in active if self.app.has_room(tp)}
        timeout_s = _EMPTY_EVERY_S if wanted == active else _LINGER_S
        found = await super()._fetch_records(consumer, wanted, timeout_s) if wanted else {}
        # Nothing below may await: the positions must be the ones that these records left.
        self._busy = sum(batch.size for batches in found.values() for batch in batches) >= _BUSY_BYTES
        if is_due := time.monotonic() >= self._empty_due_s:
            self._empty_due_s = time.monotonic() + _EMPTY_EVERY_S
        fetches = {}
        for tp in wanted:
            partition = TopicPartition(*tp)
            state, batches = self._state(partition), found.get(partition, [])
            if state is not None and state.has_valid_position and (batches or (is_due and self.app.is_awake(tp))):
                owner, start = self._positions.get(partition, (None, _UNKNOWN))
                start = start if owner is state else _UNKNOWN  # a rebalance forgets the seeks before it
                self._positions[partition] = state, state.position
                # Past the last stable offset is another producer's open transaction, which nobody can read yet.
                caught_up = state.lso is not None and state.position >= state.lso
                read_ms = state.timestamp or round(1000 * time.time())
                fetches[tp] = Fetch(partition, start, state.position, batches, caught_up, read_ms)
        return fetches

    async def on_thread_stop(self) -> None:
        consumer: Any = self._consumer  # type: ignore[has-type]
        self._consumer = None
        await super().on_thread_stop()
        if consumer is not None:
            await close(consumer)

    def _state(self, partition: TopicPartition) -> Any:
        subscription = self._ensure_consumer()._subscription.subscription
        assignment = subscription and subscription.assignment
        return assignment.state_value(partition) if assignment and assignment.active else None

    async def rewind(self, partition: TopicPartition, offset: int) -> None:
        if (state := self._state(partition)) is not None:
            self._ensure_consumer().seek(partition, offset)
            self._positions[partition] = state, offset


class Consumer(driver.Consumer):  # type: ignore[misc]
    def _new_consumer_thread(self) -> _Thread:
        return _Thread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, fetch: Fetch) -> ConsumerMessage:
        generation = self.app.consumer_generation_id
        return ConsumerMessage(
            tp.topic, tp.partition, 0, 0.0, 0, [], None, fetch, None, 0, 0, tp, generation_id=generation
        )

    def highwater(self, tp: TP) -> int:
        """Only Faust's monitor asks, and its own answer raises if a rebalance has just begun."""
        return 0

    def verify_event_path(self, now: float, tp: TP) -> None:
        """Faust's check for stalled commits does not apply: it makes none."""

    async def seek_to_committed(self) -> dict[TP, int]:
        return {}

    async def rewind(self, partition: TopicPartition, offset: int) -> None:
        """Make a later fetch start at `offset`."""
        await self._thread.call_thread(self._thread.rewind, partition, offset)


class Transport(driver.Transport):  # type: ignore[misc]
    Consumer = Consumer
