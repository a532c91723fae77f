"""Roads from a user's line layer or OpenStreetMap extract."""

import re
from pathlib import Path

import numpy as np
import shapely

from stream_miner.config.layers import LayerSettings, as_text
from stream_miner.config.resources import Layer
from stream_miner.errors import InputError
from stream_miner.model.geodesy import geocentric
from stream_miner.simulate.roads import Roads, Segments, connected_roads, joined_at_crossings, segments_of

_CLASS_KMH = {
    "motorway": 100,
    "trunk": 80,
    "primary": 50,
    "secondary": 45,
    "tertiary": 40,
    "unclassified": 30,
    "residential": 28,
    "road": 30,
    "service": 15,
    "living_street": 12,
}
_UNCLASSED_KMH = 35
_CROSSINGS_SAMPLE = 5000
_TAG = re.compile(r'"(oneway|junction|maxspeed|access|motor_vehicle|area)"=>"([^"]*)"')
_USED = ("highway", "fclass", "oneway", "junction", "maxspeed", "access", "motor_vehicle", "area", "other_tags")


def read_roads(path: Path) -> Layer:
    from stream_miner.read.layers import read_layer

    layer = "lines" if path.suffix.lower() in (".pbf", ".osm") else None
    try:
        return read_layer(path, LayerSettings(path=path, layer=layer), polygons_only=False)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def roads_of(layer: Layer, width_km: float | None) -> Roads:
    """Lines join at shared vertices, so that a flyover is no junction. If that leaves them in pieces, they
    were not drawn for routing, and they join wherever they cross."""
    try:
        segments = _drivable(layer)
        if width_km:
            xyz = np.column_stack(geocentric(segments.start[:, 1], segments.start[:, 0]))
            segments = segments.where(np.linalg.norm(xyz - np.median(xyz, axis=0), axis=1) <= 500 * width_km)
        if not _has_junctions(segments):
            segments = joined_at_crossings(segments)
        return connected_roads(segments)
    except InputError as error:
        raise InputError(f"roads: {error}") from None


def _has_junctions(segments: Segments) -> bool:
    """Whether most places where two segments meet are a vertex of both."""
    shapes, every = segments.shapes(), 1 + len(segments.start) // _CROSSINGS_SAMPLE
    crossings = shapely.STRtree(shapes).query(shapes[::every], "crosses").shape[1] * every / 2
    ends = np.concatenate((segments.start, segments.end)) @ np.array([1, 1j])
    junctions = np.count_nonzero(np.unique(ends, return_counts=True)[1] > 2)
    return bool(junctions > crossings)


def _drivable(layer: Layer) -> Segments:
    columns = {name.lower(): values for name, values in layer.attributes.items() if name.lower() in _USED}
    classed = any(as_text(value) for name in ("highway", "fclass") for value in columns.get(name, ()))
    speed_mps, direction = np.zeros((2, len(layer.ids)))
    for row in np.flatnonzero(np.isin(shapely.get_type_id(layer.geometries), (1, 2, 5))).tolist():
        tags = {name: text for name, values in columns.items() if (text := as_text(values[row]).lower())}
        tags.update(_TAG.findall(tags.get("other_tags", "")))
        speed_mps[row], direction[row] = _speed_kmh(tags, classed) / 3.6, _direction(tags)
    if not (kept := speed_mps > 0).any():
        raise InputError("it has no lines that a vehicle may drive on")
    lines = np.where(direction < 0, shapely.reverse(layer.geometries), layer.geometries)
    return segments_of(lines[kept], speed_mps[kept], direction[kept] != 0)


def _speed_kmh(tags: dict[str, str], classed: bool) -> float:
    """0 where vehicles may not go."""
    road_class = tags.get("highway", tags.get("fclass", "")).removesuffix("_link")
    if tags.get("motor_vehicle", tags.get("access")) in ("no", "private") or tags.get("area") == "yes":
        return 0
    if classed and road_class not in _CLASS_KMH:
        return 0
    if limit := re.fullmatch(r"([1-9]\d{0,2}) ?(mph)?", tags.get("maxspeed", "")):
        return min(float(limit[1]) * (1.609 if limit[2] else 1), _CLASS_KMH.get(road_class, 130))
    return _CLASS_KMH.get(road_class, _UNCLASSED_KMH)


def _direction(tags: dict[str, str]) -> int:
    """1 along the line, -1 against it, 0 both ways. Geofabrik's shapefiles spell these F, T and B."""
    implied = tags.get("junction") in ("roundabout", "circular") or tags.get("highway") == "motorway"
    one_way = tags.get("oneway", "yes" if implied else "no")
    return (one_way in ("yes", "true", "1", "f")) - (one_way in ("-1", "reverse", "t"))
