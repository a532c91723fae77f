"""One pass over a log of any size: its span, extent and rejections, and a stretch of it to mine."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stream_miner.advice.copies import Fingerprints
from stream_miner.advice.excerpts import longest
from stream_miner.advice.sampling import Sampling
from stream_miner.arrays import Floats
from stream_miner.config import Config
from stream_miner.engine.logs import OrderedLog
from stream_miner.model.geodesy import geocentric
from stream_miner.model.points import FOREVER_MS, NEVER_MS, NO_POINTS, NO_TRIP, Points
from stream_miner.track.trips import Cut, Tracks, cut_trips

_KEPT_POINTS = 5_000_000
_CLEANED_AT_ONCE = 500_000
_POSITIONS_A_BATCH = 20_000
_OUTLYING = 0.005


@dataclass(frozen=True)
class Survey:
    stretch: Points
    """The whole log, or its densest few million points."""
    sampling: Sampling
    trips: int
    copies: int
    """The trips that repeat the positions of another."""
    bounds: tuple[float, float, float, float]
    """West, south, east and north of all but the outlying 1% of positions each way. West may be the greater."""

    @property
    def size_m(self) -> tuple[float, float]:
        """The width and height of `bounds`."""
        west, south, east, north = self.bounds
        x, y, z = geocentric(np.array([south, north, (south + north) / 2]), np.zeros(3))
        width_m = np.radians((east - west) % 360) * np.hypot(x[2], y[2])
        return float(width_m), float(np.radians(north - south) * np.hypot(x[2], z[2]))


def survey(log: OrderedLog, config: Config, cleaned: Callable[[Cut], None]) -> Survey:
    """`cleaned` is told what cleaning made of each part of the log."""
    tracks, trips, positions = Tracks(), 0, []
    fingerprints = Fingerprints()
    recent: deque[Points] = deque()
    densest: list[Points] = []

    def clean(points: Points, now_ms: int) -> None:
        nonlocal tracks, trips
        # A fix that is still held is at most two gaps old, so objects silent for longer can be forgotten.
        oldest_ms = int(points.time_ms[0]) - 3 * config.trips.gap_ms if len(points) else NEVER_MS
        cut = cut_trips(tracks, points, config.trips, oldest_ms, now_ms)
        tracks, rows = cut.tracks, cut.fixes.rows
        trips += int(np.count_nonzero((rows["trip_start_ms"] == rows["time_ms"]) & (rows["trip"] != NO_TRIP)))
        fingerprints.add(cut.fixes)
        cleaned(cut)

    for batch in log.batches():
        for first in range(0, len(batch), _CLEANED_AT_ONCE):
            points = batch[first : first + _CLEANED_AT_ONCE]
            clean(points, int(points.time_ms[-1]))
            positions.append(np.column_stack((points.lon, points.lat))[:: 1 + len(points) // _POSITIONS_A_BATCH].copy())
            recent.append(points)
            while sum(map(len, recent)) > _KEPT_POINTS:
                recent.popleft()
            if _is_denser(list(recent), densest):
                densest = list(recent)
    clean(NO_POINTS, FOREVER_MS)
    stretch = Points.join(densest)
    sampling = Sampling.of(longest(stretch, config.window.size_ms).points)
    return Survey(stretch, sampling, trips, fingerprints.copies(), _bounds(*np.concatenate(positions).T))


def _is_denser(parts: list[Points], others: list[Points]) -> bool:
    def rate(parts: list[Points]) -> float:
        return sum(map(len, parts)) / (1 + int(parts[-1].time_ms[-1] - parts[0].time_ms[0]))

    return not others or parts[0] is others[0] or rate(parts) > rate(others)


def _bounds(lon: Floats, lat: Floats) -> tuple[float, float, float, float]:
    middle = np.angle(np.exp(1j * np.radians(lon)).mean(), deg=True)  # the plain mean fails at the antimeridian
    parts = [_OUTLYING, 1 - _OUTLYING]
    west, east = (np.quantile((lon - middle + 180) % 360 - 180, parts, method="nearest") + middle + 180) % 360 - 180
    south, north = np.quantile(lat, parts, method="nearest")
    return float(west), float(south), float(east), float(north)
