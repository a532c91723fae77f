"""Times as people write them, to Unix milliseconds. How a value is read never depends on the others.

A text's *shape* is the text with 0 for every digit. Python works out a strptime pattern once for each shape, and
polars parses the values with it. Left to infer a pattern, polars would apply one to the whole column, and would take
03/04/2024 for 3 April unasked.
"""

import re
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import lru_cache, partial
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from stream_miner.arrays import Flags, Floats, Ints
from stream_miner.read.verdicts import NO_TIME

LONGEST_TIME = 64
SET_THE_ORDER = 'set `input.time_format` to "day-first", "month-first" or a pattern such as "%y/%m/%d %H:%M"'

_LATEST_MS = 253_370_764_800_000  # the year 9999, which leaves room for a window's end to be printed
_HOUR_MS = 3_600_000
_SPREADSHEET_EPOCH_DAYS = 25_569
_MAX_SHAPES, _MAX_SPELLINGS = 1000, 40

_ZEROS = str.maketrans("123456789", "0" * 9)
_YEAR = r"(?:(?P<Y>0000)|(?P<y>00))"
_MONTH = r"(?P<B>(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*)"
_DATES = (
    r"(?P<Y>0000)[-/.](?P<m>00?)[-/.](?P<d>00?)",
    r"(?P<Y>0000)(?P<m>00)(?P<d>00)",
    rf"(?P<first>00?)[-/.](?P<second>00?)[-/.]{_YEAR}",
    rf"(?P<d>00?)(?:st|nd|rd|th)?[-/. ]*{_MONTH}[-/., ]*{_YEAR}",
    rf"{_MONTH}[-. ]+(?P<d>00?)(?:st|nd|rd|th)?[-, ]+{_YEAR}",
)
_CLOCKS = (
    r"(?P<H>00?)(?P<colon>[:.h-])(?P<M>00)(?:(?P=colon)(?P<S>00)(?P<f>[.,]0{1,9})?)?",
    r"(?P<H>00)(?P<M>00)(?P<S>00)?(?P<f>\.0+)?",
)
_WEEKDAY = r"(?:(?P<A>(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*),? +)?"
_ENDING = r"(?:\s*(?P<p>[ap]m))?\s*(?P<utc>z|utc|gmt)?(?P<z>[+-]00(?::?00)?)?"
_SHAPES = [
    re.compile(rf"{_WEEKDAY}{date}(?:[t_]|,?\s+(?:at )?){clock}{_ENDING}", re.I) for date in _DATES for clock in _CLOCKS
]

type _Parser = tuple[Callable[[pl.Series], Ints], bool]
"""A way to read values as milliseconds, and whether it gives wall-clock times."""


class Spelling(NamedTuple):
    pattern: str
    local: bool
    """Whether it leaves the time zone unsaid."""


def spelling_of(text: str, time_format: str | None) -> Spelling | None:
    """None if it is not a date and a time, or if only `time_format` could say which number is the month.

    >>> spelling_of("1 July 2013, 8:00 PM", None)
    Spelling(pattern='%d %B %Y, %I:%M %p', local=True)
    >>> spelling_of("03/04/2024 08:00Z", "month-first"), spelling_of("03/04/2024 08:00Z", None)
    (Spelling(pattern='%m/%d/%Y %H:%MZ', local=False), None)
    """
    return _spelling_of_shape(text.translate(_ZEROS), time_format) if len(text) <= LONGEST_TIME else None


@lru_cache(maxsize=4096)
def _spelling_of_shape(shape: str, time_format: str | None) -> Spelling | None:
    found = next(filter(None, (form.fullmatch(shape) for form in _SHAPES)), None)
    if not found:
        return None
    parts = {name: text for name, text in found.groupdict().items() if text and name != "colon"}
    codes = {"H": "%I" if "p" in parts else "%H", "z": "%#z", "utc": parts.get("utc", "")}
    if "first" in parts:
        dotted = shape[found.end("first")] == "."  # no country writes the month first with dots
        if time_format not in ("day-first", "month-first") and not dotted:
            return None
        codes["first"], codes["second"] = ("%m", "%d") if time_format == "month-first" else ("%d", "%m")
    if fraction := parts.get("f"):  # polars is four times as fast when every field has a fixed width
        codes["f"] = f"{fraction[0]}%{len(fraction) - 1}f" if len(fraction) in (4, 7, 10) else "%.f"
    pattern = shape
    for name in sorted(parts, key=found.start, reverse=True):
        pattern = pattern[: found.start(name)] + codes.get(name, f"%{name}") + pattern[found.end(name) :]
    return Spelling(pattern, "utc" not in parts and "z" not in parts)


def parse_times(
    values: pl.Series, timezone: str, time_format: str | None, objects: Ints, received_ms: Ints | None = None
) -> Ints:
    """Unix milliseconds, or `NO_TIME`. `objects` and `received_ms` settle the hour that a clock change repeats."""
    if values.dtype.is_nested():
        return np.full(len(values), NO_TIME)
    if isinstance(values.dtype, pl.Datetime):
        times_ms = _in_range(values.dt.epoch("ms"))
        local = np.full(len(values), not values.dtype.time_zone)
    else:
        if not values.dtype.is_numeric() or "%" in (time_format or ""):
            values = values.cast(pl.String, strict=False)
        times_ms, local = _parse(values, time_format)
    if timezone == "UTC" or not local.any():
        return times_ms
    wall_clock = pl.Series(times_ms).set(pl.Series(~local | (times_ms == NO_TIME)), None).cast(pl.Datetime("ms"))
    return np.where(local, _in_range(_localise(wall_clock, timezone, objects, received_ms)), times_ms)


def _parse(values: pl.Series, time_format: str | None) -> tuple[Ints, Flags]:
    """The first value's spelling is tried on them all. Other spellings are tried only on what is left."""
    parse, is_local = next(_parsers(values.head(100).drop_nulls().head(1), time_format))
    times_ms = parse(values)
    local = np.full(len(values), is_local)
    if np.count_nonzero(times_ms == NO_TIME) > values.null_count():
        rows = np.flatnonzero((times_ms == NO_TIME) & values.is_not_null().to_numpy())
        rest = values.gather(rows)
        if rest.dtype == pl.String:
            rest = rest.str.strip_chars().str.replace(r"(\d{9}|:\d\d),(\d+)(Z|[+-][\d:]+)?$", "${1}.${2}${3}")
        for parse, is_local in _parsers(rest, time_format):
            times_ms[rows] = parse(rest)
            local[rows] = is_local
            unread = times_ms[rows] == NO_TIME
            if not unread.any():
                break
            rows, rest = rows[unread], rest.filter(unread)
    return times_ms, local


def _parsers(values: pl.Series, time_format: str | None) -> Iterator[_Parser]:
    """Those that may suit the values. There is at least one."""
    if time_format and "%" in time_format:
        zoned = time_format.endswith("Z") or any(code in time_format for code in ("%z", "%:z", "%#z", "%+", "%s"))
        yield partial(_by_pattern, time_format), not zoned
    if values.dtype == pl.String:
        shapes = values
        if len(values) > 50:
            shapes = values.str.replace_all("[1-9]", "0").unique(maintain_order=True).head(_MAX_SHAPES)
        spellings = dict.fromkeys(filter(None, (spelling_of(text, time_format) for text in shapes)))
        for pattern, is_local in list(spellings)[:_MAX_SPELLINGS]:
            yield partial(_by_pattern, pattern), is_local
    if time_format == "spreadsheet":
        yield _spreadsheet, True
        return
    yield lambda numbers: unix_ms(_floats(numbers)), False
    if is_compact(_floats(values)).any():
        yield _compact, True


def _by_pattern(pattern: str, texts: pl.Series) -> Ints:
    return _in_range(texts.str.to_datetime(pattern, time_unit="ms", strict=False, cache=False).dt.epoch("ms"))


def _in_range(times: pl.Series) -> Ints:
    times_ms: Ints = times.fill_null(NO_TIME).to_numpy(writable=True)
    times_ms[(times_ms < 0) | (times_ms > _LATEST_MS)] = NO_TIME
    return times_ms


def _floats(values: pl.Series) -> Floats:
    return values.cast(pl.Float64, strict=False).to_numpy()


def unix_ms(numbers: Floats) -> Ints:
    """The size says the unit: 1e11 is the year 5138 in seconds and 1973 in milliseconds.

    >>> unix_ms(np.array([1372665615.25, 1372665615250, 1372665615250000, np.nan])).tolist()
    [1372665615250, 1372665615250, 1372665615250, -1]
    """
    in_ms = np.where(numbers < 1e11, 1e3 * np.clip(numbers, -1, 1e11), numbers)
    if (finer := numbers >= 1e14).any():  # microseconds or nanoseconds
        in_ms[finer] /= np.where(numbers[finer] < 1e17, 1e3, 1e6)
    in_ms += 0.0005  # cut to a millisecond as the text formats are, but not because of a float's last bit
    valid = (in_ms >= 0) & (in_ms < _LATEST_MS + 1) & ~is_compact(numbers)
    return np.where(valid, in_ms, NO_TIME).astype(np.int64)


def is_compact(numbers: Floats) -> Flags:
    """202401010800 and 20240101080000 are dates: as Unix times they would be in 1976 and 2611."""
    return ((numbers >= 1990e8) & (numbers < 2100e8)) | ((numbers >= 1990e10) & (numbers < 2100e10))


def _compact(values: pl.Series) -> Ints:
    numbers = _floats(values)
    digits = pl.Series(np.where(is_compact(numbers), numbers, np.nan)).cast(pl.Int64, strict=False).cast(pl.String)
    return _by_pattern("%Y%m%d%H%M%S", digits.str.pad_end(14, "0"))


def _spreadsheet(values: pl.Series) -> Ints:
    """Days since 1899, to the nearest second, because a saved sheet has too few decimals for more."""
    days = values.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return _in_range((((days - _SPREADSHEET_EPOCH_DAYS) * 86_400).round() * 1000).cast(pl.Int64, strict=False))


def near_repeated_hour(time_ms: Ints, timezone: str) -> Flags:
    """Which times are within a few hours of clocks going back."""
    zone, hours = ZoneInfo(timezone), time_ms // _HOUR_MS

    def offset_s(hour: int) -> float:
        return datetime.fromtimestamp(max(hour, 0) * 3600, zone).utcoffset().total_seconds()  # type: ignore[union-attr]

    near = [hour for hour in pl.Series(hours).unique() if offset_s(hour - 4) > offset_s(hour + 4)]
    return np.isin(hours, near)


def _localise(local: pl.Series, timezone: str, objects: Ints, received_ms: Ints | None) -> pl.Series:
    """Wall-clock times in a zone. A time that the zone skips is null."""
    early = local.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
    late = local.dt.replace_time_zone(timezone, ambiguous="latest", non_existent="null").dt.epoch("ms")
    repeated = (early != late).fill_null(False)
    if not repeated.any():
        return early
    rows = pl.DataFrame({"id": objects, "early": early, "late": late, "repeated": repeated})
    time, ambiguous = pl.col("early"), pl.col("repeated")
    # In a log, the second pass through the hour begins where an object's times step against its order.
    direction = pl.when(time.diff().sign().sum() < 0).then(-1).otherwise(1)
    stepped = (ambiguous & ambiguous.shift() & (time.diff() * direction < 0)).fill_null(False)
    rows = rows.with_columns(direction=direction.over("id"), stepped=stepped.over("id"), day=time // 86_400_000 // 30)
    steps = pl.col("stepped").cum_sum().over("id", "day")
    second = (
        pl.when(pl.col("direction") > 0).then(steps > 0).otherwise(steps < pl.col("stepped").sum().over("id", "day"))
    )
    if received_ms is not None:  # a live point was sent just now
        age_ms = pl.lit(pl.Series(received_ms)) - pl.col("late")
        second = pl.when(age_ms.abs() < 5_400_000).then(age_ms > -300_000).otherwise(second)
    return rows.select(pl.when(ambiguous & second).then("late").otherwise("early")).to_series()
