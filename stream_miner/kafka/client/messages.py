"""The messages that the product writes: clock marks, events and rejections."""

import base64
import zlib
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import orjson
from aiokafka import TopicPartition

from stream_miner.kafka.client.topics import Topics
from stream_miner.kafka.runtime.clients import Record
from stream_miner.model.events import Event
from stream_miner.model.panes import Mark
from stream_miner.model.points import Points
from stream_miner.model.reasons import EXPLANATIONS, Reason
from stream_miner.model.window import format_time

MAX_VALUE_BYTES = 900_000
"""Fits the broker's default `message.max.bytes`."""
MAX_REJECTED_BYTES = 100_000
MARK_KEY = b"stream-miner/mark"
PLAIN_KEY = b"stream-miner/point"
"""A point that one of our own commands wrote, with the standard names whatever `[input]` says."""


class Message(NamedTuple):
    topic: str
    partition: int
    key: bytes | None
    value: bytes | None


def chunks(data: bytes) -> list[bytes]:
    """Each fits in a message."""
    return [data[start : start + MAX_VALUE_BYTES] for start in range(0, len(data), MAX_VALUE_BYTES)]


def encode_mark(mark: Mark) -> bytes:
    return orjson.dumps({"mark": mark.kind, "time": mark.time_ms})


def decode_mark(value: bytes | None) -> Mark | None:
    try:
        fields = orjson.loads(value or b"")
    except orjson.JSONDecodeError:
        return None
    match fields:
        case {"mark": "start" | "slide" | "end" as kind, "time": int(time_ms)} if time_ms >= 0:
            return Mark(kind, time_ms)
    return None


def event_messages(events: Iterable[Event], topics: Topics, partitions: dict[str, int]) -> Iterator[Message]:
    """Each event for the patterns topic, then each pattern's final state for the compacted one."""
    final: dict[bytes, Message] = {}
    for event in events:
        properties, key, value = event["properties"], event["id"].encode(), orjson.dumps(event)
        lane = zlib.crc32(f"{properties['miner']}/{properties['split'] or ''}".encode())
        yield Message(topics.patterns, lane % partitions[topics.patterns], key, value)
        if properties["event"] != "slide":
            state = None if properties["event"] == "ended" else value
            final[key] = Message(topics.current, lane % partitions[topics.current], key, state)
    yield from final.values()


def rejected_message(
    topic: str, source: TopicPartition, record: Record, reason: Reason, items: list[int], detail: str
) -> Message:
    """For a record, or for those `items` of its array that share a reason."""
    origin = {"topic": source.topic, "partition": source.partition, "offset": record.offset}
    return _rejection(topic, reason, detail, record.value, max(len(items), 1), {**origin, "items": items[:1000]})


def rejected_points(topic: str, points: Points, reasons: Iterable[int]) -> Iterator[Message]:
    """For points that cleaning rejected. They are past their messages, so each is written out anew."""
    for row, reason in enumerate(reasons):
        point: dict[str, Any] = {"id": points.id[row], "time": format_time(int(points.time_ms[row]))}
        point |= {"lat": float(points.lat[row]), "lon": float(points.lon[row]), "trip": points.trip[row] or None}
        attributes = {name: values[row] for name, values in points.attributes.items() if values[row]}
        yield _rejection(topic, Reason(reason), "", orjson.dumps({**attributes, **point}), 1, None)


def _rejection(topic: str, reason: Reason, detail: str, value: bytes | None, count: int, origin: Any) -> Message:
    rejection = {
        "reason": reason.name,
        "detail": detail or EXPLANATIONS[reason],
        "count": count,
        "origin": origin,
        "size": len(value or b""),
        "bytes": None if value is None else base64.b64encode(value[:MAX_REJECTED_BYTES]).decode(),
    }
    return Message(topic, 0, None, orjson.dumps(rejection))
