"""The faults of real feeds. Each is a further row beside a good one, so cleaning should leave the same patterns."""

import numpy as np

from stream_miner.tracks.clock import DAY_MS
from stream_miner.tracks.points import Points
from stream_miner.tracks.texts import TextColumn

_YEAR_2099_MS = 47_117 * DAY_MS
_GPS_ROLLOVER_MS = 1024 * 7 * DAY_MS
_DEGREES_600_KM, _DEGREES_30_M = 5.4, 0.00027

_OF_POSITION = ("null_island", "latitude_91", "longitude_181", "no_position", "jump", "repeat", "second_position")
_OF_CLOCK = ("year_2099", "year_1970", "rollover", "late_repeat")
_KINDS = ("no_id", *_OF_POSITION, *_OF_CLOCK)
_LATE_MS = 120_000


def with_faults(points: Points, rate: float, random: np.random.Generator, *, in_time_order: bool = False) -> Points:
    """`points` as they might arrive, with a faulty row after a share `rate` of them. The result is no longer valid.

    `in_time_order` leaves out the faults that break that order.
    """
    rows = np.flatnonzero(random.random(len(points)) < rate)
    kinds = np.array(_KINDS)[random.integers(len(_KINDS) - in_time_order * len(_OF_CLOCK), size=len(rows))]
    bad = points[rows]
    bad.lat[kinds == "null_island"] = bad.lon[kinds == "null_island"] = 0
    bad.lat[kinds == "latitude_91"] = 91
    bad.lon[kinds == "longitude_181"] = 181
    bad.lat[kinds == "no_position"] = bad.lon[kinds == "no_position"] = np.nan
    # Northwards, because of an object's fixes at one time the miners keep the southernmost.
    bad.lat[kinds == "jump"] += _DEGREES_600_KM
    bad.lat[kinds == "second_position"] += _DEGREES_30_M
    bad.time_ms[kinds == "year_2099"] = _YEAR_2099_MS
    bad.time_ms[kinds == "year_1970"] = 0
    bad.time_ms[kinds == "rollover"] -= _GPS_ROLLOVER_MS
    ids = TextColumn(np.where(kinds == "no_id", len(bad.id.values), bad.id.codes), [*bad.id.values, ""])
    late = np.searchsorted(points.time_ms, points.time_ms[rows] + _LATE_MS) - 1
    arrival = np.concatenate((np.arange(len(points)), np.where(kinds == "late_repeat", late, rows)))
    faulty = Points(ids, bad.time_ms, bad.lat.round(6), bad.lon, bad.trip, bad.attributes)
    return Points.join([points, faulty])[np.argsort(arrival, kind="stable")]
