"""The corridor definitions, written the slow and obvious way.

A position is (lon, lat). A fix is (time, position, whether it follows one in a halt).
"""

import math
from bisect import bisect_right
from collections import defaultdict
from datetime import datetime, timedelta
from functools import cache
from itertools import pairwise
from statistics import mean, median, median_high, median_low
from typing import NamedTuple

import numpy as np

from stream_miner.model.points import NO_TRIP
from tests.miners.slow_routes import ROUNDING_M, _free, _from, distance_m, follows, length_m, xyz

QUARTER_MS, SLOT_MS, HOUR_MS = 900_000, 1_800_000, 3_600_000


class Step(NamedTuple):
    p: tuple
    q: tuple
    from_ms: int
    to_ms: int


class Pass(NamedTuple):
    time_ms: int
    start_ms: int
    duration_ms: int
    end_ms: int
    halted_ms: int | None


def steps_of(fixes, min_step_m):
    """A step starts at the last kept position, but at the time of the last fix."""
    steps, kept = [], fixes[0][1]
    for (from_ms, *_), (to_ms, position, _) in pairwise(fixes):
        if distance_m(kept, position) >= min_step_m:
            steps.append(Step(kept, position, from_ms, to_ms))
            kept = position
    return steps


def closest_approach(step, end):
    """When it is, and by how far the step stops short."""
    along, to_end = np.subtract(xyz(step.q), xyz(step.p)), np.subtract(xyz(end), xyz(step.p))
    foot = float(along @ to_end / (along @ along)) if along.any() else 0.0
    part = min(max(foot, 0.0), 1.0)
    return step.from_ms + round(part * (step.to_ms - step.from_ms)), abs(foot - part) * distance_m(step.p, step.q)


def has_left_the_start(steps, line, radius_m):
    """None unless, from somewhere on the first step to their end, the steps follow a first part of the line."""
    lefts = [None] * (len(line) - 1)
    for number, (p, q, *_) in enumerate(steps):
        bottom, rights = None if number else _free(p, q, line[0], radius_m), []
        for (a, b), left in zip(pairwise(line), lefts, strict=True):
            right, top = (_free(a, b, q, radius_m), _free(p, q, b, radius_m)) if left or bottom else (None, None)
            rights.append(right if bottom or not left else _from(right, left[0]))
            bottom = top if left or not bottom else _from(top, bottom[0])
        lefts = rights
    return not (lefts[0] and lefts[0][0] == 0) if any(lefts) else None


def last_halted_ms(fixes, from_ms, to_ms):
    times_ms = [before[0] for before, fix in pairwise(fixes) if fix[2] and from_ms < fix[0] <= to_ms]
    return max(times_ms, default=None)


@cache
def progress(fixes, line, tolerance_m, min_step_m):
    """A trip's passes, and if it is on the line now, when it set out and when it last stood in a halt."""
    steps, passes, earliest = steps_of(fixes, min_step_m), [], 0
    for last in range(len(steps)):
        for first in reversed(range(earliest, last + 1)):
            if follows((steps[first].p, *(step.q for step in steps[first : last + 1])), line, tolerance_m, "path"):
                start_ms, before_m = closest_approach(steps[first], line[0])
                end_ms, after_m = closest_approach(steps[last], line[-1])
                timed_share = max(1 - (before_m + after_m) / length_m(line), 0.5)
                duration_ms = max(round((end_ms - start_ms) / timed_share), 1)
                halted_ms = last_halted_ms(fixes, steps[first].to_ms, steps[last].to_ms)
                passes.append(Pass(steps[last].to_ms, start_ms, duration_ms, max(start_ms, end_ms), halted_ms))
                earliest = max(last, first + 1)
                break
    for first in reversed(range(earliest, len(steps))):
        if (has_left := has_left_the_start(steps[first:], line, tolerance_m + ROUNDING_M)) is not None:
            halted_ms = last_halted_ms(fixes, steps[first].to_ms, math.inf)
            return passes, (closest_approach(steps[first], line[0])[0], halted_ms) if has_left else None
    return passes, None


def slot_of(time_ms, zone):
    local = datetime.fromtimestamp(time_ms // SLOT_MS * SLOT_MS / 1000, zone)
    return local.date(), 2 * local.hour + local.minute // 30


def kind_of(day):
    return {5: "saturday", 6: "sunday"}.get(day.weekday(), "weekday")


class Summary(NamedTuple):
    trips: int
    duration_ms: float | None
    change: float | None


class Usual(NamedTuple):
    duration_ms: float
    slower_ms: float
    spread: float
    most: float
    fewest: float


class Knowledge:
    """What is known of a corridor on one day, from its passes on the last seven days of each kind."""

    def __init__(self, passes, today, zone):
        days = defaultdict(list)
        for back in range(1, 50):
            days[kind_of(today - timedelta(back))].append(today - timedelta(back))
        self.summaries = defaultdict(list)
        start_ms = -(-passes[0].time_ms // SLOT_MS) * SLOT_MS
        own = defaultdict(list)
        for before, one in pairwise([None, *passes]):
            change = abs(math.log(one.duration_ms / before.duration_ms)) if before else None
            if not one.halted_ms:
                own[one.time_ms // SLOT_MS * SLOT_MS].append((one.duration_ms, change))
        while (slot := slot_of(start_ms, zone))[0] < today:
            durations_ms = [duration_ms for duration_ms, _ in own[start_ms]]
            changes = [change for _, change in own[start_ms] if change is not None]
            middles = (median(values) if values else None for values in (durations_ms, changes))
            if slot[0] in days[kind_of(slot[0])][:7]:
                self.summaries[kind_of(slot[0]), slot[1]].append(Summary(len(durations_ms), *middles))
            start_ms += SLOT_MS
        changes = [one.change for own in self.summaries.values() for one in own if one.change is not None]
        self.spread = max(median_high(changes or [0]) / 0.954, 0.05)
        self.duration_ms = cache(self.duration_ms)

    def counts(self, kind, slot):
        return [one.trips for one in self.summaries[kind, slot % 48]]

    def trips(self, kind, slot):
        if not (counts := self.counts(kind, slot)):
            return None
        middle = median(counts)
        return mean([count for count in counts if abs(count - middle) <= 3 * math.sqrt(middle + 1)] or [middle])

    def duration_ms(self, kind, slot):
        pools = [[(kind, near % 48) for near in range(slot - reach, slot + reach + 1)] for reach in (0, 1, 2, 4, 8)]
        for pool in (*pools, [(kind, near) for near in range(48)], list(self.summaries)):
            summaries = [one for key in pool for one in self.summaries[key] if one.trips]
            if sum(one.trips for one in summaries) >= 10:
                return median_low(one.duration_ms for one in summaries)
        return None

    def usual(self, kind, slot, is_second_quarter):
        duration_ms, days = self.duration_ms(kind, slot), len(self.counts(kind, slot))
        if not (duration_ms and days):
            return None
        slower_ms = max(duration_ms, self.duration_ms(kind, slot + (1 if is_second_quarter else -1)))
        near = [one for one in (slot - 1, slot, slot + 1) if self.counts(kind, one)]
        most = max(max(median_high(self.counts(kind, one)), self.trips(kind, one)) for one in near)
        fewest = min(min(median_low(self.counts(kind, one)), self.trips(kind, one)) for one in near)
        most, fewest = most + math.sqrt((most + 1) / days), max(fewest - math.sqrt(fewest / days), 0)
        return Usual(duration_ms, slower_ms, self.spread, most, fewest)


class Tally:
    level, is_on = 0.0, False

    def add(self, amount):
        self.level = min(max(self.level + amount, 0.0), 1.0)
        self.is_on = self.level == 1 or (self.is_on and self.level > 0)

    def clear(self):
        self.add(-1)


class SlowCorridor:
    def __init__(self, line, settings, zone, heard_ms):
        self.line, self.settings, self.zone, self.heard_ms = line, settings, zone, heard_ms
        self.finished = []
        """The passes, with those of vehicles that parked."""
        self.quiet_in_silence = self.counts_from_ms = 0
        self.passes, self.knowledge = [], {}
        self.slow, self.busy, self.quiet = Tally(), Tally(), Tally()
        self.now_ms = self.active_ms = self.on_time_from_ms = self.overdue = 0

    def has_parked(self, start_ms, halted_ms, heard_ms):
        return bool(halted_ms) and (
            heard_ms - start_ms > 3 * HOUR_MS
            or any(one.start_ms > start_ms and one.time_ms <= halted_ms for one in self.finished)
        )

    def known_at(self, time_ms):
        if (day := slot_of(time_ms, self.zone)[0]) not in self.knowledge:
            self.knowledge[day] = Knowledge(self.passes, day, self.zone)
        return self.knowledge[day]

    def usual_at(self, time_ms):
        day, slot = slot_of(time_ms, self.zone)
        return self.known_at(time_ms).usual(kind_of(day), slot, time_ms % SLOT_MS >= QUARTER_MS)

    def score(self, duration_ms, usual):
        margin = max(math.log(self.settings.slow_ratio), 1.5 * usual.spread) / (2 if self.slow.is_on else 1)
        return min(max((math.log(duration_ms / usual.slower_ms) - margin) / usual.spread, -1), 1)

    def add_trips(self, usual, extra, missing):
        self.busy.add(extra / max(12, usual.most / 4))
        self.quiet.add(missing / max(8, usual.fewest / 8))
        if self.slow.is_on:
            self.busy.clear()
        if self.slow.is_on or not usual.fewest:
            self.quiet.clear()
            self.quiet_in_silence = 0

    def wait_until(self, until_ms):
        while self.now_ms < until_ms:
            from_ms, usual = self.now_ms, self.usual_at(self.now_ms)
            self.now_ms = min((from_ms // QUARTER_MS + 1) * QUARTER_MS, until_ms)
            is_silent, change_ms = self.silence_at(from_ms)
            self.now_ms = min(self.now_ms, change_ms)
            self.wait(usual, from_ms, is_silent)

    def silence_at(self, time_ms):
        """Whether nothing has reported for a minute, and when that changes."""
        at = bisect_right(self.heard_ms, time_ms)
        if self.heard_ms[at - 1] + 60_000 <= time_ms:
            return True, self.heard_ms[at] if at < len(self.heard_ms) else math.inf
        while at < len(self.heard_ms) and self.heard_ms[at] <= self.heard_ms[at - 1] + 60_000:
            at += 1
        return False, self.heard_ms[at - 1] + 60_000

    def wait(self, usual, from_ms, is_silent):
        missing = 0
        if usual and not is_silent:
            if self.quiet_in_silence >= 0.5:
                self.counts_from_ms = from_ms + int(usual.slower_ms)
            else:
                missing = self.quiet_in_silence * max(8, usual.fewest / 8)
            self.quiet_in_silence = 0
        slots = max(self.now_ms - max(from_ms, self.counts_from_ms), 0) / SLOT_MS
        busy_ratio = mean([self.settings.busy_ratio, 1]) if self.busy.is_on else self.settings.busy_ratio
        quiet_ratio = mean([self.settings.quiet_ratio, 1]) if self.quiet.is_on else self.settings.quiet_ratio
        if not usual or self.now_ms - self.active_ms > HOUR_MS:
            self.slow.clear()
            self.busy.clear()
        if usual:
            if is_silent:
                self.quiet_in_silence += quiet_ratio * usual.fewest * slots / max(8, usual.fewest / 8)
            else:
                missing += quiet_ratio * usual.fewest * slots
            self.add_trips(usual, -busy_ratio * usual.most * slots, missing)
        else:
            self.quiet.clear()
            self.quiet_in_silence = 0

    def count(self, one):
        self.now_ms = self.now_ms if self.passes else one.time_ms
        self.wait_until(one.time_ms)
        self.passes.append(one)
        self.wait(usual := self.usual_at(one.time_ms), one.time_ms, False)
        self.active_ms = one.time_ms
        if usual and not (one.halted_ms and usual.most < 3):
            score = self.score(one.duration_ms, usual)
            if score <= 0:
                self.on_time_from_ms = max(self.on_time_from_ms, one.start_ms)
            if score <= 0 or one.start_ms > self.on_time_from_ms:
                self.slow.add(score / 3.5)
            self.add_trips(usual, one.time_ms >= self.counts_from_ms, -1)

    def judge_under_way(self, trips):
        """Each is when it set out, when it last stood in a halt, and when it was last heard."""
        usual = self.usual_at(self.now_ms - 1)
        times_ms = [
            heard_ms - start_ms
            for start_ms, halted_ms, heard_ms in trips
            if usual and start_ms > self.on_time_from_ms
            if not self.has_parked(start_ms, halted_ms, heard_ms) and (usual.fewest or not halted_ms)
        ]
        scores = [score for time_ms in times_ms if (score := self.score(max(time_ms, 1), usual)) > 0]
        self.overdue = len(scores)
        if scores:
            self.active_ms = self.now_ms
            if self.slow.level + sum(scores) / 3.5 >= 1:
                self.slow.add(1)
                self.add_trips(usual, 0, 0)

    def usual_trips(self, start_ms):
        knowledge, total = self.known_at(self.now_ms - 1), 0
        for slot_ms in range(start_ms // SLOT_MS * SLOT_MS, self.now_ms, SLOT_MS):
            day, slot = slot_of(slot_ms, self.zone)
            if (trips := knowledge.trips(kind_of(day), slot)) is None:
                return None
            total += trips * (min(slot_ms + SLOT_MS, self.now_ms) - max(slot_ms, start_ms)) / SLOT_MS
        return total

    def properties(self, start_ms):
        usual = self.usual_at(self.now_ms - 1)
        states = [name for name in ("slow", "busy", "quiet") if getattr(self, name).is_on]
        return {
            "state": [*states, "normal"][0] if usual else "learning",
            "support": sum(one.time_ms >= start_ms for one in self.passes),
            "usual_trips": self.usual_trips(start_ms),
            "duration_s": median(one.duration_ms for one in self.passes[-5:]) / 1000,
            "usual_duration_s": usual and usual.duration_ms / 1000,
            "overdue": self.overdue,
        }


class SlowCorridors:
    """It never forgets a corridor, so it is for feeds of under 30 days."""

    def __init__(self, lines, settings, zone, rules):
        self.settings, self.rules, self.heard_ms, self.last_fixes = settings, rules, [], {}
        self.corridors = {
            (name, direction): SlowCorridor(tuple(line[::step]), settings, zone, self.heard_ms)
            for name, line in lines.items()
            for direction, step in (("forward", 1), ("backward", -1))
        }
        self.trips, self.latest_trips, self.end_ms = defaultdict(tuple), {}, 0

    def progress(self, fixes, corridor):
        return progress(fixes, corridor.line, self.settings.tolerance_m, self.settings.min_step_m)

    def is_unbroken(self, before, time_ms, position):
        silence_ms = time_ms - before[0]
        is_jump = distance_m(before[1], position) - 100 > self.rules.max_speed_mps * (silence_ms / 1000 + 4)
        return silence_ms <= self.rules.gap_ms and not is_jump

    def slide(self, fixes, window):
        """The properties of each corridor that a trip has followed, by line and direction."""
        before, points = {}, fixes.points
        columns = (
            fixes.rows["object"],
            fixes.rows["trip"],
            points.time_ms,
            points.lon,
            points.lat,
            points.trip.is_blank,
        )
        self.heard_ms += sorted(max(time_ms, self.end_ms) for time_ms in points.time_ms.tolist())
        for owner, own_trip, time_ms, lon, lat, is_unnamed in zip(*(one.tolist() for one in columns), strict=True):
            last_trip, was_unnamed, last = self.last_fixes.get(owner, (NO_TRIP, False, None))
            self.last_fixes[owner] = own_trip, is_unnamed, (time_ms, (lon, lat))
            goes_on = own_trip == last_trip != NO_TRIP
            follows_halt = not goes_on and is_unnamed and was_unnamed and self.is_unbroken(last, time_ms, (lon, lat))
            trip = self.latest_trips[owner] if goes_on or follows_halt else own_trip
            self.latest_trips[owner] = trip
            if trip != NO_TRIP:
                before.setdefault(trip, self.trips[trip])
                self.trips[trip] += ((time_ms, (lon, lat), follows_halt),)
        latest = [self.trips[trip] for trip in self.latest_trips.values() if trip != NO_TRIP]
        heard = [trip for trip in latest if trip[-1][0] >= window.end_ms - 300_000]
        for corridor in self.corridors.values():
            new = []
            for trip, old in before.items():
                known = len(self.progress(old, corridor)[0]) if old else 0
                new += self.progress(self.trips[trip], corridor)[0][known:]
            corridor.finished += new
            new = [one for one in new if not corridor.has_parked(one.start_ms, one.halted_ms, one.time_ms)]
            new = [one._replace(time_ms=max(one.time_ms, self.end_ms)) for one in new]
            for one in sorted(new, key=lambda one: one[:3]):
                corridor.count(one)
            if corridor.passes:
                corridor.wait_until(window.end_ms)
                starts = [(self.progress(trip, corridor)[1], trip[-1][0]) for trip in heard]
                corridor.judge_under_way([(*start, heard_ms) for start, heard_ms in starts if start])
        self.end_ms = window.end_ms
        return {key: one.properties(window.start_ms) for key, one in self.corridors.items() if one.passes}
