"""Times as people write them, to Unix milliseconds. How a value is read never depends on the others."""

from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from stream_miner.arrays import Flags, Ints
from stream_miner.read.spellings import Spelling, spelling_of

_LATEST_MS = 253_370_764_800_000  # the year 9999, which leaves room for a window's end to be printed
_HOUR_MS = 3_600_000
_SPREADSHEET_EPOCH_DAYS = 25_569
_MAX_SHAPES, _MAX_SPELLINGS = 1000, 40

type _Reading = tuple[Callable[[pl.Series], pl.Series], bool]
"""A way to read values as milliseconds, and whether it gives wall-clock times."""


def parse_times(
    values: pl.Series, timezone: str, ids: pl.Series, received_ms: pl.Series | None, time_format: str | None = None
) -> pl.Series:
    """Unix milliseconds, or null. `ids` and `received_ms` settle the hour that a clock change repeats."""
    if isinstance(values.dtype, pl.Datetime):
        times = values.dt.epoch("ms")
        return _in_range(times if values.dtype.time_zone else _localise(times, timezone, ids, received_ms))
    if values.dtype.is_nested():
        return pl.repeat(None, len(values), dtype=pl.Int64, eager=True)
    if not values.dtype.is_numeric() or "%" in (time_format or ""):
        values = values.cast(pl.String, strict=False)
    times, local = _read(values, time_format)
    if timezone != "UTC" and local.any():
        zoned = _localise(times.set(pl.Series(~local), None), timezone, ids, received_ms)
        return _in_range(zoned.zip_with(pl.Series(local), times))
    return times


def _read(values: pl.Series, time_format: str | None) -> tuple[pl.Series, Flags]:
    """The first value's spelling is tried on them all. Other spellings are tried only on what is left."""
    first = values.head(100).drop_nulls().head(1)
    read, is_local = next(_readings(first, time_format))
    times, local = _in_range(read(values)), np.full(len(values), is_local)
    if times.null_count() > values.null_count():
        rows = (times.is_null() & values.is_not_null()).arg_true()
        rest = values.gather(rows)
        if rest.dtype == pl.String:
            rest = rest.str.strip_chars().str.replace(r"(\d{9}|:\d\d),(\d+)(Z|[+-][\d:]+)?$", "${1}.${2}${3}")
        for read, is_local in _readings(rest, time_format):
            found = _in_range(read(rest))
            if found.null_count() < len(found):
                done = found.is_not_null()
                times = times.scatter(rows.filter(done), found.filter(done))
                local[rows.filter(done).to_numpy()] = is_local
                rows, rest = rows.filter(~done), rest.filter(~done)
                if not len(rows):
                    break
    return times, local


def _readings(values: pl.Series, time_format: str | None) -> Iterator[_Reading]:
    """Those that may suit the values. There is at least one."""
    if time_format and "%" in time_format:
        zoned = time_format.endswith("Z") or any(code in time_format for code in ("%z", "%:z", "%#z", "%+", "%s"))
        yield _spelled(Spelling(time_format, not zoned))
    if values.dtype == pl.String:
        shapes = values
        if len(values) > 50:
            shapes = values.str.replace_all("[1-9]", "0").unique(maintain_order=True).head(_MAX_SHAPES)
        spellings = dict.fromkeys(filter(None, (spelling_of(text, time_format) for text in shapes)))
        yield from map(_spelled, list(spellings)[:_MAX_SPELLINGS])
    if time_format == "spreadsheet":
        yield _spreadsheet, True
        return
    yield _unix, False
    if _is_compact(values.cast(pl.Float64, strict=False)).any():
        yield _compact, True


def _spelled(spelling: Spelling) -> _Reading:
    def read(texts: pl.Series) -> pl.Series:
        return texts.str.to_datetime(spelling.pattern, time_unit="ms", strict=False, cache=False).dt.epoch("ms")

    return read, spelling.local


def _in_range(times: pl.Series) -> pl.Series:
    physical: Ints = times.fill_null(0).to_numpy()
    if len(times) and (physical.min() < 0 or physical.max() > _LATEST_MS):
        return times.set(pl.Series((physical < 0) | (physical > _LATEST_MS)), None)
    return times


def _unix(values: pl.Series) -> pl.Series:
    """The size says the unit: 1e11 is the year 5138 in seconds and 1973 in milliseconds.

    >>> _unix(pl.Series([1372665615.25, 1372665615250, 1372665615250000, float("nan")])).to_list()
    [1372665615250, 1372665615250, 1372665615250, None]
    """
    numbers = values.cast(pl.Float64, strict=False)
    value = numbers.to_numpy()
    if len(value) and 0 <= value.min() <= value.max() < 1e11:
        in_ms = value * 1e3
    else:
        with np.errstate(over="ignore"):
            in_ms = np.select(
                [value < 1e11, value < 1e14, value < 1e17], [value * 1e3, value, value / 1e3], value / 1e6
            )
        in_ms[_is_compact(numbers)] = np.nan
    # Cut to a millisecond as the text formats are, but not because of a float's last bit.
    return pl.Series(np.floor(in_ms + 0.0005)).cast(pl.Int64, strict=False)


def _is_compact(numbers: pl.Series) -> Flags:
    """202401010800 and 20240101080000 are dates: as Unix times they would be in 1976 and 2611."""
    value = numbers.to_numpy()
    return ((value >= 1990e8) & (value < 2100e8)) | ((value >= 1990e10) & (value < 2100e10))


def _compact(values: pl.Series) -> pl.Series:
    numbers = values.cast(pl.Float64, strict=False)
    digits = numbers.set(pl.Series(~_is_compact(numbers)), None).cast(pl.Int64).cast(pl.String).str.pad_end(14, "0")
    return _spelled(Spelling("%Y%m%d%H%M%S", True))[0](digits)


def _spreadsheet(values: pl.Series) -> pl.Series:
    """Days since 1899, to the nearest second, because a saved sheet has too few decimals for more."""
    days = values.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return (((days - _SPREADSHEET_EPOCH_DAYS) * 86_400).round() * 1000).cast(pl.Int64, strict=False)


def near_repeated_hour(time_ms: Ints, timezone: str) -> Flags:
    """Which times are within a few hours of clocks going back."""
    zone, hours = ZoneInfo(timezone), time_ms // _HOUR_MS

    def offset_s(hour: int) -> float:
        return datetime.fromtimestamp(max(hour, 0) * 3600, zone).utcoffset().total_seconds()  # type: ignore[union-attr]

    near = [hour for hour in pl.Series(hours).unique() if offset_s(hour - 4) > offset_s(hour + 4)]
    return np.isin(hours, near)


def _localise(local_ms: pl.Series, timezone: str, ids: pl.Series, received_ms: pl.Series | None) -> pl.Series:
    """Wall-clock times in a zone. A time that the zone skips is null."""
    if timezone == "UTC":
        return local_ms
    local = _in_range(local_ms).cast(pl.Datetime("ms"))
    early = local.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
    late = local.dt.replace_time_zone(timezone, ambiguous="latest", non_existent="null").dt.epoch("ms")
    repeated = (early != late).fill_null(False)
    if not repeated.any():
        return early
    rows = pl.DataFrame({"id": ids, "early": early, "late": late, "repeated": repeated})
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
        age_ms = pl.lit(received_ms) - pl.col("late")
        second = pl.when(age_ms.abs() < 5_400_000).then(age_ms > -300_000).otherwise(second)
    return rows.select(pl.when(ambiguous & second).then("late").otherwise("early")).to_series()
