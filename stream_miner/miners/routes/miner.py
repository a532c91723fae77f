"""The route miner. Each slide it shortens or ends the routes that have lost their support, adds routes until every
frequent stretch that it looks at is covered, drops the redundant ones, passes ids on, and ranks what stands.

Its choices depend only on the window, its end and the previous routes. Trips are taken longest first, then by key,
and each trip's gaps (see `proofs`) from its start to its end. `growth` turns a frequent gap into a route.
"""

import math
from collections.abc import Mapping
from fractions import Fraction
from typing import Any

import numpy as np

from stream_miner.config.miners import RouteSettings
from stream_miner.kernels import Ints, Records
from stream_miner.miners.interface import Changes, Ending, Pattern
from stream_miner.miners.routes.counts import PERIODS_A_WINDOW, Counting
from stream_miner.miners.routes.growth import grow, grow_along
from stream_miner.miners.routes.lines import VERTEX, alive_part
from stream_miner.miners.routes.match import ROUNDING_M, Reach, Span
from stream_miner.miners.routes.projection import ENTERED, EXPIRED, UNCHANGED, Turn
from stream_miner.miners.routes.proofs import NO_GAP, NO_ROUTE, Search, next_gap, unproven
from stream_miner.miners.routes.ranking import Standing, standings
from stream_miner.miners.routes.routes import Route, RouteSet
from stream_miner.miners.routes.schedule import SKIP, lag_slides, whole_trips, with_new_stretches
from stream_miner.miners.routes.succession import heirs
from stream_miner.miners.routes.thinning import KEPT, thin
from stream_miner.miners.routes.trips import KEPT_FIX, TripWindow
from stream_miner.tracks.geodesy import geocentric
from stream_miner.tracks.latest import records_of, updated
from stream_miner.tracks.points import Fixes
from stream_miner.tracks.window import Window

FEWEST_TRIPS = 5
"""With slack, a share comes to at least this many."""

_SLACK_TO_GROW_INTO = Fraction(1, 3)
_RANKED = 2**40
"""Added to a ranked route's weight, so that `max_patterns` leaves out the branches first."""


class RouteMiner:
    def __init__(
        self, settings: RouteSettings, gap_ms: int, carry: Mapping[str, Records], slide_ms: int | None = None
    ) -> None:
        """With no `slide_ms` it mines a whole log, which has no slack."""
        by_points = settings.match == "points"
        self._settings = settings
        self._gap_ms = gap_ms
        self._slide_ms = slide_ms or 1
        self._slack = settings.slack if slide_ms else 0
        self._support = Reach(settings.tolerance_m + ROUNDING_M, by_points)
        self._cover = Reach(settings.merge_m + ROUNDING_M, by_points)
        self._redundant = Reach(settings.merge_m / 2 + ROUNDING_M, by_points)
        self._same_road = Reach(max(settings.merge_m, 2 * settings.tolerance_m) + ROUNDING_M, False)
        self._min_length_mm = round(1000 * settings.min_length_m)
        self._kept = carry.get("kept", np.empty(0, KEPT))
        self._trips = TripWindow(self._support.radius_m)
        self._routes = RouteSet(self._same_road.radius_m, self._min_length_mm)
        self._rebuild_at = 0
        self._window = Window(0, 0)
        self._min_support = 0
        self._changed: dict[str, int] = {}
        self._standings: dict[str, Standing] = {}
        self._has_mined = False
        """The first search takes the whole window, or a restart under new settings would end routes that hold."""

    def slide(self, entered: Fixes, window: Window) -> None:
        if self._trips.added > self._rebuild_at:
            self._rebuild()
        self._window = window
        self._trips.expire(window.start_ms)
        self._trips.add(self._thinned(entered, window))
        self._rebuild_at = self._rebuild_at or 2 * self._trips.added
        turn = self._turn()
        for route in self._routes:
            if change := route.projection.update(turn):
                self._changed[route.key] = change

    def mine(self) -> Changes:
        total, threshold = self._trips.count(self._min_length_mm), self._settings.min_support
        self._min_support = max(threshold.of(total), FEWEST_TRIPS if self._slack and threshold.share else 0)
        before = {route.key: route for route in self._routes}
        whole, firsts = self._schedule()
        self._has_mined = True
        self._shorten_or_end()
        self._cover_gaps(firsts, set(before))
        successors = self._drop_redundant(whole)
        if self._slack and (lengthened := self._pass_ids_on(before)):
            self._cover_gaps(whole, set(before))  # which finds none, but tells the proofs of the longer routes
            successors |= lengthened | self._drop_redundant(whole)
        self._count_new_routes()
        changes = Changes(total=total, patterns=self._changed_patterns(before))
        endings = {route.key: Ending("replaced", _last(route, successors).key) for route in successors}
        changes.ended = {
            key: endings.get(key, Ending("below_threshold")) for key in before if key not in self._standings
        }
        return changes

    def carry(self) -> Mapping[str, Records]:
        return {"kept": self._kept}

    def memory(self) -> Any:
        return [route.stored for route in self._routes] if self._has_mined else None

    def recall(self, memory: Any) -> None:
        self._has_mined = memory is not None
        for born_ms, coordinates, *key in memory or ():  # format 2 has no key: the coordinates give it
            lon_lat = np.array(coordinates, np.float64)
            positions = np.zeros(len(lon_lat), VERTEX)
            positions["x"], positions["y"], positions["z"] = geocentric(lon_lat[:, 1], lon_lat[:, 0])
            self._routes.add(positions, lon_lat, born_ms, *key)
        self._count_new_routes()
        self._changed = {route.key: UNCHANGED for route in self._routes}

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
        fixes, routes = self._trips.alive_fixes(), self._routes
        self._trips = TripWindow(self._support.radius_m)
        self._trips.add(fixes)
        self._routes = RouteSet(self._same_road.radius_m, self._min_length_mm)
        for route in routes:
            self._routes.add(route.vertices, route.lon_lat, route.born_ms, route.key)
        self._count_new_routes()
        self._rebuild_at = 2 * len(fixes) + 100

    def _turn(self) -> Turn:
        trips = self._trips
        return Turn(trips.index, trips.trips, trips.notes, self._support, trips.turn)

    def _counting(self, min_support: int) -> Counting:
        trips, (start_ms, end_ms) = self._trips, self._window
        slides = trips.turn > 2
        few = (min_support - 1) * 7 // 8 if slides else min_support - 1  # room to spare lasts for many slides
        period_ms = max((end_ms - start_ms) // PERIODS_A_WINDOW, 1)
        limits = (min_support, few, period_ms, start_ms // period_ms, slides)
        return Counting(trips.index, trips.bitsets, trips.notes, self._support, *limits)

    def _search(self, firsts: Ints) -> Search:
        trips, rules = self._trips, (self._cover, self._min_length_mm)
        known = (trips.proofs, trips.counts, trips.named)
        return Search(self._counting(self._min_support), self._routes.index, *rules, *known, firsts)

    def _schedule(self) -> tuple[Ints, Ints]:
        """Where to start on each trip: for those that are searched whole, and for all that are searched."""
        trips, (start_ms, end_ms) = self._trips, self._window
        lag = lag_slides(end_ms - start_ms, self._slide_ms) if self._slack and self._has_mined else 1
        whole = whole_trips(trips.index, trips.trips, end_ms // self._slide_ms, lag)
        return whole, with_new_stretches(whole, trips.index, trips.trips, trips.turn, self._min_length_mm)

    def _count_new_routes(self) -> None:
        turn = self._turn()
        for route in self._routes:
            if route.projection.is_new:
                route.projection.update(turn)

    def _shorten_or_end(self) -> None:
        lowest = math.ceil(self._min_support * (1 - self._slack))
        for route in [route for route in self._routes if route.projection.support < lowest]:
            self._routes.remove(route)
            if self._slack and route.projection.peak_support >= lowest:
                counting = self._counting(min(self._min_support, route.projection.peak_support))
                first, last = grow_along(counting, route.vertices, route.projection.peak.origin)
                piece = slice(first, last + 1)
                self._routes.add(route.vertices[piece], route.lon_lat[piece], route.born_ms, route.key)

    def _cover_gaps(self, firsts: Ints, taken: set[str]) -> None:
        # With slack, a new route keeps so close to its gap that no older one can make it redundant.
        closeness = self._redundant if self._slack else self._cover
        slots = self._trips.longest_first(unproven(self._search(firsts), NO_ROUTE))
        while (gap := next_gap(search := self._search(firsts), slots)) != NO_GAP:
            slots = slots[gap[0] :]
            slot, start, end = grow(search.counting, self._trips.trips, int(slots[0]), Span(*gap[1:]), closeness)
            route = self._add_stretch(slot, Span(start, end), self._window.end_ms)
            route.avoid(taken)
            taken.add(route.key)

    def _add_stretch(self, slot: int, span: Span, born_ms: int, key: str | None = None) -> Route:
        base = self._trips.index.store.lines[slot]["base"]
        fixes = self._trips.fixes_at(slice(base + span.origin, base + span.goal + 1))
        route = self._routes.add(fixes, np.column_stack((fixes["lon"], fixes["lat"])), born_ms, key)
        route.source = slot, span
        return route

    def _drop_redundant(self, whole: Ints) -> dict[Route, Route]:
        """Returns, for each route that was dropped, one that followed it."""
        followers = self._routes.followers(self._redundant)
        successors: dict[Route, Route] = {}
        for route in sorted(followers, key=lambda route: (route.length_mm, -route.born_ms, route.key)):
            standing = [other for other in followers[route] if other not in successors]
            if standing and not self._is_needed(route, whole):
                self._routes.remove(route)
                successors[route] = min(standing, key=lambda other: (-other.length_mm, other.key))
        return successors

    def _is_needed(self, route: Route, whole: Ints) -> bool:
        """Whether some frequent stretch of the trips that are searched whole has no other cover."""
        self._routes.set_covering(route, False)
        search, last = self._search(whole), route.needed_by
        if last is None or whole[last] == SKIP or next_gap(search, np.array([last])) == NO_GAP:
            slots = unproven(search, route.slot)
            gap = next_gap(search, slots)
            route.needed_by = None if gap == NO_GAP else int(slots[gap[0]])
        self._routes.set_covering(route, True)
        return route.needed_by is not None

    def _pass_ids_on(self, before: dict[str, Route]) -> dict[Route, Route]:
        """Returns the heirs that were then lengthened, each with its longer self."""
        keys = {route.key for route in self._routes}
        gone = [route for key, route in before.items() if key not in keys]
        lengthened = {}
        for old, heir in heirs(gone, [route for route in self._routes if route.key not in before], self._same_road):
            heir.key, heir.born_ms = old.key, old.born_ms
            if longer := self._lengthen(heir):
                lengthened[heir] = longer
        return lengthened

    def _lengthen(self, route: Route) -> Route | None:
        """A route that stopped right at the threshold would be redrawn for every trip that goes a little further."""
        assert route.source is not None
        slot, span = route.source
        line = self._trips.index.store.lines[slot]
        trip, expired = self._trips.index.store.vertices[alive_part(line)], int(line["first"])
        counting = self._counting(math.ceil(self._min_support * (1 - self._slack * _SLACK_TO_GROW_INTO)))
        first, last = grow_along(counting, trip, span.origin - expired)
        if (longer := Span(first + expired, last + expired)) == span:
            return None
        self._routes.remove(route)
        return self._add_stretch(slot, longer, route.born_ms, route.key)

    def _changed_patterns(self, before: dict[str, Route]) -> dict[str, Pattern]:
        patterns, reported, self._standings = {}, self._standings, {}
        for route, standing in standings(self._routes, self._same_road):
            self._standings[route.key] = standing
            change = self._changed.get(route.key) if route is before.get(route.key) else ENTERED
            if change is not None or standing != reported[route.key]:
                patterns[route.key] = _describe(route, standing, change != EXPIRED)
        self._changed = {}
        return patterns


def _last(route: Route, successors: dict[Route, Route]) -> Route:
    while route in successors:
        route = successors[route]
    return route


def _describe(route: Route, standing: Standing, entered: bool) -> Pattern:
    projection = route.projection
    properties = {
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
