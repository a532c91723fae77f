"""From lists of raw JSON values to points, as `inputs.table` does from a table.

A table's operations cost a millisecond however short it is, and a worker's batches are often short. Here a column of
one type is converted in C, and Python looks only at the values of another type.
"""

import re
from typing import Any

import numpy as np
import polars as pl

from stream_miner.config import Config
from stream_miner.config.layers import WHOLE_NUMBER
from stream_miner.inputs.table import FUTURE_MS, MAX_TEXT_BYTES, Checked
from stream_miner.inputs.times import parse_times
from stream_miner.inputs.wire.fields import Values
from stream_miner.inputs.wire.layouts import Columns
from stream_miner.inputs.wire.rfc3339 import IMPOSSIBLE, OTHER_SPELLING, read_rfc3339
from stream_miner.inputs.wire.unpacking import others
from stream_miner.kernels import Flags, Floats, Ints
from stream_miner.tracks.points import Points
from stream_miner.tracks.reasons import Reason
from stream_miner.tracks.texts import TextColumn

_WHOLE_NUMBER = re.compile(WHOLE_NUMBER)
_MAY_BE_TIME = re.compile(r"\D{0,40}\d.{0,60}", re.DOTALL)
_FALSE = frozenset(["false", "f", "0"])
_USUAL_UNIX_S = (1e9, 4e9)
"""From 2001 to 2096, where a number can be nothing but a Unix time."""


def check_values(columns: Columns, config: Config, received_ms: Ints | None) -> Checked:
    """Every row is among the points, and has a reason that is 0 if it is valid."""
    roles = columns.roles
    ids = TextColumn.of(_texts(roles["id"]))
    time_ms = _times(roles["time"], config, ids, received_ms)
    if _any(sent := roles.get("device_time", [])):  # a parked tracker's heartbeat repeats its last fix
        time_ms = np.where(time_ms < 0, time_ms, np.maximum(time_ms, _times(sent, config, ids, received_ms)))
    lat, lon = _degrees(roles["lat"]), _degrees(roles["lon"])
    trips = TextColumn.of(_texts(roles["trip"])) if _any(roles.get("trip", [])) else TextColumn.blank(len(ids))
    attributes = {name: _attribute(values) for name, values in columns.attributes.items() if _any(values)}

    reasons = np.zeros(len(ids), np.int64)  # a later test's reason replaces an earlier one's
    if received_ms is not None:
        reasons[time_ms > received_ms + FUTURE_MS] = Reason.future
    if "valid" in roles:
        valid = roles["valid"]
        denied = [row for row, value in enumerate(valid) if value is not True and _text(value).lower() in _FALSE]
        reasons[denied] = Reason.invalid
    reasons[~((np.abs(lat) <= 90) & (np.abs(lon) <= 180)) | ((lat == 0) & (lon == 0))] = Reason.bad_position
    reasons[time_ms < 0] = Reason.bad_time
    reasons[ids.keys == 0] = Reason.bad_id
    for texts in (ids, trips, *attributes.values()):
        if 4 * max(map(len, texts.values)) > MAX_TEXT_BYTES:  # a character has up to four bytes
            reasons[_too_long(texts)] = Reason.too_large
    return Checked(Points(ids, time_ms, lat, lon, trips, attributes), reasons)


def _any(values: Values) -> bool:
    return bool(values) and (values[0] is not None or values.count(None) < len(values))


def _too_long(texts: TextColumn) -> Flags:
    sizes = np.fromiter(map(len, map(str.encode, texts.values)), np.int64)
    return sizes[texts.codes] > MAX_TEXT_BYTES


def _text(value: Any) -> str:
    """
    >>> [_text(value) for value in (" 007 ", 7, 7.0, True, None, [7])]
    ['007', '7', '7', 'true', '', '']
    """
    if value is None or type(value) in (dict, list):
        return ""
    return value.strip() if type(value) is str else str(value).lower().removesuffix(".0")


def _texts(values: Values) -> list[str]:
    try:
        return list(map(str.strip, values))
    except TypeError:
        usual = int if type(values[0]) is int else str
        texts = list(map(str, values)) if usual is int else values.copy()
        for row in others(values, usual):
            texts[row] = _text(values[row])
        return list(map(str.strip, texts))


def _attribute(values: Values) -> TextColumn:
    texts = _texts(values)
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    distinct = [whole[1] if (whole := _WHOLE_NUMBER.match(text)) else text for text in codes]
    return TextColumn(np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)), distinct)


def _degree(value: Any) -> float:
    """A coordinate has no thousands, so a comma is a decimal comma."""
    try:
        if type(value) is str and value.isascii() and "_" not in value:
            return float(value.replace(",", "."))
    except ValueError:
        return np.nan
    return value if type(value) is int else np.nan


def _degrees(values: Values) -> Floats:
    if odd := others(values, float):
        values = values.copy()
        for row in odd:
            values[row] = _degree(values[row])
    return np.fromiter(values, np.float64, len(values))


def _times(values: Values, config: Config, ids: TextColumn, received_ms: Ints | None) -> Ints:
    """Unix milliseconds, or a negative number."""
    kinds = set(map(type, values))
    if kinds == {str}:
        return _text_times(values, config, ids, received_ms)
    if kinds <= {int, float}:
        return _number_times(values, config, ids)
    texts = values.copy()
    numbers = []
    for row in others(values, str):
        texts[row] = ""
        if type(values[row]) in (int, float):
            numbers.append(row)
    times_ms = _text_times(texts, config, ids, received_ms) if str in kinds else np.full(len(values), IMPOSSIBLE)
    if numbers:
        rows = np.array(numbers)
        times_ms[rows] = _number_times([values[row] for row in numbers], config, ids[rows])
    return times_ms


def _number_times(values: Values, config: Config, ids: TextColumn) -> Ints:
    numbers = np.fromiter(values, np.float64, len(values))
    low_s, high_s = _USUAL_UNIX_S
    in_ms = np.where(numbers < high_s, np.maximum(numbers, 0) % high_s * 1000, numbers)
    usual = (in_ms >= 1000 * low_s) & (in_ms < 1000 * high_s)
    times_ms = np.where(usual, in_ms + 0.0005, IMPOSSIBLE).astype(np.int64)  # not cut for a float's last bit
    rows = np.flatnonzero(~usual & (numbers >= 0))
    if len(rows):
        times_ms[rows] = _unusual_times(pl.Series(numbers[rows]), config, ids[rows], None)
    return times_ms


def _text_times(texts: list[str], config: Config, ids: TextColumn, received_ms: Ints | None) -> Ints:
    times_ms = read_rfc3339(texts, config.timezone == "UTC")
    if unread := [
        row for row in np.flatnonzero(times_ms == OTHER_SPELLING).tolist() if _MAY_BE_TIME.fullmatch(texts[row])
    ]:
        rows = np.array(unread)
        received = None if received_ms is None else received_ms[rows]
        times_ms[rows] = _unusual_times(pl.Series([texts[row] for row in unread]), config, ids[rows], received)
    return times_ms


def _unusual_times(values: pl.Series, config: Config, ids: TextColumn, received_ms: Ints | None) -> Ints:
    if received_ms is None:
        times = parse_times(values, config.timezone, pl.Series(ids.tolist()), None)
    else:  # as if each were an object of its own, so that the order of a batch's rows settles nothing
        times = parse_times(values, config.timezone, pl.Series(np.arange(len(values))), pl.Series(received_ms))
    return times.fill_null(IMPOSSIBLE).to_numpy()
