"""The line that an object drew through a span of its fixes.

Fixes are joined only within one piece of a trip, or one time of being parked. So a span that crosses a jump or a
silence is a MultiLineString, as is one that crosses the antimeridian. A part with one fix has that position twice.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints, Records, counted_off
from stream_miner.miners.geometry import line_geometry
from stream_miner.model.geodesy import between, geographic
from stream_miner.model.points import Fixes

_BATCH_FIXES = 250_000
_DECIMALS = 7
"""Of a position between two fixes: a centimetre."""


class Spans(NamedTuple):
    """Each has the fixes of one object, from the row `first` to before `stop`. It may have none.

    Its line runs from `start_ms`, which may lie between its first two fixes, to `end_ms`, between its last two.
    """

    first: Ints
    stop: Ints
    start_ms: Ints
    end_ms: Ints


def lines_of(fixes: Fixes, spans: Spans) -> Iterator[tuple[slice, Records]]:
    """The shapes of a batch of spans at a time, which bounds the memory. There is always a batch."""
    batch_numbers = np.cumsum(spans.stop - spans.first) // _BATCH_FIXES
    for first, stop in pairwise([0, *(np.flatnonzero(np.diff(batch_numbers)) + 1), len(batch_numbers)]):
        yield slice(first, stop), _shapes(fixes, Spans(*(column[first:stop] for column in spans)))


def _shapes(fixes: Fixes, spans: Spans) -> Records:
    span, number = counted_off(spans.stop - spans.first)
    rows = spans.first[span] + number
    positions = _positions(fixes, rows, spans.start_ms[span], spans.end_ms[span])
    pieces = fixes.rows["trip"][rows]
    starts_part = (number == 0) | (pieces != np.roll(pieces, 1))
    part = np.cumsum(starts_part) - 1
    copies = np.where(np.bincount(part)[part] == 1, 2, 1)
    shapes = np.full(len(spans.first), None, object)
    if len(rows):
        parts = shapely.linestrings(positions.repeat(copies, axis=0), indices=part.repeat(copies))
        crosses = ~starts_part & (np.abs(positions[:, 0] - np.roll(positions[:, 0], 1)) > 180)
        for crossing in np.unique(part[crosses]):
            parts[crossing] = shapely.geometry.shape(line_geometry(shapely.get_coordinates(parts[crossing]).tolist()))
        _gather(parts, span[starts_part], shapes)
    return shapes


def _positions(fixes: Fixes, rows: Ints, start_ms: Ints, end_ms: Ints) -> Floats:
    """Longitude and latitude. A fix outside its span's times moves along the line to where the object was then."""
    points = fixes.points
    positions = np.column_stack([points.lon[rows], points.lat[rows]])
    times_ms = np.clip(points.time_ms[rows], start_ms, end_ms)
    if len(moved := np.flatnonzero(times_ms != points.time_ms[rows])):
        own = fixes.rows.take(rows[moved])
        shift_ms = times_ms[moved] - own["time_ms"]
        other = fixes.rows.take(rows[moved] + np.sign(shift_ms))
        lon, lat = geographic(*between(own, other, shift_ms / (other["time_ms"] - own["time_ms"])))
        positions[moved] = np.column_stack([lon, lat]).round(_DECIMALS)
    return positions


def _gather(parts: Records, owners: Ints, shapes: Records) -> None:
    """Put each span's parts together in `shapes`."""
    is_whole = (np.bincount(owners)[owners] == 1) & (shapely.get_num_geometries(parts) == 1)
    shapes[owners[is_whole]] = parts[is_whole]
    if not is_whole.all():
        lines, sources = shapely.get_parts(parts[~is_whole], return_index=True)
        shapely.multilinestrings(lines, indices=owners[~is_whole][sources], out=shapes)
