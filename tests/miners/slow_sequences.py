"""The sequence definitions, written the slow and obvious way.

An expression is ("test", [(attribute, operator, value or "@variable")]), (".", a, b), ("|", a, b),
or ("*", a), ("+", a), ("?", a).
"""

import math
import operator
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from itertools import combinations, pairwise, product
from typing import NamedTuple

import numpy as np
from pyproj import Transformer

_GEOCENTRIC = Transformer.from_pipeline("+proj=cart +ellps=WGS84")
_OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


class Stop(NamedTuple):
    place: str
    """Or, until it has one, its centre as (lat, lon)."""
    ts_s: int
    tf_s: int


def stays(fixes, now_s, min_stay_s, leave_after_s=120, gap_s=900):
    """From one object's (time, place or None)."""
    found, first = [], 0
    while first < len(fixes):
        place, inside, ended = fixes[first][1], first, False
        for at in range(first + 1, len(fixes) if place else 0):
            silent = fixes[at][0] - fixes[at - 1][0] > gap_s
            if ended := silent or (fixes[at][1] != place and fixes[at][0] - fixes[inside][0] > leave_after_s):
                break
            inside = at if fixes[at][1] == place else inside
        if place and fixes[inside][0] - fixes[first][0] >= min_stay_s:
            found.append(Stop(place, fixes[first][0], fixes[inside][0]))
        if place and not ended and now_s - fixes[-1][0] <= gap_s:
            break
        first = inside + 1
    return found


@cache
def xyz(position):
    return _GEOCENTRIC.transform(position[1], position[0], 0)


def apart_m(a, b):
    return math.dist(xyz(a), xyz(b))


def still_stays(fixes, now_s, settings, max_silence_s, gap_s=900):
    """From one object's (time, (lat, lon))."""
    found, first, min_stay_s = [], 0, settings.min_stay_ms / 1000
    while first < len(fixes):
        inside, ended = [first], False
        for at in range(first + 1, len(fixes)):
            away_m, silence_s = apart_m(fixes[first][1], fixes[at][1]), fixes[at][0] - fixes[at - 1][0]
            if silence_s > gap_s:
                is_bridged = inside[-1] == at - 1 and silence_s <= max_silence_s and away_m <= 500
                inside += [at] * is_bridged
                ended = not is_bridged or away_m > settings.still_m
            elif away_m <= settings.still_m:
                inside.append(at)
            else:
                ended = 1000 * (fixes[at][0] - fixes[inside[-1]][0]) > settings.leave_after_ms
            if ended:
                break
        own = [fixes[at] for at in inside]
        if own[-1][0] - own[0][0] >= min_stay_s:
            found.append(Stop(centre(own, min_stay_s), own[0][0], own[-1][0]))
        if not ended and now_s - fixes[-1][0] <= gap_s:
            break
        first = inside[-1] + 1
    return found


def centre(fixes, min_stay_s):
    held = [(xyz(a[1]), b[0] - a[0]) for a, b in pairwise(fixes) if a[0] - fixes[0][0] < min_stay_s]
    if not held:
        return fixes[0][1]
    positions, seconds = zip(*held, strict=True)
    lon, lat, _ = _GEOCENTRIC.transform(*np.average(positions, axis=0, weights=seconds), direction="INVERSE")
    return lat, lon


class Discovery:
    """A place is its (lat, lon)."""

    def __init__(self, radius_m):
        self.radius_m, self.spots, self.place_of_stop = radius_m, {}, {}

    def placed(self, stops_by_object, forget_s):
        """The same stops, with the ids of their places. Call it after every slide, with all the stops so far."""
        every = sorted((stop.ts_s, name, stop) for name, stops in stops_by_object.items() for stop in stops)
        for ts_s, name, stop in every:
            if (name, ts_s) not in self.place_of_stop:
                self.place_of_stop[name, ts_s] = self.place(name, tuple(round(part, 5) for part in stop.place))
        visited = {(name, self.place_of_stop[name, ts_s]) for ts_s, name, stop in every if stop.tf_s >= forget_s}
        self.spots = {spot: place for spot, place in self.spots.items() if (spot[0], place) in visited}
        return {
            name: [stop._replace(place=place_id(*self.place_of_stop[name, stop.ts_s])) for stop in stops]
            for name, stops in stops_by_object.items()
        }

    def place(self, name, position):
        spot = self.nearest(position, [spot for owner, spot in self.spots if owner == name]) or position
        return self.spots.setdefault((name, spot), self.nearest(position, self.spots.values()) or position)

    def nearest(self, position, others):
        near = [other for other in others if apart_m(position, other) <= self.radius_m]
        return min(near, key=lambda other: apart_m(position, other), default=None)


def place_id(lat, lon):
    lon = -180 if lon == 180 else lon
    return f"{abs(lat):.5f}{'NS'[int(lat < 0)]} {abs(lon):.5f}{'EW'[int(lon < 0)]}"


def days(stops_by_object, start_s, zone, zero_s):
    """The stops of each OBJECT@DATE, in the window from `start_s` on. Times count from the Unix time `zero_s`."""
    found = defaultdict(list)
    for name, stops in stops_by_object.items():
        for stop in (stop for stop in stops if stop.tf_s >= start_s):
            ends_s = max(stop.ts_s, start_s), stop.tf_s
            first, last = (datetime.fromtimestamp(zero_s + time_s, zone).date() for time_s in ends_s)
            for later in range((last - first).days + 1):
                found[f"{name}@{first + timedelta(later)}"].append(stop)
    return found


def trip_ends(fixes, now_s, gap_s=900, pause_s=12 * 3600, wanted=lambda _: True):
    """The stops of each finished trip, from one object's (time, place or None, trip id), all with trip ids."""
    trips = []
    for before, fix in pairwise([None, *fixes]):
        if before is None or fix[2] != before[2] or fix[0] - before[0] > pause_s:
            trips.append([])
        trips[-1] += [fix] if wanted(fix) else []
    trips = [trip for trip in trips if trip]
    if trips and now_s - trips[-1][-1][0] <= gap_s:
        trips.pop()
    ends_of_trips = [dict.fromkeys([trip[0][:2], trip[-1][:2]]) for trip in trips]
    return [[Stop(place, time_s, time_s) for time_s, place in own if place] for own in ends_of_trips]


def leg_s(a, b, settings):
    return (b.ts_s + b.tf_s - a.ts_s - a.tf_s) / 2 if settings.visit == "pass" else b.ts_s - a.tf_s


def is_too_long(seconds, settings):
    return settings.max_leg_ms is not None and 1000 * seconds > settings.max_leg_ms


def steps_of(stops, settings):
    """A member's stops, with those that count as one in a list."""
    steps = []
    for before, stop in pairwise([None, *stops]):
        is_repeat = before and before.place == stop.place and not is_too_long(leg_s(before, stop, settings), settings)
        if settings.repeats or not is_repeat:
            steps.append([])
        steps[-1].append(stop)
    return steps


def text_of(expression):
    kind, *parts = expression
    if kind == "test":
        tests = [
            f"{name} {symbol} {value if str(value)[0] == '@' else repr(value)}" for name, symbol, value in parts[0]
        ]
        return f"[{' AND '.join(tests)}]"
    return f"({text_of(parts[0])}{kind}{text_of(parts[1])})" if len(parts) == 2 else f"{text_of(parts[0])}{kind}"


def ends(expression, items, start, bound):
    """Every (end, variables) at which it can finish. An item is a stop's attributes."""
    kind, *parts = expression
    if kind == "test":
        variables = dict(bound)
        for name, symbol, value in parts[0] if start < len(items) else ():
            own = items[start].get(name)
            other = variables.setdefault(value, own) if str(value)[0] == "@" else value
            if own is None or not _OPERATORS[symbol](own, other):
                return set()
        return {(start + 1, frozenset(variables.items()))} if start < len(items) else set()
    found = ends(parts[0], items, start, bound)
    if kind == "|":
        return found | ends(parts[1], items, start, bound)
    if kind == ".":
        return {end for middle in found for end in ends(parts[1], items, *middle)}
    while kind != "?" and (more := {end for middle in found for end in ends(parts[0], items, *middle)} - found):
        found |= more
    return found if kind == "+" else found | {(start, bound)}


def sequences(stops_by_member, expression, places, settings):
    """{sequence: each supporter's legs, on the match that ends first}, for the frequent ones."""
    found = defaultdict(dict)
    for member, stops in stops_by_member.items():
        steps = steps_of(stops, settings)
        picks = (pick for size in range(settings.max_stops) for pick in combinations(range(len(steps)), size + 1))
        for pick in sorted(picks, key=lambda pick: pick[::-1]):
            legs_s = [leg_s(steps[a][-1], steps[b][0], settings) for a, b in pairwise(pick)]
            if settings.max_gap != "any" and any(b - a - 1 > settings.max_gap for a, b in pairwise(pick)):
                continue
            if any(is_too_long(seconds, settings) for seconds in legs_s):
                continue
            for chosen in product(*(steps[at] for at in pick)):
                items = [{**places[stop.place], "duration": f"{stop.tf_s - stop.ts_s:04}s"} for stop in chosen]
                labels = tuple(item.get(settings.level) for item in items)
                if None not in labels and len(pick) in {end for end, _ in ends(expression, items, 0, frozenset())}:
                    found[tuple(map(str, labels))].setdefault(member, legs_s)
    min_support = settings.min_support.of(sum(map(bool, stops_by_member.values())))
    return {labels: list(legs.values()) for labels, legs in found.items() if len(legs) >= min_support}
