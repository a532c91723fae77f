"""Finds stops as fixes arrive, in each of the three `visit` modes.

A stay, a passage or a trip that may go on after a slide's end is *open*. Its rows are kept, and read again in front of
the next slide's; `carry` gives them for a checkpoint. So a stop that goes on is reported again, with the same object
and `ts_ms`, and a later `tf_ms`. One that is reported again with `NO_PLACE` is taken back.

Most stops get their place from their fixes. A stay that needs stillness, and any stop at a discovered place, is found
first and *placed* afterwards, once, by its centre.
"""

from collections.abc import Mapping

import numpy as np

from stream_miner.arrays import Flags, Ints, Records, plain
from stream_miner.miners.members import member_keys
from stream_miner.miners.sequences.discovery import SPOT, Discovery
from stream_miner.miners.sequences.settings import SequenceSettings
from stream_miner.miners.sequences.stays import NO_PLACE, STOP, STOP_WITH_POSITION, UNPLACED, StayRules, find_stays
from stream_miner.model.geodesy import geographic
from stream_miner.model.points import FIX, NO_TRIP, Fixes, Points
from stream_miner.model.texts import TextColumn
from stream_miner.spaces.places import Places
from stream_miner.track.legs import LastFixes, legs_of
from stream_miner.track.trips import trip_keys


class StopFinder:
    def __init__(self, settings: SequenceSettings, places: Places, gap_ms: int, carry: Mapping[str, Records]) -> None:
        self._settings = settings
        self._places = places
        self._gap_ms = gap_ms
        self._places_later = settings.discovers or settings.still_m is not None
        # Such a stop goes on by its position, so it must not bring along a place of other settings.
        self._open_name = f"{settings.visit} at {settings.places}" if self._places_later else settings.visit
        rows = carry.get(self._open_name, np.empty(0, STOP_WITH_POSITION if self._places_later else STOP))
        self._open = rows[[place in (NO_PLACE, UNPLACED) or place in places for place in rows["place"].tolist()]]
        self._discovery = Discovery(settings.radius_m, carry.get("spots", np.empty(0, SPOT)))
        fixes = carry.get("fixes", np.empty(0, FIX))
        lon, lat = carry.get("lon_lat", np.empty((2, 0)))
        blank = TextColumn.blank(len(fixes))
        self._last = LastFixes(Fixes(Points(blank, fixes["time_ms"].copy(), lat, lon, blank), fixes))

    def carry(self) -> dict[str, Records]:
        last = self._last.fixes
        return {
            self._open_name: self._open,
            "fixes": last.rows,
            "lon_lat": np.stack((last.points.lon, last.points.lat)),
            **({"spots": self._discovery.spots} if self._settings.discovers else {}),
        }

    def find(self, fixes: Fixes, window_start_ms: int, now_ms: int) -> Records:
        """The stops that began or went on. An object with no fix for over `trips.gap` at `now_ms` is silent."""
        forget_ms = window_start_ms - 2 * self._gap_ms
        if self._settings.visit == "pass":
            return self._passages(fixes, forget_ms)
        if self._settings.visit == "trip_ends":
            stops = self._trip_ends(fixes, window_start_ms, now_ms)
        else:
            stops = self._stays(fixes, self._stay_rules(window_start_ms, now_ms, forget_ms))
        if self._settings.discovers:
            self._discovery.renew(stops, forget_ms)
        return stops

    def _stay_rules(self, window_start_ms: int, now_ms: int, forget_ms: int) -> StayRules:
        """No silence longer than the window is bridged, because an open stay is not remembered for that long."""
        settings = self._settings
        max_silence_ms = self._gap_ms if settings.max_silence_ms is None else settings.max_silence_ms
        gap_ms = min(self._gap_ms, max_silence_ms)
        max_silence_ms = min(max_silence_ms, now_ms - window_start_ms)
        return StayRules(
            settings.min_stay_ms, settings.leave_after_ms, gap_ms, max_silence_ms, now_ms - self._gap_ms, forget_ms
        )

    def _stays(self, fixes: Fixes, rules: StayRules) -> Records:
        stops, still_open = find_stays(self._after_open(self._rows(fixes)), rules, self._settings.still_m)
        if self._places_later and len(stops):
            self._place(stops, stops["place"] == UNPLACED)
            latest = stops.take(np.searchsorted(stops["object"], still_open["object"], "right") - 1)
            goes_on = (latest["object"] == still_open["object"]) & (latest["ts_ms"] == still_open["ts_ms"])
            still_open["place"][goes_on] = latest["place"][goes_on]
        self._open = still_open
        return stops

    def _rows(self, fixes: Fixes) -> Records:
        """Each fix as a stop that takes no time."""
        rows = np.zeros(len(fixes), self._open.dtype)
        rows["object"], rows["trip"] = fixes.rows["object"], member_keys(fixes.rows, "trip")
        rows["ts_ms"] = rows["tf_ms"] = fixes.points.time_ms
        if self._places_later:
            rows["place"] = UNPLACED
            rows[["x", "y", "z"]] = fixes.rows[["x", "y", "z"]]
        else:
            x, y, z = (np.ascontiguousarray(fixes.rows[axis]) for axis in "xyz")
            rows["place"] = self._places.locate(fixes.points.lon, fixes.points.lat, (x, y, z))
        return rows

    def _place(self, stops: Records, wanted: Flags) -> None:
        """Give these stops their places, the earliest first."""
        rows = np.flatnonzero(wanted)
        if not len(rows):
            return
        rows = rows[np.argsort(stops["ts_ms"][rows], kind="stable")]
        x, y, z = (stops[axis][rows] + stops[f"centre_{axis}"][rows] for axis in "xyz")
        places = self._places.locate(*geographic(x, y, z), (x, y, z))
        if self._settings.discovers:
            places = self._discovery.places(stops["object"][rows], places)
        stops["place"][rows] = places

    def _after_open(self, rows: Records) -> Records:
        if not len(self._open):
            return rows
        rows = np.concatenate([self._open, rows])
        return rows.take(np.argsort(rows["object"], kind="stable"))

    def _trip_ends(self, fixes: Fixes, window_start_ms: int, now_ms: int) -> Records:
        """A trip that is silent counts as finished. If it goes on after all, both its ends are taken back."""
        ends_of_pieces = np.flatnonzero(np.logical_or(*_runs(fixes.rows, "object", "trip")))
        rows = self._after_open(self._rows(fixes[ends_of_pieces]))
        is_first, is_last = _runs(rows, "object", "trip")
        is_origin = rows["trip"] == trip_keys(plain(rows["object"]), plain(rows["ts_ms"]))
        is_end = (is_origin | is_last) & (rows["trip"] != NO_TRIP)
        last_of_trip = np.flatnonzero(is_last)[np.cumsum(is_first) - 1]
        on_latest_trip = _runs(rows, "object")[1][last_of_trip]
        under_way = on_latest_trip & (now_ms - rows["tf_ms"][last_of_trip] <= self._gap_ms)
        if self._places_later:
            self._place(rows, is_end & ~under_way & (rows["place"] == UNPLACED))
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
