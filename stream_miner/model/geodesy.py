"""Positions as geocentric metres on WGS 84.

Geocentric coordinates have no seam and no zone. The chord between two positions is shorter than the
geodesic by 0.001% at 100 km and by 0.1% at 1,000 km.
"""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from stream_miner.arrays import Floats, Record, Records, plain
from stream_miner.jit.decorators import inline, kernel

if TYPE_CHECKING:
    from pyproj import Transformer

XYZ = [("x", "f8"), ("y", "f8"), ("z", "f8")]
EQUATOR_M, POLE_M = 6_378_137.0, 6_356_752.314245
UPRIGHT = (EQUATOR_M / POLE_M) ** 2
"""A position with its z times this points straight up."""


@cache
def _transformer() -> Transformer:
    from pyproj import Transformer

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")


@inline
def on_ellipsoid(lat: float, lon: float) -> tuple[float, float, float]:
    """PROJ's `cart` at height 0, for use inside the loop that cleans every point."""
    sin_lat, lon = math.sin(math.radians(lat)), math.radians(lon)
    radius_m = EQUATOR_M / math.sqrt(1 - (1 - 1 / UPRIGHT) * sin_lat * sin_lat)
    from_axis_m = radius_m * math.cos(math.radians(lat))
    return from_axis_m * math.cos(lon), from_axis_m * math.sin(lon), radius_m * sin_lat / UPRIGHT


def geocentric(lat: Floats, lon: Floats) -> tuple[Floats, Floats, Floats]:
    """
    >>> x, y, _ = geocentric(np.zeros(2), np.array([179.99, -179.99]))
    >>> round(math.hypot(x[1] - x[0], y[1] - y[0]))
    2226
    """
    x, y, z = _geocentric(plain(lat), plain(lon))
    return x, y, z


@kernel
def _geocentric(lat: Floats, lon: Floats) -> Floats:
    xyz = np.empty((3, len(lat)))
    for row in range(len(lat)):
        xyz[0, row], xyz[1, row], xyz[2, row] = on_ellipsoid(lat[row], lon[row])
    return xyz


def geographic(x: Floats, y: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The longitude and latitude of the ground at, or straight above, geocentric positions."""
    x, y, z = (np.concatenate(([0.0, 0.0], axis)) for axis in (x, y, z))  # pyproj takes one value for a scalar
    lon, lat, _ = _transformer().transform(x, y, z, direction="INVERSE", inplace=True)
    return lon[2:], lat[2:]


def between(a: Records, b: Records, part: Floats) -> tuple[Floats, Floats, Floats]:
    """Positions on the ground, `part` of the way from each record of `a` to that of `b`."""
    x, y, z = (a[axis] + part * (b[axis] - a[axis]) for axis in "xyz")
    lift = 1 / np.sqrt((x * x + y * y) / EQUATOR_M**2 + z * z / POLE_M**2 + 1e-18) - 1
    return x + x * lift, y + y * lift, z + z * lift * UPRIGHT


@inline
def distance_m(a: Record, b: Record) -> float:
    """Between two records that have the `XYZ` fields."""
    return math.sqrt((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2 + (a["z"] - b["z"]) ** 2)
