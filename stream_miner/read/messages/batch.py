"""From the bytes of a batch to one object for each point.

Each message is parsed alone, so a bad one can neither spoil nor merge with its neighbours. Python code runs only for
the messages that are not one JSON object.
"""

from collections.abc import Callable, Sequence
from itertools import compress, count, repeat
from operator import countOf, is_not
from typing import Any, NamedTuple

import numpy as np
import orjson

from stream_miner.arrays import Ints
from stream_miner.read.messages import limits
from stream_miner.read.messages.limits import Refusal

type Json = dict[str, Any]
type Unpack = Callable[[bytes, int | None], Json | Refusal | list[Json | Refusal]]
"""Reads a message that is not JSON, given when it was received."""

WHOLE = -1
"""The item of a message that is not an array."""


class Unpacked(NamedTuple):
    objects: list[Json]
    messages: Ints
    """The place in the batch of each object's message."""
    items: Ints
    """Each object's place in its message."""
    refused: list[tuple[int, int, Refusal]]


def unpack_json(messages: Sequence[bytes | None]) -> Unpacked:
    oversized: dict[int, Refusal] = {}
    if max(set(map(len, filter(None, messages))), default=0) > limits.MAX_VALUES:
        oversized = {place: why for place, message in enumerate(messages) if (why := past_limits(message or b""))}
        messages = [None if place in oversized else message for place, message in enumerate(messages)]
    values: list[Any] = []
    unread = iter(messages)
    while len(values) < len(messages):
        try:
            # `extend` keeps what it has taken when an error stops it, so a clean run stays in C.
            values.extend(map(orjson.loads, unread))  # type: ignore[arg-type]
        except orjson.JSONDecodeError:
            values.append(oversized.get(len(values)))
    return _flatten(values)


def unpack_with(unpack: Unpack, messages: Sequence[bytes | None], received_ms: Ints | None) -> Unpacked:
    """A plain JSON point is understood too, because `feed` writes those whatever the format."""

    def read(message: bytes, at_ms: int | None) -> Any:
        if len(message) > limits.MAX_MESSAGE_BYTES:
            return limits.TOO_MANY_BYTES
        if not message.startswith(b"{"):
            return unpack(message, at_ms)
        try:
            return past_limits(message) or orjson.loads(message)
        except orjson.JSONDecodeError:
            return None

    times_ms = [None] * len(messages) if received_ms is None else received_ms.tolist()
    return _flatten([message and read(message, at_ms) for message, at_ms in zip(messages, times_ms, strict=True)])


def others(values: list[Any], kind: type) -> list[int]:
    """The places of the values of any other type.

    >>> others([1.5, None, 2.5, "3"], float)
    [1, 3]
    """
    if countOf(map(type, values), kind) == len(values):
        return []
    return list(compress(count(), map(is_not, map(type, values), repeat(kind))))


def past_limits(message: bytes) -> Refusal | None:
    if len(message) > limits.MAX_MESSAGE_BYTES:
        return limits.TOO_MANY_BYTES
    if len(message) > limits.MAX_VALUES and sum(map(message.count, b",[{")) > limits.MAX_VALUES:
        return limits.TOO_MANY_VALUES
    return None


def _flatten(values: list[Any]) -> Unpacked:
    odd = others(values, dict)
    if not odd:
        return Unpacked(values, np.arange(len(values)), np.full(len(values), WHOLE), [])
    objects: list[Json] = []
    refused: list[tuple[int, int, Refusal]] = []
    arrays: list[tuple[int, Ints]] = []
    counts, done = np.ones(len(values), np.int64), 0
    counts[odd] = 0
    for place in odd:
        objects += values[done:place]
        value, done = values[place], place + 1
        if type(value) is not list or not value:
            refused.append((place, WHOLE, _refusal(value)))
        elif len(value) > limits.MAX_POINTS:
            refused.append((place, WHOLE, limits.TOO_MANY_POINTS))
        else:
            kept = np.arange(len(value))
            if bad := others(value, dict):
                refused += [(place, item, _refusal(value[item])) for item in bad]
                kept = np.delete(kept, bad)
                value = [value[item] for item in kept.tolist()]
            arrays.append((len(objects), kept))
            objects += value
            counts[place] = len(value)
    objects += values[done:]
    items = np.full(len(objects), WHOLE)
    for start, kept in arrays:
        items[start : start + len(kept)] = kept
    return Unpacked(objects, np.repeat(np.arange(len(values)), counts), items, refused)


def _refusal(value: Any) -> Refusal:
    return value if isinstance(value, Refusal) else limits.MALFORMED
