"""`replay --to-kafka`: a log's points, one a message, with the clock marks that make mining repeatable."""

import asyncio
import time
from collections.abc import Callable, Iterator
from datetime import datetime

import numpy as np
import orjson
from aiokafka import AIOKafkaProducer

from stream_miner.config import Config
from stream_miner.engine.logs import OrderedLog, slides_between
from stream_miner.errors import InputError
from stream_miner.kafka.client.connections import connected, read_until, tail_reader
from stream_miner.kafka.client.messages import MARK_KEY, PLAIN_KEY, Message, decode_mark, encode_mark
from stream_miner.kafka.client.topics import Topics, all_partitions, partition_counts
from stream_miner.kafka.client.transactions import PUBLISHER_OPTIONS, Batches
from stream_miner.model.panes import Mark
from stream_miner.model.points import NEVER_MS, Points
from stream_miner.model.window import format_time, slide_end_ms
from stream_miner.read.verdicts import FUTURE_MS
from stream_miner.track.clock import MARKS_STOPPED_MS
from stream_miner.write.logs import text_table

_TAIL_RECORDS = 50
_POINTS_A_STEP = 50_000
_TICK_S = 0.1
_MARK_EVERY_S = MARKS_STOPPED_MS / 5000
"""The last mark is repeated, to show that the replay is still running."""


async def publish_log(log: OrderedLog, config: Config, speed: float | None, progress: Callable[[int], None]) -> None:
    """`speed` is how many times faster than the log's own clock; None is flat out."""
    topics, slide_ms = Topics.of(config), config.window.slide_ms
    if list(config.input_topics) != [topics.points]:
        raise InputError(f"a replay drives the clock, so {topics.points} must be the only input; remove [sources]")
    span, counts = (
        slides_between(log.first_ms, log.last_ms, slide_ms),
        await partition_counts(config, topics.points, topics.patterns),
    )
    await _check_clock(config, counts, span.start_ms, log.last_ms)

    def marks(mark: Mark) -> Iterator[Message]:
        return (Message(topics.points, number, MARK_KEY, encode_mark(mark)) for number in range(counts[topics.points]))

    async with connected(AIOKafkaProducer, config, **PUBLISHER_OPTIONS) as producer:
        batches, sent, marked_ms, last_ms = Batches(producer), 0, span.start_ms, log.first_ms
        await batches.add(marks(Mark("start", marked_ms)))
        repeated_s = time.monotonic()
        try:
            for step, now_ms in _steps(log, config, speed):
                messages, done = point_messages(step, topics.points, counts[topics.points]), 0
                last_ms = int(step.time_ms[-1]) if len(step) else last_ms
                for end_ms in _slide_ends(step, marked_ms, min(now_ms, span.end_ms - 1), slide_ms):
                    due = int(np.searchsorted(step.time_ms, end_ms))
                    await batches.add([*messages[done:due], *marks(Mark("slide", end_ms))])
                    done, marked_ms = due, end_ms
                await batches.add(messages[done:])
                if time.monotonic() > repeated_s + _MARK_EVERY_S:
                    await batches.add(marks(Mark("slide", marked_ms)))
                    repeated_s = time.monotonic()
                await batches.flush()
                progress(sent := sent + len(step))
                await asyncio.sleep(_TICK_S if speed and len(step) < _POINTS_A_STEP else 0)
        finally:  # also after Ctrl-C, so that the last slide closes
            await batches.add(marks(Mark("end", slide_end_ms(max(last_ms, marked_ms), slide_ms))))
            await batches.flush()


def _steps(log: OrderedLog, config: Config, speed: float | None) -> Iterator[tuple[Points, int]]:
    """The points that are due, and a time before which there are no others."""
    now_ms, then_s, last_ms = float(log.first_ms), time.monotonic(), log.first_ms
    for points in log.batches():
        times_ms, start = points.time_ms, 0
        while start < len(times_ms):
            stop = min(start + _POINTS_A_STEP, len(times_ms))
            if speed:
                if now_ms > last_ms + config.longest_window_ms + config.window.slide_ms:
                    now_ms = max(now_ms, float(times_ms[start]))  # nobody wants to watch an empty window
                now_s = time.monotonic()
                now_ms, then_s = now_ms + 1000 * speed * (now_s - then_s), now_s
                stop = min(stop, int(np.searchsorted(times_ms, now_ms, "right")))
            next_ms = int(times_ms[min(stop, len(times_ms) - 1)])
            yield points[start:stop], min(next_ms, int(now_ms)) if speed else next_ms
            start, last_ms = stop, int(times_ms[stop - 1]) if stop else last_ms


def _slide_ends(step: Points, after_ms: int, until_ms: int, slide_ms: int) -> list[int]:
    """The end of each slide that has points, and the last one. A mark stands for the empty slides before it."""
    ends = {*slide_end_ms(step.time_ms, slide_ms).tolist(), until_ms // slide_ms * slide_ms}
    return sorted(end_ms for end_ms in ends if after_ms < end_ms <= until_ms)


def point_messages(points: Points, topic: str, partitions: int, key: bytes | None = PLAIN_KEY) -> list[Message]:
    """One a point, with each object's in one partition."""
    values = text_table(points).write_ndjson().encode().splitlines()
    numbers = (points.id.keys % partitions).tolist()
    return [Message(topic, number, key, value) for number, value in zip(numbers, values, strict=True)]


async def _check_clock(config: Config, counts: dict[str, int], start_ms: int, last_ms: int) -> None:
    if last_ms > time.time() * 1000 + FUTURE_MS:
        raise InputError(f"the log runs to {format_time(last_ms)}, which is in the future; check `timezone`")
    clock_ms, partitions = NEVER_MS, all_partitions(counts)
    async with tail_reader(config, partitions, _TAIL_RECORDS) as consumer:
        async for records in read_until(consumer, await consumer.end_offsets(partitions)):
            for record in records:
                if record.topic == Topics.of(config).patterns:
                    closed = datetime.fromisoformat(orjson.loads(record.value)["properties"]["window_end"])
                    clock_ms = max(clock_ms, round(1000 * closed.timestamp()))
                elif record.key == MARK_KEY and (mark := decode_mark(record.value)):
                    clock_ms = max(clock_ms, mark.time_ms)
    if clock_ms > start_ms:
        raise InputError(
            f"the clock of {config.name!r} is already at {format_time(clock_ms)}, and the log starts at "
            f"{format_time(start_ms)}; set a new `name` and run `stream-miner topics create`"
        )
