"""Ways to cut the Earth into cells. A cell is an integer."""

from typing import TYPE_CHECKING

from stream_miner.config.resources import Resources
from stream_miner.config.tessellation import SpaceSpec

if TYPE_CHECKING:
    from stream_miner.spaces.interface import Space


def make_space(spec: SpaceSpec, resources: Resources) -> Space:
    if spec.kind == "h3":
        from stream_miner.spaces.hexagons import Hexagons

        return Hexagons(int(spec.size))
    if spec.kind == "grid":
        from stream_miner.spaces.grid import MetreGrid

        return MetreGrid(spec.size)
    from stream_miner.spaces.polygons import polygons_of

    return polygons_of(resources.layers[spec.layer])
