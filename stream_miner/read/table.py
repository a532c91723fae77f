"""From a table of raw values, whatever it was read from, to valid points and a reason for each other row."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_miner.arrays import Floats, Ints
from stream_miner.config import Config
from stream_miner.config.layers import WHOLE_NUMBER
from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn, numbered
from stream_miner.read.names import Names, find
from stream_miner.read.times import parse_times
from stream_miner.read.verdicts import verdicts, with_device_time

REASON = "stream-miner reason"
"""A reader may add this column to reject rows itself."""

_DEGREES = (
    r"^([NSEW]?)\s*([-+]?)([\d.]+)\s*(?:[°º]\s*(?:([\d.]+)\s*['′’]\s*(?:([\d.]+)\s*(?:[\"″”]|'')?)?)?)?\s*([NSEW]?)$"
)


class Checked(NamedTuple):
    points: Points
    reasons: Ints
    """For every row of the table: 0 if it is among the points."""


def check_table(table: pl.DataFrame, names: Names, config: Config) -> Checked:
    columns = table.columns
    ids = text_column(table[names.id], texts_of)

    def times_ms(name: str) -> Ints:
        return parse_times(table[name], config.timezone, config.input.time_format, ids.keys)

    time_ms = times_ms(names.time)
    if sent := find(columns, "device_time"):
        time_ms = with_device_time(time_ms, times_ms(sent))
    trips = text_column(table[names.trip], texts_of) if names.trip else TextColumn.blank(len(table))
    attributes = {
        name: attribute_column(table[column]) for name in config.attributes if (column := find(columns, name))
    }
    points = Points(ids, time_ms, numbers(table[names.lat]), numbers(table[names.lon]), trips, attributes)
    reasons = verdicts(points, text_column(table[valid], texts_of) if (valid := find(columns, "valid")) else None)
    if REASON in columns:
        given = table[REASON].fill_null(0).to_numpy()
        reasons = np.where(given > 0, given, reasons)
    return Checked(points[reasons == 0] if reasons.any() else points, reasons)


def numbers(values: pl.Series) -> Floats:
    """NaN where there is no number. A coordinate has no thousands, so a comma is a decimal comma.

    >>> numbers(pl.Series(["41.5", " -8,25", "8°15′W", "−8.25°", "north"])).tolist()
    [41.5, -8.25, -8.25, -8.25, nan]
    """
    if isinstance(values.dtype, pl.Categorical | pl.Enum):
        values = values.cast(pl.String)
    if not (values.dtype.is_numeric() or values.dtype == pl.String):
        return np.full(len(values), np.nan)
    found = values.cast(pl.Float64, strict=False)
    if values.dtype == pl.String and found.null_count() > values.null_count():
        values = values.str.strip_chars().str.replace(",", ".", literal=True)
        found = values.cast(pl.Float64, strict=False)
        if (
            found.null_count() > values.null_count()
            and values.str.contains("[°º−]|\\d\\s*[NSEW]$|^[NSEW]\\s*\\d").any()
        ):
            found = found.fill_null(_degrees(values.set(found.is_not_null(), None)))
    return found.to_numpy()


def _degrees(texts: pl.Series) -> pl.Series:
    """With a degree sign, minutes and seconds, a hemisphere, or a typographer's minus."""
    parts = texts.str.replace("−", "-", literal=True).str.extract_groups(_DEGREES).struct.unnest()
    minutes, seconds = (pl.col(part).fill_null("0").cast(pl.Float64, strict=False) for part in "45")
    size = pl.col("3").cast(pl.Float64, strict=False) + minutes / 60 + seconds / 3600
    negative = pl.concat_str("1", "2", "6").str.contains("[-SW]")
    return parts.select(pl.when(negative).then(-size).otherwise(size)).to_series()


def texts_of(values: pl.Series) -> pl.Series:
    """Trimmed, with "" for a missing value."""
    if values.dtype.is_nested():
        return pl.repeat("", len(values), eager=True)
    if values.dtype.is_float():  # a whole number that a missing value turned into a float
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    if values.dtype == pl.Binary:  # such as a UUID
        return pl.Series([(raw or b"").decode(errors="backslashreplace").strip() for raw in values], dtype=pl.String)
    return values.cast(pl.String, strict=False).str.strip_chars().fill_null("")


def attribute_column(values: pl.Series) -> TextColumn:
    return text_column(values, lambda distinct: texts_of(distinct).str.replace(WHOLE_NUMBER, "$1"))


def text_column(values: pl.Series, as_texts: Callable[[pl.Series], pl.Series] = lambda texts: texts) -> TextColumn:
    """`as_texts` makes strings with no nulls. In a large table, it is given only the distinct values."""
    if len(values) < 20_000 or values.dtype.is_nested():
        return TextColumn.of(as_texts(values).to_list())
    codes, first = numbered(values.hash().to_numpy(writable=True).view(np.int64))
    return TextColumn(codes, as_texts(values.gather(first)).to_list())
