"""From one input partition's records to panes and rejections."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from operator import attrgetter

import numpy as np
from aiokafka import TopicPartition

from stream_miner.arrays import Ints
from stream_miner.config import Config
from stream_miner.config.inputs import InputSettings
from stream_miner.kafka.client.messages import MARK_KEY, PLAIN_KEY, Message, decode_mark, rejected_message
from stream_miner.kafka.client.topics import Topics
from stream_miner.kafka.runtime.clients import Record
from stream_miner.model.panes import Mark, Pane
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.model.texts import TextColumn
from stream_miner.read.messages.decoder import MessageDecoder, Rejection
from stream_miner.read.verdicts import FUTURE_MS

_STEP_RECORDS = 700
"""So few that their objects stay in the processor's cache."""

_KEY, _VALUE, _TIMESTAMP = map(attrgetter, ("key", "value", "timestamp"))


@dataclass
class Output:
    panes: list[Pane] = field(default_factory=list)
    rejections: list[Message] = field(default_factory=list)
    reasons: Counter[int] = field(default_factory=Counter)


class RecordReader:
    def __init__(self, config: Config, partition: TopicPartition) -> None:
        self._config = config
        self._partition = partition
        self._source, settings = config.input_topics[partition.topic]
        self._decoders = {False: MessageDecoder(config, settings), True: MessageDecoder(config, InputSettings())}

    def read(self, records: Iterator[Record], caught_up: bool, read_ms: int) -> Output:
        """A replay's start and end marks cut the records into panes. Of its other marks, only the latest matters."""
        self._output = Output()
        self._read_ms = read_ms
        self._mark: Mark | None = None
        self._parts: list[tuple[Points, Ints]] = []
        while step := list(islice(records, _STEP_RECORDS)):
            keys = list(map(_KEY, step))
            if MARK_KEY in keys:
                self._read_marked(step)
            else:
                self._decode(step, keys)
        self._close_pane(caught_up)
        return self._output

    def _read_marked(self, step: list[Record]) -> None:
        unread: list[Record] = []
        for record in step:
            if record.key != MARK_KEY:
                unread.append(record)
            elif (mark := self._mark_of(record)) and mark.kind == "slide":
                self._mark = mark
            elif mark:
                self._decode(unread, list(map(_KEY, unread)))
                unread, self._mark = [], mark if mark.kind == "end" else self._mark
                self._close_pane(False)
                if mark.kind == "start":
                    self._output.panes.append(Pane(mark=mark))
        self._decode(unread, list(map(_KEY, unread)))

    def _mark_of(self, record: Record) -> Mark | None:
        mark = decode_mark(record.value)
        if mark and mark.time_ms <= self._read_ms + FUTURE_MS + self._config.window.slide_ms:
            return mark
        self._reject([record], [Rejection(0, None, Reason.malformed, "not a valid clock mark")])
        return None

    def _decode(self, records: list[Record], keys: list[bytes | None]) -> None:
        if 0 < keys.count(PLAIN_KEY) < len(keys):
            for _, run in groupby(records, lambda record: record.key == PLAIN_KEY):
                self._decode(alike := list(run), list(map(_KEY, alike)))
        elif records:
            timestamps = list(map(_TIMESTAMP, records))
            if None in timestamps:  # a producer may leave it out
                timestamps = [timestamp or self._read_ms for timestamp in timestamps]
            # A producer stamps a record with its own clock, which may be fast.
            received_ms = np.minimum(np.fromiter(timestamps, np.int64, len(records)), self._read_ms)
            decoder = self._decoders[keys[0] == PLAIN_KEY]
            points, places, rejections = decoder.decode(list(map(_VALUE, records)), received_ms, keys)
            self._reject(records, rejections)
            if len(points):
                self._parts.append((points, received_ms[places]))

    def _close_pane(self, caught_up: bool) -> None:
        if self._parts or self._mark:
            points = self._with_source(Points.join([points for points, _ in self._parts]))
            received_ms = np.concatenate([np.empty(0, np.int64), *(times_ms for _, times_ms in self._parts)])
            self._output.panes.append(Pane(points, self._in_order(received_ms), self._mark, caught_up=caught_up))
        self._parts, self._mark = [], None

    def _in_order(self, received_ms: Ints) -> Ints:
        """In a backlog the wall clock is too late to show a fast stamp, but no record came after the ones behind it.

        On a live feed this would let one producer with a slow clock hold back all the others.
        """
        if not len(received_ms) or np.median(received_ms) > self._read_ms - self._config.kafka.idle_timeout_ms:
            return received_ms
        return np.minimum.accumulate(received_ms[::-1])[::-1].copy()

    def _with_source(self, points: Points) -> Points:
        if self._source and "source" in self._config.attributes:
            source = TextColumn(np.zeros(len(points), np.int32), [self._source])
            points = replace(points, attributes={**points.attributes, "source": source})
        if len(self._config.sources) > 1:
            points = replace(points, id=TextColumn(points.id.codes, f"{self._source}/" + points.id.values))
        return points

    def _reject(self, records: list[Record], rejections: list[Rejection]) -> None:
        self._output.reasons.update(bad.reason for bad in rejections)
        items: dict[tuple[int, Reason], list[int]] = defaultdict(list)
        for bad in rejections:
            if bad.reason != Reason.not_a_point:  # a normal part of its feed, and often most of it
                items[bad.message, bad.reason] += [] if bad.item is None else [bad.item]
        table = f"`sources.{self._source}." if self._source else "`input."
        details = {(bad.message, bad.reason): bad.detail.replace("`input.", table) for bad in rejections}
        for place, reason in sorted(items):
            found = records[place], reason, sorted(items[place, reason]), details[place, reason]
            self._output.rejections.append(rejected_message(Topics.of(self._config).rejected, self._partition, *found))
