"""Cells as GeoJSON."""

from typing import Any

import orjson
import shapely

_MOST_CORNERS = 1000


def outline(shapes: list[Any]) -> dict[str, Any]:
    """Their union, with no more corners than a map needs, and rings that turn as RFC 7946 asks."""
    union = shapely.union_all(shapes, grid_size=1e-6)
    tolerance = 1e-5
    while shapely.get_num_coordinates(union) > _MOST_CORNERS and tolerance < 1:
        union = union.simplify(tolerance)
        tolerance = 2 * tolerance
    geometry: dict[str, Any] = orjson.loads(shapely.to_geojson(shapely.orient_polygons(union)))
    return geometry
