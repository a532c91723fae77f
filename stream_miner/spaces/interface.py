"""What every space answers."""

from threading import RLock
from typing import Any, NamedTuple, Protocol

import numpy as np

from stream_miner.arrays import Floats, Ints
from stream_miner.track.legs import Legs

SHAPES_LOCK = RLock()
"""Miners run side by side, and a prepared GEOS geometry must be used by one thread at a time."""


class Pieces(NamedTuple):
    """Each leg's passages through cells, as fractions of the leg."""

    leg: Ints
    start: Floats
    end: Floats
    cell: Ints


class Space(Protocol):
    def locate(self, lon: Floats, lat: Floats) -> tuple[Ints, Ints]:
        """The row and the cell of each time that a position is in a cell."""

    def trace(self, legs: Legs) -> Pieces: ...

    def neighbours(self, cell: int) -> list[int]:
        """The cells that touch it, at a corner or along a side."""

    def name(self, cell: int) -> str: ...

    def cell(self, name: str) -> int: ...

    def centre(self, cell: int) -> tuple[float, float]:
        """Longitude and latitude."""

    def shape(self, cell: int) -> Any:
        """A shapely geometry, cut at the antimeridian."""


def between_cuts(count: int, leg: Ints, cuts: Floats) -> tuple[Ints, Floats, Floats]:
    """The parts of `count` legs between their ends and their `cuts`: leg, start and end."""
    every = np.arange(count)
    leg, cuts = np.concatenate([every, leg, every]), np.concatenate([np.zeros(count), cuts, np.ones(count)])
    order = np.lexsort((cuts, leg))
    leg, cuts = leg[order], cuts[order]
    parts = np.flatnonzero((leg[1:] == leg[:-1]) & (cuts[1:] > cuts[:-1]))
    return leg[parts], cuts[parts], cuts[parts + 1]
