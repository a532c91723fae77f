"""Trips, lines and episodes, written the slow and obvious way."""

from itertools import groupby, pairwise
from typing import NamedTuple

from stream_miner.model.points import NO_TRIP
from stream_miner.model.window import format_time
from tests.support import GEOD


class Fix(NamedTuple):
    object: str
    trip: str | None
    piece: int
    time_ms: int
    position: tuple
    trip_id: str


def listed(fixes):
    """Cleaned fixes, one by one."""
    points, found = fixes.points, []
    for number, row in enumerate(fixes.rows):
        name, position = points.id[number], (float(points.lon[number]), float(points.lat[number]))
        trip = None if row["trip"] == NO_TRIP else f"{name}@{format_time(int(row['trip_start_ms']))}"
        found.append(Fix(name, trip, int(row["trip"]), int(row["time_ms"]), position, points.trip[number]))
    return found


def pieces_of(fixes):
    return [list(piece) for _, piece in groupby(fixes, lambda fix: fix.piece)]


def length_m(line):
    return sum(GEOD.inv(*a, *b)[2] for a, b in pairwise(line))


def trips(fixes):
    """By name: its row, and the positions of each of its pieces."""
    found = {}
    for name in {fix.trip for fix in fixes} - {None}:
        own = [fix for fix in fixes if fix.trip == name]
        lines = [[fix.position for fix in piece] for piece in pieces_of(own)]
        row = {
            "trip": name,
            "object": own[0].object,
            "trip_id": own[0].trip_id or None,
            "start_time": format_time(own[0].time_ms),
            "end_time": format_time(own[-1].time_ms),
            "duration_s": (own[-1].time_ms - own[0].time_ms) / 1000,
            "length_m": sum(map(length_m, lines)),
            "points": len(own),
            "pieces": len(lines),
        }
        found[name] = row, lines
    return found


def trip_between(fixes, name, start_ms, end_ms):
    """An object's trip that covers the most of a time, or touches it."""
    shared_ms = {}
    for trip, own in groupby((fix for fix in fixes if fix.object == name), lambda fix: fix.trip):
        times_ms = [fix.time_ms for fix in own]
        if trip and times_ms[0] <= end_ms and start_ms <= times_ms[-1]:
            shared_ms[trip] = min(times_ms[-1], end_ms) - max(times_ms[0], start_ms)
    return max(shared_ms, key=shared_ms.get, default=None)


def way(fixes, name, start_ms, end_ms):
    """The positions of each piece in which an object was between two times."""
    found = []
    for piece in pieces_of(fix for fix in fixes if fix.object == name):
        first_ms, last_ms = max(start_ms, piece[0].time_ms), min(end_ms, piece[-1].time_ms)
        if first_ms <= last_ms:
            times_ms = {first_ms, last_ms, *(fix.time_ms for fix in piece if first_ms < fix.time_ms < last_ms)}
            found.append([position_at(piece, time_ms) for time_ms in sorted(times_ms)])
    return found


def position_at(piece, time_ms):
    for before, after in pairwise(piece):
        if before.time_ms < time_ms < after.time_ms:
            bearing, _, distance_m = GEOD.inv(*before.position, *after.position)
            part = (time_ms - before.time_ms) / (after.time_ms - before.time_ms)
            return GEOD.fwd(*before.position, bearing, part * distance_m)[:2]
    return next(fix.position for fix in piece if fix.time_ms == time_ms)


def episodes(events, peak, phase=None):
    """For each: its id, start, end, reason, peak, the time of that peak, and the event whose state it has."""
    last_window_end = events[-1]["properties"]["window_end"]
    lives = {}
    for event in events:
        if event["properties"]["event"] != "slide":
            lives.setdefault((event["id"], event["properties"]["since"]), []).append(event)
    found = []
    for (name, _), life in lives.items():
        phases = [list(run) for _, run in groupby(life, lambda event: event["properties"].get(phase))]
        for run, following in zip(phases, [*phases[1:], None], strict=True):
            first, last = run[0]["properties"], run[-1]["properties"]
            if following:
                end, reason = following[0]["properties"]["window_end"], f"{phase}_changed"
            elif last["event"] == "ended":
                end, reason = last["window_end"], last["reason"]
            else:
                end, reason = last_window_end, "end_of_log"
            measured = [event for event in run if event["properties"][peak] is not None]
            best = max(measured, key=lambda event: event["properties"][peak], default=run[0])
            at_peak = best["properties"][peak], best["properties"]["window_end"] if measured else None
            if "started" in last:
                found.append((name, last["started"], last["last_seen"], reason, *at_peak, run[-1]))
            else:
                found.append((name, first["window_end"], end, reason, *at_peak, best))
    return found
