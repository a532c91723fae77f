"""One assigned partition: its fetches, its transactional producer, and the task that works through them."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterable
from concurrent import futures
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from typing import Any

from aiokafka import TopicPartition

from stream_miner.kafka.client.connections import patiently
from stream_miner.kafka.client.messages import Message
from stream_miner.kafka.client.offsets import Offsets
from stream_miner.kafka.client.topics import Topics
from stream_miner.kafka.client.transactions import Owner
from stream_miner.kafka.runtime.fetches import Fetch
from stream_miner.kafka.stages.metrics import Metrics
from stream_miner.plan import Plan

_SHORT_STEP_S, _GIVE_WAY_S = 0.15, 1.0
_FULL_OFFSETS = 20_000
_FULL_BYTES = 2 << 20


@dataclass(frozen=True)
class Shared:
    """What all the partitions of one worker use."""

    config: Plan
    topics: Topics
    counts: dict[str, int]
    """Partitions, by topic."""
    metrics: Metrics
    offsets: Offsets
    released: Offsets
    rewind: Callable[[TopicPartition, int], Awaitable[None]]
    delete_before: Callable[[TopicPartition, int], Awaitable[None]]
    long_steps: set[asyncio.Future[Any]] = field(default_factory=set)
    """Those that are running now."""

    @property
    def input_counts(self) -> dict[str, int]:
        return {topic: self.counts[topic] for topic in self.config.input_topics}


class Stage(ABC):
    """The work on one partition. It outlives a rebalance that gives the partition back."""

    sleeps_while_empty = False
    """Whether it needs no producer and no restoring until the partition has had a record."""

    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        self._shared = shared
        self._partition = partition

    @abstractmethod
    async def restore(self, claim: Claim) -> int:
        """Take up what the last owner committed. Returns the offset to read from."""

    @abstractmethod
    async def process(self, fetch: Fetch, claim: Claim) -> None: ...

    def problem(self) -> str | None:
        """Why it gives no results, though it keeps making steps."""
        return None


class Released(Exception):
    """The partition is going to another worker."""


class Claim:
    def __init__(self, shared: Shared, partition: TopicPartition, stage: Stage) -> None:
        self.stage = stage
        self.resources = AsyncExitStack()
        """What the stage opens here is closed when the partition is released."""
        self.offset: int | None = None
        """Where processing stands, once the state is restored."""
        self.progress_s = time.monotonic()
        self.is_asleep = False
        self._shared = shared
        self._partition = partition
        self._owner = Owner(shared.config, partition)
        self._fetches: list[Fetch] = []
        self._offsets = self._bytes = 0
        self._next_offset = 0
        self._rewound = False
        self._arrived = asyncio.Event()
        self._released = False
        self._thread = futures.ThreadPoolExecutor(1)
        self.task = asyncio.create_task(self._run())

    @property
    def is_full(self) -> bool:
        """Whether to leave further records in Kafka for now. The consumer's thread asks this."""
        return self.offset is None or self._offsets >= _FULL_OFFSETS or self._bytes >= _FULL_BYTES

    async def offer(self, fetch: Fetch) -> None:
        """Queue the fetch if it is the one that comes next, or else seek back."""
        if self.offset is None:
            return
        if fetch.start == self._next_offset:
            self._fetches.append(fetch)
            self._next_offset, self._rewound = fetch.stop, False
            self._offsets += fetch.stop - fetch.start
            self._bytes += sum(batch.size for batch in fetch.batches)
            self._arrived.set()
        elif fetch.start > self._next_offset or not self._rewound:
            self._rewound = True
            await self._shared.rewind(self._partition, self._next_offset)

    async def commit(self, messages: Iterable[Message], offset: int) -> None:
        await self._owner.commit(messages, offset)

    async def compute[T](self, step: Callable[..., T], *arguments: Any) -> T:
        """Run a step in this partition's thread, where a long one holds up nothing else.

        The event loop stands still for a short one. Two threads that both run Python pass its lock to and fro
        at every numpy call, which costs half as much again as the work.
        """
        running = self._thread.submit(step, *arguments)
        futures.wait([running], _SHORT_STEP_S)
        self._shared.long_steps.add(result := asyncio.wrap_future(running))
        result.add_done_callback(self._shared.long_steps.discard)
        return await result

    async def give_way(self) -> None:
        """For the same reason, a step that is all Python first lets the long ones finish, if they soon do."""
        if self._shared.long_steps:
            await asyncio.wait(self._shared.long_steps, timeout=_GIVE_WAY_S)

    def go_on(self) -> None:
        """Call this between steps, wherever the work may be left."""
        self.progress_s = time.monotonic()
        self._keep()

    def release(self) -> None:
        self._released = True
        self._arrived.set()

    def _keep(self) -> None:
        if self._released:
            raise Released

    async def _run(self) -> None:
        try:
            if self.stage.sleeps_while_empty:
                await self._sleep_while_empty()
            # 1. Fence the last owner, 2. read what it committed, 3. let `offer` seek there.
            started_s = time.monotonic()
            await patiently(self._owner.start, self._keep)
            self.offset = self._next_offset = await patiently(lambda: self.stage.restore(self), self._keep)
            self._shared.metrics.restore_s.labels(*self._partition).set(time.monotonic() - started_s)
            while True:
                fetch = await self._take()
                await self.stage.process(fetch, self)
                self.offset = fetch.stop
        except Released:
            pass
        finally:
            self._thread.shutdown(wait=False)
            await self.resources.aclose()
            await self._owner.stop()

    async def _sleep_while_empty(self) -> None:
        if (await self._shared.offsets.ends([self._partition]))[self._partition] == 0:
            self.offset = 0
            self.is_asleep = True
            await self._take()
            self.is_asleep = False
            self.offset = None

    async def _take(self) -> Fetch:
        """All that is queued, as one fetch."""
        await self._arrived.wait()
        self.go_on()
        fetches = self._fetches
        self._fetches = []
        self._offsets = self._bytes = 0
        self._arrived.clear()
        batches = [batch for fetch in fetches for batch in fetch.batches]
        return fetches[-1]._replace(start=fetches[0].start, batches=batches)
