"""Whether a line follows a polyline. Support, cover and redundancy are all decided by this one test.

The polyline is taken a vertex at a time, as TrajGrowth grows a pattern. A vertex's *circle* is the ground within the
tolerance of it. After each vertex, the *stands* are the places on the line, in that circle, that a match of the
polyline so far can have reached. The line follows the polyline if a stand is left after its last vertex.

For `match = "path"` the stands are the reachable parts of one row of the Fréchet free-space diagram. While the line
stays in a circle it can move on freely, so one stand for each visit to the circle, the earliest, says everything.
For `match = "points"` they are vertices of the line.

Everything works in either direction: `step` is 1 or -1, for both curves. Walking backwards from a
match's end finds its latest start, which tells when the match leaves the window.

The Fréchet distance is symmetric, so the two curves can also change parts: `sweep` then takes a trip a fix at a time,
and the stands are places on a known line.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Record, Records
from stream_miner.jit.decorators import inline, leaf
from stream_miner.model.geodesy import UPRIGHT, distance_m

ROUNDING_M = 0.001
"""Added to every radius, so that a line follows itself at distance 0 in spite of rounding."""

FLAT_M = 2000.0
"""A chord up to this long lies within 8 cm of the ground."""

STAND = np.dtype([("vertex", "i8"), ("part", "f8")])
"""A place on a line: `part` of the way from `vertex` to the next one in the walk's direction."""


class Reach(NamedTuple):
    """How a match is judged."""

    radius_m: float
    by_points: bool


class Span(NamedTuple):
    """Vertices from `origin` to `goal`, both included. `goal` may be the smaller."""

    origin: int
    goal: int


@inline
def direction(span: Span) -> int:
    return 1 if span.goal > span.origin else -1


@inline
def offsets(a: Record, b: Record, centre: Record) -> tuple[float, float, float]:
    """u·u, u·w and w·w, where u runs from `a` to `b` and w from `a` to `centre`."""
    ux, uy, uz = b["x"] - a["x"], b["y"] - a["y"], b["z"] - a["z"]
    wx, wy, wz = centre["x"] - a["x"], centre["y"] - a["y"], centre["z"] - a["z"]
    uu, uw, ww = ux * ux + uy * uy + uz * uz, ux * wx + uy * wy + uz * wz, wx * wx + wy * wy + wz * wz
    if uu > FLAT_M**2 and ww < 4 * uu:  # a long chord runs underground: leave its depth out
        cx, cy, cz = centre["x"], centre["y"], centre["z"] * UPRIGHT
        cc, uc, wc = cx * cx + cy * cy + cz * cz, ux * cx + uy * cy + uz * cz, wx * cx + wy * cy + wz * cz
        return uu - uc * uc / cc, uw - uc * wc / cc, ww - wc * wc / cc
    return uu, uw, ww


@inline
def within(a: Record, b: Record, centre: Record, radius_m: float) -> tuple[float, float]:
    """The part of the segment from `a` to `b` in the circle, as (low, high); low > high if none is."""
    uu, uw, ww = offsets(a, b, centre)
    outside = ww - radius_m * radius_m
    if uu == 0.0:
        return (0.0, 1.0) if outside <= 0.0 else (1.0, 0.0)
    discriminant = uw * uw - uu * outside
    if discriminant < 0.0:
        return 1.0, 0.0
    root = math.sqrt(discriminant)
    scale = 1.0 / uu
    return max((uw - root) * scale, 0.0), min((uw + root) * scale, 1.0)


@inline
def enter(line: Records, segment: int, step: int, centre: Record, reach: Reach, stands: Records) -> bool:
    """Set the first stand, if the line begins a visit to `centre`'s circle on this segment."""
    vertex = segment if step > 0 else segment + 1
    stands[0]["vertex"] = vertex
    inside = distance_m(line[vertex], centre) <= reach.radius_m
    if reach.by_points:
        return inside
    if inside:
        stands[0]["part"] = 0.0
        return not 0 <= vertex - step < len(line)  # otherwise the visit began on the segment before
    low, high = within(line[vertex], line[vertex + step], centre, reach.radius_m)
    stands[0]["part"] = low
    return low <= high


@inline
def advance_path(
    line: Records,
    step: int,
    p: Record,
    q: Record,
    radius_m: float,
    stands: Records,
    rows: tuple[int, int, int],
    most: int,
) -> int:
    """Grow the polyline by the segment from `p` to `q`, and return how many stands there are now.

    `rows` says that the old stands are `stands[rows[0]:rows[1]]`, and that up to `most` new ones go to
    `stands[rows[2]:]`.
    """
    return sweep(line, step, p, q, radius_m, stands, rows, most, 0.0)[0]


@inline
def sweep(
    line: Records,
    step: int,
    p: Record,
    q: Record,
    radius_m: float,
    stands: Records,
    rows: tuple[int, int, int],
    most: int,
    from_part: float,
) -> tuple[int, float]:
    """`advance_path`, for stands that hold `from_part` of the way from `p` to `q`.

    Also returns the least part of that way at which a match is on the line's last segment, or infinity.
    """
    on_last_segment = math.inf
    old, old_stop, new = rows
    count = 0
    while old < old_stop:
        vertex, earliest = stands[old]["vertex"], stands[old]["part"]
        old += 1
        along_pq = from_part
        visiting = False
        while True:
            if not visiting:
                low, high = within(line[vertex], line[vertex + step], q, radius_m)
                if max(low, earliest) <= high:
                    stands[new + count]["vertex"], stands[new + count]["part"] = vertex, max(low, earliest)
                    count += 1
                    visiting = True
                    if count == most:
                        return count, on_last_segment
            vertex, earliest = vertex + step, 0.0
            if not 0 <= vertex + step < len(line):
                on_last_segment = along_pq
                break
            low, high = within(p, q, line[vertex], radius_m)
            along_pq = max(along_pq, low)  # neither curve may go back
            if along_pq > high:
                break
            visiting = visiting and high == 1.0
            if old < old_stop and stands[old]["vertex"] == vertex:
                old += 1
                along_pq = from_part
    return count, on_last_segment


@leaf
def follow(line: Records, polyline: Records, span: Span, reach: Reach, stands: Records) -> tuple[int, int]:
    """From the stand that `enter` set: the furthest vertex of `span` that the line follows it to.

    Also returns where the line then is: its segment, or with `by_points` its vertex. `stands` must be
    twice as long as the line.
    """
    step = direction(span)
    at = span.origin
    if reach.by_points:
        vertex = stands[0]["vertex"]
        while (
            at != span.goal
            and 0 <= vertex + step < len(line)
            and distance_m(line[vertex + step], polyline[at + step]) <= reach.radius_m
        ):
            at += step
            vertex += step
        return at, vertex
    old, new = 0, len(line)
    count = 1
    while at != span.goal:
        most = 1 if at + step == span.goal else len(line)
        rows = (old, old + count, new)
        count = advance_path(line, step, polyline[at], polyline[at + step], reach.radius_m, stands, rows, most)
        if count == 0:
            break
        at += step
        old, new = new, old
    return at, stands[old]["vertex"] - (step < 0)


@leaf
def follows(line: Records, polyline: Records, reach: Reach, stands: Records) -> bool:
    """Whether some piece of one line follows the whole of a polyline. It needs no index."""
    span = Span(0, len(polyline) - 1)
    for segment in range(len(line) - 1):
        if (
            enter(line, segment, 1, polyline[0], reach, stands)
            and follow(line, polyline, span, reach, stands)[0] == span.goal
        ):
            return True
    return False
