"""From a table of raw values, whatever it was read from, to valid points and a reason for each other row."""

from typing import NamedTuple

import numpy as np
import polars as pl

from stream_miner.config import Config
from stream_miner.config.layers import WHOLE_NUMBER
from stream_miner.inputs.names import Names, find
from stream_miner.inputs.times import parse_times
from stream_miner.kernels import Floats, Ints
from stream_miner.tracks.points import Points
from stream_miner.tracks.reasons import Reason
from stream_miner.tracks.texts import TextColumn

MAX_TEXT_BYTES = 256
"""For an id, a trip id and an attribute that a miner reads."""

FUTURE_MS = 300_000
"""How far a point may be dated after the moment when it was received."""

REASON = "stream-miner reason"
"""A reader may add this column to reject rows itself."""


class Checked(NamedTuple):
    points: Points
    reasons: Ints
    """For every row of the table: 0 if it is among the points."""


def check_table(table: pl.DataFrame, names: Names, config: Config, received_ms: Ints | None = None) -> Checked:
    ids = _texts(table[names.id])
    received = None if received_ms is None else pl.Series(received_ms)
    times = parse_times(table[names.time], config.timezone, ids, received)
    if sent := find(table.columns, "device_time"):  # a parked tracker's heartbeat repeats its last fix
        later = parse_times(table[sent], config.timezone, ids, received)
        times = times.zip_with(~(later > times).fill_null(False), later)
    time_ms = times.fill_null(0).to_numpy()
    lat, lon = numbers(table[names.lat]), numbers(table[names.lon])
    trips = _texts(table[names.trip]) if names.trip else None
    attributes = {
        name: _attribute(table[column]) for name in config.attributes if (column := find(table.columns, name))
    }

    reasons = np.zeros(len(table), np.int64)  # a later test's reason replaces an earlier one's
    if received_ms is not None:
        reasons[time_ms > received_ms + FUTURE_MS] = Reason.future
    if valid := find(table.columns, "valid"):
        reasons[_texts(table[valid]).str.to_lowercase().is_in(["false", "f", "0"]).to_numpy()] = Reason.invalid
    reasons[~((np.abs(lat) <= 90) & (np.abs(lon) <= 180)) | ((lat == 0) & (lon == 0))] = Reason.bad_position
    reasons[times.is_null().to_numpy()] = Reason.bad_time
    reasons[(ids == "").to_numpy()] = Reason.bad_id
    for texts in (ids, trips, *attributes.values()):
        if texts is not None:
            reasons[(texts.str.len_bytes() > MAX_TEXT_BYTES).to_numpy()] = Reason.too_large
    if REASON in table.columns:
        given = table[REASON].fill_null(0).to_numpy()
        reasons = np.where(given > 0, given, reasons)

    trip = TextColumn.blank(len(table)) if trips is None else text_column(trips)
    points = Points(
        text_column(ids), time_ms, lat, lon, trip, {name: text_column(texts) for name, texts in attributes.items()}
    )
    return Checked(points[reasons == 0] if reasons.any() else points, reasons)


def numbers(values: pl.Series) -> Floats:
    """NaN where there is no number. A coordinate has no thousands, so a comma is a decimal comma."""
    if values.dtype.is_nested() or values.dtype == pl.Boolean:
        return np.full(len(values), np.nan)
    found = values.cast(pl.Float64, strict=False)
    if values.dtype == pl.String and found.null_count() > values.null_count():
        found = values.str.strip_chars().str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    return found.fill_null(np.nan).to_numpy()


def _texts(values: pl.Series) -> pl.Series:
    if values.dtype.is_nested():
        return pl.repeat("", len(values), eager=True)
    if values.dtype.is_float():  # a whole number that a missing value turned into a float
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0").fill_null("")
    return values.cast(pl.String, strict=False).str.strip_chars().fill_null("")


def _attribute(values: pl.Series) -> pl.Series:
    return _texts(values).str.replace(WHOLE_NUMBER, "$1")


def text_column(texts: pl.Series) -> TextColumn:
    """Of strings with no nulls. In a large table, only the distinct ones become Python objects."""
    if len(texts) < 20_000:
        return TextColumn.of(texts.to_list())
    distinct = texts.unique()
    return TextColumn(texts.cast(pl.Enum(distinct)).to_physical().to_numpy(), distinct.to_list())
