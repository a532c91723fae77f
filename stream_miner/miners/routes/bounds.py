"""An upper bound on a stretch's support, which costs far less than to match every trip against it.

A supporter passes within the tolerance of every point of the stretch. So it is in the set of every patch (a small
square of ground; see `bitsets`) along the stretch, and the intersection of those sets is a bound.

That alone would count the traffic on the other side of the road. But if the stretch starts more than the tolerance
behind a straight line and ends more than that beyond it, so does a supporter. It must therefore cross the line
forwards, through one of the gates (short parts of that line) near the stretch.
"""

import math

from stream_miner.arrays import Record, Records, Words
from stream_miner.jit.bits import popcount
from stream_miner.jit.decorators import inline, leaf
from stream_miner.miners.matching.match import Reach, Span
from stream_miner.miners.routes.bitsets import HEADINGS, Bitsets, gate, gate_size_m, heading_vector, patch
from stream_miner.miners.routes.index import Index
from stream_miner.miners.routes.segment_grid import Grid, project

_COARSE, _FINE = 1, 3
_MOST_SAMPLES = 8
"""For one segment. More seldom remove a further trip."""
_MOST_LANES = 6
_SAG_M = 1 / (8 * 6_300_000)
"""Times a chord's length squared: how far the ground can be from it."""


@inline
def _intersect(candidates: Words, bits: Words) -> int:
    count = 0
    for word in range(len(candidates)):
        candidates[word] &= bits[word]
        count += popcount(candidates[word])
    return count


@inline
def keep_near(trips: Words, cache: Bitsets, grid: Grid, vertex: Record, reach: Reach) -> int:
    """Keep in a bitset the trips that may pass near a vertex. Returns how many are left."""
    row = patch(cache, grid, project(grid.plane, vertex, vertex, 0.0), _COARSE, reach.by_points)
    return _intersect(trips, cache.bits[row])


@leaf
def bound_support(
    cache: Bitsets, index: Index, polyline: Records, span: Span, reach: Reach, few: int
) -> tuple[int, int]:
    """Bound the support of a span that runs backwards. `cache.candidates` gets the trips that are counted.

    Stops once the bound is at most `few`. Returns it, and the vertex from which, to the span's origin, it holds.
    """
    grid = index.grid
    candidates = cache.candidates[: len(index.alive)]
    for word in range(len(candidates)):
        candidates[word] = index.alive[word]
    count = 0
    for vertex in range(span.origin, span.goal - 1, -1):
        count = keep_near(candidates, cache, grid, polyline[vertex], reach)
        if count <= few:
            return count, vertex
    if _find_crossers(cache, grid, polyline[span.goal : span.origin + 1]):
        count = _intersect(candidates, cache.spare)
    return count, span.goal


@leaf
def tighten(cache: Bitsets, index: Index, stretch: Records, reach: Reach, enough: int) -> int:
    """Go on from `bound_support` with patches between the vertices, then with small ones, down to `enough`."""
    grid = index.grid
    candidates = cache.candidates[: len(index.alive)]
    count = 0
    for fineness in (_COARSE, _FINE):
        for vertex in range(len(stretch) - 1, -1, -1):
            a, b = stretch[vertex], stretch[max(vertex - 1, 0)]
            samples = min(int((a["along_mm"] - b["along_mm"]) / (1000 * reach.radius_m)), _MOST_SAMPLES)
            for sample in range(int(fineness == _COARSE), 1 if reach.by_points else samples + 1):
                place = project(grid.plane, a, b, sample / (samples + 1))
                count = _intersect(candidates, cache.bits[patch(cache, grid, place, fineness, reach.by_points)])
                if count <= enough:
                    return count
    return count


@inline
def _find_crossers(cache: Bitsets, grid: Grid, stretch: Records) -> bool:
    """Put into `cache.spare` the trips that cross one line that every supporter must, if there is one."""
    plane = grid.plane
    x, y = project(plane, stretch[0], stretch[0], 0.0)
    to_x, to_y = project(plane, stretch[-1], stretch[-1], 0.0)
    heading = round(math.atan2(to_y - y, to_x - x) / (2 * math.pi) * HEADINGS) % HEADINGS
    (hx, hy), (spacing_m, width_m) = heading_vector(heading), gate_size_m(grid)
    first = math.ceil((x * hx + y * hy + plane.radius_m) / spacing_m)
    level = math.floor((to_x * hx + to_y * hy - plane.radius_m) / spacing_m)
    if level < first:
        return False
    for _ in range(8):  # the roundest level, which other stretches are the likeliest to share
        if level & (level - 1) >= first:
            level &= level - 1
    rightmost_m, leftmost_m = math.inf, -math.inf
    for vertex in range(1, len(stretch)):
        to_x, to_y = project(plane, stretch[vertex], stretch[vertex], 0.0)
        ahead, forwards = x * hx + y * hy - level * spacing_m, (to_x - x) * hx + (to_y - y) * hy
        left, leftwards = y * hx - x * hy, (to_y - y) * hx - (to_x - x) * hy
        length_m = (stretch[vertex]["along_mm"] - stretch[vertex - 1]["along_mm"]) / 1000
        near_m = plane.radius_m + _SAG_M * length_m * length_m
        if min(ahead, ahead + forwards) <= near_m and max(ahead, ahead + forwards) >= -near_m:
            for edge_m in (-near_m, near_m):
                part = min(max((edge_m - ahead) / forwards, 0.0), 1.0) if forwards != 0.0 else edge_m > 0
                rightmost_m = min(rightmost_m, left + part * leftwards - near_m)
                leftmost_m = max(leftmost_m, left + part * leftwards + near_m)
        x, y = to_x, to_y
    if leftmost_m - rightmost_m > _MOST_LANES * width_m:
        return False
    crossers = cache.spare
    crossers[:] = 0
    for lane in range(math.floor(rightmost_m / width_m), math.floor(leftmost_m / width_m) + 1):
        bits = cache.bits[gate(cache, grid, heading, level, lane)]
        for word in range(len(crossers)):
            crossers[word] |= bits[word]
    return True
