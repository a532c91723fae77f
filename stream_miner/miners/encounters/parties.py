"""Follows each object from slide to slide, and gives the legs on which it can meet another.

The rules:

1. A *leg* is the straight line between two consecutive fixes of an object. It may be parked, or start a new trip. There
   is none across a jump, a silence longer than `trips.gap`, or a fix that `where` or `split_by` keeps from the miner.
2. A fix has the *role* `FIRST` if it matches the first filter of `between`, and `SECOND` if it matches the second.
   Without `between` it has both, and in the zone of `away_from` neither. Two objects can meet if they fill both roles.
3. A leg has the roles that both of its fixes have. It has none if it ends too fast, or in a crowd.
4. The speed at a fix is measured from the latest fix that is at least 30 s older, or else from the first of its
   unbroken line. From one second to the next, the error of a position would look like movement.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records, counted_off, plain
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.miners.encounters.crowds import mark_crowds
from stream_miner.miners.encounters.records import FIRST, LEG, PARTY_FIX, SECOND
from stream_miner.miners.encounters.settings import EncounterSettings
from stream_miner.miners.encounters.zone import zone_of
from stream_miner.miners.family import Setup
from stream_miner.model.geodesy import between, distance_m
from stream_miner.model.points import Fixes
from stream_miner.track.selection import passes
from stream_miner.track.trips import POSITION_ERROR_M, TIME_ERROR_MS

_SPEED_OVER_MS = 30_000
_LONGEST_LEG_M = 2000.0
"""A longer one is cut into pieces, so that it does not run under the ground."""


class _Rules(NamedTuple):
    gap_ms: int
    jump_mps: float
    max_speed_mps: float


class Parties:
    def __init__(self, settings: EncounterSettings, setup: Setup) -> None:
        self._settings = settings
        self._rules = _Rules(setup.gap_ms, setup.max_speed_mps, settings.max_speed_mps or np.inf)
        self._zone = settings.away_from and zone_of(settings.away_from, setup.resources)
        self.recent = np.empty(0, PARTY_FIX)
        """By object and time: each one's latest fix, and those that a later speed may be measured from."""

    @property
    def latest(self) -> Records:
        """A fix for each object, sorted by object."""
        return self.recent.take(last_rows(self.recent["object"]))

    def follow(self, fixes: Fixes) -> tuple[Records, Records]:
        """Take in fixes. Returns the `LEG` rows that they add, and those of them that are in a crowd."""
        follows_unseen = np.zeros(len(fixes), np.bool_) if fixes.follows_unseen is None else fixes.follows_unseen
        rows, is_new = _merged(self.recent, plain(fixes.rows), self._roles(fixes), follows_unseen)
        _join(rows, is_new, self._rules)
        mark_crowds(rows, is_new, self._settings.distance_m, self._settings.max_crowd, self._rules.gap_ms)
        self.recent = _recent(rows, _SPEED_OVER_MS if self._settings.max_speed_mps else 0)
        return _on_the_ground(*_legs(rows, is_new)), rows[is_new & rows["is_crowded"]]

    def forget(self, oldest_ms: int) -> None:
        """The objects whose latest fix is older."""
        last = last_rows(self.recent["object"])
        is_kept = self.recent["time_ms"][last] >= oldest_ms
        if not is_kept.all():
            self.recent = self.recent[np.repeat(is_kept, np.diff(last, prepend=-1))]

    def _roles(self, fixes: Fixes) -> Records:
        first, second = (passes(fixes.points, where) for where in self._settings.between or ({}, {}))
        roles = first * np.int8(FIRST) | second * np.int8(SECOND)
        if self._zone:
            rows = np.flatnonzero(roles)
            roles[rows[self._zone.holds(fixes[rows])]] = 0
        return roles


def last_rows(objects: Ints) -> Ints:
    """The last row of each object, whose rows are together."""
    return np.flatnonzero(np.append(objects[1:] != objects[:-1], len(objects) > 0))


@kernel
def _merged(old: Records, fixes: Records, roles: Records, follows_unseen: Flags) -> tuple[Records, Flags]:
    """Each object's `old` rows and then its new fixes; and which rows are new."""
    rows = np.zeros(len(old) + len(fixes), PARTY_FIX)
    is_new = np.zeros(len(rows), np.bool_)
    known = new = 0
    for at in range(len(rows)):
        if new == len(fixes) or (known < len(old) and old[known]["object"] <= fixes[new]["object"]):
            rows[at] = old[known]
            known += 1
            continue
        row, fix = rows[at], fixes[new]
        row["object"] = fix["object"]
        row["time_ms"] = fix["time_ms"]
        row["x"], row["y"], row["z"] = fix["x"], fix["y"], fix["z"]
        row["roles"] = roles[new]
        row["follows_unseen"] = follows_unseen[new]
        is_new[at] = True
        new += 1
    return rows, is_new


@inline
def _has_leg(before: Record, fix: Record, rules: _Rules) -> bool:
    """Rule 1."""
    step_ms = fix["time_ms"] - before["time_ms"]
    if before["object"] != fix["object"] or fix["follows_unseen"] or not 0 < step_ms <= rules.gap_ms:
        return False
    shortest_m = distance_m(before, fix) - 2 * POSITION_ERROR_M
    return bool(1000 * shortest_m <= rules.jump_mps * (step_ms + 2 * TIME_ERROR_MS))


@leaf
def _join(rows: Records, is_new: Flags, rules: _Rules) -> None:
    """Rules 1 and 4, for each new row."""
    base = 0
    for at in range(len(rows)):
        fix = rows[at]
        if at and rows[at - 1]["object"] != fix["object"]:
            base = at
        if not is_new[at]:
            continue
        if not (at and _has_leg(rows[at - 1], fix, rules)):
            fix["line_start_ms"] = fix["time_ms"]
            base = at
            continue
        fix["line_start_ms"] = rows[at - 1]["line_start_ms"]
        fix["leg_ms"] = fix["time_ms"] - rows[at - 1]["time_ms"]
        if rules.max_speed_mps < np.inf:
            while rows[base + 1]["time_ms"] <= fix["time_ms"] - _SPEED_OVER_MS:
                base += 1
            speed_mps = 1000 * distance_m(rows[base], fix) / (fix["time_ms"] - rows[base]["time_ms"])
            fix["is_fast"] = speed_mps >= rules.max_speed_mps


@kernel
def _recent(rows: Records, span_ms: int) -> Records:
    """The end of each object's latest line, back to a fix that is `span_ms` older than its last."""
    kept = np.empty(len(rows), np.int64)
    first = len(rows)
    needed_ms = 0
    is_needed = False
    for at in range(len(rows) - 1, -1, -1):
        if at == len(rows) - 1 or rows[at + 1]["object"] != rows[at]["object"]:
            needed_ms = max(rows[at]["time_ms"] - span_ms, rows[at]["line_start_ms"])
            is_needed = True
        if is_needed:
            first -= 1
            kept[first] = at
            is_needed = rows[at]["time_ms"] > needed_ms
    recent = np.empty(len(rows) - first, PARTY_FIX)
    for at in range(len(recent)):
        recent[at] = rows[kept[first + at]]
    return recent


@inline
def _roles_to(rows: Records, is_new: Flags, at: int) -> int:
    """Rule 3, for the new leg that ends at a row."""
    if at == len(rows) or not is_new[at] or rows[at]["leg_ms"] == 0 or rows[at]["is_fast"] or rows[at]["is_crowded"]:
        return 0
    return int(rows[at - 1]["roles"] & rows[at]["roles"])


@kernel
def _legs(rows: Records, is_new: Flags) -> tuple[Records, Ints]:
    """The new legs that have a role, and how many pieces each row's leg needs."""
    legs = np.empty(len(rows), LEG)
    pieces = np.ones(len(rows), np.int64)
    count = 0
    for at in range(len(rows)):
        roles = _roles_to(rows, is_new, at + 1)
        if not roles and not _roles_to(rows, is_new, at):
            continue
        leg, fix = legs[count], rows[at]
        leg["object"] = fix["object"]
        leg["time_ms"] = fix["time_ms"]
        leg["x"], leg["y"], leg["z"] = fix["x"], fix["y"], fix["z"]
        leg["roles"] = roles
        if roles:
            pieces[count] = min(int(distance_m(fix, rows[at + 1]) / _LONGEST_LEG_M) + 1, rows[at + 1]["leg_ms"])
        count += 1
    return legs[:count].copy(), pieces[:count]


def _on_the_ground(legs: Records, pieces: Ints) -> Records:
    if not (pieces > 1).any():
        return legs
    row, number = counted_off(pieces)
    cut = legs.take(row)
    inner = np.flatnonzero(number)
    start, end = legs.take(row[inner]), legs.take(row[inner] + 1)
    whole_ms = end["time_ms"] - start["time_ms"]
    part_ms = whole_ms * number[inner] // pieces[row[inner]]
    cut["time_ms"][inner] += part_ms
    cut["x"][inner], cut["y"][inner], cut["z"][inner] = between(start, end, part_ms / whole_ms)
    return cut
