"""The polygons of a layer as cells. Where they overlap, a position is in each."""

from functools import lru_cache
from typing import Any

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints
from stream_miner.config.resources import Layer
from stream_miner.spaces.interface import SHAPES_LOCK, Pieces, between_cuts
from stream_miner.track.legs import Legs

_TOUCHING_DEGREES = 1e-6
"""About 10 cm: neighbours' borders are seldom digitised to meet exactly."""


class Polygons:
    def __init__(self, shapes: Any, ids: list[str]) -> None:
        self._shapes = shapes
        self._ids = ids
        self._cells = {name: cell for cell, name in enumerate(ids)}
        shapely.prepare(shapes)
        self._tree = shapely.STRtree(shapes)
        corners, ring = shapely.get_coordinates(shapely.get_rings(shapely.get_parts(shapes)), return_index=True)
        self._edges = np.stack((corners[:-1], corners[1:]), axis=1)[ring[:-1] == ring[1:]]
        self._edge_tree = shapely.STRtree(shapely.linestrings(self._edges))

    def locate(self, lon: Floats, lat: Floats) -> tuple[Ints, Ints]:
        row, cell = self._tree.query(shapely.points(lon, lat))
        with SHAPES_LOCK:
            inside = shapely.intersects_xy(self._shapes[cell], lon[row], lat[row])
        return row[inside], cell[inside]

    def trace(self, legs: Legs) -> Pieces:
        leg, start, end = between_cuts(len(legs.row), *self.cuts(legs))
        part, cell = self.locate(*legs.at(leg, (start + end) / 2))
        return Pieces(leg[part], start[part], end[part], cell)

    def cuts(self, legs: Legs) -> tuple[Ints, Floats]:
        """Where on which leg an edge is met."""
        lines = np.stack((legs.lon, legs.lat, legs.to_lon, legs.to_lat), axis=1).reshape(-1, 2, 2)
        over = np.flatnonzero(np.abs(legs.to_lon) > 180)
        beyond = lines[over] - np.outer(np.sign(legs.to_lon[over]), (360, 0))[:, None]
        lines, owner = np.concatenate([lines, beyond]), np.concatenate([np.arange(len(lines)), over])
        line, edge = self._edge_tree.query(shapely.linestrings(lines))
        (a, b), (c, d) = lines[line].swapaxes(0, 1), self._edges[edge].swapaxes(0, 1)
        with np.errstate(divide="ignore", invalid="ignore"):
            along_line, along_edge = (_cross(c - a, side) / _cross(b - a, d - c) for side in (d - c, b - a))
        meets = (along_line > 0) & (along_line < 1) & (np.abs(along_edge - 0.5) <= 0.5 + 1e-9)
        return owner[line[meets]], along_line[meets]

    def neighbours(self, cell: int) -> list[int]:
        with SHAPES_LOCK:
            near = self._tree.query(self._shapes[cell], "dwithin", _TOUCHING_DEGREES)
        return [other for other in near.tolist() if other != cell]

    def name(self, cell: int) -> str:
        return self._ids[cell]

    def cell(self, name: str) -> int:
        return self._cells[name]

    def centre(self, cell: int) -> tuple[float, float]:
        point = self._shapes[cell].centroid
        return point.x, point.y

    def shape(self, cell: int) -> Any:
        return self._shapes[cell]


@lru_cache(maxsize=32)
def polygons_of(layer: Layer) -> Polygons:
    """One index for all the miners and splits that use a layer."""
    return Polygons(layer.geometries, layer.ids)


def _cross(u: Floats, v: Floats) -> Floats:
    return u[:, 0] * v[:, 1] - u[:, 1] * v[:, 0]
