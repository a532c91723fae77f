"""JSON messages, each one point or an array of them: Kafka records and the lines of an NDJSON file."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl

from stream_miner.config import Config
from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError
from stream_miner.inputs.names import Names, find, resolve
from stream_miner.inputs.table import check_table
from stream_miner.kernels import Ints
from stream_miner.tracks.points import NO_POINTS, Points
from stream_miner.tracks.reasons import Reason

MAX_MESSAGE_BYTES = 16 << 20
_MAX_LAYOUTS = 1000
_NONE = type(None)


class Rejection(NamedTuple):
    message: int
    """Its place in the batch."""
    item: int | None
    """The point's place in the message, if that is an array."""
    reason: Reason
    detail: str = ""


class Decoded(NamedTuple):
    points: Points
    messages: Ints
    """The place in the batch of each point's message."""
    rejections: list[Rejection]


class MessageDecoder:
    """Each message is parsed alone, so a bad one can neither spoil nor merge with its neighbours."""

    def __init__(self, config: Config, settings: InputSettings | None = None) -> None:
        self._config = config
        self._settings = settings or config.input
        self._layouts: dict[tuple[str, ...], tuple[Names, tuple[str, ...]] | str] = {}

    def decode(
        self,
        messages: Sequence[bytes | str | None],
        received_ms: Ints | None = None,
        keys: Sequence[bytes | None] | None = None,
    ) -> Decoded:
        rejections: list[Rejection] = []
        objects, places, items = _parse(messages, rejections)
        parts, origins = [], []
        for layout, rows in self._by_layout(objects).items():
            if isinstance(layout, str):
                rejections += [Rejection(int(places[row]), items[row], Reason.malformed, layout) for row in rows]
                continue
            names, others = layout
            chosen = objects if len(rows) == len(objects) else [objects[row] for row in rows]
            table = pl.DataFrame({name: _column(chosen, name) for name in {*names, *others} if name})
            received = None if received_ms is None else received_ms[places[rows]]
            points, reasons = check_table(table, names, self._config, received)
            for bad in np.flatnonzero(reasons):
                rejections.append(Rejection(int(places[rows[bad]]), items[rows[bad]], Reason(reasons[bad])))
            parts.append(points)
            origins.append(rows[reasons == 0])
        if len(parts) <= 1:
            return Decoded(parts[0] if parts else NO_POINTS, places[origins[0] if parts else []], rejections)
        rows = np.concatenate(origins)
        order = np.argsort(rows)
        return Decoded(Points.join(parts)[order], places[rows[order]], rejections)

    def _by_layout(self, objects: list[dict[str, Any]]) -> dict[tuple[Names, tuple[str, ...]] | str, Ints]:
        """Group by the fields to read. That depends on each message alone, never on its batch."""
        keys = list(map(tuple, objects))
        layouts = {fields: self._layout(fields) for fields in set(keys)}
        codes = {layout: code for code, layout in enumerate(set(layouts.values()))}
        if len(codes) == 1:
            return dict.fromkeys(codes, np.arange(len(objects)))
        code_of = {fields: codes[layout] for fields, layout in layouts.items()}
        coded = np.fromiter(map(code_of.__getitem__, keys), np.int64, len(keys))
        return {layout: np.flatnonzero(coded == code) for layout, code in codes.items()}

    def _layout(self, fields: tuple[str, ...]) -> tuple[Names, tuple[str, ...]] | str:
        if fields not in self._layouts:
            if len(self._layouts) >= _MAX_LAYOUTS:
                self._layouts.clear()
            settings = self._settings
            if settings.trip and not find(fields, settings.trip):  # a message may leave its trip out
                settings = settings.model_copy(update={"trip": None})
            others = tuple(
                found for name in ("valid", "device_time", *self._config.attributes) if (found := find(fields, name))
            )
            try:
                self._layouts[fields] = resolve(fields, settings), others
            except InputError as error:
                self._layouts[fields] = str(error).replace("column", "field").replace("; set", "; add it, or set")
        return self._layouts[fields]


def _parse(
    messages: Sequence[bytes | str | None], rejections: list[Rejection]
) -> tuple[list[dict[str, Any]], Ints, Sequence[int | None]]:
    """The JSON objects, with the place of each in the batch and in its message."""
    values: list[Any] = []
    unread = iter([None if message and len(message) > MAX_MESSAGE_BYTES else message for message in messages])
    while len(values) < len(messages):
        try:
            # `extend` keeps what it has taken when an error stops it, so a clean run stays in C.
            values.extend(map(orjson.loads, unread))  # type: ignore[arg-type]
        except orjson.JSONDecodeError:
            values.append(None)
    if set(map(type, values)) <= {dict}:
        return values, np.arange(len(values)), [None] * len(values)
    objects: list[dict[str, Any]] = []
    places: list[int] = []
    items: list[int | None] = []
    for place, value in enumerate(values):
        for item, point in enumerate(value) if type(value) is list and value else ((None, value),):
            if type(point) is dict:
                objects.append(point)
                places.append(place)
                items.append(item)
            else:
                huge = len(messages[place] or b"") > MAX_MESSAGE_BYTES
                rejections.append(Rejection(place, item, Reason.too_large if huge else Reason.malformed))
    return objects, np.array(places, np.int64), items


def _column(objects: list[dict[str, Any]], name: str) -> pl.Series:
    values = [point[name] for point in objects]
    types = set(map(type, values)) - {_NONE}
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if types == {float}:
        return pl.Series(values, dtype=pl.Float64)
    if types == {int}:
        return pl.Series(values, dtype=pl.Int128)
    return pl.Series(list(map(_as_text, values)), dtype=pl.String)


def _as_text(value: Any) -> str | None:
    """As a column of the value's own type would give it, so that its batch makes no difference."""
    if value is None or type(value) in (dict, list):
        return None
    return value if type(value) is str else str(value).lower().removesuffix(".0")
