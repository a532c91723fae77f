"""The decode agent's work on one input partition: records in, panes and rejections out."""

import asyncio
import logging
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from itertools import groupby

import numpy as np
from aiokafka import TopicPartition

from stream_miner.config.inputs import InputSettings
from stream_miner.inputs.messages import MessageDecoder, Rejection
from stream_miner.inputs.verdicts import FUTURE_MS
from stream_miner.kafka.claims import Claim, Shared
from stream_miner.kafka.clients import Record
from stream_miner.kafka.fetches import Fetch
from stream_miner.kafka.messages import MARK_KEY, PLAIN_KEY, Message, decode_mark, encode_pane, rejected_message
from stream_miner.kafka.pacing import Credit
from stream_miner.kafka.silence import Silence
from stream_miner.kafka.topics import all_partitions
from stream_miner.miners.interface import Json
from stream_miner.tracks.panes import Mark, Pane, source_name
from stream_miner.tracks.points import NEVER_MS, Points
from stream_miner.tracks.reasons import Reason
from stream_miner.tracks.texts import TextColumn

_ASK_CREDIT_EVERY_S = 0.1
_MAX_LINGER_S = 0.5
_LOOK_AROUND_EVERY_MS = 5000

log = logging.getLogger("stream_miner.worker")


@dataclass
class _Output:
    panes: list[Pane] = field(default_factory=list)
    rejections: list[Message] = field(default_factory=list)
    reasons: Counter[int] = field(default_factory=Counter)
    busy: list[str] = field(default_factory=list)


class Decoding:
    """Every wall-clock decision is made here, and written into a pane."""

    def __init__(self, shared: Shared, partition: TopicPartition) -> None:
        self._shared = shared
        self._config = config = shared.config
        self._partition = partition
        self._source, settings = config.input_topics[partition.topic]
        self._decoder, self._plain_decoder = MessageDecoder(config, settings), MessageDecoder(config, InputSettings())
        self._looked_around_ms = NEVER_MS

    async def restore(self, claim: Claim) -> int:
        offsets, partition = self._shared.offsets, self._partition
        first = await offsets.first(partition)
        committed = (await offsets.committed([partition])).get(partition, first)
        if committed < first:
            log.error("retention deleted %d unread messages of %s", first - committed, source_name(*partition))
        self._credit = Credit(partition, self._shared.released)
        self._silence = Silence(self._config.kafka.idle_timeout_ms, self._config.window.slide_ms, time.monotonic())
        return max(committed, first)

    async def process(self, fetch: Fetch, claim: Claim) -> None:
        output = _Output()
        if fetch.records:
            await self._wait_for_credit(claim)
            output = await asyncio.to_thread(self._decode, fetch)
        latest_ms = max((int(pane.points.time_ms.max()) for pane in output.panes if len(pane.points)), default=NEVER_MS)
        is_busy = not fetch.caught_up or any(pane.mark for pane in output.panes)
        if idle_ms := self._silence.report(latest_ms, is_busy, time.monotonic()):
            output.panes.append(Pane(idle_ms=idle_ms, caught_up=True))
        elif not fetch.records:
            return
        # The engine may take others for idle. Ask Kafka about them whenever this could move the clock far.
        if idle_ms or (latest_ms > NEVER_MS and abs(latest_ms - self._looked_around_ms) >= _LOOK_AROUND_EVERY_MS):
            self._looked_around_ms, output.busy = latest_ms, await self._busy_sources()
        await self._publish(output, fetch.stop, claim)
        if fetch.records and fetch.caught_up:  # a live feed shares transactions, which cost more than its points
            await asyncio.sleep(min(self._config.window.slide_ms / 50_000, _MAX_LINGER_S))

    async def _wait_for_credit(self, claim: Claim) -> None:
        held = self._shared.metrics.held.labels(*self._partition)
        while await self._credit.is_spent():
            held.set(1)
            await asyncio.sleep(_ASK_CREDIT_EVERY_S)
            claim.go_on()
        held.set(0)

    async def _publish(self, output: _Output, offset: int, claim: Claim) -> None:
        shared, (topic, number) = self._shared, self._partition
        origin: Json = {"topic": topic, "partition": number, "offset": offset, "partitions": shared.input_counts}
        panes = [replace(pane, busy=output.busy, **origin) for pane in output.panes]
        messages = [
            Message(shared.topics.panes, miner, None, value)
            for pane in panes
            for value in encode_pane(pane)
            for miner in range(shared.counts[shared.topics.panes])
        ]
        await claim.commit([*messages, *output.rejections], offset)
        points = sum(len(pane.points) for pane in panes)
        self._credit.spend(offset, points)
        shared.metrics.points.labels(topic).inc(points)
        shared.metrics.reject(output.reasons)

    async def _busy_sources(self) -> list[str]:
        others = [partition for partition in all_partitions(self._shared.input_counts) if partition != self._partition]
        unread = await self._shared.offsets.unread(others) if others else {}
        return [source_name(*partition) for partition, count in unread.items() if count]

    def _decode(self, fetch: Fetch) -> _Output:
        """A replay's start and end marks cut the fetch. Of its other marks, only the latest matters."""
        output, keys = _Output(), [record.key for record in fetch.records]
        records: list[Record] = []
        mark, done = None, 0
        for place in [place for place, key in enumerate(keys) if key == MARK_KEY] if MARK_KEY in keys else ():
            record = fetch.records[place]
            records += fetch.records[done:place]
            found, done = decode_mark(record.value), place + 1
            if found is None or found.time_ms > time.time() * 1000 + FUTURE_MS + self._config.window.slide_ms:
                self._reject([record], [Rejection(0, None, Reason.malformed, "not a valid clock mark")], output)
            elif found.kind == "slide":
                mark = found
            else:
                self._decode_run(records, found if found.kind == "end" else mark, False, output)
                if found.kind == "start":
                    output.panes.append(Pane(mark=found))
                records, mark = [], None
        self._decode_run(records + fetch.records[done:], mark, fetch.caught_up, output)
        return output

    def _decode_run(self, records: list[Record], mark: Mark | None, caught_up: bool, output: _Output) -> None:
        keys = [record.key for record in records]
        plain = keys.count(PLAIN_KEY)
        runs = [records] if plain in (0, len(keys)) else [list(run) for _, run in groupby(records, _is_plain)]
        panes = [pane for run in runs if run and len((pane := self._pane_of(run, output)).points)]
        if panes or mark:
            output.panes += [*panes[:-1], replace(panes[-1] if panes else Pane(), mark=mark, caught_up=caught_up)]

    def _pane_of(self, records: list[Record], output: _Output) -> Pane:
        now_ms = round(time.time() * 1000)  # a producer may leave the timestamp out
        received_ms = np.array([record.timestamp or now_ms for record in records], np.int64)
        decoder = self._plain_decoder if _is_plain(records[0]) else self._decoder
        values, keys = [record.value for record in records], [record.key for record in records]
        points, places, rejections = decoder.decode(values, received_ms, keys)
        self._reject(records, rejections, output)
        return Pane(self._with_source(points), received_ms[places])

    def _with_source(self, points: Points) -> Points:
        if self._source and "source" in self._config.attributes:
            source = TextColumn(np.zeros(len(points), np.int32), [self._source])
            points = replace(points, attributes={**points.attributes, "source": source})
        if len(self._config.sources) > 1:
            points = replace(points, id=TextColumn(points.id.codes, f"{self._source}/" + points.id.values))
        return points

    def _reject(self, records: list[Record], rejections: list[Rejection], output: _Output) -> None:
        output.reasons.update(bad.reason for bad in rejections)
        items: dict[tuple[int, Reason], list[int]] = defaultdict(list)
        for bad in rejections:
            if bad.reason != Reason.not_a_point:  # a normal part of its feed, and often most of it
                items[bad.message, bad.reason] += [] if bad.item is None else [bad.item]
        details = {(bad.message, bad.reason): bad.detail for bad in rejections}
        for place, reason in sorted(items):
            found = records[place], reason, sorted(items[place, reason]), details[place, reason]
            output.rejections.append(rejected_message(self._shared.topics.rejected, self._partition, *found))


def _is_plain(record: Record) -> bool:
    return bool(record.key == PLAIN_KEY)
