"""The faults of real feeds. Each is a further row beside a good one, so cleaning should leave the same patterns."""

from collections.abc import Iterator

import numpy as np

from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn
from stream_miner.simulate.simulation import Simulation
from stream_miner.track.clock import DAY_MS

_YEAR_2099_MS = 47_117 * DAY_MS
_GPS_ROLLOVER_MS = 1024 * 7 * DAY_MS
_DEGREES_600_KM, _DEGREES_30_M = 5.4, 0.00027

_OF_POSITION = ("null_island", "latitude_91", "longitude_181", "no_position", "jump", "repeat", "second_position")
_OF_CLOCK = ("year_2099", "year_1970", "rollover", "late_repeat")
_IN_TIME_ORDER = ("no_id", *_OF_POSITION)
_LATE_MS = 120_000


class FaultyRun:
    """A simulation as it might arrive, with a faulty row after a share `rate` of its points. Only `count` are valid.

    `in_time_order` leaves out the faults that break that order.
    """

    def __init__(self, simulation: Simulation, rate: float, *, in_time_order: bool) -> None:
        self._simulation, self._rate, self._kinds = simulation, rate, _IN_TIME_ORDER + _OF_CLOCK * (not in_time_order)
        self.count, self.first_ms, self.last_ms = simulation.count, simulation.first_ms, simulation.last_ms

    def batches(self) -> Iterator[Points]:
        random = self._simulation.scenario.random("faults")
        for points in self._simulation.batches():
            yield _with_faults(points, self._rate, random, self._kinds, self.first_ms) if self._rate else points


def _with_faults(
    points: Points, rate: float, random: np.random.Generator, allowed: tuple[str, ...], start_ms: int
) -> Points:
    rows = np.flatnonzero(random.random(len(points)) < rate)
    kinds = random.choice(allowed, len(rows))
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
    bad.time_ms[kinds == "rollover"] = start_ms - _GPS_ROLLOVER_MS  # one time, or they would vouch for each other
    ids = TextColumn(np.where(kinds == "no_id", len(bad.id.values), bad.id.codes), [*bad.id.values, ""])
    late = np.searchsorted(points.time_ms, points.time_ms[rows] + _LATE_MS) - 1
    arrival = np.concatenate((np.arange(len(points)), np.where(kinds == "late_repeat", late, rows)))
    faulty = Points(ids, bad.time_ms, bad.lat.round(6), bad.lon, bad.trip, bad.attributes)
    return Points.join([points, faulty])[np.argsort(arrival, kind="stable")]
