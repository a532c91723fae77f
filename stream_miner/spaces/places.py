"""The places of a sequence miner. A place is known by a 64-bit key, and 0 is no place."""

from typing import Any, Protocol

import numpy as np
import shapely

from stream_miner.arrays import Floats, Ints
from stream_miner.config.layers import as_text
from stream_miner.config.resources import Layer
from stream_miner.model.geodesy import geocentric
from stream_miner.model.texts import text_key
from stream_miner.spaces.interface import Pieces, Space, between_cuts
from stream_miner.spaces.nearby import Nearby
from stream_miner.spaces.polygons import Polygons
from stream_miner.track.legs import Legs

type Geocentric = tuple[Floats, Floats, Floats]


class Places(Protocol):
    names: set[str]
    """The attributes that some place has."""

    def locate(self, lon: Floats, lat: Floats, xyz: Geocentric) -> Ints: ...

    def trace(self, legs: Legs) -> Pieces:
        """With place keys for cells."""

    def attribute(self, place: int, name: str) -> Any:
        """None if it has none. `geom` is a shapely geometry."""

    def centre(self, place: int) -> list[float]:
        """Longitude and latitude."""

    def values(self, name: str) -> set[str] | None:
        """Every value of an attribute, if they can be listed."""

    def __contains__(self, place: int) -> bool: ...


class CellPlaces:
    def __init__(self, space: Space, category: str) -> None:
        self.names = {"ID", "categoryName", "geom"}
        self._space = space
        self._category = category

    def locate(self, lon: Floats, lat: Floats, xyz: Geocentric) -> Ints:
        return self._space.locate(lon, lat)[1] + 1

    def trace(self, legs: Legs) -> Pieces:
        pieces = self._space.trace(legs)
        return pieces._replace(cell=pieces.cell + 1)

    def attribute(self, place: int, name: str) -> Any:
        if name == "geom":
            return self._space.shape(place - 1)
        return self._space.name(place - 1) if name == "ID" else self._category

    def centre(self, place: int) -> list[float]:
        return [round(degrees, 6) for degrees in self._space.centre(place - 1)]

    def values(self, name: str) -> set[str] | None:
        return None if name == "ID" else {self._category}

    def __contains__(self, place: int) -> bool:
        return True


class LayerPlaces:
    """Where places overlap the nearest wins, then the smallest. A position inside a polygon is at no distance."""

    def __init__(self, layers: dict[str, Layer], radius_m: float) -> None:
        ids = [name for layer in layers.values() for name in layer.ids]
        if len(set(ids)) < len(ids):
            ids = [f"{title}/{name}" for title, layer in layers.items() for name in layer.ids]
        shapes = np.concatenate([layer.geometries for layer in layers.values()])
        self.names = {"ID", "categoryName", "geom", *(name for layer in layers.values() for name in layer.attributes)}
        self._columns: dict[str, Any] = {
            name: [value for layer in layers.values() for value in layer.attributes.get(name, [None] * len(layer.ids))]
            for name in self.names
        }
        titles = [title for title, layer in layers.items() for _ in layer.ids]
        categories = [as_text(own) or title for own, title in zip(self._columns["categoryName"], titles, strict=True)]
        self._columns |= {"ID": ids, "categoryName": categories, "geom": shapes}
        keys = np.array(list(map(text_key, ids)), np.int64)
        self._rows = {key: row for row, key in enumerate(keys.tolist())}
        self._centres = np.round(shapely.get_coordinates(shapely.centroid(shapes)), 6).tolist()
        by_size = np.lexsort((shapely.length(shapes), shapely.area(shapes)))
        flat = shapely.get_dimensions(shapes[by_size]) == 2
        self._area_keys, self._near_keys = keys[by_size[flat]], np.append(keys[by_size[~flat]], 0)
        self._areas = Polygons(shapes[by_size[flat]], []) if flat.any() else None
        self._nearby = None if flat.all() else Nearby(shapes[by_size[~flat]], radius_m)

    def locate(self, lon: Floats, lat: Floats, xyz: Geocentric) -> Ints:
        found: Ints = self._near_keys[self._nearby.nearest(*xyz)] if self._nearby else np.zeros(len(lon), np.int64)
        if self._areas:
            rows, cells = self._areas.locate(lon, lat)
            smallest = np.full(len(lon), len(self._area_keys))
            np.minimum.at(smallest, rows, cells)
            found[rows] = self._area_keys[smallest[rows]]
        return found

    def trace(self, legs: Legs) -> Pieces:
        cuts = [part.cuts(legs) for part in (self._nearby, self._areas) if part]
        owners, parts = zip(*cuts, strict=True)
        leg, start, end = between_cuts(len(legs.row), np.concatenate(owners), np.concatenate(parts))
        lon, lat = legs.at(leg, (start + end) / 2)
        return Pieces(leg, start, end, self.locate(lon, lat, geocentric(lat, lon)))

    def attribute(self, place: int, name: str) -> Any:
        value = self._columns[name][self._rows[place]]
        return value if name == "geom" or as_text(value) else None

    def centre(self, place: int) -> list[float]:
        return list(self._centres[self._rows[place]])

    def values(self, name: str) -> set[str] | None:
        return set(map(as_text, self._columns[name]))

    def __contains__(self, place: int) -> bool:
        return place in self._rows
