"""From a list of raw JSON values to Unix milliseconds, with a negative number for what is no time.

RFC 3339 and present-day Unix times are read here. Anything else that can be a time goes to `inputs.times`, which costs
about a millisecond a call.
"""

import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_miner.arrays import Ints
from stream_miner.model.texts import TextColumn
from stream_miner.read.messages.batch import others
from stream_miner.read.messages.fields import Values, floats
from stream_miner.read.messages.rfc3339 import IMPOSSIBLE, OTHER_SPELLING, read_rfc3339
from stream_miner.read.spellings import Spelling, spelling_of
from stream_miner.read.times import parse_times

_NUMBER = re.compile(r"[-+\d.,eE]{1,64}")
_LOW_S, _HIGH_S = 1e9, 4e9
"""From 2001 to 2096, where a number of seconds or milliseconds can be nothing but a Unix time."""


class Instants(NamedTuple):
    """How to read the times of some rows."""

    timezone: str
    time_format: str | None
    ids: TextColumn
    received_ms: Ints | None

    @property
    def _is_own_format(self) -> bool:
        return self.time_format == "spreadsheet" or "%" in (self.time_format or "")

    def read(self, values: Values) -> Ints:
        kinds, rows = set(map(type, values)), np.arange(len(values))
        if kinds == {str}:
            return self._texts(values)
        if kinds <= {int, float} and not self._is_own_format:
            return self._numbers(values, rows)
        texts, numbers = values.copy(), []
        for row in others(values, str):
            texts[row] = ""
            if type(values[row]) in (int, float):
                if self._is_own_format:
                    texts[row] = str(values[row])
                else:
                    numbers.append(row)
        times_ms = self._texts(texts)
        if numbers:
            times_ms[numbers] = self._numbers([values[row] for row in numbers], rows[numbers])
        return times_ms

    def _numbers(self, values: Values, rows: Ints) -> Ints:
        numbers = floats(values)
        in_ms = np.where(numbers < _HIGH_S, 1000 * np.clip(numbers, 0, _HIGH_S), numbers)
        usual = (in_ms >= 1000 * _LOW_S) & (in_ms < 1000 * _HIGH_S)
        times_ms = np.where(usual, in_ms + 0.0005, IMPOSSIBLE).astype(np.int64)  # not cut for a float's last bit
        if len(unread := np.flatnonzero(~usual & (numbers > -1))):
            times_ms[unread] = self._parsed(pl.Series(numbers[unread]), rows[unread])
        return times_ms

    def _texts(self, texts: list[str]) -> Ints:
        own = self._is_own_format
        times_ms = np.full(len(texts), OTHER_SPELLING) if own else read_rfc3339(texts, self.timezone == "UTC")
        # One spelling at a time, so that no text is read by the pattern of another in its batch.
        spelt: dict[Spelling | None, list[int]] = defaultdict(list)
        for row in np.flatnonzero(times_ms == OTHER_SPELLING).tolist():
            if text := texts[row].strip():
                spelling = spelling_of(text, self.time_format)
                if spelling or own or _NUMBER.fullmatch(text):
                    spelt[spelling].append(row)
        for rows in spelt.values():
            times_ms[rows] = self._parsed(pl.Series([texts[row].strip() for row in rows]), np.array(rows))
        return times_ms

    def _parsed(self, values: pl.Series, rows: Ints) -> Ints:
        if self.received_ms is None:
            objects, received_ms = self.ids[rows].keys, None
        else:  # as if each row were an object of its own, so that their order in a batch settles nothing
            objects, received_ms = rows, pl.Series(self.received_ms[rows])
        times = parse_times(values, self.timezone, pl.Series(objects), received_ms, self.time_format)
        return times.fill_null(IMPOSSIBLE).to_numpy()
