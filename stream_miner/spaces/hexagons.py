"""H3 cells."""

from functools import lru_cache
from itertools import repeat
from typing import Any

import numpy as np
import shapely
from h3.api import basic_int as h3

from stream_miner.arrays import Floats, Ints
from stream_miner.jit.decorators import leaf
from stream_miner.spaces.interface import Pieces
from stream_miner.track.legs import Legs

_MOST_EDGES = 10
_STEP = 0.2 / 6_371_000
"""20 cm in radians: how far past an edge to look for the next cell."""


class Hexagons:
    def __init__(self, resolution: int) -> None:
        self._resolution = resolution

    def locate(self, lon: Floats, lat: Floats) -> tuple[Ints, Ints]:
        cells = map(h3.latlng_to_cell, lat.tolist(), lon.tolist(), repeat(self._resolution))
        return np.arange(len(lon)), np.fromiter(cells, np.int64, len(lon))

    def trace(self, legs: Legs) -> Pieces:
        """All legs advance together, a cell at a time, to where they next cross an edge's great circle."""
        leg, start = np.arange(len(legs.row)), np.zeros(len(legs.row))
        a, b = _unit_vectors(legs.lon, legs.lat), _unit_vectors(legs.to_lon, legs.to_lat)
        step = _STEP / np.maximum(np.linalg.norm(b - a, axis=1), _STEP)
        found = [(leg[:0], start[:0], start[:0], leg[:0])]
        while len(leg):
            inside = np.minimum(start + step[leg], (start + 1) / 2)
            x, y, z = (a[leg] + inside[:, None] * (b - a)[leg]).T
            cell = self.locate(np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y))))[1]
            distinct, which = np.unique(cell, return_inverse=True)
            end = np.ones(len(leg))
            _next_crossing(np.array([_edges(each) for each in distinct.tolist()]), which, a[leg], b[leg], inside, end)
            found.append((leg, start, end, cell))
            going = end + step[leg] < 1
            leg, start = leg[going], end[going]
        return Pieces(*map(np.concatenate, zip(*found, strict=True)))

    def neighbours(self, cell: int) -> list[int]:
        return [other for other in h3.grid_disk(cell, 1) if other != cell]

    def name(self, cell: int) -> str:
        return f"{cell:x}"

    def cell(self, name: str) -> int:
        return int(name, 16)

    def centre(self, cell: int) -> tuple[float, float]:
        lat, lon = h3.cell_to_latlng(cell)
        return lon, lat

    def shape(self, cell: int) -> Any:
        lat, lon = np.array(h3.cell_to_boundary(cell)).T
        ring = np.column_stack((np.unwrap(np.append(lon, lon[0]), period=360), np.append(lat, lat[0])))
        if abs(ring[-1, 0] - ring[0, 0]) > 180:  # it goes round a pole
            pole = np.copysign(90, lat[0])
            ring = np.vstack((ring, [(ring[-1, 0], pole), (ring[0, 0], pole)]))
        if np.abs(ring[:, 0]).max() <= 180:
            return shapely.Polygon(ring)
        copies = [shapely.Polygon(ring + np.array([turn, 0])) for turn in (-360, 0, 360)]
        return shapely.union_all(shapely.clip_by_rect(copies, -180, -90, 180, 90))


def _unit_vectors(lon: Floats, lat: Floats) -> Floats:
    """H3 takes degrees as being on a sphere."""
    lon, lat = np.radians(lon), np.radians(lat)
    return np.column_stack((np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)))


@lru_cache(maxsize=1 << 16)
def _edges(cell: int) -> Floats:
    """The normal of each edge's plane, padded with zeros."""
    lat, lon = np.array(h3.cell_to_boundary(cell)).T
    corners = _unit_vectors(lon, lat)
    normals = np.zeros((_MOST_EDGES, 3))
    normals[: len(corners)] = np.cross(corners, np.roll(corners, -1, axis=0) - corners)
    return normals


@leaf
def _next_crossing(edges: Floats, which: Ints, a: Floats, b: Floats, after: Floats, end: Floats) -> None:
    for leg in range(len(which)):
        for edge in range(_MOST_EDGES):
            normal = edges[which[leg], edge]
            at_a = normal[0] * a[leg, 0] + normal[1] * a[leg, 1] + normal[2] * a[leg, 2]
            at_b = normal[0] * b[leg, 0] + normal[1] * b[leg, 1] + normal[2] * b[leg, 2]
            if at_a != at_b and after[leg] < at_a / (at_a - at_b) < end[leg]:
                end[leg] = at_a / (at_a - at_b)
