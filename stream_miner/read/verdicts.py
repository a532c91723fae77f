"""Which rows are valid points, whether they came from a table or from messages."""

from collections.abc import Callable

import numpy as np

from stream_miner.arrays import Flags, Ints
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.model.texts import TextColumn

MAX_TEXT_BYTES = 256
"""For an id, a trip id and an attribute that a miner reads."""

FUTURE_MS = 300_000
"""How far a point may be dated after the moment when it was received."""

NO_TIME = -1


def with_device_time(time_ms: Ints, device_ms: Ints) -> Ints:
    """A parked tracker's heartbeat repeats the time of its last fix."""
    return np.where(time_ms < 0, time_ms, np.maximum(time_ms, device_ms))


def verdicts(rows: Points, valid: TextColumn | None, received_ms: Ints | None = None) -> Ints:
    """A `Reason` for each row, or 0. A time that is missing is negative, and such a position is NaN."""
    reasons = np.zeros(len(rows), np.int64)  # a later test's reason replaces an earlier one's
    if received_ms is not None:
        reasons[rows.time_ms > received_ms + FUTURE_MS] = Reason.future
    if valid is not None:
        reasons[_rows_where(valid, lambda text: text.lower() in ("false", "f", "0"))] = Reason.invalid
    lat, lon = rows.lat, rows.lon
    on_earth = (lat >= -90) & (lat <= 90) & (lon >= -180) & (lon <= 180)
    reasons[~on_earth | ((lat == 0) & (lon == 0))] = Reason.bad_position
    reasons[rows.time_ms < 0] = Reason.bad_time
    reasons[rows.id.is_blank] = Reason.bad_id
    for texts in (rows.id, rows.trip, *rows.attributes.values()):
        if 4 * max(map(len, texts.values.tolist()), default=0) > MAX_TEXT_BYTES:  # a character has up to four bytes
            reasons[_rows_where(texts, lambda text: len(text.encode()) > MAX_TEXT_BYTES)] = Reason.too_large
    return reasons


def _rows_where(texts: TextColumn, test: Callable[[str], bool]) -> Flags:
    return np.fromiter(map(test, texts.values), bool, len(texts.values))[texts.codes]
