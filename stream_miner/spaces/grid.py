"""A grid in metres: rows of equal latitude, each cut into equal cells that are about as wide as they are tall."""

from typing import Any

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints, counted_off
from stream_miner.model.geodesy import EQUATOR_M, UPRIGHT
from stream_miner.spaces.interface import Pieces, between_cuts
from stream_miner.track.legs import Legs

_MERIDIAN_M = 20_003_931.5


class MetreGrid:
    def __init__(self, size_m: float) -> None:
        self._size_m = size_m
        self._rows = round(_MERIDIAN_M / size_m)

    def locate(self, lon: Floats, lat: Floats) -> tuple[Ints, Ints]:
        row = self._row(lat)
        columns = self._columns(row)
        return np.arange(len(row)), row << 32 | np.floor((lon + 180) / 360 * columns).astype(np.int64) % columns

    def trace(self, legs: Legs) -> Pieces:
        scale = self._rows / 180
        leg, cuts = _crossings((legs.lat + 90) * scale, (legs.to_lat + 90) * scale)
        in_row, start, end = between_cuts(len(legs.row), leg, cuts)
        scale_of_row = self._columns(self._row(legs.at(in_row, (start + end) / 2)[1])) / 360
        lon = legs.lon[in_row] + 180
        east = legs.to_lon[in_row] - legs.lon[in_row]
        part, along = _crossings((lon + start * east) * scale_of_row, (lon + end * east) * scale_of_row)
        leg = np.concatenate([leg, in_row[part]])
        cuts = np.concatenate([cuts, start[part] + along * (end - start)[part]])
        leg, start, end = between_cuts(len(legs.row), leg, cuts)
        return Pieces(leg, start, end, self.locate(*legs.at(leg, (start + end) / 2))[1])

    def neighbours(self, cell: int) -> list[int]:
        row, column = divmod(cell, 1 << 32)
        own = int(self._columns(row))
        found = set()
        for other in range(max(row - 1, 0), min(row + 2, self._rows)):
            count = int(self._columns(other))
            first, last = -(-column * count // own) - 1, (column + 1) * count // own
            found |= {other << 32 | touching % count for touching in range(first, last + 1)}
        return sorted(found - {cell})

    def name(self, cell: int) -> str:
        return "{}/{}".format(*divmod(cell, 1 << 32))

    def cell(self, name: str) -> int:
        row, column = map(int, name.split("/"))
        return row << 32 | column

    def centre(self, cell: int) -> tuple[float, float]:
        west, south, east, north = self._bounds(cell)
        return (west + east) / 2, (south + north) / 2

    def shape(self, cell: int) -> Any:
        return shapely.box(*self._bounds(cell))

    def _bounds(self, cell: int) -> tuple[float, float, float, float]:
        row, column = divmod(cell, 1 << 32)
        width, height = 360 / int(self._columns(row)), 180 / self._rows
        return column * width - 180, row * height - 90, (column + 1) * width - 180, (row + 1) * height - 90

    def _row(self, lat: Floats) -> Ints:
        return np.minimum(((lat + 90) / 180 * self._rows).astype(np.int64), self._rows - 1)

    def _columns(self, row: Ints | int) -> Ints:
        lat = np.radians((row + 0.5) * 180 / self._rows - 90)
        radius_m = EQUATOR_M * np.cos(lat) / np.sqrt(1 - (1 - 1 / UPRIGHT) * np.sin(lat) ** 2)
        columns: Ints = np.maximum(np.round(2 * np.pi * radius_m / self._size_m), 1).astype(np.int64)
        return columns


def _crossings(start: Floats, end: Floats) -> tuple[Ints, Floats]:
    """Where each move from `start` to `end` passes a whole number: its row, and the fraction of it."""
    low, high = np.floor(np.minimum(start, end)), np.floor(np.maximum(start, end))
    row, number = counted_off((high - low).astype(np.int64))
    return row, (low[row] + 1 + number - start[row]) / (end - start)[row]
