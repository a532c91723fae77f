"""The standing routes, indexed so that a stretch can ask which of them follow it."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import orjson

from stream_miner.arrays import Floats, Records
from stream_miner.jit.bits import has, put
from stream_miner.jit.decorators import kernel
from stream_miner.miners.geometry import line_geometry
from stream_miner.miners.matching.match import Reach, Span
from stream_miner.miners.routes.index import NO_LIMITS, Index, IndexStore, survey
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.projection import Projection
from stream_miner.model.patterns import Json, pattern_key


@dataclass(eq=False)
class Route:
    key: str
    """The hash in its id. It is that of its first coordinates, and stays when it is redrawn."""
    lon_lat: Floats
    born_ms: int
    vertices: Records
    slot: int
    projection: Projection
    source: tuple[int, Span] | None = None
    """The trip that it was grown on and its vertices there, in the slide in which that happened."""
    needed_by: int | None = None
    """The trip that last had a frequent stretch with no other cover: the first place to look next time."""

    @cached_property
    def length_mm(self) -> int:
        return int(self.vertices["along_mm"][-1])

    @cached_property
    def geometry(self) -> Json:
        return line_geometry(self.lon_lat.tolist())

    @property
    def stored(self) -> tuple[int, orjson.Fragment, str]:
        return self.born_ms, self._encoded, self.key

    @cached_property
    def _encoded(self) -> orjson.Fragment:
        return orjson.Fragment(orjson.dumps(self.lon_lat.tolist()))

    def avoid(self, keys: Container[str]) -> None:
        """A redrawn route may still have the key of these coordinates."""
        while self.key in keys:
            self.key = pattern_key(self.key.encode())


class RouteSet:
    def __init__(self, radius_m: float, min_length_mm: int) -> None:
        self._index = IndexStore(radius_m)
        self._min_length_mm = min_length_mm
        self._by_slot: dict[int, Route] = {}
        self._removed = 0
        self._pairs: list[tuple[int, int]] = []
        """The slots of a route and of one that follows it, among the first `_paired` slots."""
        self._paired = 0

    def __iter__(self) -> Iterator[Route]:
        return iter(self._by_slot.values())

    @property
    def index(self) -> Index:
        return self._index.view

    def add(self, positions: Records, lon_lat: Floats, born_ms: int, key: str | None = None) -> Route:
        slot = self._index.store.count
        rows = self._index.extend(np.array([slot]), np.array([len(positions)]), positions)
        key = key or pattern_key((lon_lat + 0.0).astype("<f8").tobytes())  # adding 0.0 turns -0.0 into 0.0
        vertices = self.index.store.vertices[rows]
        projection = Projection(vertices, self._min_length_mm)
        route = self._by_slot[slot] = Route(key, lon_lat, born_ms, vertices, slot, projection)
        return route

    def set_covering(self, route: Route, covering: bool) -> None:
        put(self.index.alive, route.slot, covering)

    def remove(self, route: Route) -> None:
        self.set_covering(route, False)
        del self._by_slot[route.slot]
        self._removed += 1
        if 4 * self._removed > len(self._by_slot):
            self._removed = 0
            self._index.prune()

    def followers(self, reach: Reach) -> dict[Route, list[Route]]:
        """For each route that others follow from end to end, those others. `reach` must always be the same."""
        routes = self._by_slot
        self._pairs = [pair for pair in self._pairs if pair[0] in routes and pair[1] in routes]
        if self._paired < self._index.store.count:
            self._pairs += _following_pairs(self.index, reach, self._paired)
            self._paired = self._index.store.count
        found: dict[Route, list[Route]] = {}
        for followed, follower in self._pairs:
            found.setdefault(routes[followed], []).append(routes[follower])
        return found


@kernel
def _following_pairs(index: Index, reach: Reach, first_new: int) -> list[tuple[int, int]]:
    """Those of which at least one has a slot from `first_new` on."""
    pairs = []
    lines = index.store.lines
    among = index.alive.copy()
    for slot in range(len(lines) - 1, -1, -1):
        if slot == first_new - 1:
            for old in range(first_new):
                put(among, old, False)
        if has(index.alive, slot):
            route = index.store.vertices[alive_part(lines[slot])]
            put(among, slot, False)
            _, count = survey(index, route, Span(0, len(route) - 1), reach, among, NO_LIMITS)
            put(among, slot, slot >= first_new)
            for other in index.followers[:count]:
                if index.tallies[other]["reached"] == len(route) - 1:
                    pairs.append((slot, int(other)))
    return pairs
