"""The route miner: each slide ends the infrequent routes, adds routes until every frequent stretch is
covered, and drops the redundant ones.

Its choices depend only on the window and the previous routes. Trips are taken longest first, then by key,
and each trip's gaps (see `proofs`) from its start to its end. `growth` turns a frequent gap into a route.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from stream_miner.config.miners import RouteSettings
from stream_miner.kernels import Records
from stream_miner.miners.interface import Changes, Ending, Pattern
from stream_miner.miners.routes.counts import PERIODS_A_WINDOW, Counting
from stream_miner.miners.routes.growth import grow
from stream_miner.miners.routes.lines import VERTEX
from stream_miner.miners.routes.match import SLACK_M, Reach, Span
from stream_miner.miners.routes.projection import ENTERED, UNCHANGED, Projection, Turn
from stream_miner.miners.routes.proofs import NO_GAP, NO_ROUTE, Search, next_gap, unproven
from stream_miner.miners.routes.routes import Route, RouteSet
from stream_miner.miners.routes.thinning import KEPT, thin
from stream_miner.miners.routes.trips import KEPT_FIX, TripWindow
from stream_miner.tracks.geodesy import geocentric
from stream_miner.tracks.latest import records_of, updated
from stream_miner.tracks.points import Fixes
from stream_miner.tracks.window import Window


class RouteMiner:
    def __init__(self, settings: RouteSettings, gap_ms: int, carry: Mapping[str, Records]) -> None:
        by_points = settings.match == "points"
        self._settings = settings
        self._gap_ms = gap_ms
        self._support = Reach(settings.tolerance_m + SLACK_M, by_points)
        self._cover = Reach(settings.merge_m + SLACK_M, by_points)
        self._redundant = Reach(settings.merge_m / 2 + SLACK_M, by_points)
        self._min_length_mm = round(1000 * settings.min_length_m)
        self._kept = carry.get("kept", np.empty(0, KEPT))
        self._trips = TripWindow(self._support.radius_m)
        self._routes = RouteSet(self._cover.radius_m)
        self._rebuild_at = 0
        self._window = Window(0, 0)
        self._min_support = 0
        self._changed: dict[str, int] = {}

    def slide(self, entered: Fixes, window: Window) -> None:
        if self._trips.added > self._rebuild_at:
            self._rebuild()
        self._window = window
        self._trips.expire(window.start_ms)
        self._trips.add(self._thinned(entered, window))
        self._rebuild_at = self._rebuild_at or 2 * self._trips.added
        turn = self._turn()
        for route in self._routes.by_slot.values():
            assert route.projection is not None
            if change := route.projection.update(turn):
                self._changed[route.key] = change

    def mine(self) -> Changes:
        changes = Changes(total=self._trips.count(self._min_length_mm))
        self._min_support = self._settings.min_support.of(changes.total or 0)
        self._end_infrequent(changes)
        self._cover_gaps()
        self._drop_redundant(changes)
        self._changed.update(dict.fromkeys(self._project_new_routes(), ENTERED))
        for route in self._routes.by_slot.values():
            if route.key in self._changed:
                changes.patterns[route.key] = _describe(route, self._changed[route.key] == ENTERED)
        self._changed = {}
        return changes

    def carry(self) -> Mapping[str, Records]:
        return {"kept": self._kept}

    def memory(self) -> Any:
        return [[route.born_ms, route.lon_lat.tolist()] for route in self._routes.by_slot.values()]

    def recall(self, memory: Any) -> None:
        for born_ms, coordinates in memory:
            lon_lat = np.array(coordinates, np.float64)
            positions = np.zeros(len(lon_lat), VERTEX)
            positions["x"], positions["y"], positions["z"] = geocentric(lon_lat[:, 1], lon_lat[:, 0])
            self._routes.add(positions, lon_lat, born_ms)
        self._changed = dict.fromkeys(self._project_new_routes(), UNCHANGED)

    def _thinned(self, entered: Fixes, window: Window) -> Records:
        lasts = records_of(self._kept, entered.rows)
        kept = thin(lasts, entered.rows, self._settings.min_step_m, window.start_ms)
        self._kept = updated(self._kept, lasts, window.start_ms - 2 * self._gap_ms)
        fixes, rows = np.empty(len(kept), KEPT_FIX), entered.rows.take(kept)
        for name in ("trip", "object", "time_ms", "x", "y", "z"):
            fixes[name] = rows[name]
        fixes["lon"], fixes["lat"] = entered.points.lon[kept], entered.points.lat[kept]
        return fixes

    def _rebuild(self) -> None:
        """Start new stores, which sheds everything that expired. It runs about once a window."""
        fixes, routes = self._trips.alive_fixes(), self._routes.by_slot.values()
        self._trips = TripWindow(self._support.radius_m)
        self._trips.add(fixes)
        self._routes = RouteSet(self._cover.radius_m)
        for route in routes:
            self._routes.add(route.vertices, route.lon_lat, route.born_ms)
        self._project_new_routes()
        self._rebuild_at = 2 * len(fixes) + 100

    def _turn(self) -> Turn:
        trips = self._trips
        return Turn(trips.index, trips.trips, trips.notes, self._support, trips.turn)

    def _search(self) -> Search:
        trips, (start_ms, end_ms) = self._trips, self._window
        # A count with room to spare lasts for many slides, but `mine` has only one.
        few = (self._min_support - 1) * 7 // 8 if trips.turn > 2 else self._min_support - 1
        period_ms = max((end_ms - start_ms) // PERIODS_A_WINDOW, 1)
        limits = (self._min_support, few, period_ms, start_ms // period_ms)
        counting = Counting(trips.index, trips.bitsets, trips.notes, self._support, *limits)
        rules = (self._cover, self._min_length_mm)
        return Search(counting, self._routes.index, *rules, trips.proofs, trips.counts, trips.named)

    def _project_new_routes(self) -> list[str]:
        new = [route for route in self._routes.by_slot.values() if route.projection is None]
        for route in new:
            route.projection = Projection(route.vertices)
            route.projection.update(self._turn())
        return [route.key for route in new]

    def _end_infrequent(self, changes: Changes) -> None:
        for route in list(self._routes.by_slot.values()):
            assert route.projection is not None
            if route.projection.counts[0] < self._min_support:
                self._routes.remove(route)
                changes.ended[route.key] = Ending("below_threshold")

    def _cover_gaps(self) -> None:
        slots = self._trips.longest_first(unproven(self._search(), NO_ROUTE))
        while (gap := next_gap(search := self._search(), slots)) != NO_GAP:
            slots = slots[gap[0] :]
            slot, start, end = grow(search, self._trips.trips, int(slots[0]), Span(*gap[1:]))
            base = self._trips.index.store.lines[slot]["base"]
            fixes = self._trips.fixes_at(slice(base + start, base + end + 1))
            self._routes.add(fixes, np.column_stack((fixes["lon"], fixes["lat"])), self._window.end_ms)

    def _drop_redundant(self, changes: Changes) -> None:
        followers = self._routes.followers(self._redundant)
        successors: dict[Route, Route] = {}
        for route in sorted(followers, key=lambda route: (route.length_mm, -route.born_ms, route.key)):
            standing = [other for other in followers[route] if other not in successors]
            if standing and not self._is_needed(route):
                self._routes.remove(route)
                successors[route] = min(standing, key=lambda other: (-other.length_mm, other.key))
        for route, successor in successors.items():
            while successor in successors:
                successor = successors[successor]
            changes.ended[route.key] = Ending("replaced", successor.key)

    def _is_needed(self, route: Route) -> bool:
        """Whether some frequent stretch has no other cover."""
        self._routes.set_covering(route, False)
        search = self._search()
        if route.needed_by is None or next_gap(search, np.array([route.needed_by])) == NO_GAP:
            slots = unproven(search, route.slot)
            gap = next_gap(search, slots)
            route.needed_by = None if gap == NO_GAP else int(slots[gap[0]])
        self._routes.set_covering(route, True)
        return route.needed_by is not None


def _describe(route: Route, entered: bool) -> Pattern:
    projection = route.projection
    assert projection is not None
    support, *segment_support = projection.counts.tolist()
    duration_ms = projection.duration_ms
    properties = {
        "support": support,
        "segment_support": segment_support,
        "peak_support": max(segment_support),
        "objects": projection.objects,
        "length_m": round(route.length_mm / 1000, 1),
        "duration_s": round(duration_ms / 1000, 1),
        "speed_kmh": round(3.6 * route.length_mm / duration_ms, 1) if duration_ms else None,
    }
    return Pattern(support, route.geometry, properties, entered)
