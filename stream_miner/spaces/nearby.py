"""Point and line places, each with a radius.

Space is cut into cubes, the *voxels*, and each lists the segments that come near it. A point is a segment of no length.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.jit.hash_table import home_row, probe, table_of
from stream_miner.jit.prefetch import prefetch
from stream_miner.model.geodesy import geocentric
from stream_miner.track.legs import Legs

_MOST_PIECES = 1_000_000
_PRECISION_M = 0.5
_FINEST_M = 2.0
_AT_ONCE = 64


class _Voxels(NamedTuple):
    side_m: float
    radius_m: float
    table: Ints
    starts: Ints
    segments: Floats
    """A row for each listing: the two ends, in geocentric metres. A voxel's rows lie together."""
    places: Ints


class Nearby:
    """Among places at one distance, the first wins."""

    def __init__(self, shapes: Any, radius_m: float) -> None:
        parts, owners = shapely.get_parts(shapes, return_index=True)
        side_m = max(3 * radius_m, 111_000 * float(shapely.length(parts).sum()) / _MOST_PIECES)
        corners, part = shapely.get_coordinates(
            shapely.segmentize(parts, min(side_m, 2000) / 111_700), return_index=True
        )
        xyz = np.column_stack(geocentric(corners[:, 1], corners[:, 0]))
        after = np.arange(len(part)) + np.append(part[1:] == part[:-1], False)
        segments = np.hstack((xyz, xyz[after]))
        keys, rows = _listings(segments, side_m, radius_m + side_m / 6)
        order = np.lexsort((rows, keys))
        voxels, starts = np.unique(keys[order], return_index=True)
        table = table_of(voxels)
        starts = np.concatenate(([0], starts, [len(keys)]))
        self._voxels = _Voxels(side_m, radius_m, table, starts, segments[rows[order]], owners[part[rows[order]]])

    def nearest(self, x: Floats, y: Floats, z: Floats) -> Ints:
        """The nearest place within the radius of each geocentric position, or -1."""
        places = np.empty(len(x), np.int64)
        _nearest_each(self._voxels, x, y, z, places)
        return places

    def cuts(self, legs: Legs) -> tuple[Ints, Floats]:
        """Where on which leg the nearest place changes, to half a metre."""
        ends = np.column_stack((*geocentric(legs.lat, legs.lon), *geocentric(legs.to_lat, legs.to_lon)))
        found = _cuts(self._voxels, ends)
        return found[:, 0].astype(np.int64), found[:, 1]


@inline
def _voxel_key(x: int, y: int, z: int) -> int:
    return mix(mix(mix(0, x), y), z)


@inline
def _span(one: float, two: float, side_m: float, margin_m: float) -> range:
    return range(math.floor((min(one, two) - margin_m) / side_m), math.floor((max(one, two) + margin_m) / side_m) + 1)


@kernel
def _listings(segments: Floats, side_m: float, margin_m: float) -> tuple[Ints, Ints]:
    keys, rows = [], []
    for row in range(len(segments)):
        for x in _span(segments[row, 0], segments[row, 3], side_m, margin_m):
            for y in _span(segments[row, 1], segments[row, 4], side_m, margin_m):
                for z in _span(segments[row, 2], segments[row, 5], side_m, margin_m):
                    keys.append(_voxel_key(x, y, z))
                    rows.append(row)
    return np.array(keys), np.array(rows)


@inline
def _key_at(voxels: _Voxels, x: float, y: float, z: float) -> int:
    return _voxel_key(math.floor(x / voxels.side_m), math.floor(y / voxels.side_m), math.floor(z / voxels.side_m))


@inline
def _listed(voxels: _Voxels, x: float, y: float, z: float) -> range:
    voxel = voxels.table[probe(voxels.table, _key_at(voxels, x, y, z)), 1]
    return range(voxels.starts[voxel], voxels.starts[voxel + 1])


@inline
def _foot(ends: Floats, x: float, y: float, z: float) -> tuple[float, float]:
    """How far along a segment its nearest point to a position is, and the squared distance."""
    ux, uy, uz = ends[3] - ends[0], ends[4] - ends[1], ends[5] - ends[2]
    wx, wy, wz = x - ends[0], y - ends[1], z - ends[2]
    along = min(max((ux * wx + uy * wy + uz * wz) / (ux * ux + uy * uy + uz * uz + 1e-12), 0.0), 1.0)
    return along, (wx - along * ux) ** 2 + (wy - along * uy) ** 2 + (wz - along * uz) ** 2


@inline
def _nearest(voxels: _Voxels, listed: range, x: float, y: float, z: float) -> int:
    best, place = voxels.radius_m**2 + 1e-6, -1
    for row in listed:
        squared = _foot(voxels.segments[row], x, y, z)[1]
        if squared < best:
            best, place = squared, voxels.places[row]
    return place


@leaf
def _nearest_each(voxels: _Voxels, x: Floats, y: Floats, z: Floats, places: Ints) -> None:
    """A large layer does not fit in the processor's cache, so each of its three tables is fetched a stage ahead."""
    for first in range(0, len(x), _AT_ONCE):
        rows = range(first, min(first + _AT_ONCE, len(x)))
        for row in rows:
            places[row] = _key_at(voxels, x[row], y[row], z[row])
            prefetch(voxels.table, home_row(voxels.table, places[row]))
        for row in rows:
            places[row] = voxels.table[probe(voxels.table, places[row]), 1]
            prefetch(voxels.starts, places[row])
        for row in rows:
            for listing in range(voxels.starts[places[row]], voxels.starts[places[row] + 1]):
                prefetch(voxels.segments, listing)
        for row in rows:
            listed = range(voxels.starts[places[row]], voxels.starts[places[row] + 1])
            places[row] = _nearest(voxels, listed, x[row], y[row], z[row])


@inline
def _at(ends: Floats, along: float) -> tuple[float, float, float]:
    return (
        ends[0] + along * (ends[3] - ends[0]),
        ends[1] + along * (ends[4] - ends[1]),
        ends[2] + along * (ends[5] - ends[2]),
    )


@leaf
def _nearest_at(voxels: _Voxels, ends: Floats, along: float) -> int:
    x, y, z = _at(ends, along)
    return _nearest(voxels, _listed(voxels, x, y, z), x, y, z)


@inline
def _line_has_rival(voxels: _Voxels, rows: range) -> bool:
    line = rival = False
    for row in rows:
        line |= voxels.segments[row, 0] != voxels.segments[row, 3]
        rival |= voxels.places[row] != voxels.places[rows.start]
    return line and rival


@kernel
def _cuts(voxels: _Voxels, legs: Floats) -> Floats:
    """Look at each closest approach, so that no brief passage is missed; then halve between answers that differ."""
    found = [(0.0, 0.0)]
    for leg in range(len(legs)):
        ends = legs[leg]
        length_m = math.sqrt((ends[3] - ends[0]) ** 2 + (ends[4] - ends[1]) ** 2 + (ends[5] - ends[2]) ** 2)
        steps = int(3 * length_m / voxels.side_m) + 1
        samples = [1.0]
        for step in range(steps):
            x, y, z = _at(ends, (step + 0.5) / steps)
            rows = _listed(voxels, x, y, z)
            # Points' regions are convex, so halving finds them all. Beside a line, another place can hide.
            count = int(length_m / steps / _FINEST_M) + 1 if _line_has_rival(voxels, rows) else 4 * (len(rows) > 0)
            for number in range(count):
                samples.append((step + number / count) / steps)
            for row in rows:
                along, squared = _foot(ends, voxels.segments[row, 0], voxels.segments[row, 1], voxels.segments[row, 2])
                if squared <= voxels.radius_m**2:
                    samples.append(along)
        low = 0.0
        place = _nearest_at(voxels, ends, 0.0)
        samples.sort()
        for sample in samples:
            while _nearest_at(voxels, ends, sample) != place:
                high = sample
                while (high - low) * length_m > _PRECISION_M:
                    middle = (low + high) / 2
                    low, high = (middle, high) if _nearest_at(voxels, ends, middle) == place else (low, middle)
                found.append((float(leg), (low + high) / 2))
                low = high
                place = _nearest_at(voxels, ends, high)
            low = sample
    return np.array(found)[1:]
