"""How objects report and move, from the steps between each one's consecutive points, before any cleaning."""

from dataclasses import dataclass

import numpy as np

from stream_miner.arrays import Floats, Ints
from stream_miner.config import notation as spelling
from stream_miner.config.top_level import TripSettings
from stream_miner.model.geodesy import geocentric
from stream_miner.model.points import Points
from stream_miner.track.trips import POSITION_ERROR_M, TIME_ERROR_MS

_MOVING_MS = 1.0
"""Slower steps are a parked tracker's drift."""
_TOO_MANY_FAST = 0.1
"""Bad fixes are rarer than this, so more steps over `max_speed` mean that the setting is wrong."""
_FASTEST_MS = 1000.0
"""Beyond any airliner."""
_STRETCH_MS = 10 * TIME_ERROR_MS
"""Over this long, the errors of times and positions hardly change a speed."""
_GAPS_MS = [minutes * 60_000 for minutes in (30, 60, 120, 360, 720, 1440, 4320, 10_080, 43_200, 525_600)]


@dataclass(frozen=True)
class Sampling:
    intervals_ms: Floats
    """Of every step. Points at the same time make none."""
    steps_m: Floats
    speeds_ms: Floats
    """These two are of the steps on the move."""
    sustained_mps: Floats
    """The speeds on the move, with quick steps taken together."""

    @classmethod
    def of(cls, points: Points) -> Sampling:
        """`points` are in time order."""
        order = np.argsort(points.id.keys, kind="stable")
        intervals_ms, steps_m = _steps(points, order)
        speeds_ms = 1000 * steps_m / intervals_ms
        starts_stretch = np.ones(len(order), np.bool_)
        starts_stretch[1:] = np.diff(points.id.keys[order]) != 0
        starts_stretch[1:] |= np.diff(points.time_ms[order] // _STRETCH_MS) != 0
        stretches_ms, stretches_m = _steps(points, order[starts_stretch])
        sustained_mps = 1000 * stretches_m / stretches_ms if len(stretches_ms) else speeds_ms
        moving = speeds_ms >= _MOVING_MS
        return cls(intervals_ms, steps_m[moving], speeds_ms[moving], sustained_mps[sustained_mps >= _MOVING_MS])

    @property
    def interval_ms(self) -> float:
        return _quantile(self.intervals_ms, 0.5)

    @property
    def step_m(self) -> float:
        return _quantile(self.steps_m, 0.5)

    def better_max_speed_mps(self, trips: TripSettings) -> float | None:
        if np.count_nonzero(self.sustained_mps > trips.max_speed_mps) <= _TOO_MANY_FAST * len(self.sustained_mps):
            return None
        usual_ms = _quantile(self.sustained_mps, 1 - _TOO_MANY_FAST / 2)
        return spelling.rounded_up(1.5 * 3.6 * usual_ms) / 3.6 if usual_ms < _FASTEST_MS else None

    def better_gap_ms(self, trips: TripSettings) -> int | None:
        """Long enough that one lost fix cuts no trip."""
        needed_ms = 2.5 * _quantile(self.intervals_ms, 0.75)
        return next((gap for gap in _GAPS_MS if gap >= needed_ms), _GAPS_MS[-1]) if needed_ms > trips.gap_ms else None

    def describe(self) -> str:
        if not len(self.intervals_ms):
            return "no object has two points"
        low, middle, high = (spelling.rough_duration(_quantile(self.intervals_ms, part)) for part in (0.1, 0.5, 0.9))
        text = f"a point every {middle}" + (f" (80% within {low} to {high})" if low != high else "")
        if not len(self.steps_m):
            return f"{text}; nothing moves"
        step, speed = spelling.distance(float(f"{self.step_m:.2g}")), spelling.speed(_quantile(self.speeds_ms, 0.5))
        return f"{text}; {len(self.steps_m) / len(self.intervals_ms):.0%} of steps move, typically {step} at {speed}"

    def obstacle(self, trips: TripSettings) -> str | None:
        """What keeps most points from forming trips, whichever miner wants them."""
        if not len(self.intervals_ms):
            return "no object has two points; check that `input.id` names the object and not the row"
        least_speeds_mps = self.speeds_ms * (1 - 2 * POSITION_ERROR_M / self.steps_m)
        if (better_ms := self.better_max_speed_mps(trips)) or _quantile(least_speeds_mps, 0.5) > trips.max_speed_mps:
            fast = f"{np.mean(self.speeds_ms > trips.max_speed_mps):.0%} of the moving steps are faster"
            cure = f'set it to "{spelling.speed(better_ms)}"' if better_ms else "check `input.id` and `input.time`"
            return f"`trips.max_speed` is {spelling.speed(trips.max_speed_mps)} and {fast}; {cure}"
        if self.interval_ms > trips.gap_ms:
            every = f"objects report every {spelling.rough_duration(self.interval_ms)}, so most trips are one point"
            cure = f'set it to "{spelling.duration(self.better_gap_ms(trips) or _GAPS_MS[-1])}"'
            return f"`trips.gap` is {spelling.duration(trips.gap_ms)} and {every}; {cure}"
        return None


def _steps(points: Points, rows: Ints) -> tuple[Floats, Floats]:
    """The milliseconds and the metres from each of these rows to the next, where that is later and of its object."""
    intervals_ms = np.diff(points.time_ms[rows]).astype(float)
    steps_m = np.linalg.norm(np.diff(geocentric(points.lat[rows], points.lon[rows])), axis=0)
    real = (np.diff(points.id.keys[rows]) == 0) & (intervals_ms > 0)
    return intervals_ms[real], steps_m[real]


def _quantile(values: Floats, part: float) -> float:
    return float(np.quantile(values, part, method="nearest")) if len(values) else 0.0
