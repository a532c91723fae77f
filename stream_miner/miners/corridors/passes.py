"""Finds the *passes*: each time that a trip follows the whole of a corridor, by the route miner's test.

A trip is taken a *step* at a time, from one kept fix to the next. A step that comes within the tolerance of a
corridor's start begins an *attempt*: a place on the corridor that the trip has followed it to. Each later step moves
the attempt on, or ends it. So no trip is stored, and a pass may take longer than the window.

A pass ends with the first step that completes it, and starts with the latest step that it can. It is timed between
those steps' closest approaches to the corridor's ends. Where a step stops short of an end, the rest is taken at the
pass's mean speed, so a wait at either end does not count.

A pass goes on through a halt, unless `halts` finds that its object has parked.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Floats, Ints, Record, Records
from stream_miner.jit.decorators import inline, leaf
from stream_miner.miners.corridors.halts import HALT, LAST_FIX, Breaks, has_parked, joined_at_halts, note_overtaking
from stream_miner.miners.matching.kept_fixes import KEPT, thin
from stream_miner.miners.matching.match import STAND, offsets, sweep, within
from stream_miner.model.geodesy import POLE_M, distance_m
from stream_miner.model.points import FOREVER_MS, NEVER_MS, Fixes
from stream_miner.track.latest import records_of, updated

ATTEMPT = np.dtype(
    [(name, "i8") for name in ("object", "corridor", "start_ms", "heard_ms")] + [("short_m", "f8"), *STAND.descr, *HALT]
)
"""Sorted by object and corridor, and then from the latest start. It began `short_m` past the corridor's start."""

PASS = np.dtype([(name, "i8") for name in ("corridor", "row", "start_ms", "end_ms", "duration_ms", "time_ms")] + HALT)
"""`row` and `time_ms` are those of the fix that completed it."""

_JUST_BEGUN = -1
"""The `vertex` of an attempt, until the step that began it has moved it on."""
_FULL = -1


class Starts(NamedTuple):
    """The corridors by the cell in which they start. A cell is a square of two geocentric axes."""

    cells: Ints
    corridors: Ints
    axes: tuple[int, int]
    cell_m: float


class Courses(NamedTuple):
    """Corridor n has the vertices from `firsts[n]` up to `firsts[n + 1]`."""

    vertices: Records
    firsts: Ints
    lengths_m: Floats
    radius_m: float
    starts: Starts


class _Rows(NamedTuple):
    fixes: Records
    is_kept: Flags
    follows_halt: Flags


class _Room(NamedTuple):
    attempts: Records
    passes: Records
    stands: Records


def start_index(xyz: Floats, radius_m: float) -> Starts:
    """It leaves out the axis that is most nearly upright. That lengthens no distance, so it is right anywhere."""
    across, along = np.argsort(np.abs(xyz).mean(axis=0))[:2].tolist()
    cell_m = max(4 * radius_m, 400.0)
    columns, rows = np.floor(xyz[:, [across, along]] / cell_m).astype(np.int64).T
    cells = _cell(columns, rows)
    order = np.argsort(cells, kind="stable")
    return Starts(cells[order], order, (across, along), cell_m)


class PassFinder:
    def __init__(self, courses: Courses, min_step_m: float, breaks: Breaks, carry: Mapping[str, Records]) -> None:
        self._courses = courses
        self._min_step_m = min_step_m
        self._breaks = breaks
        self._last_fixes = carry.get("last_fixes", np.empty(0, LAST_FIX))
        self._kept = carry.get("kept", np.empty(0, KEPT))
        self._attempts = carry.get("attempts", np.empty(0, ATTEMPT))
        self._stands = np.empty(np.diff(courses.firsts).max() + 1, STAND)

    def carry(self) -> dict[str, Records]:
        return {"last_fixes": self._last_fixes, "kept": self._kept, "attempts": self._attempts}

    def take(self, fixes: Fixes, forget_before_ms: int) -> Records:
        """The passes that these fixes complete. It forgets the objects last heard before that time."""
        self._last_fixes, rows, follows_halt = joined_at_halts(self._last_fixes, fixes, self._breaks, forget_before_ms)
        before = records_of(self._kept, rows)
        after = before.copy()
        is_kept = np.zeros(len(rows), np.bool_)
        is_kept[thin(after, rows, self._min_step_m, NEVER_MS)] = True
        self._kept = updated(self._kept, after, forget_before_ms)
        marked = _Rows(rows, is_kept, follows_halt)
        size = 2 * len(self._attempts) + len(rows) // 16 + 64
        while True:
            room = _Room(np.empty(size, ATTEMPT), np.empty(size, PASS), self._stands)
            attempts, passes = _follow(self._courses, before.copy(), marked, self._attempts, room)
            if attempts != _FULL:
                break
            size *= 4
        self._attempts = room.attempts[:attempts].compress(room.attempts["heard_ms"][:attempts] >= forget_before_ms)
        found = room.passes[:passes]
        if passes:
            note_overtaking(found, self._attempts)
        return found.compress(~has_parked(found, found["time_ms"]))

    def under_way(self, heard_since_ms: int) -> Records:
        """The latest attempt of each object on each corridor, if the object has left its start and has not parked."""
        attempts = self._attempts
        wanted = (attempts["heard_ms"] >= heard_since_ms) & (attempts["vertex"] + attempts["part"] > 0)
        wanted &= ~has_parked(attempts, attempts["heard_ms"])
        objects, corridors = attempts["object"], attempts["corridor"]
        wanted[1:] &= (objects[1:] != objects[:-1]) | (corridors[1:] != corridors[:-1])
        return attempts.compress(wanted)


@inline
def _cell[Number: (int, Ints)](column: Number, row: Number) -> Number:
    return (column << 32) + row


@inline
def _cells_crossed(p: Record, q: Record, axis: int, margin_m: float, cell_m: float) -> tuple[int, int]:
    a, b = (p["x"], p["y"], p["z"])[axis], (q["x"], q["y"], q["z"])[axis]
    return math.floor((min(a, b) - margin_m) / cell_m), math.floor((max(a, b) + margin_m) / cell_m)


@inline
def _closest_approach(p: Record, q: Record, end: Record) -> tuple[int, float]:
    """When a step is nearest to a corridor's end, and by how far along its own course it misses that."""
    uu, uw, _ = offsets(p, q, end)
    foot = uw / uu if uu > 0.0 else 0.0
    part = min(max(foot, 0.0), 1.0)
    return p["time_ms"] + round(part * (q["time_ms"] - p["time_ms"])), abs(foot - part) * math.sqrt(uu)


@leaf
def _follow(courses: Courses, lasts: Records, marked: _Rows, old: Records, room: _Room) -> tuple[int, int]:
    """Fills `room`, and returns how many attempts and passes it has; or `_FULL`. It spoils `lasts`."""
    attempts = room.attempts
    rows, is_kept, follows_halt = marked
    known = stop = passes = row = 0
    for owner in range(len(lasts) + 1):
        first = stop
        while known < len(old) and (owner == len(lasts) or old[known]["object"] <= lasts[owner]["object"]):
            if stop == len(attempts):
                return _FULL, 0
            attempts[stop] = old[known]
            stop += 1
            if owner == len(lasts) or old[known]["object"] < lasts[owner]["object"]:
                first = stop
            known += 1
        while row < len(rows) and rows[row]["object"] == lasts[owner]["object"]:
            last, fix = lasts[owner], rows[row]
            if follows_halt[row]:
                for at in range(first, stop):
                    attempts[at]["halted_ms"] = last["time_ms"]
            if fix["trip"] != last["trip"]:
                stop = first
            elif is_kept[row]:
                stop = _begin_attempts(courses, last, fix, attempts, first, stop)
                if stop > first:
                    stop, passes = _move_attempts(courses, last, fix, row, room, (first, stop), passes)
                if stop == _FULL:
                    return _FULL, 0
            if is_kept[row]:
                last["trip"] = fix["trip"]
                last["x"], last["y"], last["z"] = fix["x"], fix["y"], fix["z"]
            last["time_ms"] = fix["time_ms"]
            row += 1
        for at in range(first, stop):
            attempts[at]["heard_ms"] = lasts[owner]["time_ms"]
    return stop, passes


@inline
def _first_from(cells: Ints, cell: int) -> int:
    """`np.searchsorted`, which takes seconds to compile."""
    low, high = 0, len(cells)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cells[middle] < cell else (low, middle)
    return low


@inline
def _begin_attempts(courses: Courses, p: Record, q: Record, attempts: Records, first: int, stop: int) -> int:
    """Add to an object's attempts, which are `attempts[first:stop]`. Returns their new end, or `_FULL`."""
    starts = courses.starts
    margin_m = courses.radius_m + distance_m(p, q) ** 2 / (4 * POLE_M)  # a long step runs underground
    first_column, last_column = _cells_crossed(p, q, starts.axes[0], margin_m, starts.cell_m)
    first_row, last_row = _cells_crossed(p, q, starts.axes[1], margin_m, starts.cell_m)
    for column in range(first_column, last_column + 1):
        for entry in range(_first_from(starts.cells, _cell(column, first_row)), len(starts.cells)):
            if starts.cells[entry] > _cell(column, last_row):
                break
            corridor = starts.corridors[entry]
            start = courses.vertices[courses.firsts[corridor]]
            low, high = within(p, q, start, courses.radius_m)
            if low > high:
                continue
            if stop == len(attempts):
                return _FULL
            at = stop
            while at > first and attempts[at - 1]["corridor"] >= corridor:
                attempts[at] = attempts[at - 1]
                at -= 1
            stop += 1
            attempt = attempts[at]
            attempt["object"], attempt["corridor"] = q["object"], corridor
            attempt["vertex"], attempt["part"] = _JUST_BEGUN, low
            attempt["start_ms"], attempt["short_m"] = _closest_approach(p, q, start)
            attempt["halted_ms"], attempt["overtaken_ms"] = NEVER_MS, FOREVER_MS
    return stop


@leaf
def _move_attempts(
    courses: Courses, p: Record, q: Record, row: int, room: _Room, own: tuple[int, int], passes: int
) -> tuple[int, int]:
    """Move an object's attempts on by a step. Returns their new end, or `_FULL`, and the new number of passes."""
    attempts, stands = room.attempts, room.stands
    first, stop = own
    moved = stop  # they are written after the old ones, and then take their place
    corridor = passed = -1
    of_corridor = of_earlier_steps = moved
    for at in range(first, stop):
        attempt = attempts[at]
        if attempt["corridor"] == passed:
            continue
        if attempt["corridor"] != corridor:
            corridor = attempt["corridor"]
            of_corridor = of_earlier_steps = moved
        line = courses.vertices[courses.firsts[corridor] : courses.firsts[corridor + 1]]
        is_new = attempt["vertex"] == _JUST_BEGUN
        stands[0]["vertex"], stands[0]["part"] = (0, 0.0) if is_new else (attempt["vertex"], attempt["part"])
        from_part = attempt["part"] if is_new else 0.0
        count, on_last_segment = sweep(line, 1, p, q, courses.radius_m, stands, (0, 1, 1), len(line), from_part)
        if moved + count > len(attempts) or passes == len(room.passes):
            return _FULL, 0
        low, high = within(p, q, line[len(line) - 1], courses.radius_m)
        if max(low, on_last_segment) <= high:
            _write_pass(room.passes[passes], attempt, p, q, line[len(line) - 1], courses.lengths_m[corridor])
            room.passes[passes]["row"] = row
            passes += 1
            passed = corridor
            moved = of_earlier_steps  # on a circuit, the step that ends one pass may have begun the next
            continue
        for number in range(1, count + 1):
            if not _is_outdone(stands[number], attempts[of_corridor:moved]):
                attempts[moved] = attempt
                attempts[moved]["vertex"], attempts[moved]["part"] = stands[number]["vertex"], stands[number]["part"]
                moved += 1
        if is_new:
            of_earlier_steps = moved
    for at in range(moved - stop):
        attempts[first + at] = attempts[stop + at]
    return first + moved - stop, passes


@inline
def _is_outdone(stand: Record, later: Records) -> bool:
    """Whether an attempt that began later can go wherever this one can."""
    is_outdone = False
    for at in range(len(later)):
        is_outdone |= later[at]["vertex"] == stand["vertex"] and later[at]["part"] <= stand["part"]
    return is_outdone


@inline
def _write_pass(found: Record, attempt: Record, p: Record, q: Record, end: Record, length_m: float) -> None:
    end_ms, short_m = _closest_approach(p, q, end)
    timed_m = max(length_m - attempt["short_m"] - short_m, length_m / 2)
    found["corridor"] = attempt["corridor"]
    found["start_ms"], found["end_ms"] = attempt["start_ms"], max(end_ms, attempt["start_ms"])
    found["duration_ms"] = max(round((end_ms - attempt["start_ms"]) * length_m / timed_m), 1)
    found["time_ms"] = q["time_ms"]
    found["halted_ms"], found["overtaken_ms"] = attempt["halted_ms"], attempt["overtaken_ms"]
