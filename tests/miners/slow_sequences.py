"""The sequence definitions, written the slow and obvious way.

An expression is ("test", [(attribute, operator, value or "@variable")]), (".", a, b), ("|", a, b),
or ("*", a), ("+", a), ("?", a).
"""

import operator
from collections import defaultdict
from itertools import combinations, pairwise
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


def merge_repeats(stops):
    merged = []
    for stop in stops:
        merged.append(stop._replace(ts_s=merged.pop().ts_s) if merged and merged[-1].place == stop.place else stop)
    return merged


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
        picks = (pick for size in range(settings.max_stops) for pick in combinations(range(len(stops)), size + 1))
        for pick in sorted(picks, key=lambda pick: pick[::-1]):
            chosen = [stops[at] for at in pick]
            legs_s = [b.ts_s - a.tf_s for a, b in pairwise(chosen)]
            if settings.max_gap != "any" and any(b - a - 1 > settings.max_gap for a, b in pairwise(pick)):
                continue
            if settings.max_leg_ms is not None and any(1000 * leg_s > settings.max_leg_ms for leg_s in legs_s):
                continue
            items = [{**places[stop.place], "duration": f"{stop.tf_s - stop.ts_s:04}s"} for stop in chosen]
            labels = tuple(item.get(settings.level) for item in items)
            if None not in labels and len(pick) in {end for end, _ in ends(expression, items, 0, frozenset())}:
                found[tuple(map(str, labels))].setdefault(member, legs_s)
    min_support = settings.min_support.of(sum(map(bool, stops_by_member.values())))
    return {labels: list(legs.values()) for labels, legs in found.items() if len(legs) >= min_support}
