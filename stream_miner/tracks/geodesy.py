"""Positions as geocentric metres on WGS 84.

Geocentric coordinates have no seam and no zone. The chord between two positions is shorter than the
geodesic by 0.001% at 100 km and by 0.1% at 1,000 km.
"""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from stream_miner.kernels import Floats, Record, inline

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
    x, y, z = np.array(lon, np.float64), np.array(lat, np.float64), np.zeros(len(lat))
    # pyproj takes an array of one value for a scalar, and then writes nothing in place.
    return tuple(np.atleast_1d(axis) for axis in _transformer().transform(x, y, z, inplace=True))  # type: ignore[return-value]


@inline
def distance_m(a: Record, b: Record) -> float:
    """Between two records that have the `XYZ` fields."""
    return math.sqrt((a["x"] - b["x"]) ** 2 + (a["y"] - b["y"]) ** 2 + (a["z"] - b["z"]) ** 2)
