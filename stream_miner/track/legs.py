"""The straight lines between a trip's consecutive fixes, travelled at constant speed."""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Floats, Ints, counted_off
from stream_miner.model.geodesy import between, geographic
from stream_miner.model.points import NO_TRIP, Fixes

_LONGEST_M = 2000.0
"""A leg this short is straight in degrees too, to within 10 cm at middle latitudes."""


class Legs(NamedTuple):
    """`to_lon` may pass ±180, so that a leg never jumps at the antimeridian."""

    row: Ints
    """The fix that it comes after."""
    lon: Floats
    lat: Floats
    to_lon: Floats
    to_lat: Floats
    start_ms: Floats
    end_ms: Floats

    def at(self, leg: Ints, part: Floats) -> tuple[Floats, Floats]:
        """Longitudes and latitudes."""
        lon = self.lon[leg] + part * (self.to_lon[leg] - self.lon[leg])
        return wrapped(lon), self.lat[leg] + part * (self.to_lat[leg] - self.lat[leg])

    def time_ms(self, leg: Ints, part: Floats) -> Floats:
        return self.start_ms[leg] + part * (self.end_ms[leg] - self.start_ms[leg])


def wrapped(lon: Floats) -> Floats:
    return np.where(lon > 180, lon - 360, np.where(lon < -180, lon + 360, lon))


def joined_rows(fixes: Fixes) -> Ints:
    """The fixes that have a line to the next row."""
    trips = fixes.rows["trip"]
    return np.flatnonzero((trips[:-1] == trips[1:]) & (trips[1:] != NO_TRIP))


def legs_of(fixes: Fixes) -> Legs:
    """A long line becomes several legs."""
    rows = joined_rows(fixes)
    points = fixes.points
    a, b = fixes.rows.take(rows), fixes.rows.take(rows + 1)
    counts = (np.sqrt(sum((a[axis] - b[axis]) ** 2 for axis in "xyz")) // _LONGEST_M).astype(np.int64) + 1
    line, number = counted_off(counts)
    row = rows[line]
    start = number / counts[line]
    lon, lat = points.lon[row], points.lat[row]
    to_lon, to_lat = points.lon[row + 1], points.lat[row + 1]
    if len(inner := np.flatnonzero(number)):
        lon[inner], lat[inner] = geographic(*between(a.take(line[inner]), b.take(line[inner]), start[inner]))
        to_lon[inner - 1], to_lat[inner - 1] = lon[inner], lat[inner]
    to_lon += 360 * np.round((lon - to_lon) / 360)
    time_ms, duration_ms = points.time_ms[row], points.time_ms[row + 1] - points.time_ms[row]
    end = (number + 1) / counts[line]
    return Legs(row, lon, lat, to_lon, to_lat, time_ms + start * duration_ms, time_ms + end * duration_ms)


class LastFixes:
    """Each object's latest fix, so that lines can be drawn from one slide into the next."""

    def __init__(self, fixes: Fixes) -> None:
        self.fixes = fixes

    def before(self, entered: Fixes, oldest_ms: int) -> tuple[Fixes, Ints]:
        """`entered`, with each object's last fix from `oldest_ms` on in front; and the rows that are new."""
        known = self.fixes[np.flatnonzero(self.fixes.points.time_ms >= oldest_ms)]
        fixes = Fixes.join([known, entered])
        order = np.argsort(fixes.rows["object"], kind="stable")
        if len(known):
            fixes = fixes[order]
        objects = fixes.rows["object"]
        self.fixes = fixes[np.flatnonzero(np.append(objects[1:] != objects[:-1], len(objects) > 0))]
        return fixes, np.flatnonzero(order >= len(known))
