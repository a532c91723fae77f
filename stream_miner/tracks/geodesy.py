"""Positions as geocentric metres on WGS 84.

Geocentric coordinates have no seam and no zone. The chord between two positions is shorter than the
geodesic by 0.001% at 100 km and by 0.1% at 1,000 km.
"""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from stream_miner.kernels import Floats, Record, Records, inline

if TYPE_CHECKING:
    from pyproj import Transformer

XYZ = [("x", "f8"), ("y", "f8"), ("z", "f8")]
EQUATOR_M, POLE_M = 6_378_137.0, 6_356_752.314245
UPRIGHT = (EQUATOR_M / POLE_M) ** 2
"""A position with its z times this points straight up."""


@cache
def _transformer() -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")


def geocentric(lat: Floats, lon: Floats) -> tuple[Floats, Floats, Floats]:
    """
    >>> x, y, _ = geocentric(np.zeros(2), np.array([179.99, -179.99]))
    >>> round(math.hypot(x[1] - x[0], y[1] - y[0]))
    2226
    """
    x, y, z = _transformer().transform(*_padded(lon, lat, np.zeros(len(lat))), inplace=True)
    return x[2:], y[2:], z[2:]


def geographic(x: Floats, y: Floats, z: Floats) -> tuple[Floats, Floats]:
    """The longitude and latitude of the ground at, or straight above, geocentric positions."""
    lon, lat, _ = _transformer().transform(*_padded(x, y, z), direction="INVERSE", inplace=True)
    return lon[2:], lat[2:]


def between(a: Records, b: Records, part: Floats) -> tuple[Floats, Floats, Floats]:
    """Positions on the ground, `part` of the way from each record of `a` to that of `b`."""
    x, y, z = (a[axis] + part * (b[axis] - a[axis]) for axis in "xyz")
    lift = 1 / np.sqrt((x * x + y * y) / EQUATOR_M**2 + z * z / POLE_M**2 + 1e-18) - 1
    return x + x * lift, y + y * lift, z + z * lift * UPRIGHT


def _padded(*columns: Floats) -> tuple[Floats, Floats, Floats]:
    """Copies with two more rows, since pyproj takes an array of one value for a scalar."""
    x, y, z = (np.concatenate(([0.0, 0.0], column)) for column in columns)
    return x, y, z


@inline
def distance_m(a: Record, b: Record) -> float:
    """Between two records that have the `XYZ` fields."""
    return math.sqrt((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2 + (a["z"] - b["z"]) ** 2)
