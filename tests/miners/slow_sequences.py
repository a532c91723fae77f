"""The sequence definitions, written the slow and obvious way.

An expression is ("test", [(attribute, operator, value or "@variable")]), (".", a, b), ("|", a, b),
or ("*", a), ("+", a), ("?", a).
"""

import operator
from collections import defaultdict
from itertools import combinations, pairwise, product
from typing import NamedTuple

_OPERATORS = {"=": operator.eq, "!=": operator.ne, "<": operator.lt, ">=": operator.ge}


class Stop(NamedTuple):
    place: str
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
