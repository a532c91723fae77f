"""The zone of `away_from`: a layer's shapes, and all that is within a distance of them."""

import numpy as np
import shapely

from stream_miner.arrays import Flags, plain
from stream_miner.config.resources import Layer, Resources
from stream_miner.miners.encounters.settings import AwayFrom
from stream_miner.model.points import Fixes
from stream_miner.spaces.places import LayerPlaces

_METRES_A_DEGREE = 111_700
_PRECISION = 0.002
"""As a share of the distance. Each fix near a coast would otherwise be measured against thousands of its corners."""


class Zone:
    def __init__(self, layer: Layer, distance_m: float) -> None:
        shapes = shapely.get_parts(layer.geometries)
        is_area = shapely.get_dimensions(shapes) == 2
        edges = np.concatenate([shapes[~is_area], shapely.boundary(shapes[is_area])])
        edges = shapely.simplify(edges, _PRECISION * distance_m / _METRES_A_DEGREE)
        parts = np.concatenate([shapes[is_area], edges])
        parts = parts[~shapely.is_empty(parts)]
        ids = [str(number) for number in range(len(parts))]
        self._places = LayerPlaces({"zone": Layer(ids, parts, {})}, max(distance_m, 1.0))

    def holds(self, fixes: Fixes) -> Flags:
        x, y, z = (plain(fixes.rows[axis]) for axis in "xyz")
        is_inside: Flags = self._places.locate(fixes.points.lon, fixes.points.lat, (x, y, z)) != 0
        return is_inside


def zone_of(away_from: AwayFrom, resources: Resources) -> Zone:
    return resources.once(away_from, lambda: Zone(resources.layers[away_from.layer], away_from.distance_m))
