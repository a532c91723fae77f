"""A layer's lines as corridors: each line in each direction, with an index of where they start."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints, Records, plain
from stream_miner.config import notation
from stream_miner.config.layers import as_text
from stream_miner.config.miners import SETTINGS_OF_KIND
from stream_miner.config.resources import Layer, Resources
from stream_miner.errors import InputError
from stream_miner.miners.corridors.passes import Courses, start_index
from stream_miner.miners.corridors.properties import CorridorProperties, Direction, State
from stream_miner.miners.corridors.settings import CorridorSettings
from stream_miner.miners.geometry import line_geometry
from stream_miner.miners.look import name_column
from stream_miner.miners.matching.match import ROUNDING_M
from stream_miner.model.geodesy import POLE_M, XYZ, geocentric
from stream_miner.model.patterns import Json, pattern_key
from stream_miner.model.points import Points
from stream_miner.model.window import format_time

MAX_LINES = 5000
_JOINED_M = 1.0


class Figures(NamedTuple):
    """What every account of a corridor has. The usual ones are NaN until they are known."""

    state: State
    support: int
    usual_trips: float
    duration_ms: float
    usual_duration_ms: float
    last_seen_ms: int


@dataclass(frozen=True, eq=False)
class Corridor:
    key: str
    """A hash of its line's id, its direction and its coordinates. So a redrawn line is a new corridor."""
    line: str
    name: str | None
    direction: Direction
    geometry: Json
    xyz: Floats
    length_m: float

    def properties(self, figures: Figures) -> CorridorProperties:
        return {
            "line": self.line,
            "name": self.name,
            "direction": self.direction,
            "state": figures.state,
            "support": figures.support,
            "usual_trips": _rounded(figures.usual_trips),
            "duration_s": round(figures.duration_ms / 1000, 1),
            "usual_duration_s": _rounded(figures.usual_duration_ms / 1000),
            "speed_kmh": round(3600 * self.length_m / figures.duration_ms, 1),
            "length_m": round(self.length_m, 1),
            "last_seen": format_time(figures.last_seen_ms // 1000 * 1000),
        }


class Network:
    """A corridor's *number* is its place in `corridors`, which are in the order of their `keys`."""

    def __init__(self, layer: Layer, tolerance_m: float) -> None:
        if len(layer.ids) > MAX_LINES:
            raise InputError(f"`lines` has {len(layer.ids):,} rows, and the limit is {MAX_LINES:,}")
        left_out: Counter[str] = Counter()
        self.corridors = sorted(_corridors(layer, tolerance_m, left_out), key=_key_number)
        reasons = ", ".join(f"{count:,} {why}" for why, count in left_out.items())
        if not self.corridors:
            raise InputError(f"`lines` has no line to follow: {reasons}")
        self.summary = {"advice": f"left out of `lines`: {reasons}"} if left_out else {}
        """For every `slide` event."""
        self.keys = np.array([_key_number(corridor) for corridor in self.corridors], np.int64)
        self.courses = _courses(self.corridors, tolerance_m + ROUNDING_M)

    def nearest_m(self, points: Points) -> float:
        """How near any of the points comes to a line, to about 100 m."""
        lines = np.array([shapely.geometry.shape(corridor.geometry) for corridor in self.corridors])
        spots = np.unique(points.lon.round(3) + 1j * points.lat.round(3))
        spots = shapely.points(spots.real, spots.imag)
        spot, line = shapely.STRtree(lines).query_nearest(spots, all_matches=False)
        ends = _xyz(shapely.get_coordinates(shapely.shortest_line(spots[spot], lines[line])))
        chord_m = float(np.linalg.norm(ends[::2] - ends[1::2], axis=1).min())
        return 2 * POLE_M * math.asin(min(chord_m / (2 * POLE_M), 1))

    def numbers_of(self, keys: Ints) -> Ints:
        """-1 for a corridor that the layer no longer has."""
        numbers = np.minimum(np.searchsorted(self.keys, keys), len(self.keys) - 1)
        return np.where(self.keys[numbers] == keys, numbers, -1)


def network_of(settings: CorridorSettings, resources: Resources) -> Network:
    layer, tolerance_m = resources.layers[settings.lines], settings.tolerance_m
    return resources.once((Network, settings.lines, tolerance_m), lambda: Network(layer, tolerance_m))


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 1)


def _key_number(corridor: Corridor) -> int:
    return int.from_bytes(bytes.fromhex(corridor.key), signed=True)


def _corridors(layer: Layer, tolerance_m: float, left_out: Counter[str]) -> Iterator[Corridor]:
    column = name_column(layer.attributes)
    for row in _wanted_rows(layer):
        shape = layer.geometries[row]
        if shape.geom_type not in ("LineString", "MultiLineString"):
            left_out["with another geometry than a line"] += 1
            continue
        name = as_text(layer.attributes[column][row]) if column else ""
        parts = _unbroken_parts(shape)
        for count, lon_lat in enumerate(parts, 1):
            line = layer.ids[row] if len(parts) == 1 else f"{layer.ids[row]}#{count}"
            forward = _corridor(line, name, "forward", lon_lat)
            backward = _corridor(line, name, "backward", lon_lat[::-1])
            # A trip could follow so short a line by standing at its middle.
            if min(_farthest_m(forward.xyz), _farthest_m(backward.xyz)) <= 2 * (tolerance_m + ROUNDING_M):
                left_out[f"too short for a `tolerance` of {notation.distance(tolerance_m)}"] += 1
            else:
                yield from (forward, backward)


def _wanted_rows(layer: Layer) -> list[int]:
    """An export may hold the patterns of other miners beside its routes."""
    kinds = list(map(as_text, layer.attributes.get("kind", [])))
    is_export = "route" in kinds and set(kinds) <= SETTINGS_OF_KIND.keys()
    return [row for row in range(len(layer.ids)) if not is_export or kinds[row] == "route"]


def _unbroken_parts(shape: Any) -> list[Floats]:
    """Parts that each start where the last one ends are one line, also across the antimeridian."""
    parts = [shapely.get_coordinates(part) for part in shapely.get_parts(shape) if not part.is_empty]
    if all(math.dist(*_xyz(np.array([before[-1], after[0]]))) <= _JOINED_M for before, after in pairwise(parts)):
        return [np.concatenate([parts[0], *(part[1:] for part in parts[1:])])]
    return [shapely.get_coordinates(part) for part in shapely.get_parts(shapely.line_merge(shape))]


def _xyz(lon_lat: Floats) -> Floats:
    return np.column_stack(geocentric(lon_lat[:, 1], lon_lat[:, 0]))


def _farthest_m(xyz: Floats) -> float:
    return float(np.linalg.norm(xyz - xyz[0], axis=1).max())


def _corridor(line: str, name: str, direction: Direction, lon_lat: Floats) -> Corridor:
    lon_lat = lon_lat.round(7)  # about 1 cm, so that the same line has the same key in any format
    xyz = _xyz(lon_lat)
    length_m = float(np.linalg.norm(np.diff(xyz, axis=0), axis=1).sum())
    key = pattern_key(f"{line}/{direction}/".encode() + lon_lat.tobytes())
    return Corridor(key, line, name or None, direction, line_geometry(lon_lat.tolist()), xyz, length_m)


def _courses(corridors: list[Corridor], radius_m: float) -> Courses:
    vertices: Records = plain(np.concatenate([corridor.xyz for corridor in corridors])).view(XYZ)[:, 0]
    firsts = np.cumsum([0, *(len(corridor.xyz) for corridor in corridors)])
    lengths_m = np.array([corridor.length_m for corridor in corridors])
    starts = start_index(np.array([corridor.xyz[0] for corridor in corridors]), radius_m)
    return Courses(plain(vertices), firsts, lengths_m, radius_m, starts)
