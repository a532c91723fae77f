"""A group as people read it: its members, its tiles, its times and a geometry."""

from functools import lru_cache

import numpy as np

from stream_miner.config.miners import GroupSettings
from stream_miner.kernels import Flags, Floats, Ints, Records, kernel
from stream_miner.miners.geometry import line_geometry
from stream_miner.miners.groups.bins import TimeBins
from stream_miner.miners.groups.tiles import Features
from stream_miner.miners.interface import Json
from stream_miner.spaces.interface import Space
from stream_miner.tracks.texts import Texts
from stream_miner.tracks.window import format_time


class Describer:
    def __init__(self, settings: GroupSettings, space: Space | None, bins: TimeBins) -> None:
        self._kind = settings.kind
        self._space = space
        self._bins = bins
        self._features = Features(settings)
        self._tile = lru_cache(maxsize=1 << 16)(self._describe_tile)
        self._outline = lru_cache(maxsize=1 << 14)(self._draw_cells)
        self._centre = lru_cache(maxsize=1 << 16)(space.centre) if space else None

    def properties(self, names: Texts, tiles: Records, labels: Texts, seen_ms: tuple[int, int]) -> Json:
        order = sorted(zip(tiles["bin"].tolist(), tiles["cell"].tolist(), labels.tolist(), strict=True))
        return {
            "members": sorted(names.tolist()),
            "member_count": len(names),
            "support": len(tiles),
            "tiles": [self._tile(*tile) for tile in order],
            "first_seen": format_time(seen_ms[0]),
            "last_seen": format_time(seen_ms[1]),
        }

    def geometry(self, tiles: Records, in_core: Flags) -> Json:
        """A convoy's path; for the other kinds, the core's cells, or with `near` the places where they met."""
        core = tiles[in_core]
        if self._space and self._kind != "convoy":
            return self._outline(tuple(sorted(set(core["cell"].tolist()))))
        path = self._path(core)
        if len(path) == 1:
            return {"type": "Point", "coordinates": path[0]}
        return line_geometry(path) if self._kind == "convoy" else {"type": "MultiPoint", "coordinates": path}

    def _path(self, core: Records) -> list[list[float]]:
        """The middle of the core's tiles in each bin."""
        bins, lon, lat = core["bin"], core["lon"], core["lat"]
        if self._centre:
            lon, lat = np.array(list(map(self._centre, core["cell"].tolist()))).T
        if cycle := self._bins.cycle:  # a core that wraps round midnight starts after its gap
            present = set(bins.tolist())
            first = min((number for number in present if (number - 1) % cycle not in present), default=0)
            bins = (bins - first) % cycle
        order = np.lexsort((lat, lon, bins))
        return _middles(bins[order], lon[order], lat[order]).tolist()  # type: ignore[no-any-return]

    def _describe_tile(self, number: int, cell: int, label: str) -> Json:
        name = self._space.name(cell) if self._space else None
        return {"cell": name, "bin": self._bins.name(number), "features": self._features.describe(label)}

    def _draw_cells(self, cells: tuple[int, ...]) -> Json:
        from stream_miner.spaces.shapes import outline

        assert self._space is not None
        return outline([self._space.shape(cell) for cell in cells])


@kernel
def _middles(bins: Ints, lon: Floats, lat: Floats) -> Floats:
    """The mean position of each run of equal bins, to six decimals, without repeats."""
    path, count, first = np.empty((len(bins), 2)), 0, 0
    while first < len(bins):
        stop, east, north = first, 0.0, 0.0
        while stop < len(bins) and bins[stop] == bins[first]:
            east, north, stop = east + (lon[stop] - lon[first] + 180) % 360 - 180, north + lat[stop], stop + 1
        path[count, 0] = np.rint(1e6 * ((lon[first] + east / (stop - first) + 180) % 360 - 180)) / 1e6
        path[count, 1] = np.rint(1e6 * north / (stop - first)) / 1e6
        count += count == 0 or path[count, 0] != path[count - 1, 0] or path[count, 1] != path[count - 1, 1]
        first = stop
    return path[:count]
