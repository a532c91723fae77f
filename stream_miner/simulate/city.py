"""The built-in city: a river, a ring road and radial avenues, and between them districts that each have a street grid.

It is drawn in metres from its centre, with straight streets, which one smooth distortion then bends.
"""

from typing import Any

import numpy as np
import shapely
from pyproj import Geod

from stream_miner.arrays import Floats
from stream_miner.simulate.roads import Roads, Segments, connected_roads, joined_at_crossings, segments_of

_RING_KMH, _AVENUE_KMH, _COLLECTOR_KMH, _STREET_KMH = 65, 50, 42, 30
_HALF_RIVER_M = 130.0
_DISTRICT_M = 1700.0
_STEP_M = 90.0
"""Between the vertices of a curve."""
_OVERSHOOT_M = 0.5
"""A street runs this far past the road that it ends on, so that rounding cannot keep them apart."""

type Shape = Any


def build_city(width_m: float, centre: tuple[float, float], random: np.random.Generator) -> Roads:
    radius_m = width_m / 2
    outline = shapely.Polygon(_loop(radius_m, 0.16, random))
    water = _river(radius_m, random).buffer(_HALF_RIVER_M, quad_segs=2)
    land = outline.difference(water)
    ring = shapely.LineString(_loop(0.68 * radius_m, 0.06, random))
    boulevard = shapely.LineString(_loop(0.24 * radius_m, 0.08, random))
    avenues = _avenues(radius_m, shapely.Polygon(boulevard), random)
    quays = water.boundary.intersection(shapely.Polygon(ring).buffer(_OVERSHOOT_M))
    orbitals = [shapely.LineString(_loop(part * radius_m, 0.04, random)) for part in (0.46, 0.85) if radius_m > 6000]
    main = [ring, boulevard, *orbitals, *avenues]
    districts = _districts(land, main, radius_m, random)
    dry = land.buffer(_OVERSHOOT_M)
    # Only the ring roads and every other avenue have bridges.
    classes = {
        _RING_KMH: [ring, *orbitals],
        _AVENUE_KMH: [boulevard, *avenues[::2], *shapely.difference(avenues[1::2], water.buffer(-_OVERSHOOT_M))],
        _COLLECTOR_KMH: [quays, *shapely.intersection([border for _, border in districts], dry)],
        _STREET_KMH: [_streets(area, radius_m, random) for area, _ in districts],
    }
    lines = np.array([line for group in classes.values() for line in group], object)
    speed_mps = np.repeat([kmh / 3.6 for kmh in classes], [len(group) for group in classes.values()])
    segments = joined_at_crossings(segments_of(lines, speed_mps, np.zeros(len(lines), np.bool_)))
    return connected_roads(_on_earth(_thinned(segments, radius_m, random), centre, random))


def _waves(along: Floats, numbers: range, random: np.random.Generator) -> Floats:
    """A smooth random curve of about unit height, which repeats after 2π."""
    waves = [np.sin(number * along + random.uniform(0, 2 * np.pi)) * numbers[0] / number for number in numbers]
    return np.asarray(np.sum(waves, axis=0) / np.sqrt(len(numbers) / 2))


def _loop(radius_m: float, roughness: float, random: np.random.Generator) -> Floats:
    angle = np.linspace(0, 2 * np.pi, max(24, int(2 * np.pi * radius_m / _STEP_M)), endpoint=False)
    loop = radius_m * (1 + roughness * _waves(angle, range(2, 7), random)) * np.exp(1j * angle)
    return _xy(np.append(loop, loop[0]))


def _xy(places: Any) -> Floats:
    return np.stack((places.real, places.imag), axis=-1)


def _river(radius_m: float, random: np.random.Generator) -> Shape:
    along = np.linspace(-1.6, 1.6, int(3.2 * radius_m / _STEP_M))
    course = along + 1j * (0.12 + 0.17 * _waves(1.4 * along, range(2, 5), random))
    return shapely.LineString(_xy(radius_m * course * np.exp(1j * random.uniform(-0.6, 0.6))))


def _avenues(radius_m: float, old_town: Shape, random: np.random.Generator) -> list[Shape]:
    """From the boulevard round the old town, out to beyond the last district."""
    count, avenues = 6 + int(radius_m / 2000), []
    for number in range(count):
        out = np.linspace(0.1, random.uniform(1.0, 1.2), int(radius_m / _STEP_M))
        bend = 0.6 / count * _waves(2.5 * out, range(1, 4), random)
        angle = 2 * np.pi * (number + random.uniform(-0.2, 0.2)) / count + bend
        line = shapely.LineString(_xy(radius_m * out * np.exp(1j * angle)))
        avenues.append(line.difference(old_town.buffer(-_OVERSHOOT_M)))
    return avenues


def _districts(
    land: Shape, main: list[Shape], radius_m: float, random: np.random.Generator
) -> list[tuple[Shape, Shape]]:
    """Each district's area, and the road that parts it from those before it in the same sector."""
    sectors = shapely.get_parts(land.difference(shapely.union_all(shapely.buffer(main, _OVERSHOOT_M / 4))))
    districts = []
    while len(sectors):
        large = shapely.area(sectors) > _DISTRICT_M**2 * random.uniform(0.6, 1.4, len(sectors))
        districts += [(sector, shapely.LineString()) for sector in sectors[~large]]
        halves = []
        for sector in sectors[large]:
            road = _bisector(sector, radius_m, random)
            districts.append((shapely.Polygon(), road.intersection(sector.buffer(_OVERSHOOT_M))))
            halves.append(sector.difference(road.buffer(_OVERSHOOT_M / 4)))
        sectors = shapely.get_parts(np.array(halves, object))
    return districts


def _long_side(area: Shape) -> complex:
    """The direction in which an area is longest."""
    sides = np.diff(shapely.get_coordinates(shapely.oriented_envelope(area))[:3] @ np.array([1, 1j]))
    side = complex(max(sides, key=abs))
    return side / abs(side)


def _bisector(area: Shape, radius_m: float, random: np.random.Generator) -> Shape:
    across = 1j * _long_side(area) * np.exp(1j * random.uniform(-0.25, 0.25))
    return shapely.LineString(_xy(complex(*area.centroid.coords[0]) + across * radius_m * np.array([-4, 4])))


def _streets(area: Shape, radius_m: float, random: np.random.Generator) -> Shape:
    """A grid whose blocks grow with the distance from the centre. Some districts are parks."""
    if area.area < 30_000 or random.random() < 0.07:
        return shapely.LineString()
    middle, reach_m = complex(*area.centroid.coords[0]), 2 * float(shapely.minimum_bounding_radius(area))
    block_m = (110 + 130 * abs(middle) / radius_m) * random.uniform(0.85, 1.25) * max(1, radius_m / 8000) ** 0.7
    direction, lines = _long_side(area) * np.exp(1j * random.normal(0, 0.25)), []
    for along, spacing_m in ((direction, block_m), (1j * direction, block_m * random.uniform(1, 1.9))):
        offsets_m = np.arange(-reach_m, reach_m, spacing_m)
        offsets_m += random.uniform(-0.15, 0.15, len(offsets_m)) * spacing_m
        lines.append(_xy(middle + along * (1j * offsets_m[:, None] + np.array([-reach_m, reach_m]))))
    clipped = shapely.get_parts(shapely.intersection(shapely.linestrings(np.vstack(lines)), area.buffer(_OVERSHOOT_M)))
    return shapely.multilinestrings(clipped[shapely.length(clipped) > 0])


def _thinned(segments: Segments, radius_m: float, random: np.random.Generator) -> Segments:
    """Without some of the streets, and more of them towards the edge, where the city frays. Stubs go too."""
    out = np.hypot(*segments.start.T) / radius_m
    long = np.hypot(*(segments.end - segments.start).T) > 40
    dropped = long & (segments.speed_mps == _STREET_KMH / 3.6) & (random.random(len(out)) < 0.06 + 0.22 * out**3)
    ends = np.concatenate((segments.start, segments.end)) @ np.array([1, 1j])
    _, nodes, degree = np.unique(ends, return_inverse=True, return_counts=True)
    stub = ~long & (degree[nodes].reshape(2, -1).min(axis=0) == 1)
    return segments.where(~dropped & ~stub)


def _on_earth(segments: Segments, centre: tuple[float, float], random: np.random.Generator) -> Segments:
    places = np.concatenate((segments.start, segments.end)) @ np.array([1, 1j])
    shift = np.zeros_like(places)
    for wavelength_m in (1300, 1700, 2300, 3100, 4300):
        heading, phase = np.exp(2j * np.pi * random.random()), random.uniform(0, 2 * np.pi)
        shift += 0.016j * wavelength_m * heading * np.sin(2 * np.pi * (places / heading).real / wavelength_m + phase)
    places += shift
    lat, lon = (np.full(len(places), degrees, float) for degrees in centre)
    lon, lat, _ = Geod(ellps="WGS84").fwd(lon, lat, 90 - np.angle(places, deg=True), np.abs(places))
    start, end = np.split(np.column_stack((lon, lat)), 2)
    return segments._replace(start=start, end=end)
