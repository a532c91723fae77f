"""The mine stage on one partition of the lanes topic: jobs and their slides in, events out."""

import logging
import time
from collections import Counter

from aiokafka import TopicPartition

from stream_miner.engine.jobs import Job
from stream_miner.engine.miners import Miners
from stream_miner.kafka.client.connections import reader
from stream_miner.kafka.client.messages import Message, event_messages
from stream_miner.kafka.runtime.clients import Record
from stream_miner.kafka.runtime.fetches import Fetch
from stream_miner.kafka.stages.claim import Claim, Shared
from stream_miner.kafka.stages.stateful import COMMIT_AFTER_S, StatefulStage
from stream_miner.kafka.state.checkpoints import Checkpoint, Position
from stream_miner.kafka.state.records import decode_fixes, decode_job
from stream_miner.kafka.state.slides import SlideReader
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json
from stream_miner.model.points import NEVER_MS, NO_FIXES

_COMMIT_AFTER_EVENTS = 20_000

log = logging.getLogger("stream_miner.worker")


class MineStage(StatefulStage):
    sleeps_while_empty = True

    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        super().__init__(shared, partition)
        self._advised: set[str] = set()

    async def restore(self, claim: Claim) -> int:
        slides = TopicPartition(self._shared.topics.slides, 0)
        consumer = await claim.resources.enter_async_context(reader(self._shared.config, [slides], patient=True))
        self._slides = SlideReader(consumer, slides, claim.go_on)
        offset = await super().restore(claim)
        self._show_clock()
        return offset

    async def process(self, fetch: Fetch, claim: Claim) -> None:
        deadline_s = time.monotonic() + COMMIT_AFTER_S
        for record in fetch.records():
            job, data = await self._read(record)
            await claim.compute(self._do, job, data)
            self._offset = record.offset + 1
            if time.monotonic() > deadline_s or len(self._events) >= _COMMIT_AFTER_EVENTS:
                await self._commit(claim)
                deadline_s = time.monotonic() + COMMIT_AFTER_S
            claim.go_on()
        await self._commit(claim)

    async def _rebuild(self, checkpoint: Checkpoint | None, claim: Claim) -> None:
        self._miners = Miners(self._shared.config, checkpoint.snapshot if checkpoint else None)
        self._end_ms = checkpoint.until.end_ms if checkpoint else NEVER_MS
        self._committed_offset = self._offset
        self._events: list[Event] = []
        self._snapshots: list[Message] = []
        self._summaries: list[Json] = []
        if checkpoint:
            async for records in self._records_since_snapshot(checkpoint, claim):
                for record in records:
                    await claim.compute(self._catch_up, *await self._read(record))
            self._events = await claim.compute(self._miners.recall, checkpoint.memory, self._end_ms)

    async def _read(self, record: Record) -> tuple[Job, bytes | None]:
        """A job, and its slide if it needs one."""
        job, slide_offset = decode_job(record)
        return job, await self._slides.read(job.end_ms, slide_offset) if job.needs_fixes else None

    def _catch_up(self, job: Job, data: bytes | None) -> None:
        self._miners.catch_up(job, decode_fixes(data) if data else NO_FIXES)

    def _do(self, job: Job, data: bytes | None) -> None:
        started_s = time.monotonic()
        self._snapshot_if_due()
        events = self._miners.do(job, decode_fixes(data) if data else NO_FIXES)
        self._events += events
        if job.task == "mine":
            self._end_ms = job.end_ms
            self._note(events)
            self._shared.metrics.slide_s.observe(time.monotonic() - started_s)

    def _snapshot_if_due(self) -> None:
        self._snapshots += self._checkpoints.snapshot_if_due(Position(self._offset, self._end_ms), self._miners.carry)

    def _note(self, events: list[Event]) -> None:
        self._summaries = [event["properties"] for event in events if event["properties"]["event"] == "slide"]
        for summary in self._summaries:
            if (advice := summary.get("advice")) and advice not in self._advised:
                self._advised.add(advice)
                log.warning("%s: %s", summary["miner"], advice)

    async def _commit(self, claim: Claim) -> None:
        if self._offset == self._committed_offset and not self._events:
            return
        await claim.commit(await claim.compute(self._messages), self._offset)
        metrics = self._shared.metrics
        names = Counter((event["properties"]["miner"], event["properties"]["event"]) for event in self._events)
        for labels, count in names.items():
            metrics.events.labels(*labels).inc(count)
        metrics.show_slide(self._partition, self._shared.config.miners, self._summaries)
        self._show_clock()
        self._committed_offset = self._offset
        self._events = []
        self._snapshots = []
        if self._checkpoints.oldest_offset > self._oldest_offset:
            self._oldest_offset = self._checkpoints.oldest_offset
            await self._shared.delete_before(self._partition, self._oldest_offset)

    def _messages(self) -> list[Message]:
        """One transaction: the events with the standing patterns, any snapshots, and the head."""
        config = self._shared.config
        needed_from_ms = max(self._end_ms - config.longest_window_ms - config.window.slide_ms, NEVER_MS)
        head = self._checkpoints.head(Position(self._offset, self._end_ms), self._miners.memory(), needed_from_ms)
        return [*event_messages(self._events, self._shared.topics, self._shared.counts), *self._snapshots, *head]

    def _show_clock(self) -> None:
        if self._end_ms > NEVER_MS:
            end_s = self._end_ms / 1000
            self._shared.metrics.delay_s.labels(*self._partition).set_function(lambda: time.time() - end_s)
