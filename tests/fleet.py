"""A small fleet on a grid of streets: some trips follow planted routes, and the rest wander."""

from itertools import pairwise

import numpy as np

from stream_miner.arrays import Floats
from stream_miner.model.points import Points
from stream_miner.model.texts import TextColumn

START_MS = 1_704_096_000_000  # 2024-01-01T08:00:00Z
_LAT, _LON = 41.15, -8.61
_BLOCK_M, _BLOCKS = 400.0, 20
_METRES_A_DEGREE = 111_100.0

PLANTED = (((2, 3), (9, 3), (9, 10)), ((17, 16), (17, 8), (12, 8)), ((3, 17), (13, 17)))
"""The corners of each planted route, in blocks east and north."""


def simulate_fleet(trips: int = 240, duration_ms: int = 5_400_000, seed: int = 1) -> Points:
    """Points in time order. Each trip is a vehicle of its own, with a fix every 10 s and 5 m of noise.

    The last vehicle to start has a companion, which drives with it and reports 5 s later.
    """
    random = np.random.default_rng(seed)
    starts_ms = START_MS + 1000 * np.sort(random.integers(duration_ms // 1000, size=trips))
    parts = []
    for number, start_ms in enumerate(starts_ms):
        if (trips - number) % 2:
            corners = np.array(PLANTED[number // 2 % len(PLANTED)], float)
        else:
            start, end = random.integers(0, _BLOCKS, (2, 2))
            corners = np.array([start, (end[0], start[1]), end], float)
        step_m = 10 * random.uniform(8, 14)
        parts.append(_trip(f"vehicle-{number}", start_ms, *_drive(corners * _BLOCK_M, 0, step_m, random)))
    parts.append(_trip("companion", starts_ms[-1] + 5000, *_drive(corners * _BLOCK_M, step_m / 2, step_m, random)))
    points = Points.join(parts)
    return points[np.argsort(points.time_ms, kind="stable")]


def _trip(name: str, start_ms: int, east_m: Floats, north_m: Floats) -> Points:
    count = len(east_m)
    lat = np.round(_LAT + north_m / _METRES_A_DEGREE, 6)
    lon = np.round(_LON + east_m / (_METRES_A_DEGREE * np.cos(np.radians(_LAT))), 6)
    return Points(
        TextColumn.of([name] * count), start_ms + 10_000 * np.arange(count), lat, lon, TextColumn.blank(count)
    )


def _drive(corners_m: Floats, first_m: float, step_m: float, random: np.random.Generator) -> tuple[Floats, Floats]:
    along_m = np.cumsum([0, *(np.hypot(*(b - a)) for a, b in pairwise(corners_m))])
    fixes_m = np.arange(first_m, along_m[-1], step_m)
    east_m, north_m = (np.interp(fixes_m, along_m, axis) + random.normal(0, 5, len(fixes_m)) for axis in corners_m.T)
    return east_m, north_m
