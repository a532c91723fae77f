"""GeoJSON geometry for patterns."""

import math
from itertools import pairwise

from stream_miner.model.patterns import Json

type Position = list[float]


def line_geometry(positions: list[Position]) -> Json:
    """A LineString, or a MultiLineString cut at the antimeridian as RFC 7946 asks.

    >>> line_geometry([[179.0, 0.0], [-179.0, 2.0]])["coordinates"]
    [[[179.0, 0.0], [180.0, 1.0]], [[-180.0, 1.0], [-179.0, 2.0]]]
    """
    if max(positions)[0] - min(positions)[0] <= 180:
        return {"type": "LineString", "coordinates": positions}
    parts = [[positions[0]]]
    for (lon, lat), after in pairwise(positions):
        if abs(after[0] - lon) > 180:
            edge = math.copysign(180.0, lon)
            width = after[0] + 2 * edge - lon
            crossing_lat = lat + (after[1] - lat) * ((edge - lon) / width if width else 0.0)
            parts[-1].append([edge, crossing_lat])
            parts.append([[-edge, crossing_lat]])
        parts[-1].append(after)
    if len(parts) == 1:
        return {"type": "LineString", "coordinates": positions}
    parts = [part for part in parts if any(position != part[0] for position in part)] or parts
    return {"type": "MultiLineString", "coordinates": parts}
