"""The route definitions, written the slow and obvious way. A position is (lon, lat)."""

import math
from functools import cache
from itertools import pairwise

from pyproj import Transformer

_TO_XYZ = Transformer.from_crs("EPSG:4979", "EPSG:4978", always_xy=True)
ROUNDING_M = 0.001


@cache
def xyz(position):
    return _TO_XYZ.transform(*position, 0.0)


def distance_m(a, b):
    return math.dist(xyz(a), xyz(b))


def length_m(line):
    return sum(distance_m(a, b) for a, b in pairwise(line))


def length_mm(line):
    return sum(round(1000 * distance_m(a, b)) for a, b in pairwise(line))


def thinned(fixes, min_step_m):
    """`fixes` are (time, position) from the trip's start."""
    kept = fixes[:1]
    for time_ms, position in fixes[1:]:
        if distance_m(kept[-1][1], position) >= min_step_m:
            kept.append((time_ms, position))
    return kept


@cache
def _free(a, b, centre, radius_m):
    """The interval of the segment from a to b that is within the radius of centre, or None."""
    a, b, centre = xyz(a), xyz(b), xyz(centre)
    length = math.dist(a, b)
    if length == 0:
        return (0.0, 1.0) if math.dist(a, centre) <= radius_m else None
    foot = sum((q - p) * (c - p) for p, q, c in zip(a, b, centre, strict=True)) / length**2
    height = math.dist([p + foot * (q - p) for p, q in zip(a, b, strict=True)], centre)
    if height > radius_m:
        return None
    half = math.sqrt(radius_m**2 - height**2) / length
    return (max(foot - half, 0.0), min(foot + half, 1.0)) if foot - half <= 1 and foot + half >= 0 else None


def _from(interval, lowest):
    return (max(interval[0], lowest), interval[1]) if interval and lowest <= interval[1] else None


@cache
def follows(line, polyline, radius_m, match):
    radius_m += ROUNDING_M
    if match == "points":
        return any(
            all(distance_m(a, b) <= radius_m for a, b in zip(line[start:], polyline, strict=False))
            for start in range(len(line) - len(polyline) + 1)
        )
    # Alt and Godau's free-space diagram, cell by cell, entered anywhere at the bottom and left anywhere at the top.
    bottoms = [_free(a, b, polyline[0], radius_m) for a, b in pairwise(line)]
    for p, q in pairwise(polyline):
        tops, left = [], None
        for (a, b), bottom in zip(pairwise(line), bottoms, strict=True):
            if not left and not bottom:
                tops.append(None)
                continue
            top, right = _free(a, b, q, radius_m), _free(p, q, b, radius_m)
            tops.append(top if left else _from(top, bottom[0]))
            left = right if bottom else _from(right, left[0])
        bottoms = tops
    return any(bottoms)


def supporters(trips, polyline, settings):
    return [name for name, line in trips.items() if follows(line, polyline, settings.tolerance_m, settings.match)]


def peak_support(trips, route, settings):
    pieces = (route[start:stop] for start in range(len(route)) for stop in range(start + 2, len(route) + 1))
    return max(len(supporters(trips, piece, settings)) for piece in pieces if length_m(piece) >= settings.min_length_m)


def frequent_stretches(trips, settings, min_support):
    """All of them that have at least `min_length`."""
    found = set()
    for line in trips.values():
        for start in range(len(line)):
            for stop in range(start + 2, len(line) + 1):
                if len(supporters(trips, line[start:stop], settings)) < min_support:
                    break
                if length_m(line[start:stop]) >= settings.min_length_m:
                    found.add(line[start:stop])
    return found


def is_stretch(polyline, line):
    return any(line[start : start + len(polyline)] == polyline for start in range(len(line)))
