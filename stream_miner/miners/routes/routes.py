"""The standing routes, indexed so that a stretch can ask which of them follow it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from stream_miner.kernels import Floats, Records, kernel
from stream_miner.miners.geometry import line_geometry
from stream_miner.miners.interface import Json, pattern_key
from stream_miner.miners.routes.index import EVERY_ENTRY, NEVER, UNLIMITED, Index, IndexStore, has, put, survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.match import Reach, Span
from stream_miner.miners.routes.projection import Projection


@dataclass(eq=False)
class Route:
    key: str
    lon_lat: Floats
    born_ms: int
    vertices: Records
    slot: int
    projection: Projection | None = None
    needed_by: int | None = None
    """The trip that rule 2 last needed it for: the first place to look next time."""

    @cached_property
    def length_mm(self) -> int:
        return int(self.vertices["along_mm"][-1])

    @cached_property
    def geometry(self) -> Json:
        return line_geometry(self.lon_lat.tolist())


class RouteSet:
    def __init__(self, radius_m: float) -> None:
        self._index = IndexStore(radius_m)
        self.by_slot: dict[int, Route] = {}
        self._removed = 0

    @property
    def index(self) -> Index:
        return self._index.view

    def add(self, positions: Records, lon_lat: Floats, born_ms: int) -> Route:
        slot = self._index.store.count
        rows = self._index.extend(np.array([slot]), np.array([len(positions)]), positions)
        key = pattern_key((lon_lat + 0.0).astype("<f8").tobytes())  # adding 0.0 turns -0.0 into 0.0
        route = self.by_slot[slot] = Route(key, lon_lat, born_ms, self.index.store.vertices[rows], slot)
        return route

    def set_covering(self, route: Route, covering: bool) -> None:
        put(self.index.alive, route.slot, covering)

    def remove(self, route: Route) -> None:
        self.set_covering(route, False)
        del self.by_slot[route.slot]
        self._removed += 1
        if 4 * self._removed > len(self.by_slot):
            self._removed = 0
            self._index.prune()

    def followers(self, reach: Reach) -> dict[Route, list[Route]]:
        """For each route that others follow from end to end, those others."""
        found: dict[Route, list[Route]] = {}
        for followed, follower in _following_pairs(self.index, reach):
            found.setdefault(self.by_slot[followed], []).append(self.by_slot[follower])
        return found


@kernel
def _following_pairs(index: Index, reach: Reach) -> list[tuple[int, int]]:
    pairs = []
    lines = index.store.lines
    for slot in range(len(lines)):
        if has(index.alive, slot):
            route = index.store.vertices[alive_part(lines[slot])]
            put(index.alive, slot, False)
            _, count = survey(
                index, route, Span(0, len(route) - 1), reach, index.alive, (EVERY_ENTRY, NEVER, UNLIMITED)
            )
            put(index.alive, slot, True)
            for other in index.followers[:count]:
                if index.tallies[other]["reached"] == len(route) - 1:
                    pairs.append((slot, int(other)))
    return pairs
