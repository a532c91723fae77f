"""Finds stops as fixes arrive, in each of the three `visit` modes.

A stay, a passage or a trip that may go on after a slide's end is *open*. Its rows are kept, and read again in front of
the next slide's; `carry` gives them for a checkpoint. So a stop that goes on is reported again, with the same object
and `ts_ms`, and a later `tf_ms`. One that is reported again with `NO_PLACE` is taken back.
"""

from collections.abc import Mapping

import numpy as np

from stream_miner.arrays import Flags, Ints, Records, plain
from stream_miner.jit.decorators import kernel
from stream_miner.miners.members import member_keys
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.model.points import FIX, NO_TRIP, Fixes, Points
from stream_miner.model.texts import TextColumn
from stream_miner.spaces.places import Places
from stream_miner.track.legs import LastFixes, legs_of
from stream_miner.track.trips import trip_keys

STOP = np.dtype([(name, "i8") for name in ("object", "trip", "place", "ts_ms", "tf_ms")])
"""`trip` is the key of the whole trip, whichever piece the stop is on."""

NO_PLACE = 0


class StopFinder:
    def __init__(self, settings: SequenceSettings, places: Places, gap_ms: int, carry: Mapping[str, Records]) -> None:
        self._settings = settings
        self._places = places
        self._gap_ms = gap_ms
        rows = carry.get(settings.visit, np.empty(0, STOP))
        self._open = rows[[not place or place in places for place in rows["place"].tolist()]]
        fixes = carry.get("fixes", np.empty(0, FIX))
        lon, lat = carry.get("lon_lat", np.empty((2, 0)))
        blank = TextColumn.blank(len(fixes))
        self._last = LastFixes(Fixes(Points(blank, fixes["time_ms"].copy(), lat, lon, blank), fixes))

    def carry(self) -> dict[str, Records]:
        last = self._last.fixes
        return {
            self._settings.visit: self._open,
            "fixes": last.rows,
            "lon_lat": np.stack((last.points.lon, last.points.lat)),
        }

    def find(self, fixes: Fixes, window_start_ms: int, now_ms: int) -> Records:
        """The stops that began or went on. An object that is silent for over `trips.gap` at `now_ms` has left."""
        forget_ms = window_start_ms - 2 * self._gap_ms
        if self._settings.visit == "pass":
            return self._passages(fixes, forget_ms)
        if self._settings.visit == "trip_ends":
            return self._trip_ends(fixes, window_start_ms, now_ms)
        rows = self._after_open(self._located(fixes))
        limits = self._settings.min_stay_ms, self._settings.leave_after_ms, self._gap_ms
        stops, self._open = _stays(rows, limits, now_ms - self._gap_ms, forget_ms)
        return stops

    def _located(self, fixes: Fixes) -> Records:
        rows = np.empty(len(fixes), STOP)
        rows["object"], rows["trip"] = fixes.rows["object"], member_keys(fixes.rows, "trip")
        rows["ts_ms"] = rows["tf_ms"] = fixes.points.time_ms
        x, y, z = (np.ascontiguousarray(fixes.rows[axis]) for axis in "xyz")
        rows["place"] = self._places.locate(fixes.points.lon, fixes.points.lat, (x, y, z))
        return rows

    def _after_open(self, rows: Records) -> Records:
        if not len(self._open):
            return rows
        rows = np.concatenate([self._open, rows])
        return rows.take(np.argsort(rows["object"], kind="stable"))

    def _trip_ends(self, fixes: Fixes, window_start_ms: int, now_ms: int) -> Records:
        """A trip that is silent counts as finished. If it goes on after all, both its ends are taken back."""
        ends_of_pieces = np.flatnonzero(np.logical_or(*_runs(fixes.rows, "object", "trip")))
        rows = self._after_open(self._located(fixes[ends_of_pieces]))
        is_first, is_last = _runs(rows, "object", "trip")
        is_origin = rows["trip"] == trip_keys(plain(rows["object"]), plain(rows["ts_ms"]))
        is_end = (is_origin | is_last) & (rows["trip"] != NO_TRIP)
        last_of_trip = np.flatnonzero(is_last)[np.cumsum(is_first) - 1]
        on_latest_trip = _runs(rows, "object")[1][last_of_trip]
        under_way = on_latest_trip & (now_ms - rows["tf_ms"][last_of_trip] <= self._gap_ms)
        self._open = rows[is_end & on_latest_trip & (rows["tf_ms"] >= window_start_ms)]
        rows["place"][under_way | ~is_end] = NO_PLACE
        return rows

    def _passages(self, entered: Fixes, forget_ms: int) -> Records:
        fixes, _ = self._last.before(entered, forget_ms)
        legs = legs_of(fixes)
        pieces = self._places.trace(legs)
        order = np.lexsort((pieces.start, pieces.leg))
        leg, start, end, places = (column[order[pieces.cell[order] != 0]] for column in pieces)
        rows = np.empty(len(leg), STOP)
        owners = fixes.rows.take(legs.row[leg])
        rows["object"], rows["trip"] = owners["object"], member_keys(owners, "trip")
        rows["place"] = places
        rows["ts_ms"], rows["tf_ms"] = np.round(legs.time_ms(leg, start)), np.round(legs.time_ms(leg, end))
        rows = self._after_open(rows[rows["tf_ms"] > rows["ts_ms"]])
        first = _runs(rows, "object", "trip", "place")[0]
        first[1:] |= rows["ts_ms"][1:] > rows["tf_ms"][:-1] + 1
        stops = _merged(rows, first)
        self._open = stops[_runs(stops, "object")[1] & (stops["tf_ms"] >= forget_ms)]
        return stops


def _runs(rows: Records, *names: str) -> tuple[Flags, Flags]:
    """The first and the last row of each run that agrees in these fields."""
    differs = np.ones(len(rows) + 1, np.bool_)
    differs[1:-1] = np.logical_or.reduce([rows[name][1:] != rows[name][:-1] for name in names])
    return differs[:-1].copy(), differs[1:]


def _merged(rows: Records, first: Flags) -> Records:
    """Each run of rows as one stop, from its first row's `ts_ms` to its last row's `tf_ms`."""
    starts: Ints = np.flatnonzero(first)
    stops = rows.take(starts)
    stops["tf_ms"] = rows["tf_ms"][np.append(starts, len(rows))[1:] - 1]
    return stops


@kernel
def _stays(rows: Records, limits: tuple[int, int, int], silent_ms: int, forget_ms: int) -> tuple[Records, Records]:
    """A stay starts at the first fix in a place after the last stay's end. Returns the stops, and the open rows.

    Fixes elsewhere do not end it until one is `leave_after` later than its last fix inside, so jitter across
    a fence, even into the next place, is one stay.
    """
    min_stay_ms, leave_after_ms, gap_ms = limits
    stops = np.empty(len(rows), STOP)
    still_open = np.empty(len(rows), STOP)
    found = carried = first = 0
    while first < len(rows):
        stay = rows[first]
        inside = first
        at = first + 1
        if stay["place"] == NO_PLACE:
            first += 1
            continue
        ended = False
        while at < len(rows) and rows[at]["object"] == stay["object"] and not ended:
            ended = rows[at]["ts_ms"] - rows[at - 1]["tf_ms"] > gap_ms
            if rows[at]["place"] != stay["place"]:
                ended = ended or rows[at]["ts_ms"] - rows[inside]["tf_ms"] > leave_after_ms
            elif not ended:
                inside = at
            at += 1
        stops[found] = rows[first]
        stops[found]["tf_ms"] = rows[inside]["tf_ms"]
        # Once the object is silent, the fixes after the stay get their turn. A stay with none after it stays
        # open for as long as a late point could continue it.
        if not ended and (inside == at - 1 or rows[at - 1]["tf_ms"] >= silent_ms):
            if rows[at - 1]["tf_ms"] >= forget_ms:
                still_open[carried] = stops[found]
                for later in range(inside + 1, at):
                    still_open[carried + later - inside] = rows[later]
                carried += at - inside
            inside = at - 1
        found += stops[found]["tf_ms"] - stay["ts_ms"] >= min_stay_ms
        first = inside + 1
    return stops[:found].copy(), still_open[:carried].copy()
