"""Messages to points: Kafka records, and files of such messages.

What a message gives depends on nothing but itself, its key and when it was received. A restarted worker cuts its
batches elsewhere, and must find the same points.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import IO, NamedTuple, cast, get_args

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.config import Config
from stream_miner.config.inputs import InputSettings, MessageFormat
from stream_miner.model.points import NO_POINTS, Points
from stream_miner.model.reasons import Reason
from stream_miner.read.messages.batch import WHOLE, Unpacked, unpack_json, unpack_with
from stream_miner.read.messages.captures import HEAD_BYTES, message_format_of, split_file
from stream_miner.read.messages.field_choice import Columns, FieldChooser
from stream_miner.read.messages.fields import Fields, Preset, Values
from stream_miner.read.messages.limits import MAX_MESSAGE_BYTES, Refusal
from stream_miner.read.messages.owntracks import topic_of_file
from stream_miner.read.messages.protocols import NOT_JSON, PRESETS, unpacker
from stream_miner.read.messages.values import check_values

__all__ = ["MAX_MESSAGE_BYTES", "Decoded", "MessageDecoder", "Rejection", "message_format_of", "read_message_file"]

type Keys = Sequence[bytes | None]


class Rejection(NamedTuple):
    message: int
    """Its place in the batch."""
    item: int | None
    """The point's place in the message, if that holds several."""
    reason: Reason
    detail: str = ""


class Decoded(NamedTuple):
    points: Points
    messages: Ints
    """The place in the batch of each point's message."""
    rejections: list[Rejection]
    """In the order of the batch."""


class MessageDecoder:
    """
    >>> from stream_miner.plan import load_config
    >>> decoder = MessageDecoder(load_config({"input": {"lat": "at.1", "lon": "at.0"}}))
    >>> found = decoder.decode([b"{bad", b'{"id": 7, "time": 1372665615, "at": [-8.6, 41.1]}'])
    >>> found.points.lat.tolist(), found.rejections[0].reason.name
    ([41.1], 'malformed')
    """

    def __init__(self, config: Config, settings: InputSettings | None = None) -> None:
        settings = settings or config.input
        self._timezone, self._time_format = config.timezone, settings.time_format
        self._unpack = unpacker(settings.format) if settings.format in NOT_JSON else None
        self._chooser = FieldChooser(settings, config.attributes, PRESETS, settings.format)

    def decode(
        self, messages: Sequence[bytes | None], received_ms: Ints | None = None, keys: Keys | None = None
    ) -> Decoded:
        """`received_ms` and `keys` are the records' timestamps and keys."""
        batch = unpack_with(self._unpack, messages, received_ms) if self._unpack else unpack_json(messages)
        rows, columns, refusals = self._columns(batch, keys)
        points, kept = NO_POINTS, rows
        if len(rows):
            received = None if received_ms is None else received_ms[batch.messages[rows]]
            points, invalid = check_values(columns, self._timezone, self._time_format, received)
            refusals = dict(zip(rows[list(invalid)].tolist(), invalid.values(), strict=True)) | refusals
            if refusals or np.any(rows[1:] < rows[:-1]):
                point_of = np.full(len(batch.objects), -1)
                point_of[rows] = np.arange(len(rows))
                point_of[list(refusals)] = -1
                kept = np.flatnonzero(point_of >= 0)
                points = points[point_of[kept]]
        return Decoded(points, batch.messages[kept], _rejections(batch, refusals))

    def _columns(self, batch: Unpacked, keys: Keys | None) -> tuple[Ints, Columns, dict[int, Refusal]]:
        """The objects that have a point's fields, and their values; and what was refused without a look at those."""
        parts: list[tuple[Ints, Columns]] = []
        refusals: dict[int, Refusal] = {}
        for choice, rows in self._chooser.group(batch.objects).items():
            if isinstance(choice, Refusal):
                refusals |= dict.fromkeys(rows.tolist(), choice)
                continue
            every = len(rows) == len(batch.objects)
            objects = batch.objects if every else list(map(batch.objects.__getitem__, rows.tolist()))
            fields = Fields(objects, partial(_keys_of, keys, batch.messages[rows]))
            if isinstance(choice, Preset):
                refusals |= {int(rows[row]): refusal for row, refusal in choice.refusals(fields).items()}
            parts.append((rows, self._chooser.read(choice, fields)))
        if len(parts) == 1:
            return *parts[0], refusals
        sizes = [len(rows) for rows, _ in parts]
        roles = _stack([columns.roles for _, columns in parts], sizes)
        attributes = _stack([columns.attributes for _, columns in parts], sizes)
        rows = np.concatenate([rows for rows, _ in parts]) if parts else np.empty(0, np.int64)
        return rows, Columns(roles, attributes), refusals


def _keys_of(keys: Keys | None, places: Ints) -> Keys:
    return [None] * len(places) if keys is None else [keys[place] for place in places.tolist()]


def _stack(parts: list[dict[str, Values]], sizes: list[int]) -> dict[str, Values]:
    stacked: dict[str, Values] = {name: [] for part in parts for name in part}
    for name, values in stacked.items():
        for part, size in zip(parts, sizes, strict=True):
            values += part.get(name) or [None] * size
    return stacked


def _rejections(batch: Unpacked, refusals: dict[int, Refusal]) -> list[Rejection]:
    refused = batch.refused
    if rows := list(refusals):
        refused += zip(batch.messages[rows].tolist(), batch.items[rows].tolist(), refusals.values(), strict=True)
    return [Rejection(place, None if item == WHOLE else item, *refusal) for place, item, refusal in sorted(refused)]


def read_message_file(file: IO[bytes], name: str, config: Config) -> Iterator[tuple[Decoded, Callable[[int], str]]]:
    """Batches, each with a function from a message's place in it to its place in the file, such as "line 7"."""
    head, layout = file.read(HEAD_BYTES), config.input.format
    if layout not in get_args(MessageFormat):
        layout = message_format_of(name, head) or "json"
    decoder = MessageDecoder(config, config.input.model_copy(update={"format": layout}))
    key = topic_of_file(name).encode(errors="backslashreplace")
    for messages, where in split_file(head, file, cast(MessageFormat, layout)):
        yield decoder.decode(messages, keys=[key] * len(messages)), where
