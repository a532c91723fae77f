"""The group definitions, written the slow and obvious way. A tile is (cell, bin, features)."""

import math
from bisect import bisect_right
from collections import defaultdict
from datetime import datetime
from functools import cache
from itertools import combinations, pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import shapely
from shapely.affinity import translate

from stream_miner.model.window import format_time
from stream_miner.spaces import make_space
from tests.support import GEOD


class Fix(NamedTuple):
    member: str
    trip: str
    time_ms: int
    lon: float
    lat: float
    features: tuple | None


def prepare(fixes, settings):
    """From the rows that `tests.support.fix` makes, which must need no cleaning."""
    starts_ms, prepared = {}, []
    for name, time_ms, lat, lon, label, attributes in fixes:
        trip = f"{name}@{format_time(starts_ms.setdefault((name, label), time_ms))}"
        features = tuple(
            attributes[item] if isinstance(item, str) else bisect_right(item.edges, float(attributes[item.name]))
            for item in settings.features
        )
        member = trip if settings.member == "trip" else name
        prepared.append(Fix(member, trip, time_ms, lon, lat, None if "" in features else features))
    return prepared


def lines(fixes):
    return [(a, b) for a, b in pairwise(fixes) if a.trip == b.trip]


class SlowMiner:
    def __init__(self, config):
        self.settings, self.zone = config.miners["m"], ZoneInfo(config.timezone)
        self.near = self.settings.space.kind == "near"
        self.space = None if self.near else make_space(self.settings.space, config.resources)
        self.passages = cache(self._passages)

    def groups(self, fixes, end_ms=None):
        """Every group of one window, as {members: tiles}. `end_ms` is None for a whole log."""
        tiles = self.tiles(fixes)
        members = sorted({fix.member for fix in fixes})
        closed = set()
        for inside in tiles.values():
            closed |= {frozenset(inside)} | {other & inside for other in closed}
        found = {}
        for group in closed:
            shared = [tile for tile, inside in tiles.items() if group <= inside]
            large = len(group) >= self.settings.min_members.of(len(members))
            if large and any(self.is_core(part, end_ms) for part in self.parts(shared)):
                found[tuple(sorted(group))] = shared
        return found

    def tiles(self, fixes):
        return self.near_tiles(fixes) if self.near else self.cell_tiles(fixes)

    def bin_of(self, time_ms):
        bins = self.settings.time
        if bins is None:
            return None
        if not bins.period_ms:
            return int(time_ms // bins.size_ms)
        local = datetime.fromtimestamp(time_ms / 1000, self.zone)
        seconds = ((local.weekday() * 24 + local.hour) * 60 + local.minute) * 60 + local.second
        return 1000 * seconds % bins.period_ms // bins.size_ms

    def cell_at(self, lon, lat):
        return int(self.space.locate(np.array([(lon + 180) % 360 - 180]), np.array([lat]))[1][0])

    def cell_tiles(self, fixes):
        tiles = defaultdict(set)
        for fix in fixes:
            tiles[self.cell_at(fix.lon, fix.lat), self.bin_of(fix.time_ms), fix.features].add(fix.member)
        for a, b in lines(fixes) if self.settings.between_fixes else []:
            for cell, number in self.passages(a, b):
                tiles[cell, number, a.features].add(a.member)
        return {tile: inside for tile, inside in tiles.items() if tile[2] is not None}

    def _passages(self, a, b):
        line = shapely.LineString([(a.lon, a.lat), (a.lon + (b.lon - a.lon + 180) % 360 - 180, b.lat)])
        along = {self.cell_at(*line.interpolate(step / 20, normalized=True).coords[0]) for step in range(21)}
        found = set()
        for cell in along.union(*map(self.space.neighbours, along)):
            for turn in (-360, 0, 360):
                piece = line.intersection(translate(self.space.shape(cell), turn))
                if piece.length:
                    parts = sorted(line.project(shapely.Point(end), normalized=True) for end in piece.coords)
                    start_ms, end_ms = (round(a.time_ms + part * (b.time_ms - a.time_ms), 2) for part in parts)
                    moments_ms = [start_ms, *range(math.ceil(start_ms / 1000) * 1000, math.ceil(end_ms), 1000)]
                    found |= {(cell, self.bin_of(moment_ms)) for moment_ms in moments_ms}
        return found

    def positions(self, fixes):
        """For each bin, where each member is at its start, and with what features."""
        size_ms, at = self.settings.time.size_ms, defaultdict(dict)
        for fix in fixes:
            if fix.time_ms % size_ms == 0:
                at[fix.time_ms // size_ms][fix.member] = (fix.lon, fix.lat), fix.features
        for a, b in lines(fixes):
            bearing, _, length_m = GEOD.inv(a.lon, a.lat, b.lon, b.lat)
            for number in range(a.time_ms // size_ms + 1, (b.time_ms - 1) // size_ms + 1):
                gone_m = length_m * (number * size_ms - a.time_ms) / (b.time_ms - a.time_ms)
                at[number][a.member] = GEOD.fwd(a.lon, a.lat, bearing, gone_m)[:2], a.features
        return at

    def near_tiles(self, fixes):
        size_ms, at, tiles = self.settings.time.size_ms, self.positions(fixes), {}
        for number, now in list(at.items()):
            moving = {
                member: (position, features)
                for member, (position, features) in now.items()
                if features is not None
                and member in at[number + 1]
                and GEOD.inv(*position, *at[number + 1][member][0])[2] >= self.settings.min_speed_mps * size_ms / 1000
            }
            for inside in self.near_sets(moving):
                tiles[inside, number, moving[min(inside)][1]] = set(inside)
        return tiles

    def near_sets(self, moving):
        @cache
        def near(a, b):
            return (
                moving[a][1] == moving[b][1] and GEOD.inv(*moving[a][0], *moving[b][0])[2] <= self.settings.space.size
            )

        if self.settings.chain:
            return [frozenset(part) for part in connected(list(moving), near)]
        subsets = (subset for size in range(len(moving)) for subset in combinations(moving, size + 1))
        cliques = [frozenset(subset) for subset in subsets if all(near(a, b) for a, b in combinations(subset, 2))]
        return [clique for clique in cliques if not any(clique < other for other in cliques)]

    def parts(self, tiles):
        return [tiles] if self.settings.kind in ("colocation", "swarm") else connected(tiles, self.adjacent)

    def adjacent(self, a, b):
        if not all(x == y if isinstance(x, str) else abs(x - y) <= 1 for x, y in zip(a[2], b[2], strict=True)):
            return False
        if self.settings.kind == "flow":
            one, two = self.space.shape(a[0]), self.space.shape(b[0])
            return any(one.distance(translate(two, turn)) < 1e-11 for turn in (-360, 0, 360))
        bins, apart = self.settings.time, abs(a[1] - b[1])
        if bins.period_ms:
            apart = min(apart, bins.period_ms // bins.size_ms - apart)
        return (apart - 1) * bins.size_ms <= self.settings.max_gap_ms

    def is_core(self, tiles, end_ms):
        settings, bins = self.settings, {tile[1] for tile in tiles}
        if end_ms and settings.kind == "convoy" and not settings.time.period_ms:
            within_ms = max(settings.active_within_ms, 2 * settings.time.size_ms)
            if (max(bins) + 1) * settings.time.size_ms < end_ms - within_ms:
                return False
        if settings.time and len(bins) < settings.min_bins:
            return False
        if self.near:
            return len(bins) >= settings.min_tiles
        return len(tiles) >= settings.min_tiles and len({tile[0] for tile in tiles}) >= settings.min_places


def connected(items, linked):
    parts = []
    for item in items:
        touched = [part for part in parts if any(linked(item, other) for other in part)]
        parts = [part for part in parts if part not in touched] + [
            [item, *(other for part in touched for other in part)]
        ]
    return parts
