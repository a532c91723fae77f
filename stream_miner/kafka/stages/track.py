"""The track stage: from the panes topic to closed slides, rejections, and jobs for the lanes."""

import logging
import time
from collections import Counter, deque
from collections.abc import Iterable

from aiokafka import TopicPartition

from stream_miner.engine.jobs import Dispatcher
from stream_miner.kafka.client.connections import patiently, read_until, reader
from stream_miner.kafka.client.messages import Message, rejected_points
from stream_miner.kafka.client.offsets import written_ends
from stream_miner.kafka.client.topics import all_partitions
from stream_miner.kafka.runtime.clients import Record
from stream_miner.kafka.runtime.fetches import Fetch
from stream_miner.kafka.stages.alarms import ClockWatch, RejectionLog
from stream_miner.kafka.stages.back_pressure import CREDIT_POINTS, Releases
from stream_miner.kafka.stages.claim import Claim, Shared
from stream_miner.kafka.stages.stateful import COMMIT_AFTER_S, StatefulStage
from stream_miner.kafka.state.checkpoints import Checkpoint, Position
from stream_miner.kafka.state.records import (
    decode_fixes,
    decode_job,
    decode_pane,
    job_messages,
    slide_messages,
    track_memory,
)
from stream_miner.kafka.state.slides import SlideReader
from stream_miner.model.panes import Pane
from stream_miner.model.points import NEVER_MS
from stream_miner.model.slides import Slide
from stream_miner.model.window import format_time
from stream_miner.track.tracker import Tracker, TrackRules

_LONG_SILENCE_MS = 300_000
"""Longer than the interval of a feed that is polled."""

log = logging.getLogger("stream_miner.worker")


class TrackStage(StatefulStage):
    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        super().__init__(shared, partition)
        self._slides = TopicPartition(shared.topics.slides, 0)
        self._rejection_log = RejectionLog("cleaning")
        self._silence_ms = 0
        self._is_silent = False
        patience_ms = shared.config.worker.stall_timeout_ms + shared.config.kafka.idle_timeout_ms
        self._watch = ClockWatch(patience_ms / 1000)

    async def restore(self, claim: Claim) -> int:
        offset = await super().restore(claim)
        self._dispatcher.partitions = self._lane_partitions
        decoded = await self._shared.offsets.committed(all_partitions(self._shared.input_counts))
        self._releases = Releases(self._shared.released, decoded)
        await self._find_end_of_slides()
        return offset

    async def process(self, fetch: Fetch, claim: Claim) -> None:
        """Nothing is committed until a slide closes: until then, the panes topic is the state."""
        panes = deque((record.offset, decode_pane(record)) for record in fetch.records())
        has_points = any(len(pane.points) for _, pane in panes)
        has_marks = any(pane.mark for _, pane in panes)
        while panes or self._may_close:
            if messages := await claim.compute(self._track_some, panes):
                await claim.commit(messages, self._offset)
                await self._committed(claim)
            await self._releases.tell(self._tracker.clock)
            claim.go_on()
        await self._releases.tell(self._tracker.clock)
        self._shared.metrics.waiting.labels(*self._partition).set(self._tracker.waiting_points)
        self._watch_clock(has_points, has_marks)

    def problem(self) -> str | None:
        if not self._watch.is_stuck(time.monotonic()):
            return None
        clock = format_time(max(self._tracker.clock.watermark_ms, 0))
        return f"the event clock is stuck at {clock} while points wait; check their times"

    @property
    def _lane_partitions(self) -> int:
        return self._shared.counts[self._shared.topics.lanes]

    async def _rebuild(self, checkpoint: Checkpoint | None, claim: Claim) -> None:
        config = self._shared.config
        rules = TrackRules.of(config)
        self._unsent: list[Message] = []
        self._reasons: Counter[int] = Counter()
        self._accepted = 0
        self._may_close = True
        self._dispatcher = Dispatcher(
            config, self._lane_partitions, checkpoint.memory["dispatcher"] if checkpoint else None
        )
        self._last_slide_ms: int = checkpoint.memory["last_slide_ms"] if checkpoint else NEVER_MS
        if checkpoint is None:
            self._tracker = Tracker(rules)
            return
        # The published slides are closed again under the settings of their time, so that no verdict changes.
        self._tracker = Tracker.restored(checkpoint.snapshot)
        slide_count = checkpoint.memory["slide_count"]
        await claim.compute(self._tracker.catch_up, slide_count)
        async for records in self._records_since_snapshot(checkpoint, claim):
            await claim.compute(self._catch_up, records, slide_count)
        if self._tracker.rules.stored() != rules.stored():
            self._tracker = Tracker.restored(self._tracker.snapshot(), rules)
            self._unsent += self._checkpoints.clear()
        if self._dispatcher.new_miners and self._last_slide_ms > NEVER_MS:
            await self._refill_new_miners(claim)

    def _catch_up(self, records: Iterable[Record], slide_count: int) -> None:
        for record in records:
            self._tracker.take(decode_pane(record))
            self._tracker.catch_up(slide_count)

    async def _refill_new_miners(self, claim: Claim) -> None:
        """Have their lanes go through the window's slides, so that they start with a full window."""
        config, lanes = self._shared.config, self._shared.topics.lanes
        offset = await self._shared.offsets.first(self._slides)
        self._unsent += job_messages(lanes, self._dispatcher.empty(self._last_slide_ms), offset)
        async with reader(config, [self._slides]) as consumer:
            stored = SlideReader(consumer, self._slides, claim.go_on).read_all(offset, self._last_slide_ms)
            async for end_ms, data in stored:
                if end_ms > self._last_slide_ms - config.longest_window_ms:
                    slide = Slide(end_ms, await claim.compute(decode_fixes, data))
                    self._unsent += job_messages(lanes, self._dispatcher.refill(slide), offset)

    def _track_some(self, panes: deque[tuple[int, Pane]]) -> list[Message]:
        """The messages of one transaction, or none if no slide closed."""
        tracker = self._tracker
        deadline_s = time.monotonic() + COMMIT_AFTER_S
        slide_count = tracker.slide_count
        while time.monotonic() < deadline_s:
            self._unsent += self._checkpoints.snapshot_if_due(Position(self._offset, tracker.end_ms), tracker.snapshot)
            if slide := tracker.next_slide():
                self._publish(slide)
            elif panes:
                self._take(*panes.popleft())
            else:
                self._may_close = False
                break
        if tracker.slide_count == slide_count:
            return []
        memory = track_memory(tracker, self._dispatcher, self._last_slide_ms)
        return [*self._unsent, *self._checkpoints.head(Position(self._offset, tracker.end_ms), memory, tracker.end_ms)]

    def _take(self, offset: int, pane: Pane) -> None:
        self._tracker.take(pane)
        self._offset = offset + 1
        self._may_close = True
        self._releases.note(pane, self._tracker.clock)

    def _publish(self, slide: Slide) -> None:
        topics = self._shared.topics
        self._unsent += slide_messages(topics.slides, slide)
        self._unsent += job_messages(topics.lanes, self._dispatcher.jobs(slide), self._slides_offset)
        self._unsent += rejected_points(topics.rejected, slide.rejected, slide.reasons.tolist())
        self._reasons.update(slide.reasons.tolist())
        self._accepted += slide.accepted
        if not slide.is_repeat:
            self._last_slide_ms = slide.end_ms

    async def _committed(self, claim: Claim) -> None:
        self._shared.metrics.reject(self._reasons)
        self._rejection_log.add(self._accepted, self._reasons)
        self._unsent = []
        self._reasons = Counter()
        self._accepted = 0
        await self._find_end_of_slides()
        if self._checkpoints.oldest_offset > self._oldest_offset:
            # The panes since the snapshot before are kept too: a map that opens finds the vehicles in them.
            await self._shared.delete_before(self._partition, self._oldest_offset)
            self._oldest_offset = self._checkpoints.oldest_offset
            needed = await patiently(self._oldest_needed_slide, claim.go_on)
            await self._shared.delete_before(self._slides, needed)

    async def _find_end_of_slides(self) -> None:
        self._slides_offset = (await self._shared.offsets.ends([self._slides]))[self._slides]

    async def _oldest_needed_slide(self) -> int:
        """Its offset. Each partition deletes the jobs that its restart would not need, so the rest tell."""
        partitions = [TopicPartition(self._shared.topics.lanes, number) for number in self._dispatcher.used_partitions]
        ends = await written_ends(self._shared.config, partitions)
        async with reader(self._shared.config, partitions) as consumer:
            offsets = [decode_job(record)[1] async for records in read_until(consumer, ends) for record in records]
        return min(offsets, default=0)

    def _watch_clock(self, has_points: bool, has_marks: bool) -> None:
        tracker = self._tracker
        is_excused = has_marks or tracker.silence_ms > self._silence_ms
        self._silence_ms = tracker.silence_ms
        has_input = has_points or (tracker.clock.mode != "replayed" and tracker.waiting_points > CREDIT_POINTS)
        self._watch.note(tracker.clock.watermark_ms, has_input=has_input, is_excused=is_excused, now_s=time.monotonic())
        is_long = tracker.end_ms > NEVER_MS and tracker.silence_ms >= _LONG_SILENCE_MS
        if is_long and not self._is_silent:
            log.warning("the whole feed has been silent for %d s; see `window.outage`", tracker.silence_ms // 1000)
        elif self._is_silent and not is_long:
            log.info("the feed is back")
        self._is_silent = is_long
