"""The route miner: it keeps the window and each route's support, has the routes revised, and says what changed."""

from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property
from typing import Any

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.miners.matching.kept_fixes import KEPT, thin
from stream_miner.miners.members import member_names
from stream_miner.miners.routes.lines import VERTEX
from stream_miner.miners.routes.projection import ENTERED, EXPIRED, UNCHANGED, Turn
from stream_miner.miners.routes.properties import RouteProperties
from stream_miner.miners.routes.ranks import Standing, standings
from stream_miner.miners.routes.revision import Revision, Rules
from stream_miner.miners.routes.route_set import Route, RouteSet
from stream_miner.miners.routes.schedule import lag_slides, whole_trips, with_new_stretches
from stream_miner.miners.routes.settings import FEWEST_TRIPS, RouteSettings
from stream_miner.miners.routes.trip_window import KEPT_FIX, TripWindow
from stream_miner.model.geodesy import geocentric
from stream_miner.model.patterns import Changes, Ending, Pattern, Supporter
from stream_miner.model.points import NO_FIXES, Fixes
from stream_miner.model.texts import Texts
from stream_miner.model.window import Window
from stream_miner.track.latest import records_of, updated

_RANKED = 2**40
"""Added to a ranked route's weight, so that `max_patterns` leaves out the branches first."""


class RouteMiner:
    def __init__(
        self, settings: RouteSettings, gap_ms: int, carry: Mapping[str, Records], slide_ms: int | None = None
    ) -> None:
        """With no `slide_ms` it mines a whole log, which has no slack."""
        self._settings = settings
        self._gap_ms = gap_ms
        self._slide_ms = slide_ms or 1
        self._rules = Rules.of(settings, settings.slack if slide_ms else Fraction(0))
        self._kept = carry.get("kept", np.empty(0, KEPT))
        self._trips = TripWindow(self._rules.support.radius_m)
        self._routes = RouteSet(self._rules.same_road.radius_m, self._rules.min_length_mm)
        self._rebuild_at = 0
        self._window = Window(0, 0)
        self._changed: dict[str, int] = {}
        self._standings: dict[str, Standing] = {}
        self._has_mined = False
        """The first search takes the whole window, or a restart under new settings would end routes that hold."""
        self._is_live = slide_ms is not None
        self._log = NO_FIXES
        """The fixes of a whole log, which have the names of its trips."""

    def slide(self, entered: Fixes, window: Window) -> None:
        if self._trips.added > self._rebuild_at:
            self._rebuild()
        self._window = window
        self._log = NO_FIXES if self._is_live else entered
        self._trips.expire(window.start_ms)
        self._trips.add(self._thinned(entered, window))
        self._rebuild_at = self._rebuild_at or 2 * self._trips.added
        turn = self._turn()
        for route in self._routes:
            if change := route.projection.update(turn):
                self._changed[route.key] = change

    def mine(self) -> Changes:
        total = self._trips.count(self._rules.min_length_mm)
        threshold = self._settings.min_support
        min_support = max(threshold.of(total), FEWEST_TRIPS if self._rules.slack and threshold.share else 0)
        before = {route.key: route for route in self._routes}
        revision = Revision(self._rules, self._trips, self._routes, self._window, min_support)
        replaced = revision.run(*self._schedule())
        self._has_mined = True
        self._count_new_routes()
        changes = Changes(total=total, patterns=self._changed_patterns(before))
        for key in before.keys() - self._standings.keys():
            changes.ended[key] = Ending("replaced", replaced[key]) if key in replaced else Ending("below_threshold")
        return changes

    def supporters(self, key: str) -> list[Supporter]:
        """Of a route in a whole log, in order of time. Two pieces of a named trip count twice, as in its `support`."""
        passes = self._by_key[key].projection.passes
        passes = passes[np.lexsort((self._trips.trips["key"][passes["line"]], passes["start_ms"]))]
        members, objects = (names[passes["line"]] for names in self._names)
        ends_ms = passes["start_ms"] + passes["duration_ms"]
        return list(map(Supporter, members, objects, passes["start_ms"].tolist(), ends_ms.tolist(), strict=True))

    @cached_property
    def _by_key(self) -> dict[str, Route]:
        return {route.key: route for route in self._routes}

    @cached_property
    def _names(self) -> tuple[Texts, Texts]:
        """Of the trip in each slot, and of its object."""
        keys, first_rows = np.unique(self._log.rows["trip"], return_index=True)
        slot_keys = self._trips.trips["key"][: len(self._trips.index.store.lines)]
        rows = first_rows[np.searchsorted(keys, slot_keys)]
        return member_names(self._log, rows, "trip"), self._log.points.id[rows].texts

    def carry(self) -> Mapping[str, Records]:
        return {"kept": self._kept}

    def memory(self) -> Any:
        return [route.stored for route in self._routes] if self._has_mined else None

    def recall(self, memory: Any) -> None:
        self._has_mined = memory is not None
        for born_ms, coordinates, key in memory or ():
            lon_lat = np.array(coordinates, np.float64)
            positions = np.zeros(len(lon_lat), VERTEX)
            positions["x"], positions["y"], positions["z"] = geocentric(lon_lat[:, 1], lon_lat[:, 0])
            self._routes.add(positions, lon_lat, born_ms, key)
        self._count_new_routes()
        self._changed = {route.key: UNCHANGED for route in self._routes}

    def _thinned(self, entered: Fixes, window: Window) -> Records:
        lasts = records_of(self._kept, entered.rows)
        kept = thin(lasts, entered.rows, self._settings.min_step_m, window.start_ms)
        self._kept = updated(self._kept, lasts, window.start_ms - 2 * self._gap_ms)
        fixes = np.empty(len(kept), KEPT_FIX)
        rows = entered.rows.take(kept)
        for name in ("trip", "object", "time_ms", "x", "y", "z"):
            fixes[name] = rows[name]
        fixes["lon"], fixes["lat"] = entered.points.lon[kept], entered.points.lat[kept]
        return fixes

    def _rebuild(self) -> None:
        """Start new stores, which sheds everything that expired. It runs about once a window."""
        fixes = self._trips.alive_fixes()
        routes = self._routes
        self._trips = TripWindow(self._rules.support.radius_m)
        self._trips.add(fixes)
        self._routes = RouteSet(self._rules.same_road.radius_m, self._rules.min_length_mm)
        for route in routes:
            self._routes.add(route.vertices, route.lon_lat, route.born_ms, route.key)
        self._count_new_routes()
        self._rebuild_at = 2 * len(fixes) + 100

    def _turn(self) -> Turn:
        trips = self._trips
        return Turn(trips.index, trips.trips, trips.notes, self._rules.support, trips.turn)

    def _schedule(self) -> tuple[Ints, Ints]:
        """Where to start on each trip: for those that are searched whole, and for all that are searched."""
        trips = self._trips
        start_ms, end_ms = self._window
        lag = lag_slides(end_ms - start_ms, self._slide_ms) if self._rules.slack and self._has_mined else 1
        whole = whole_trips(trips.index, trips.trips, end_ms // self._slide_ms, lag)
        return whole, with_new_stretches(whole, trips.index, trips.trips, trips.turn, self._rules.min_length_mm)

    def _count_new_routes(self) -> None:
        turn = self._turn()
        for route in self._routes:
            if route.projection.is_new:
                route.projection.update(turn)

    def _changed_patterns(self, before: dict[str, Route]) -> dict[str, Pattern]:
        patterns = {}
        reported = self._standings
        self._standings = {}
        for route, standing in standings(self._routes, self._rules.same_road):
            self._standings[route.key] = standing
            change = self._changed.get(route.key) if route is before.get(route.key) else ENTERED
            if change is not None or standing != reported[route.key]:
                patterns[route.key] = _describe(route, standing, change != EXPIRED)
        self._changed = {}
        return patterns


def _describe(route: Route, standing: Standing, entered: bool) -> Pattern:
    projection = route.projection
    properties: RouteProperties = {
        "rank": standing.rank,
        "branch_of": standing.branch_of,
        "support": projection.support,
        "segment_support": projection.segment_support,
        "peak_support": projection.peak_support,
        "peak_range": list(projection.peak),
        "objects": projection.objects,
        "length_m": round(route.length_mm / 1000, 1),
        "duration_s": round(projection.duration_ms / 1000, 1),
        "speed_kmh": round(3.6 * route.length_mm / projection.duration_ms, 1) if projection.duration_ms else None,
    }
    weight = projection.peak_support + (_RANKED if standing.rank else 0)
    return Pattern(weight, route.geometry, properties, entered)
