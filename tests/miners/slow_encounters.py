"""Encounters as docs/encounters.md defines them: every leg against every other, in plain Python."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from stream_miner.model.texts import text_key
from stream_miner.model.window import format_time


@dataclass
class Fix:
    name: str
    time_ms: int
    at: np.ndarray
    roles: set
    line: list
    """The fixes that unbroken legs join it to, and itself."""
    is_fast: bool = False
    is_crowded: bool = False


@dataclass
class Meeting:
    start_ms: int
    end_ms: int
    closest_m: float
    place: np.ndarray
    was_seen_to_part: bool
    changed_ms: int = 0


def can_meet(roles, other_roles):
    return any(role != other for role, other in product(roles, other_roles))


def position(leg, time_ms):
    start, end = leg
    return start.at + (end.at - start.at) * (time_ms - start.time_ms) / (end.time_ms - start.time_ms)


def contact(leg, other, first_ms, last_ms, distance_m):
    """Seen from the one, the other moves along a line, which cuts a chord out of a circle."""
    apart = position(other, first_ms) - position(leg, first_ms)
    moved = position(other, last_ms) - position(leg, last_ms) - apart
    length_m = np.linalg.norm(moved)
    middle = -(apart @ moved) / length_m**2 if length_m > 1e-6 else 0
    closest = min(max(middle, 0), 1)
    closest_m = np.linalg.norm(apart + closest * moved)
    if closest_m > distance_m:
        return None
    half_m = math.sqrt(distance_m**2 - np.linalg.norm(apart + middle * moved) ** 2)
    half = half_m / length_m if length_m > 1e-6 else math.inf
    start_ms, end_ms, closest_ms = (
        first_ms + share * (last_ms - first_ms) for share in (max(middle - half, 0), min(middle + half, 1), closest)
    )
    place = (position(leg, closest_ms) + position(other, closest_ms)) / 2
    return Meeting(round(start_ms), round(end_ms), round(closest_m, 3), place, middle + half < 1)


class SlowEncounters:
    """One lane. `roles_of(points, row)` gives a subset of {1, 2}, or None for a point that the lane does not see."""

    def __init__(self, config, roles_of):
        self.settings, self.trips, self.slide_ms = config.miners["m"], config.trips, config.window.slide_ms
        self.roles_of = roles_of
        self.latest, self.was_unseen = {}, {}
        self.legs = defaultdict(list)
        self.meetings = defaultdict(list)

    def slide(self, slide):
        """Returns why each reported meeting ended that did, by its members and start."""
        oldest_ms = slide.end_ms - 2 * self.trips.gap_ms - self.slide_ms
        before = dict(self.latest)
        fixes = self._fixes(slide.fixes)
        self._mark_crowds(before, fixes)
        self._add_legs(fixes, oldest_ms, slide.end_ms)
        endings = self._end(slide)
        self.latest = {name: fix for name, fix in self.latest.items() if fix.time_ms >= oldest_ms}
        return endings

    def standing(self):
        return {
            key_of(pair, meeting): meeting
            for pair, meetings in self.meetings.items()
            for meeting in filter(self._is_long_enough, meetings)
        }

    def _fixes(self, entered):
        fixes = []
        for row, record in enumerate(entered.rows):
            name, roles = entered.points.id[row], self.roles_of(entered.points, row)
            if roles is not None:
                fix = Fix(name, int(record["time_ms"]), np.array([record[axis] for axis in "xyz"]), roles, [])
                last = self.latest.get(name)
                if last and not self.was_unseen[name] and self._are_joined(last, fix):
                    old_enough = [old for old in last.line if old.time_ms <= fix.time_ms - 30_000]
                    base = old_enough[-1] if old_enough else last.line[0]
                    speed_mps = 1000 * math.dist(base.at, fix.at) / (fix.time_ms - base.time_ms)
                    fix.is_fast = speed_mps >= (self.settings.max_speed_mps or math.inf)
                    fix.line += last.line
                fix.line.append(fix)
                fixes.append(fix)
                self.latest[name] = fix
            self.was_unseen[name] = roles is None
        return fixes

    def _are_joined(self, last, fix):
        step_ms = fix.time_ms - last.time_ms
        is_jump = math.dist(last.at, fix.at) - 100 > self.trips.max_speed_mps * (step_ms / 1000 + 4)
        return step_ms <= self.trips.gap_ms and not is_jump

    def _mark_crowds(self, latest, fixes):
        for minute in sorted({fix.time_ms // 60_000 for fix in fixes}):
            own = [fix for fix in fixes if fix.time_ms // 60_000 == minute]
            latest |= {fix.name: fix for fix in own}
            there = [fix for fix in latest.values() if fix.time_ms >= 60_000 * minute - self.trips.gap_ms]
            for fix in own:
                last = latest[fix.name]
                near = [
                    other
                    for other in there
                    if other is not last and not (last.is_fast or other.is_fast) and can_meet(last.roles, other.roles)
                    if math.dist(last.at, other.at) <= self.settings.distance_m
                ]
                fix.is_crowded = len(near) > self.settings.max_crowd

    def _add_legs(self, fixes, oldest_ms, now_ms):
        old = {name: len(legs) for name, legs in self.legs.items()}
        for fix in fixes:
            if len(fix.line) > 1 and not fix.is_fast and not fix.is_crowded:
                self.legs[fix.name].append(fix.line[-2:])
        for pair in combinations(sorted(self.legs), 2):
            (one, other), (known, other_known) = (self.legs[name] for name in pair), (old.get(n, 0) for n in pair)
            for leg, other_leg in [*product(one[:known], other[other_known:]), *product(one[known:], other)]:
                first_ms = max(leg[0].time_ms, other_leg[0].time_ms)
                last_ms = min(leg[1].time_ms, other_leg[1].time_ms)
                if first_ms >= last_ms or last_ms < oldest_ms:
                    continue
                roles = leg[0].roles & leg[1].roles, other_leg[0].roles & other_leg[1].roles
                if can_meet(*roles) and (new := contact(leg, other_leg, first_ms, last_ms, self.settings.distance_m)):
                    self._join(self.meetings[pair], new, now_ms)

    def _join(self, meetings, new, now_ms):
        if not meetings or new.start_ms - meetings[-1].end_ms >= max(self.settings.max_gap_ms, 1):
            meetings.append(new)
        meeting = meetings[-1]
        meeting.end_ms, meeting.was_seen_to_part, meeting.changed_ms = new.end_ms, new.was_seen_to_part, now_ms
        if new.closest_m < meeting.closest_m:
            meeting.closest_m, meeting.place = new.closest_m, new.place

    def _end(self, slide):
        endings = {}
        for pair, meetings in self.meetings.items():
            waits_ms = [self.trips.gap_ms * (2 if text_key(name) in slide.fixes.held else 1) for name in pair]
            fixes = [self.latest.get(name) for name in pair]
            known_ms = min(
                max(fix.time_ms if fix else 0, slide.end_ms - wait_ms)
                for fix, wait_ms in zip(fixes, waits_ms, strict=True)
            )
            for meeting in list(meetings):
                if meeting.changed_ms < slide.end_ms and known_ms > meeting.end_ms + self.settings.max_gap_ms:
                    meetings[:] = [other for other in meetings if other is not meeting]
                    if self._is_long_enough(meeting):
                        endings[key_of(pair, meeting)] = self._reason(meeting, fixes, slide.end_ms)
        return endings

    def _reason(self, meeting, fixes, now_ms):
        until_ms = meeting.end_ms + self.settings.max_gap_ms
        if meeting.was_seen_to_part or all(
            fix and not fix.is_crowded and fix.line[0].time_ms <= meeting.end_ms and fix.time_ms > until_ms
            for fix in fixes
        ):
            return "parted"
        is_crowded = any(fix and fix.is_crowded and fix.time_ms >= now_ms - self.trips.gap_ms for fix in fixes)
        return "overloaded" if is_crowded else "silent"

    def _is_long_enough(self, meeting):
        return meeting.end_ms - meeting.start_ms >= self.settings.min_duration_ms


def key_of(pair, meeting):
    return *pair, format_time(meeting.start_ms // 1000 * 1000)
