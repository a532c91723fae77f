"""Places that are found in the data. Such a place is its own position, to five decimals of a degree.

Its key holds that position, so its id and geometry need no table, and are the same in every process.
"""

from typing import Any

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints
from stream_miner.spaces.interface import Pieces
from stream_miner.spaces.places import Geocentric
from stream_miner.track.legs import Legs

_STEPS_A_DEGREE = 100_000
_COLUMNS = 360 * _STEPS_A_DEGREE
_CATEGORY = "discovered"


def degrees_of[Keys: (int, Ints)](keys: Keys) -> tuple[Any, Any]:
    """Longitude and latitude."""
    row, column = divmod(keys - 1, _COLUMNS)
    return (column - 180 * _STEPS_A_DEGREE) / _STEPS_A_DEGREE, (row - 90 * _STEPS_A_DEGREE) / _STEPS_A_DEGREE


class DiscoveredPlaces:
    """
    >>> places = DiscoveredPlaces()
    >>> (key,) = places.locate(np.array([-8.610004]), np.array([41.15]), None).tolist()
    >>> places.attribute(key, "ID"), places.centre(key)
    ('41.15000N 8.61000W', [-8.61, 41.15])
    """

    def __init__(self) -> None:
        self.names = {"ID", "categoryName", "geom"}

    def locate(self, lon: Floats, lat: Floats, xyz: Geocentric) -> Ints:
        """The place that each position would be, if no other were near."""
        row = np.round((lat + 90) * _STEPS_A_DEGREE).astype(np.int64)
        column = np.round((lon + 180) * _STEPS_A_DEGREE).astype(np.int64) % _COLUMNS
        return row * _COLUMNS + column + 1

    def trace(self, legs: Legs) -> Pieces:
        raise TypeError("a passage finds no place")

    def attribute(self, place: int, name: str) -> Any:
        lon, lat = degrees_of(place)
        if name == "geom":
            return shapely.Point(lon, lat)
        if name == "ID":
            return f"{abs(lat):.5f}{'S' if lat < 0 else 'N'} {abs(lon):.5f}{'W' if lon < 0 else 'E'}"
        return _CATEGORY

    def centre(self, place: int) -> list[float]:
        return list(degrees_of(place))

    def values(self, name: str) -> set[str] | None:
        return None if name == "ID" else {_CATEGORY}

    def __contains__(self, place: int) -> bool:
        return True
