"""Leader clustering. Each position in turn joins the nearest leader within a radius, or else becomes a leader.

Leaders never move or merge, so a later position cannot change the cluster of an earlier one.
"""

import math

import numpy as np

from stream_miner.arrays import Floats, Ints
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, kernel
from stream_miner.jit.hash_table import probe


@kernel
def leader_rows(owners: Ints, x: Floats, y: Floats, z: Floats, known: int, radius_m: float) -> Ints:
    """The row of each geocentric position's leader, among those of its owner. The first `known` are leaders already.

    Leaders are kept in cubes whose side is twice the radius, so eight cubes hold all that are within reach.
    """
    size = 4
    while size < 2 * len(owners):
        size *= 2
    latest_in_cube = np.zeros((size, 2), np.int64)
    earlier_in_cube = np.empty(len(owners), np.int64)
    leaders = np.arange(len(owners))
    side_m = 2 * radius_m
    for row in range(len(owners)):
        nearest_m = radius_m
        for corner in range(0 if row < known else 8):
            corner_x = x[row] - radius_m + side_m * (corner & 1)
            corner_y = y[row] - radius_m + side_m * (corner >> 1 & 1)
            corner_z = z[row] - radius_m + side_m * (corner >> 2)
            cube = _cube(owners[row], corner_x, corner_y, corner_z, side_m)
            other = latest_in_cube[probe(latest_in_cube, cube), 1] - 1
            while other >= 0:
                away_m = math.sqrt((x[row] - x[other]) ** 2 + (y[row] - y[other]) ** 2 + (z[row] - z[other]) ** 2)
                if away_m <= nearest_m and owners[other] == owners[row]:
                    nearest_m = away_m
                    leaders[row] = other
                other = earlier_in_cube[other]
        if leaders[row] == row:
            cube = _cube(owners[row], x[row], y[row], z[row], side_m)
            slot = probe(latest_in_cube, cube)
            earlier_in_cube[row] = latest_in_cube[slot, 1] - 1
            latest_in_cube[slot, 0], latest_in_cube[slot, 1] = cube, row + 1
    return leaders


@inline
def _cube(owner: int, x: float, y: float, z: float, side_m: float) -> int:
    return mix(mix(mix(owner, math.floor(x / side_m)), math.floor(y / side_m)), math.floor(z / side_m))
