"""One slide's changes to the set of routes, as "The order of choice" in docs/routes.md lists them.

Routes that have lost their support are shortened or ended. Then each frequent stretch that no route covers (a *gap*,
which `proofs` finds) is grown into a route. Redundant routes are dropped, and those that went pass their ids on.

The choices depend only on the window, its end and the previous routes. Trips are taken longest first, then by key,
and each trip's gaps from its start to its end.
"""

import math
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.miners.matching.match import ROUNDING_M, Reach, Span
from stream_miner.miners.routes.counts import PERIODS_A_WINDOW, CountContext
from stream_miner.miners.routes.growth import grow, grow_along
from stream_miner.miners.routes.lines import alive_part
from stream_miner.miners.routes.proofs import NO_GAP, NO_ROUTE, Search, next_gap, unproven
from stream_miner.miners.routes.route_set import Route, RouteSet
from stream_miner.miners.routes.schedule import SKIP
from stream_miner.miners.routes.settings import RouteSettings
from stream_miner.miners.routes.succession import heirs
from stream_miner.miners.routes.trip_window import TripWindow
from stream_miner.model.window import Window

_SLACK_TO_GROW_INTO = Fraction(1, 3)


class Rules(NamedTuple):
    """A miner's settings, as the kernels take them."""

    support: Reach
    cover: Reach
    redundant: Reach
    same_road: Reach
    min_length_mm: int
    slack: Fraction

    @classmethod
    def of(cls, settings: RouteSettings, slack: Fraction) -> Rules:
        by_points = settings.match == "points"
        return cls(
            support=Reach(settings.tolerance_m + ROUNDING_M, by_points),
            cover=Reach(settings.merge_m + ROUNDING_M, by_points),
            redundant=Reach(settings.merge_m / 2 + ROUNDING_M, by_points),
            same_road=Reach(max(settings.merge_m, 2 * settings.tolerance_m) + ROUNDING_M, False),
            min_length_mm=round(1000 * settings.min_length_m),
            slack=slack,
        )


class Revision:
    def __init__(self, rules: Rules, trips: TripWindow, routes: RouteSet, window: Window, min_support: int) -> None:
        self._rules = rules
        self._trips = trips
        self._routes = routes
        self._window = window
        self._min_support = min_support

    def run(self, whole: Ints, firsts: Ints) -> dict[str, str]:
        """The arguments are from `schedule`. Returns, by the key of each route that was dropped, its successor's."""
        before = {route.key: route for route in self._routes}
        self._shorten_or_end()
        self._cover_gaps(firsts, set(before))
        successors = self._drop_redundant(whole)
        if self._rules.slack and (lengthened := self._pass_ids_on(before)):
            self._cover_gaps(whole, set(before))  # which finds none, but tells the proofs of the longer routes
            successors |= lengthened | self._drop_redundant(whole)
        return {route.key: _last(route, successors).key for route in successors}

    def _context(self, min_support: int) -> CountContext:
        trips = self._trips
        start_ms, end_ms = self._window
        slides = trips.turn > 2
        few = (min_support - 1) * 7 // 8 if slides else min_support - 1  # room to spare lasts for many slides
        period_ms = max((end_ms - start_ms) // PERIODS_A_WINDOW, 1)
        limits = (min_support, few, period_ms, start_ms // period_ms, slides)
        return CountContext(trips.index, trips.bitsets, trips.notes, self._rules.support, *limits)

    def _search(self, firsts: Ints) -> Search:
        context = self._context(self._min_support)
        known = (self._trips.proofs, self._trips.counts, self._trips.named)
        return Search(context, self._routes.index, self._rules.cover, self._rules.min_length_mm, *known, firsts)

    def _shorten_or_end(self) -> None:
        lowest = math.ceil(self._min_support * (1 - self._rules.slack))
        for route in [route for route in self._routes if route.projection.support < lowest]:
            self._routes.remove(route)
            if self._rules.slack and route.projection.peak_support >= lowest:
                context = self._context(min(self._min_support, route.projection.peak_support))
                first, last = grow_along(context, route.vertices, route.projection.peak.origin)
                piece = slice(first, last + 1)
                self._routes.add(route.vertices[piece], route.lon_lat[piece], route.born_ms, route.key)

    def _cover_gaps(self, firsts: Ints, taken: set[str]) -> None:
        # With slack, a new route keeps so close to its gap that no older one can make it redundant.
        closeness = self._rules.redundant if self._rules.slack else self._rules.cover
        slots = self._trips.longest_first(unproven(self._search(firsts), NO_ROUTE))
        while (gap := next_gap(search := self._search(firsts), slots)) != NO_GAP:
            slots = slots[gap[0] :]
            slot, start, end = grow(search.context, self._trips.trips, int(slots[0]), Span(*gap[1:]), closeness)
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
        followers = self._routes.followers(self._rules.redundant)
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
        search = self._search(whole)
        last = route.needed_by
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
        new = [route for route in self._routes if route.key not in before]
        for old, heir in heirs(gone, new, self._rules.same_road):
            heir.key, heir.born_ms = old.key, old.born_ms
            if longer := self._lengthen(heir):
                lengthened[heir] = longer
        return lengthened

    def _lengthen(self, route: Route) -> Route | None:
        """A route that stopped right at the threshold would be redrawn for every trip that goes a little further."""
        assert route.source is not None
        slot, span = route.source
        line = self._trips.index.store.lines[slot]
        trip = self._trips.index.store.vertices[alive_part(line)]
        expired = int(line["first"])
        context = self._context(math.ceil(self._min_support * (1 - self._rules.slack * _SLACK_TO_GROW_INTO)))
        first, last = grow_along(context, trip, span.origin - expired)
        if (longer := Span(first + expired, last + expired)) == span:
            return None
        self._routes.remove(route)
        return self._add_stretch(slot, longer, route.born_ms, route.key)


def _last(route: Route, successors: dict[Route, Route]) -> Route:
    while route in successors:
        route = successors[route]
    return route
