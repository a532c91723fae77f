"""The usual spelling of a time in a message. `read.times` knows all the others.

This is a kernel because the parsers of polars and pyarrow cost about 0.2 ms a call once they must survive a bad value,
which is as much as all the rest of decoding 100 messages. `datetime.fromisoformat` takes four times as long a value.
"""

import numpy as np
from numpy.typing import NDArray

from stream_miner.arrays import Ints
from stream_miner.jit.decorators import inline, kernel

type Bytes = NDArray[np.uint8]

OTHER_SPELLING, IMPOSSIBLE = -1, -2

_ZERO, _DASH, _COLON, _DOT, _PLUS, _SPACE, _T, _Z, _NEWLINE = b"0-:.+ TZ\n"
_SECONDS_END = len("2013-07-01T08:00:15")


def read_rfc3339(texts: list[str], utc: bool) -> Ints:
    """Unix milliseconds, `OTHER_SPELLING` or `IMPOSSIBLE`. With `utc`, a time may leave its offset out.

    >>> read_rfc3339(["1970-01-01T01:00:01.25+01:00", "1970-01-01 00:00:00", "2013-02-30T00:00:00Z"], False).tolist()
    [1250, -1, -2]
    """
    lines = "\n".join([*texts, ""]).encode("ascii", "replace")
    if lines.count(b"\n") > len(texts):
        return read_rfc3339([text.replace("\n", "?") for text in texts], utc)
    return _read_lines(np.frombuffer(lines, np.uint8), len(texts), utc)


@kernel
def _read_lines(text: Bytes, count: int, utc: bool) -> Ints:
    times_ms = np.empty(count, np.int64)
    start = 0
    for row in range(count):
        stop = start
        while text[stop] != _NEWLINE:
            stop += 1
        times_ms[row] = _read(text, start, stop, utc)
        start = stop + 1
    return times_ms


@inline
def _read(text: Bytes, start: int, stop: int, utc: bool) -> int:
    if stop - start < _SECONDS_END or text[start + 4] != _DASH or text[start + 7] != _DASH:
        return OTHER_SPELLING
    if (text[start + 10] != _T and text[start + 10] != _SPACE) or text[start + 13] != _COLON:
        return OTHER_SPELLING
    century, year, month = _pair(text, start), _pair(text, start + 2), _pair(text, start + 5)
    day, hour = _pair(text, start + 8), _pair(text, start + 11)
    minute, second = _pair(text, start + 14), _pair(text, start + 17)
    if min(century, year, month, day, hour, minute, second) < 0 or text[start + 16] != _COLON:
        return OTHER_SPELLING
    year += 100 * century
    if not (1970 <= year < 9998 and hour < 24 and minute < 60 and second < 60):
        return OTHER_SPELLING

    time_ms = 1000 * (3600 * hour + 60 * minute + second)
    at = start + _SECONDS_END
    if at + 1 < stop and text[at] == _DOT and _digit(text, at + 1) >= 0:
        at += 1
        worth_ms = 100
        while at < stop and _digit(text, at) >= 0:
            time_ms += worth_ms * _digit(text, at)
            at += 1
            worth_ms //= 10
    if stop - at == len("+01:00") and (text[at] == _PLUS or text[at] == _DASH) and text[at + 3] == _COLON:
        hours, minutes = _pair(text, at + 1), _pair(text, at + 4)
        if not (0 <= hours < 24 and 0 <= minutes < 60):
            return OTHER_SPELLING
        time_ms += 60_000 * (60 * hours + minutes) * (1 if text[at] == _DASH else -1)
    elif not (utc if at == stop else at + 1 == stop and text[at] == _Z):
        return OTHER_SPELLING

    days = _days_before(year, month) + day - 1
    if not (1 <= month <= 12 and day >= 1 and days < _days_before(year, month + 1)):
        return IMPOSSIBLE
    time_ms += 86_400_000 * days
    return time_ms if time_ms >= 0 else IMPOSSIBLE


@inline
def _digit(text: Bytes, at: int) -> int:
    """Negative for any other character, and enough so to make a `_pair` negative."""
    value = int(np.int64(text[at])) - _ZERO
    return value if 0 <= value <= 9 else -100


@inline
def _pair(text: Bytes, at: int) -> int:
    return 10 * _digit(text, at) + _digit(text, at + 1)


@inline
def _days_before(year: int, month: int) -> int:
    """From 1970 to the start of a month. Years are counted from March, which puts a leap day last."""
    if month < 3:
        year, month = year - 1, month + 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * (month - 3) + 2) // 5 - 719_468
