"""The decode stage on one input partition: when to read it, what to say of its time, and publishing."""

import asyncio
import logging
import time
from dataclasses import replace

import numpy as np
from aiokafka import TopicPartition

from stream_miner.kafka.client.connections import patiently
from stream_miner.kafka.client.messages import Message
from stream_miner.kafka.client.topics import all_partitions
from stream_miner.kafka.runtime.fetches import Fetch
from stream_miner.kafka.stages.alarms import RejectionLog
from stream_miner.kafka.stages.back_pressure import Credit
from stream_miner.kafka.stages.claim import Claim, Shared, Stage
from stream_miner.kafka.stages.record_reader import Output, RecordReader
from stream_miner.kafka.stages.silence import Silence
from stream_miner.kafka.state.records import encode_pane
from stream_miner.model.panes import Pane, source_name
from stream_miner.model.patterns import Json
from stream_miner.model.points import NEVER_MS
from stream_miner.track.losses import by_name

_ASK_CREDIT_EVERY_S = 0.1
_MAX_LINGER_S = 0.5
_SIGN_AT_MOST_EVERY_MS = 500
_LOOK_AROUND_EVERY_MS = 5000

log = logging.getLogger("stream_miner.worker")


class DecodeStage(Stage):
    """Every wall-clock decision is made here, and written into a pane."""

    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        super().__init__(shared, partition)
        self._config = config = shared.config
        self._reader = RecordReader(config, partition)
        self._looked_around_ms = NEVER_MS
        self._published_ms = round(1000 * time.time())
        self._rejection_log = RejectionLog(source_name(*partition))
        shared.metrics.lost.labels(partition.topic)  # a series that starts at 1 has no rate

    async def restore(self, claim: Claim) -> int:
        offsets, partition = self._shared.offsets, self._partition
        first = await offsets.first(partition)
        self._credit = Credit(partition, self._shared.released)
        self._silence = Silence(self._config.kafka.idle_timeout_ms, self._config.window.slide_ms, time.monotonic())
        return (await offsets.committed([partition])).get(partition, first)

    async def process(self, fetch: Fetch, claim: Claim) -> None:
        lost = await self._lost(fetch, claim)
        output = Output()
        if fetch.batches:
            await self._wait_for_credit(claim)
            await claim.give_way()
            output = await claim.compute(self._reader.read, fetch.records(), fetch.caught_up, fetch.read_ms)
        latest_ms = max(map(_latest_ms, output.panes), default=NEVER_MS)
        is_busy = not fetch.caught_up or any(pane.mark for pane in output.panes)
        if idle_ms := self._silence.report(latest_ms, is_busy, time.monotonic()):
            output.panes.append(Pane(idle_ms=idle_ms, caught_up=True))
        if not output.panes:
            if not (fetch.batches or lost or self._owes_a_sign(fetch)):
                return
            output.panes.append(Pane(caught_up=fetch.caught_up))
        output.panes[-1] = replace(output.panes[-1], rejected=by_name(output.reasons), lost=lost)
        busy: list[str] = []
        # The track stage may take others for idle. Ask Kafka about them whenever this could move the clock far.
        if idle_ms or (latest_ms > NEVER_MS and abs(latest_ms - self._looked_around_ms) >= _LOOK_AROUND_EVERY_MS):
            self._looked_around_ms, busy = latest_ms, await self._busy_sources()
        await self._publish(output, busy, fetch, claim)
        if fetch.batches and fetch.caught_up:  # a live feed shares transactions, which cost more than its points
            await asyncio.sleep(min(self._config.window.slide_ms / 50_000, _MAX_LINGER_S))

    async def _lost(self, fetch: Fetch, claim: Claim) -> int:
        """How many messages retention deleted before they were read. The consumer passes over them without a word."""
        if not (gaps := list(fetch.gaps())):
            return 0
        first = await patiently(lambda: self._shared.offsets.first(self._partition), claim.go_on)
        return sum(len(range(gap.start, min(gap.stop, first))) for gap in gaps)

    def _owes_a_sign(self, fetch: Fetch) -> bool:
        """Until it is idle, a quiet partition holds up the others unless it says that it has been fully read."""
        every_ms = max(self._config.window.lateness_ms // 2, _SIGN_AT_MOST_EVERY_MS)
        return fetch.caught_up and not self._silence.is_idle and fetch.read_ms >= self._published_ms + every_ms

    async def _wait_for_credit(self, claim: Claim) -> None:
        held = self._shared.metrics.held.labels(*self._partition)
        while await self._credit.is_spent():
            held.set(1)
            await asyncio.sleep(_ASK_CREDIT_EVERY_S)
            claim.go_on()
        held.set(0)

    async def _publish(self, output: Output, busy: list[str], fetch: Fetch, claim: Claim) -> None:
        shared, (topic, number) = self._shared, self._partition
        offset, self._published_ms = fetch.stop, fetch.read_ms
        origin: Json = {"topic": topic, "partition": number, "offset": offset, "partitions": shared.input_counts}
        panes = [replace(pane, busy=busy, read_ms=fetch.read_ms, **origin) for pane in output.panes]
        messages = [Message(shared.topics.panes, 0, None, value) for pane in panes for value in encode_pane(pane)]
        await claim.commit([*messages, *output.rejections], offset)
        points = sum(len(pane.points) for pane in panes)
        self._credit.spend(offset, points)
        shared.metrics.points.labels(topic).inc(points)
        shared.metrics.reject(output.reasons)
        self._rejection_log.add(points, output.reasons)
        if lost := panes[-1].lost:
            shared.metrics.lost.labels(topic).inc(lost)
            log.error("retention deleted %d unread messages of %s", lost, source_name(topic, number))

    async def _busy_sources(self) -> list[str]:
        others = [partition for partition in all_partitions(self._shared.input_counts) if partition != self._partition]
        unread = await self._shared.offsets.unread(others) if others else {}
        return [source_name(*partition) for partition, count in unread.items() if count]


def _latest_ms(pane: Pane) -> int:
    if pane.received_ms is None:
        return NEVER_MS
    return int(np.minimum(pane.points.time_ms, pane.received_ms).max(initial=NEVER_MS))
