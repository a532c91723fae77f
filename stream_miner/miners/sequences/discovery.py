"""Clusters stops into places as they come, for `places = "discover"`.

1. A stop within `radius` of one of its object's *spots* goes to the place of the nearest. Any other is a new spot.
2. A new spot belongs to the nearest place within `radius`. If there is none, it is a new place too.
3. An object's spots at a place are forgotten with its last stop there, and a place with its last spot.

So a place never moves or merges while it has a stop. The spots are there for a home that lies midway between two
places of other people: without them, its stops would go to one or the other by the error of each day's positions.
"""

import numpy as np

from stream_miner.arrays import Ints, Records, plain
from stream_miner.model.geodesy import geocentric
from stream_miner.model.points import NEVER_MS
from stream_miner.spaces.discovered import degrees_of
from stream_miner.spaces.leaders import leader_rows
from stream_miner.track.trips import trip_keys

SPOT = np.dtype([(name, "i8") for name in ("object", "position", "place", "last_ms")])
"""`position` and `place` are keys of `DiscoveredPlaces`. `last_ms` is when its object was last at the place."""


class Discovery:
    def __init__(self, radius_m: float, spots: Records) -> None:
        self._radius_m = float(radius_m)
        self.spots = spots

    def places(self, objects: Ints, positions: Ints) -> Ints:
        """The place of each new stop. They are taken in the order given."""
        stops = np.zeros(len(objects), SPOT)
        stops["object"] = objects
        stops["position"] = positions
        stops["last_ms"] = NEVER_MS
        known = len(self.spots)
        rows = np.concatenate([self.spots, stops])
        spot_of_row = self._leaders(rows["object"], rows["position"], known)
        spots = np.flatnonzero(spot_of_row == np.arange(len(rows)))

        old_places = np.unique(self.spots["place"])
        candidates = np.concatenate([old_places, rows["position"][spots[known:]]])
        chosen = self._leaders(np.zeros_like(candidates), candidates, len(old_places))
        rows["place"][spots[known:]] = candidates[chosen[len(old_places) :]]
        self.spots = rows.take(spots)
        return rows["place"][spot_of_row[known:]]

    def renew(self, stops: Records, forget_ms: int) -> None:
        """Note the stops that began or went on, and forget the spots that have had none since `forget_ms`."""
        pairs = np.concatenate([trip_keys(plain(rows["object"]), plain(rows["place"])) for rows in (self.spots, stops)])
        distinct, which = np.unique(pairs, return_inverse=True)
        last_ms = np.full(len(distinct), NEVER_MS)
        np.maximum.at(last_ms, which, np.concatenate([self.spots["last_ms"], stops["tf_ms"]]))
        spots = self.spots.copy()
        spots["last_ms"] = last_ms[which[: len(spots)]]
        self.spots = spots[spots["last_ms"] >= forget_ms]

    def _leaders(self, owners: Ints, positions: Ints, known: int) -> Ints:
        lon, lat = degrees_of(positions)
        return leader_rows(plain(owners), *geocentric(lat, lon), known, self._radius_m)
