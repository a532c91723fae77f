"""Groups' tiles and geometries as people read them, for many groups at once. `owners` says whose each tile is."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from stream_miner.arrays import Floats, Ints, Records
from stream_miner.jit.decorators import kernel
from stream_miner.miners.geometry import Position, line_geometry
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.properties import GroupProperties, Tile
from stream_miner.miners.groups.settings import GroupSettings
from stream_miner.miners.groups.tiles import Features
from stream_miner.model.patterns import Json
from stream_miner.model.texts import Texts
from stream_miner.model.window import format_time
from stream_miner.spaces.interface import Space


class Describer:
    def __init__(self, settings: GroupSettings, space: Space | None, bins: TimeBins) -> None:
        self._kind = settings.kind
        self._space = space
        self._bins = bins
        self._features = Features(settings)
        self._tile = lru_cache(maxsize=1 << 16)(self._describe_tile)
        self._outline = lru_cache(maxsize=1 << 14)(self._draw_cells)
        self._centre = lru_cache(maxsize=1 << 16)(space.centre) if space else None

    def properties(
        self, names: list[str], tiles: list[Tile], first_ms: int, last_ms: int, started_ms: int
    ) -> GroupProperties:
        properties: GroupProperties = {
            "members": sorted(names),
            "member_count": len(names),
            "support": len(tiles),
            "tiles": tiles,
            "first_seen": format_time(first_ms),
            "last_seen": format_time(last_ms),
        }
        if self._kind == "convoy" and self._bins.absolute:
            properties["started"] = format_time(started_ms)
            properties["duration_s"] = (last_ms - started_ms) // 1000
        return properties

    def tiles(self, owners: Ints, tiles: Records, labels: Texts) -> list[Tile]:
        """The tiles of one group after another, each group's in order of bin, cell and features."""
        ranks = {label: rank for rank, label in enumerate(sorted(set(labels)))}
        columns = tiles["bin"], tiles["cell"], np.fromiter(map(ranks.__getitem__, labels), np.int64, len(labels))
        order = np.lexsort(columns[::-1])
        is_first = np.append(True, np.any([column[order[1:]] != column[order[:-1]] for column in columns], axis=0))
        firsts = order[is_first]
        distinct = np.fromiter(
            map(self._tile, tiles["bin"][firsts].tolist(), tiles["cell"][firsts].tolist(), labels[firsts], strict=True),
            object,
        )
        return distinct[(np.cumsum(is_first) - 1)[np.argsort(owners[order], kind="stable")]].tolist()  # type: ignore[no-any-return]

    def geometries(self, owners: Ints, cores: Records) -> list[Json]:
        """A convoy's path; for the other kinds, the core's cells, or with `near` the places where they met."""
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        if self._space and self._kind != "convoy":
            return [self._outline(tuple(np.unique(cells).tolist())) for cells in np.split(cores["cell"], starts[1:])]
        bins, lon, lat = cores["bin"], cores["lon"], cores["lat"]
        if self._centre:
            lon, lat = np.array(list(map(self._centre, cores["cell"].tolist()))).T
        if self._bins.cycle:
            bins = np.concatenate([_from_start(own, self._bins.cycle) for own in np.split(bins, starts[1:])])
        order = np.lexsort((lat, lon, bins, owners))
        middles, stops = _middles(np.append(starts, len(owners)), bins[order], lon[order], lat[order])
        positions = middles.tolist()
        return [self._shape(positions[start:stop]) for start, stop in pairwise([0, *stops.tolist()])]

    def _shape(self, path: list[Position]) -> Json:
        if len(path) == 1:
            return {"type": "Point", "coordinates": path[0]}
        return line_geometry(path) if self._kind == "convoy" else {"type": "MultiPoint", "coordinates": path}

    def _describe_tile(self, number: int, cell: int, label: str) -> Tile:
        name = self._space.name(cell) if self._space else None
        return {"cell": name, "bin": self._bins.name(number), "features": self._features.describe(label)}

    def _draw_cells(self, cells: tuple[int, ...]) -> Json:
        from stream_miner.spaces.shapes import outline

        assert self._space is not None
        return outline([self._space.shape(cell) for cell in cells])


def _from_start(bins: Ints, cycle: int) -> Ints:
    """The bins counted from the core's start, which is not the lowest of them if it wraps round midnight."""
    present = np.unique(bins)
    first: int = present[np.argmax(np.diff(present, prepend=present[-1] - cycle))]  # after the longest gap
    return (bins - first) % cycle


@kernel
def _middles(starts: Ints, bins: Ints, lon: Floats, lat: Floats) -> tuple[Floats, Ints]:
    """For each core, the mean position of each of its bins, to six decimals and without repeats; and its stop."""
    path = np.empty((len(bins), 2))
    stops = np.empty(len(starts) - 1, np.int64)
    count = 0
    for core in range(len(stops)):
        first = starts[core]
        while first < starts[core + 1]:
            stop = first
            east = north = 0.0
            while stop < starts[core + 1] and bins[stop] == bins[first]:
                east = east + (lon[stop] - lon[first] + 180) % 360 - 180
                north += lat[stop]
                stop += 1
            path[count, 0] = np.rint(1e6 * ((lon[first] + east / (stop - first) + 180) % 360 - 180)) / 1e6
            path[count, 1] = np.rint(1e6 * north / (stop - first)) / 1e6
            if first == starts[core] or path[count, 0] != path[count - 1, 0] or path[count, 1] != path[count - 1, 1]:
                count += 1
            first = stop
        stops[core] = count
    return path[:count], stops
