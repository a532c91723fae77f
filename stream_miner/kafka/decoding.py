"""The decode agent's work on one input partition: records in, panes and rejections out."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from aiokafka import TopicPartition

from stream_miner.config import Config
from stream_miner.inputs.messages import MessageDecoder
from stream_miner.inputs.table import FUTURE_MS
from stream_miner.kafka.clients import Record, reader
from stream_miner.kafka.fetches import Fetch
from stream_miner.kafka.messages import MARK_KEY, Message, decode_mark, encode_pane, rejected_message
from stream_miner.kafka.topics import Topics
from stream_miner.kafka.transactions import Owner
from stream_miner.tracks.panes import Mark, Pane
from stream_miner.tracks.reasons import Reason


class Decoding:
    """Every wall-clock decision is made here, and written into a pane."""

    def __init__(self, config: Config, partition: TopicPartition, owner: Owner, counts: dict[str, int]) -> None:
        self._config = config
        self._partition = partition
        self._owner = owner
        self._topics = Topics.of(config)
        self._counts = counts
        self._decoder = MessageDecoder(config)
        self._quiet_since_s = time.monotonic()
        self._idle = False

    async def restore(self) -> int:
        """The offset to read from."""
        async with reader(self._config, [self._partition], group=True) as consumer:
            committed: int | None = await consumer.committed(self._partition)
            first: int = (await consumer.beginning_offsets([self._partition]))[self._partition]
        self._quiet_since_s = time.monotonic()
        return first if committed is None else committed

    async def process(self, fetch: Fetch) -> None:
        now_s = time.monotonic()
        quiet_ms = round(1000 * (now_s - self._quiet_since_s))
        # Once idle, say so often enough for each slide of a silent feed to close about on time.
        timeout_ms = self._config.kafka.idle_timeout_ms
        patience_ms = min(timeout_ms, self._config.window.slide_ms // 2) if self._idle else timeout_ms
        if fetch.records:
            messages = await asyncio.to_thread(lambda: list(self._decode(fetch)))
        elif fetch.caught_up and quiet_ms >= patience_ms:
            messages = list(self._pane_messages(Pane(idle_ms=quiet_ms, caught_up=True)))
        else:
            return
        self._quiet_since_s, self._idle = now_s, not fetch.records
        await self._owner.commit(messages, fetch.stop)

    def _decode(self, fetch: Fetch) -> Iterator[Message]:
        """A replay's start and end marks cut the fetch. Of its other marks, only the latest matters."""
        records: list[Record] = []
        mark, done = None, 0
        for place in [place for place, record in enumerate(fetch.records) if record.key == MARK_KEY]:
            record = fetch.records[place]
            records += fetch.records[done:place]
            found, done = decode_mark(record.value), place + 1
            if found is None or found.time_ms > record.timestamp + FUTURE_MS + self._config.window.slide_ms:
                yield rejected_message(self._topics.rejected, record, Reason.malformed, [], "not a valid clock mark")
            elif found.kind == "slide":
                mark = found
            else:
                yield from self._decode_run(records, found if found.kind == "end" else mark, False)
                if found.kind == "start":
                    yield from self._pane_messages(Pane(mark=found))
                records, mark = [], None
        yield from self._decode_run(records + fetch.records[done:], mark, fetch.caught_up)

    def _decode_run(self, records: list[Record], mark: Mark | None, caught_up: bool) -> Iterator[Message]:
        received_ms = np.array([record.timestamp for record in records], np.int64)
        received_ms[received_ms < 0] = time.time() * 1000  # a producer may leave the timestamp out
        points, places, rejections = self._decoder.decode([record.value for record in records], received_ms)
        items: dict[tuple[int, Reason], list[int]] = defaultdict(list)
        for bad in rejections:
            items[bad.message, bad.reason] += [] if bad.item is None else [bad.item]
        details = {(bad.message, bad.reason): bad.detail for bad in rejections}
        for place, reason in sorted(items):
            detail = details[place, reason]
            yield rejected_message(self._topics.rejected, records[place], reason, sorted(items[place, reason]), detail)
        if len(points) or mark:
            yield from self._pane_messages(Pane(points, received_ms[places], mark, caught_up=caught_up))

    def _pane_messages(self, pane: Pane) -> Iterator[Message]:
        topic, number = self._partition
        pane = replace(pane, topic=topic, partition=number, partitions={topic: self._counts[topic]})
        for value in encode_pane(pane):
            yield Message(self._topics.panes, 0, None, value)
