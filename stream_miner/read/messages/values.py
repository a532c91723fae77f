"""From lists of raw JSON values to points, as `read.table` does from a table.

A table's operations cost a millisecond however short it is, and a worker's batches are often short. Here a column of
one type is converted in C, and Python looks only at the values of another type.
"""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from stream_miner.arrays import Floats, Ints
from stream_miner.config.layers import WHOLE_NUMBER
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.model.texts import TextColumn
from stream_miner.read.messages.batch import others
from stream_miner.read.messages.field_choice import Columns
from stream_miner.read.messages.fields import Values, floats, json_text
from stream_miner.read.messages.limits import Refusal
from stream_miner.read.messages.rfc3339 import OTHER_SPELLING, read_rfc3339
from stream_miner.read.table import numbers
from stream_miner.read.times import SET_THE_ORDER, Spelling, is_compact, parse_times, spelling_of, unix_ms
from stream_miner.read.verdicts import verdicts, with_device_time

_WHOLE_NUMBER = re.compile(WHOLE_NUMBER)
_DECIMAL = re.compile(r"-?\d+(?:\.\d*)?", re.ASCII)
_DIGIT = re.compile(r"\d")
_NUMERIC_TIME = re.compile(r"[-+\d.,eE]{1,64}")


def check_values(
    columns: Columns, timezone: str, time_format: str | None, received_ms: Ints | None
) -> tuple[Points, dict[int, Refusal]]:
    """A point for every row, and why some of those rows are not valid."""
    roles = columns.roles
    ids = TextColumn.of(_texts(roles["id"]))
    times = _TimeReader(timezone, time_format, ids, received_ms)
    time_ms = times.read(roles["time"])
    if _any(sent := roles.get("device_time", [])):
        time_ms = with_device_time(time_ms, times.read(sent))
    lat, lon = _degrees(roles["lat"]), _degrees(roles["lon"])
    trips = TextColumn.of(_texts(roles["trip"])) if _any(roles.get("trip", [])) else TextColumn.blank(len(ids))
    attributes = {name: _attribute(values) for name, values in columns.attributes.items() if _any(values)}

    points = Points(ids, time_ms, lat, lon, trips, attributes)
    valid = roles.get("valid", [])
    is_doubted = valid.count(None) + valid.count(True) < len(valid)
    reasons = verdicts(points, TextColumn.of(list(map(json_text, valid))) if is_doubted else None, received_ms)
    bad = np.flatnonzero(reasons)
    refusals = {
        row: Refusal(Reason(code), _cause(code, lat[row], lon[row], roles["time"][row], time_format))
        for row, code in zip(bad.tolist(), reasons[bad].tolist(), strict=True)
    }
    return points, refusals


class _TimeReader(NamedTuple):
    """Reads RFC 3339 and Unix times itself, and gives the rest to `parse_times`. What is no time comes out negative."""

    timezone: str
    time_format: str | None
    ids: TextColumn
    received_ms: Ints | None

    @property
    def _has_format(self) -> bool:
        """Whether `time_format` says how the whole time is written, and not only which number is the month."""
        return self.time_format == "spreadsheet" or "%" in (self.time_format or "")

    def read(self, values: Values) -> Ints:
        kinds, rows = set(map(type, values)), np.arange(len(values))
        if kinds == {str}:
            return self._texts(values)
        if kinds <= {int, float} and not self._has_format:
            return self._numbers(values, rows)
        texts, numbers = values.copy(), []
        for row in others(values, str):
            texts[row] = ""
            if type(values[row]) in (int, float):
                if self._has_format:
                    texts[row] = str(values[row])
                else:
                    numbers.append(row)
        times_ms = self._texts(texts)
        if numbers:
            times_ms[numbers] = self._numbers([values[row] for row in numbers], rows[numbers])
        return times_ms

    def _numbers(self, values: Values, rows: Ints) -> Ints:
        numbers = floats(values)
        times_ms = unix_ms(numbers)
        if (dates := is_compact(numbers)).any():
            times_ms[dates] = self._parsed(pl.Series(numbers[dates]), rows[dates])
        return times_ms

    def _texts(self, texts: list[str]) -> Ints:
        times_ms = (
            np.full(len(texts), OTHER_SPELLING) if self._has_format else read_rfc3339(texts, self.timezone == "UTC")
        )
        # One spelling at a time, so that no text is read by the pattern of another in its batch.
        spelt: dict[Spelling | None, list[int]] = defaultdict(list)
        for row in np.flatnonzero(times_ms == OTHER_SPELLING).tolist():
            if text := texts[row].strip():
                spelling = spelling_of(text, self.time_format)
                if spelling or self._has_format or _NUMERIC_TIME.fullmatch(text):
                    spelt[spelling].append(row)
        for rows in spelt.values():
            times_ms[rows] = self._parsed(pl.Series([texts[row].strip() for row in rows]), np.array(rows))
        return times_ms

    def _parsed(self, values: pl.Series, rows: Ints) -> Ints:
        if self.received_ms is None:
            return parse_times(values, self.timezone, self.time_format, self.ids[rows].keys)
        # Each row stands for an object of its own, so that their order in a batch settles nothing.
        return parse_times(values, self.timezone, self.time_format, rows, self.received_ms[rows])


def _any(values: Values) -> bool:
    return bool(values) and (values[0] is not None or values.count(None) < len(values))


def _texts(values: Values) -> list[str]:
    try:
        return list(map(str.strip, values))
    except TypeError:
        usual = int if type(values[0]) is int else str
        texts = list(map(str, values)) if usual is int else values.copy()
        for row in others(values, usual):
            texts[row] = json_text(values[row])
        return list(map(str.strip, texts))


def _attribute(values: Values) -> TextColumn:
    texts = _texts(values)
    codes = {text: code for code, text in enumerate(dict.fromkeys(texts))}
    distinct = [whole[1] if (whole := _WHOLE_NUMBER.match(text)) else text for text in codes]
    return TextColumn(np.fromiter(map(codes.__getitem__, texts), np.int32, len(texts)), distinct)


def _degrees(values: Values) -> Floats:
    if not (odd := others(values, float)):
        return floats(values)
    plain, worded = values.copy(), []
    for row in odd:
        value = values[row]
        if type(value) is str and _DECIMAL.fullmatch(value):
            plain[row] = float(value)
        elif type(value) is not int:
            plain[row] = np.nan
            if type(value) is str and _DIGIT.search(value):
                worded.append(row)
    degrees = floats(plain)
    if worded:
        degrees[worded] = numbers(pl.Series([values[row] for row in worded]))
    return degrees


def _cause(reason: int, lat: float, lon: float, time: Any, time_format: str | None) -> str:
    """What a setting would cure, wherever one row shows it."""
    if reason == Reason.bad_position:
        if max(abs(lat), abs(lon)) > 360:
            return "the position does not look like degrees; if it is in metres, convert it to WGS 84"
        if 90 < abs(lat) <= 180 and abs(lon) <= 90 and lat != 91:  # 91 means "not available"
            return "latitude and longitude look swapped; set `input.lat` and `input.lon`"
    elif reason == Reason.bad_time and type(time) is str and not spelling_of(time, time_format):
        return f"the day or the month may be first; {SET_THE_ORDER}" if spelling_of(time, "day-first") else ""
    return ""
