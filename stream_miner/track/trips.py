"""Cleans each object's points and cuts them into trips, one slide at a time.

The rules:

1. An object's accepted fixes have strictly rising times. Of several at one time, the first by
   (lat, lon, trip id, attributes) that rule 3 accepts is kept, so arrival order does not matter.
2. A fix continues the trip if it has the same trip id, comes within `gap`, and is within `max_speed`
   of the last accepted fix. Speed is always judged after allowing for the error of both positions.
3. Any other fix is held until the next one or two decide it. One within `max_speed` of it confirms it.
   It is rejected if a jump is followed by a return, or if neither confirms it. After `gap` with no
   verdict, it is accepted only if nothing contradicts it.
4. A step that is too fast is no jump if the error of the two times explains it, and its fix then
   continues the trip. A return still rejects that fix, since a wrong time takes no object off its way.
5. A jump or a silence does not end a trip that the input names. It starts a new piece of that trip, and
   no line joins two pieces. After a silence of over half a day, the same id names a new trip.
6. Where the input names no trips, a trip ends once the object has stayed within 50 m of one fix for
   longer than `gap`. Its fixes then have no trip until it leaves that circle.

Held fixes are simply offered again with the next slide, so the kernel keeps no queue.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Floats, Ints, Record, Records, plain
from stream_miner.config.top_level import TripSettings
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.model.geodesy import XYZ, distance_m, on_ellipsoid
from stream_miner.model.points import FIX, NEVER_MS, NO_POINTS, NO_TRIP, Fixes, Points
from stream_miner.model.reasons import Reason
from stream_miner.track.order import canonical_order

STAY_RADIUS_M = 50.0
POSITION_ERROR_M = 50.0
TIME_ERROR_MS = 2000
"""How far off an ordinary fix's position and time may be."""

LONGEST_PAUSE_MS = 12 * 3_600_000
"""A named trip can go on after a silence this long. A timetable uses its trip ids again the next day."""

TRACK = np.dtype([("label", "i8"), *FIX.descr])
"""An object's last accepted fix, with the hash of the input's trip id."""

_ACCEPTED, _HELD = 0, -1
_LATE, _DUPLICATE, _TOO_FAST = int(Reason.late), int(Reason.duplicate), int(Reason.too_fast)
ANCHOR = np.dtype([("object", "i8"), ("time_ms", "i8"), *XYZ])
"""A fix that every later fix of its object has stayed near."""


class _Rules(NamedTuple):
    gap_ms: int
    max_speed_mps: float
    oldest_ms: int
    now_ms: int


@dataclass(frozen=True)
class Tracks:
    """Every object's state between two slides. Both arrays are sorted by object."""

    last: Records = field(default_factory=lambda: np.empty(0, TRACK))
    anchors: Records = field(default_factory=lambda: np.empty(0, ANCHOR))
    held: Points = NO_POINTS


class Cut(NamedTuple):
    tracks: Tracks
    fixes: Fixes
    rejected: Points
    reasons: Ints


def cut_trips(tracks: Tracks, points: Points, settings: TripSettings, oldest_ms: int, now_ms: int) -> Cut:
    """Decide a slide's points. New ones before `oldest_ms` are late; `now_ms` times out the held ones."""
    refusals = _refusals(tracks, points, settings, oldest_ms)
    refused = np.flatnonzero(refusals)
    turned_away = points[refused]
    points = Points.join([tracks.held, points[refusals == 0] if len(refused) else points])
    order = canonical_order(points)
    rows = _rows(order, points.id.keys, plain(points.time_ms), plain(points.lat), plain(points.lon))
    rules = _Rules(settings.gap_ms, settings.max_speed_mps, oldest_ms, now_ms)
    verdicts, last, anchors = _cut(tracks.last, tracks.anchors, rows, points.trip[order].keys, rules)
    if len(last) > settings.max_objects:  # objects in the pause of a named trip make room for the others
        last = last[last["time_ms"] >= oldest_ms - 2 * settings.gap_ms]
    others = np.flatnonzero(verdicts)
    held, rejected = others[verdicts[others] == _HELD], others[verdicts[others] > 0]
    tracks = Tracks(last, anchors, points[order[held]])
    unused = Points.join([turned_away, points[order[rejected]]])
    count = _keep_accepted(rows, order, verdicts)
    fixes = Fixes(points[order[:count]], rows[:count], tracks.held.id.keys)
    return Cut(tracks, fixes, unused, np.concatenate([refusals[refused], verdicts[rejected]]))


def _refusals(tracks: Tracks, points: Points, settings: TripSettings, oldest_ms: int) -> Ints:
    """Why each new point is not even looked at, or 0. Where room is short, the lowest keys get it."""
    refusals = (points.time_ms < oldest_ms) * _LATE
    if len(tracks.last) + len(tracks.held) + min(len(points), len(points.id.values)) > settings.max_objects:
        remembered = tracks.last["object"][tracks.last["time_ms"] >= oldest_ms - 2 * settings.gap_ms]
        known = np.union1d(remembered, tracks.held.id.keys)
        objects = points.id.keys
        surplus = np.setdiff1d(objects[refusals == 0], known)[max(settings.max_objects - len(known), 0) :]
        refusals[np.isin(objects, surplus) & (refusals == 0)] = Reason.too_many_objects
    return refusals


def with_trips(points: Points, trips: Ints, trip_starts_ms: Ints) -> Fixes:
    """The fixes that `cut_trips` gave, from the columns that cannot be worked out again."""
    rows = _rows(np.arange(len(points)), points.id.keys, plain(points.time_ms), plain(points.lat), plain(points.lon))
    rows["trip"] = trips
    rows["trip_start_ms"] = trip_starts_ms
    return Fixes(points, rows)


@kernel
def _rows(order: Ints, objects: Ints, times_ms: Ints, lat: Floats, lon: Floats) -> Records:
    rows = np.empty(len(order), FIX)
    # Apart from the arithmetic, so that many of these scattered loads are under way at once.
    for at in range(len(rows)):
        fix = rows[at]
        row = order[at]
        fix["object"] = objects[row]
        fix["time_ms"] = times_ms[row]
        fix["x"], fix["y"] = lat[row], lon[row]
    for at in range(len(rows)):
        fix = rows[at]
        fix["x"], fix["y"], fix["z"] = on_ellipsoid(fix["x"], fix["y"])
        fix["trip"], fix["trip_start_ms"] = NO_TRIP, 0
    return rows


@leaf
def _keep_accepted(rows: Records, order: Ints, verdicts: Ints) -> int:
    """Move them to the front of both arrays, and count them."""
    count = 0
    for at in range(len(rows)):
        if verdicts[at] == _ACCEPTED:
            if count < at:
                rows[count] = rows[at]
                order[count] = order[at]
            count += 1
    return count


@leaf
def trip_key(owner: int, start_ms: int) -> int:
    """A hash of an object's key and a start time. It is odd, so never `NO_TRIP`."""
    return (mix(owner, start_ms) >> 1 & (2**63 - 1)) | 1


@kernel
def trip_keys(owners: Ints, starts_ms: Ints) -> Ints:
    keys = np.empty(len(owners), np.int64)
    for row in range(len(keys)):
        keys[row] = trip_key(owners[row], starts_ms[row])
    return keys


@inline
def _reachable(a: Record, b: Record, rules: _Rules, spare_ms: int = 0) -> bool:
    """Whether `max_speed` takes an object from `a` to `b`, given `spare_ms` more than their times say."""
    shortest_m = distance_m(a, b) - 2 * POSITION_ERROR_M
    return bool(shortest_m * 1000.0 <= rules.max_speed_mps * (b["time_ms"] - a["time_ms"] + spare_ms))


@inline
def _is_jump(a: Record, b: Record, rules: _Rules) -> bool:
    return not _reachable(a, b, rules, 2 * TIME_ERROR_MS)


@leaf
def _decide(last: Record, rows: Records, at: int, stop: int, rules: _Rules) -> int:
    """Rule 3, for the fix `rows[at]`; its object's later fixes run up to `stop`."""
    fix = rows[at]
    recent = fix["time_ms"] - last["time_ms"] <= rules.gap_ms
    too_fast = recent and not _reachable(last, fix, rules)
    witnesses = 0
    witness_ms = fix["time_ms"]
    for later in range(at + 1, stop):
        other = rows[later]
        if other["time_ms"] - fix["time_ms"] > rules.gap_ms:
            break
        if other["time_ms"] == fix["time_ms"]:
            continue
        if other["time_ms"] > witness_ms:  # a batch uploaded twice is still one witness
            if witnesses == 2:
                break
            witnesses += 1
            witness_ms = other["time_ms"]
        if _reachable(fix, other, rules):
            return _ACCEPTED
        if too_fast and _reachable(last, other, rules):
            return _TOO_FAST
    if witnesses < 2 and rules.now_ms - fix["time_ms"] <= rules.gap_ms:
        return _HELD
    vouched_for = not _is_jump(last, fix, rules) if recent else witnesses == 0
    return _ACCEPTED if vouched_for else _TOO_FAST


@leaf
def _stay(anchors: Records, first: int, stop: int, fix: Record) -> int:
    """Drop the anchors that `fix` has left, add it as one, and return the new `stop`."""
    kept = first
    for anchor in range(first, stop):
        if distance_m(anchors[anchor], fix) <= STAY_RADIUS_M:
            anchors[kept] = anchors[anchor]
            kept += 1
    if kept > first and distance_m(anchors[kept - 1], fix) == 0:  # the older twin would always win
        return kept
    new = anchors[kept]
    new["object"] = fix["object"]
    new["time_ms"] = fix["time_ms"]
    new["x"], new["y"], new["z"] = fix["x"], fix["y"], fix["z"]
    return kept + 1


@leaf
def _follow(
    last: Record, anchors: Records, span: tuple[int, int], rows: Records, labels: Ints, verdicts: Ints, rules: _Rules
) -> int:
    """Decide one object's rows. Its anchors are `anchors[span[0]:span[1]]`; returns their new end."""
    first, stop = span
    for at in range(len(rows)):
        fix = rows[at]
        if fix["time_ms"] <= last["time_ms"]:
            verdicts[at] = _DUPLICATE if fix["time_ms"] == last["time_ms"] else _LATE
            continue
        trip, start_ms = last["trip"], last["trip_start_ms"]
        silence_ms = fix["time_ms"] - last["time_ms"]
        is_break = (
            labels[at] != last["label"]
            or silence_ms > rules.gap_ms
            or (trip == NO_TRIP and distance_m(anchors[first], fix) > STAY_RADIUS_M)
        )
        if is_break or not _reachable(last, fix, rules):
            verdicts[at] = _decide(last, rows, at, len(rows), rules)
            if verdicts[at] == _HELD:
                verdicts[at:] = _HELD
                break
            if verdicts[at] != _ACCEPTED:
                continue
            if is_break or _is_jump(last, fix, rules):
                trip = trip_key(fix["object"], fix["time_ms"])
                stop = first
                has_same_name = labels[at] != 0 and labels[at] == last["label"]
                if not has_same_name or silence_ms > max(rules.gap_ms, LONGEST_PAUSE_MS):
                    start_ms = fix["time_ms"]
        fix["trip"], fix["trip_start_ms"] = trip, start_ms
        if labels[at] == 0 and trip != NO_TRIP:
            stop = _stay(anchors, first, stop, fix)
            if fix["time_ms"] - anchors[first]["time_ms"] > rules.gap_ms:
                trip = NO_TRIP
                stop = first + 1
        last["trip"], last["trip_start_ms"] = trip, start_ms
        last["label"] = labels[at]
        last["time_ms"] = fix["time_ms"]
        last["x"], last["y"], last["z"] = fix["x"], fix["y"], fix["z"]
    return stop


@kernel
def _cut(
    old: Records, old_anchors: Records, rows: Records, labels: Ints, rules: _Rules
) -> tuple[Ints, Records, Records]:
    """Merge the objects' states with their rows, all sorted by object. Fills in the rows' trips."""
    verdicts = np.zeros(len(rows), np.int64)
    objects = len(old) + 1
    for row in range(1, len(rows)):
        objects += rows[row]["object"] != rows[row - 1]["object"]
    new = np.zeros(objects, TRACK)
    anchors = np.empty(len(old_anchors) + len(rows), ANCHOR)
    known = row = old_anchor = count = stop = 0
    while known < len(old) or row < len(rows):
        if row == len(rows) or (known < len(old) and old[known]["object"] <= rows[row]["object"]):
            new[count] = old[known]
            known += 1
        else:
            new[count]["object"] = rows[row]["object"]
            new[count]["time_ms"] = NEVER_MS
        last = new[count]
        first = stop
        first_row = row
        while old_anchor < len(old_anchors) and old_anchors[old_anchor]["object"] == last["object"]:
            anchors[stop] = old_anchors[old_anchor]
            old_anchor += 1
            stop += 1
        while row < len(rows) and rows[row]["object"] == last["object"]:
            row += 1
        own = slice(first_row, row)
        stop = _follow(last, anchors, (first, stop), rows[own], labels[own], verdicts[own], rules)
        # An object is forgotten once no fix that is held or could still arrive can continue its trip.
        pause_ms = LONGEST_PAUSE_MS if last["label"] else 0
        if last["time_ms"] >= rules.oldest_ms - 2 * rules.gap_ms - pause_ms:
            count += 1
        else:
            stop = first
    return verdicts, new[:count].copy(), anchors[:stop].copy()
