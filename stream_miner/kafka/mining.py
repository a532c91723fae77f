"""The mine agent's work on one partition of the panes topic: panes in, events and checkpoints out."""

import asyncio
import logging
import time
from collections.abc import Iterator

from aiokafka import TopicPartition

from stream_miner.config import Config
from stream_miner.engine import Engine, Slide
from stream_miner.errors import ServiceError
from stream_miner.kafka.checkpoints import Checkpoint, Checkpoints
from stream_miner.kafka.clients import Record, read_until, reader
from stream_miner.kafka.fetches import Fetch
from stream_miner.kafka.messages import Message, decode_pane, event_messages, rejected_points
from stream_miner.kafka.topics import Topics
from stream_miner.kafka.transactions import Owner
from stream_miner.outputs.events import Event
from stream_miner.tracks.window import format_time

_COMMIT_AFTER_S = 1.0
_COMMIT_AFTER_EVENTS = 20_000

log = logging.getLogger("stream_miner.worker")


class Mining:
    def __init__(self, config: Config, partition: TopicPartition, owner: Owner, counts: dict[str, int]) -> None:
        self._config = config
        self._partition = partition
        self._owner = owner
        self._topics = Topics.of(config)
        self._counts = counts
        self._checkpoints = Checkpoints(config, TopicPartition(self._topics.checkpoints, partition.partition))
        self._engine = Engine(config)
        self._offset = 0
        self._advised: set[str] = set()
        self._events: list[Event] = []
        self._unsent: list[Message] = []

    async def restore(self) -> int:
        """Rebuild the engine as it was at the last commit. Returns the offset to read from."""
        checkpoint = await self._checkpoints.load()
        async with reader(self._config, [self._partition]) as consumer:
            first = (await consumer.beginning_offsets([self._partition]))[self._partition]
            if checkpoint is None:
                self._offset = first
                return self._offset
            if first > checkpoint.since.offset:
                raise ServiceError(
                    f"{self._partition.topic} now starts at offset {first}, but the window needs it from "
                    f"{checkpoint.since.offset}: retention has deleted panes. Start again under a new `name`"
                )
            consumer.seek(self._partition, checkpoint.since.offset)
            self._engine = Engine(self._config, checkpoint.snapshot)
            await asyncio.to_thread(self._engine.catch_up, checkpoint.until.end_ms)
            async for records in read_until(consumer, {self._partition: checkpoint.until.offset}):
                await asyncio.to_thread(self._catch_up, records, checkpoint)
        self._offset = checkpoint.until.offset
        self._events = await asyncio.to_thread(self._engine.recall, checkpoint.memory)
        log.info("restored the window that ends at %s", format_time(checkpoint.until.end_ms))
        return self._offset

    async def process(self, fetch: Fetch) -> None:
        """Nothing is committed until a slide closes: until then, the panes topic is the state."""
        slides = self._slides(fetch.records)
        while messages := await asyncio.to_thread(self._mine_some, slides):
            await self._owner.commit(messages, self._offset)

    def _catch_up(self, records: list[Record], checkpoint: Checkpoint) -> None:
        for record in records:
            self._engine.take(decode_pane(record))
            self._engine.catch_up(checkpoint.until.end_ms)

    def _slides(self, records: list[Record]) -> Iterator[Slide]:
        yield from self._engine.slides()  # a commit may have come between two slides of one pane
        for record in records:
            self._unsent += self._checkpoints.snapshot(self._engine, self._offset)
            self._offset = record.offset + 1
            yield from self._engine.feed(decode_pane(record))

    def _log_advice(self, events: list[Event]) -> None:
        for event in events:
            if "advice" in event["properties"] and (advice := event["properties"]["advice"]) not in self._advised:
                self._advised.add(advice)
                log.warning("%s: %s", event["properties"]["miner"], advice)

    def _mine_some(self, slides: Iterator[Slide]) -> list[Message]:
        """One transaction: 1. the events, 2. the standing patterns, 3. rejections and snapshots, 4. the head."""
        deadline_s, closed = time.monotonic() + _COMMIT_AFTER_S, False
        for slide in slides:
            closed = True
            self._events += slide.events
            self._log_advice(slide.events)
            self._unsent += rejected_points(self._topics.rejected, slide.rejected, slide.reasons.tolist())
            self._unsent += self._checkpoints.snapshot(self._engine, self._offset)
            if time.monotonic() > deadline_s or len(self._events) > _COMMIT_AFTER_EVENTS:
                break
        if not closed and not self._events:
            return []
        messages = [*event_messages(self._events, self._topics, self._counts), *self._unsent]
        self._events, self._unsent = [], []
        return [*messages, *self._checkpoints.head(self._engine, self._offset)]
