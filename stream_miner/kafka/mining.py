"""The mine agent's work on one partition of the panes topic: panes in, events and checkpoints out."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable

from aiokafka import TopicPartition

from stream_miner.engine import Engine, Slide
from stream_miner.errors import ServiceError
from stream_miner.kafka.alarms import ClockWatch, RejectionLog
from stream_miner.kafka.checkpoints import Checkpoint, Checkpoints
from stream_miner.kafka.claims import Claim, Shared
from stream_miner.kafka.clients import Record, patiently, read_until, reader
from stream_miner.kafka.fetches import Fetch
from stream_miner.kafka.messages import Message, decode_pane, event_messages, rejected_points
from stream_miner.kafka.pacing import CREDIT_POINTS, Releases
from stream_miner.kafka.topics import all_partitions
from stream_miner.miners.interface import Json
from stream_miner.outputs.events import Event
from stream_miner.tracks.panes import Pane
from stream_miner.tracks.points import NEVER_MS, NO_POINTS
from stream_miner.tracks.window import format_time

_COMMIT_AFTER_S = 1.0
_COMMIT_AFTER_EVENTS = 20_000
_LONG_SILENCE_MS = 300_000
"""Longer than the interval of a feed that is polled."""

log = logging.getLogger("stream_miner.worker")


class Mining:
    """Every partition cleans all the points. The first one also reports what cleaning rejects, and sets the pace."""

    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        self._shared = shared
        self._partition = partition
        self._is_first = partition.partition == 0
        self._checkpoints = Checkpoints(shared.config, TopicPartition(shared.topics.checkpoints, partition.partition))
        self._is_restored = False
        self._advised: set[str] = set()
        self._rejection_log = RejectionLog("cleaning")
        self._silence_ms = 0
        self._is_silent = False
        patience_ms = shared.config.worker.stall_timeout_ms + shared.config.kafka.idle_timeout_ms
        self._watch = ClockWatch(patience_ms / 1000)

    async def restore(self, claim: Claim) -> int:
        shared = self._shared
        await shared.placement.place(shared.placement.missing(NO_POINTS))
        last_head = self._checkpoints.last_head
        checkpoint = await self._checkpoints.load()
        if not (self._is_restored and self._checkpoints.last_head == last_head):  # else nobody has had it since
            self._is_restored = False
            await self._rebuild(checkpoint, claim)
            self._is_restored = True
        if self._is_first:
            decoded = await shared.offsets.committed(all_partitions(shared.input_counts))
            self._releases = Releases(shared.released, decoded)
        self._show_clock()
        return self._offset

    async def process(self, fetch: Fetch, claim: Claim) -> None:
        """Nothing is committed until a slide closes: until then, the panes topic is the state."""
        panes = await self._placed(fetch.records())
        has_points = any(len(pane.points) for _, pane in panes)
        has_marks = any(pane.mark for _, pane in panes)
        while panes or self._may_close or self._events:
            if messages := await claim.compute(self._mine_some, panes):
                await claim.commit(messages, self._offset)
                await self._committed()
            await self._pace()
            claim.go_on()
        await self._pace()
        self._show_clock()
        self._watch_clock(has_points, has_marks)

    def problem(self) -> str | None:
        if not self._watch.is_stuck(time.monotonic()):
            return None
        clock = format_time(max(self._engine.clock.watermark_ms, 0))
        return f"the event clock is stuck at {clock} while points wait; check their times"

    def _watch_clock(self, has_points: bool, has_marks: bool) -> None:
        engine = self._engine
        is_silent, self._silence_ms = engine.silence_ms > self._silence_ms, engine.silence_ms
        has_input = has_points or (engine.clock.mode != "replayed" and engine.waiting_points > CREDIT_POINTS)
        self._watch.note(
            engine.clock.watermark_ms, has_input=has_input, is_excused=is_silent or has_marks, now_s=time.monotonic()
        )
        is_long = engine.end_ms > NEVER_MS and engine.silence_ms >= _LONG_SILENCE_MS
        if self._is_first and is_long and not self._is_silent:
            log.warning("the whole feed has been silent for %d s; see `window.outage`", engine.silence_ms // 1000)
        elif self._is_first and self._is_silent and not is_long:
            log.info("the feed is back")
        self._is_silent = is_long

    async def _rebuild(self, checkpoint: Checkpoint | None, claim: Claim) -> None:
        """Make the engine as it was at the last commit."""
        self._events: list[Event] = []
        self._unsent: list[Message] = []
        self._reasons: Counter[int] = Counter()
        self._accepted = 0
        self._summaries: list[Json] = []
        self._may_close = True
        self._deleted = self._offset = checkpoint.since.offset if checkpoint else 0
        if (first := await self._shared.offsets.first(self._partition)) > self._offset:
            raise ServiceError(
                f"{self._partition.topic} now starts at offset {first}, but the window needs it from {self._offset}: "
                "panes or checkpoints were lost to retention. Start again under a new `name`"
            )
        self._engine = Engine(self._shared.config, checkpoint.snapshot if checkpoint else None, self._owns)
        self._checkpoints.resume(checkpoint)
        if checkpoint is None:
            return
        await claim.compute(self._engine.catch_up, checkpoint.until.end_ms)
        async with reader(self._shared.config, [self._partition]) as consumer:
            consumer.seek(self._partition, self._offset)
            async for records in read_until(consumer, {self._partition: checkpoint.until.offset}):
                await claim.compute(self._catch_up, await self._placed(records), checkpoint.until.end_ms)
                claim.go_on()
        await claim.compute(self._engine.skip_to, checkpoint.until.end_ms)
        self._offset = checkpoint.until.offset
        self._events = await claim.compute(self._engine.recall, checkpoint.memory)
        log.info("restored the window that ends at %s", format_time(max(checkpoint.until.end_ms, 0)))

    def _owns(self, miner: str, split: str) -> bool:
        return bool(self._shared.placement.deal.partition(miner, split) == self._partition.partition)

    async def _placed(self, records: Iterable[Record]) -> deque[tuple[int, Pane]]:
        """The panes with their offsets, once it is settled who mines each of their splits."""
        panes, placement = deque((record.offset, decode_pane(record)) for record in records), self._shared.placement
        if lanes := [lane for _, pane in panes for lane in placement.missing(pane.points)]:
            await patiently(lambda: placement.place(lanes))
        return panes

    def _catch_up(self, panes: deque[tuple[int, Pane]], until_ms: int) -> None:
        for _, pane in panes:
            self._engine.take(pane)
            self._engine.catch_up(until_ms)

    def _mine_some(self, panes: deque[tuple[int, Pane]]) -> list[Message]:
        """One transaction: 1. the events, 2. the standing patterns, 3. rejections and snapshots, 4. the head."""
        deadline_s, closed = time.monotonic() + _COMMIT_AFTER_S, False
        while (started_s := time.monotonic()) < deadline_s and len(self._events) < _COMMIT_AFTER_EVENTS:
            self._unsent += self._checkpoints.snapshot(self._engine, self._offset)
            last_ms = self._engine.end_ms
            if slide := next(self._engine.slides(), None):
                closed = True
                self._events += slide.events
                if slide.end_ms > last_ms:  # and not a repeat during a silence
                    self._note(slide)
                    self._shared.metrics.slide_s.observe(time.monotonic() - started_s)
            elif panes:
                self._take(*panes.popleft())
            else:
                self._may_close = False
                break
        if not closed and not self._events:
            return []
        messages = [*event_messages(self._events, self._shared.topics, self._shared.counts), *self._unsent]
        return [*messages, *self._checkpoints.head(self._engine, self._offset)]

    def _take(self, offset: int, pane: Pane) -> None:
        self._engine.take(pane)
        self._offset, self._may_close = offset + 1, True
        if self._is_first:
            self._releases.note(pane, self._engine.clock)

    def _note(self, slide: Slide) -> None:
        self._summaries = [event["properties"] for event in slide.events if event["properties"]["event"] == "slide"]
        for summary in self._summaries:
            if (advice := summary.get("advice")) and advice not in self._advised:
                self._advised.add(advice)
                log.warning("%s: %s", summary["miner"], advice)
        if self._is_first:
            self._unsent += rejected_points(self._shared.topics.rejected, slide.rejected, slide.reasons.tolist())
            self._reasons.update(slide.reasons.tolist())
            self._accepted += slide.accepted

    async def _committed(self) -> None:
        metrics = self._shared.metrics
        names = Counter((event["properties"]["miner"], event["properties"]["event"]) for event in self._events)
        for labels, count in names.items():
            metrics.events.labels(*labels).inc(count)
        metrics.reject(self._reasons)
        metrics.show_slide(self._partition, self._shared.config.miners, self._summaries)
        self._rejection_log.add(self._accepted, self._reasons)
        self._events, self._unsent, self._reasons, self._accepted = [], [], Counter(), 0
        self._show_clock()
        if (needed := self._checkpoints.oldest_offset) > self._deleted:
            self._deleted = needed
            await self._shared.delete_before(self._partition, needed)

    async def _pace(self) -> None:
        if self._is_first:
            await self._releases.tell(self._engine.clock)

    def _show_clock(self) -> None:
        metrics, end_s = self._shared.metrics, self._engine.end_ms / 1000
        metrics.waiting.labels(*self._partition).set(self._engine.waiting_points)
        if self._engine.end_ms > NEVER_MS:
            metrics.delay_s.labels(*self._partition).set_function(lambda: time.time() - end_s)
