"""The corridors of a whole log: each one's travel time through the day, and the periods in which it was slow.

Here there is hindsight, so what is usual comes from all the log's days, and the first day is judged like the others.
One day cannot tell an incident from a habit. So a slot that the log has on just one day of a kind takes its usual
travel time from the days of every kind, and failing that from all the corridor's trips.
Trips that have halted are no part of what is usual, or of the profile.
"""

from collections.abc import Mapping, Sequence
from zoneinfo import ZoneInfo

import numpy as np

from stream_miner.arrays import Floats, Ints, Records, plain
from stream_miner.miners.corridors.halts import Breaks, has_halted
from stream_miner.miners.corridors.network import Corridor, Figures, network_of
from stream_miner.miners.corridors.passes import PASS, PassFinder
from stream_miner.miners.corridors.properties import DAY_KINDS, STATES, ProfileHour, SlowPeriod
from stream_miner.miners.corridors.settings import CorridorSettings
from stream_miner.miners.corridors.silences import silence_edges_ms
from stream_miner.miners.corridors.slots import QUARTER_MS, SLOT_MS, SLOTS_A_DAY, slot_at
from stream_miner.miners.corridors.tallies import LATEST_TRIPS, TALLY, VERDICT, Periods, Ratios, judge
from stream_miner.miners.corridors.usual import (
    FEWEST_TRIPS,
    medians,
    summaries,
    unwatched,
    usual_durations_ms,
    usual_of,
)
from stream_miner.miners.family import Setup
from stream_miner.miners.members import member_names
from stream_miner.model.patterns import Changes, Pattern, Supporter
from stream_miner.model.points import NO_FIXES, Fixes
from stream_miner.model.window import Window, format_time


class _Calendar:
    """The log's time in periods of up to a quarter of an hour, without the days on which it has no fix."""

    def __init__(self, times_ms: Ints, window: Window, zone: ZoneInfo) -> None:
        first_ms = min(window.start_ms, int(times_ms.min()))
        with_fixes = np.flatnonzero(np.bincount(times_ms // SLOT_MS - first_ms // SLOT_MS)) + first_ms // SLOT_MS
        days = {slot_at(half_hour * SLOT_MS, zone).day for half_hour in with_fixes.tolist()}
        around = np.unique(with_fixes[:, None] + np.arange(-SLOTS_A_DAY - 2, SLOTS_A_DAY + 3))
        quarters = (2 * around[:, None] + [0, 1]).ravel()
        quarters = quarters[((quarters + 1) * QUARTER_MS > first_ms) & (quarters * QUARTER_MS < window.end_ms)]
        slots = np.array([slot_at(quarter * QUARTER_MS, zone) for quarter in quarters.tolist()])
        is_logged = np.isin(slots[:, 0], list(days))
        quarters = quarters[is_logged]
        day, self.kinds, self.slots = slots[is_logged].T
        self.starts_ms = np.maximum(quarters * QUARTER_MS, first_ms)
        self.ends_ms = np.minimum((quarters + 1) * QUARTER_MS, window.end_ms)
        self.quarters = 2 * self.slots + quarters % 2
        """Of the local day."""
        day_of_kind = np.zeros(len(day), np.int64)
        for kind in range(len(DAY_KINDS)):
            day_of_kind[self.kinds == kind] = np.unique(day[self.kinds == kind], return_inverse=True)[1]
        self.shape = (len(DAY_KINDS), int(day_of_kind.max()) + 1, SLOTS_A_DAY)
        self.summaries = np.ravel_multi_index((self.kinds, day_of_kind, self.slots), self.shape)
        """Each period's place in a flattened array of that `shape`."""
        watched_ms = np.bincount(self.summaries, self.ends_ms - self.starts_ms, np.prod(self.shape))
        self.is_whole = (watched_ms == SLOT_MS).reshape(self.shape)
        self._cut_at(silence_edges_ms(times_ms, first_ms))

    def timeline(self, usual: Records) -> Periods:
        """The periods as the tallies take them, given what is `usual` in each."""
        return self._pieces._replace(usual=usual[self._piece_periods].reshape(1, -1))

    def _cut_at(self, edges_ms: Ints) -> None:
        """Cut the periods into pieces where a silence starts or ends."""
        starts_ms = np.union1d(self.starts_ms, edges_ms)
        periods = np.searchsorted(self.starts_ms, starts_ms, "right") - 1
        is_logged = (periods >= 0) & (starts_ms < self.ends_ms[periods])
        starts_ms, self._piece_periods = starts_ms[is_logged], periods[is_logged]
        ends_ms = np.minimum(np.append(starts_ms[1:], self.ends_ms[-1]), self.ends_ms[self._piece_periods])
        is_silent = np.searchsorted(edges_ms, starts_ms, "right") % 2 == 1
        self._pieces = Periods(starts_ms, ends_ms, is_silent, np.empty(0))


class WholeLogMiner:
    def __init__(self, settings: CorridorSettings, setup: Setup) -> None:
        self._network = network_of(settings, setup.resources)
        breaks = Breaks(setup.gap_ms, setup.max_speed_mps)
        self._finder = PassFinder(self._network.courses, settings.min_step_m, breaks, {})
        self._ratios = Ratios(settings.slow_ratio, settings.busy_ratio, settings.quiet_ratio)
        self._zone = setup.resources.zone
        self._fixes = NO_FIXES
        self._window = Window(0, 0)
        self._passes: dict[str, Records] = {}
        """By key, in time order."""

    def slide(self, entered: Fixes, window: Window) -> None:
        self._fixes, self._window = entered, window
        passes = self._finder.take(entered, window.start_ms)
        passes = passes.take(np.lexsort([passes[name] for name in ("duration_ms", "start_ms", "time_ms", "corridor")]))
        numbers, firsts = np.unique(passes["corridor"], return_index=True)
        keys = [self._network.corridors[number].key for number in numbers.tolist()]
        self._passes = dict(zip(keys, np.split(passes, firsts)[1:], strict=True))

    def mine(self) -> Changes:
        changes = Changes(summary=dict(self._network.summary))
        if self._passes:
            calendar = _Calendar(self._fixes.points.time_ms, self._window, self._zone)
            for key, passes in self._passes.items():
                changes.patterns[key] = self._describe(self._network.corridors[passes[0]["corridor"]], calendar)
        return changes

    def supporters(self, key: str) -> Sequence[Supporter]:
        passes = self._passes.get(key, np.empty(0, PASS))
        rows = plain(passes["row"])
        names, objects = member_names(self._fixes, rows, "trip"), self._fixes.points.id[rows].texts
        return list(map(Supporter, names, objects, passes["start_ms"].tolist(), passes["end_ms"].tolist(), strict=True))

    def carry(self) -> Mapping[str, Records]:
        return {}

    def memory(self) -> None:
        """A whole log is mined once."""

    def recall(self, memory: None) -> None:
        pass

    def _describe(self, corridor: Corridor, calendar: _Calendar) -> Pattern:
        passes = self._passes[corridor.key]
        durations_ms = passes["duration_ms"]
        periods = np.searchsorted(calendar.ends_ms, passes["time_ms"], "right")
        unhalted = ~has_halted(passes)
        usual = _usual(durations_ms[unhalted], periods[unhalted], calendar)
        tallies, verdicts = np.zeros(1, TALLY), np.empty(len(passes), VERDICT)
        judge(tallies, passes, np.zeros(len(passes), np.int64), calendar.timeline(usual), self._ratios, verdicts)
        usual_ms = usual["duration_ms"][periods]
        figures = Figures(
            state=STATES[tallies[0]["state"]],
            support=len(passes),
            usual_trips=float(usual["trips"] @ (calendar.ends_ms - calendar.starts_ms)) / SLOT_MS,
            duration_ms=float(np.median(durations_ms)),
            usual_duration_ms=float(np.median(usual_ms)),
            last_seen_ms=int(passes["end_ms"].max()),
        )
        properties = corridor.properties(figures)
        hours = 24 * calendar.kinds[periods] + calendar.slots[periods] // 2
        profile = _profile(durations_ms[unhalted], hours[unhalted])
        spans = _slow_spans(verdicts)
        properties["slow_s"] = sum(_seconds(passes[span])[1] - _seconds(passes[span])[0] for span in spans)
        properties["slowest_hour"] = _slowest_hour(profile)
        properties["slow_periods"] = [_slow_period(passes[span], usual_ms[span]) for span in spans]
        properties["profile"] = profile
        return Pattern(len(passes), corridor.geometry, properties, True)


def _usual(durations_ms: Ints, periods: Ints, calendar: _Calendar) -> Records:
    """For each of the calendar's periods."""
    changes = np.abs(np.diff(np.log(durations_ms), prepend=np.nan))
    days = summaries(calendar.summaries[periods], durations_ms, changes, calendar.is_whole.size)
    days = np.where(calendar.is_whole, days.reshape(calendar.shape), unwatched())[None]
    watched = calendar.is_whole.sum(axis=1)
    overall_ms = np.median(durations_ms) if len(durations_ms) >= FEWEST_TRIPS else np.nan
    of_any_kind_ms = usual_durations_ms(days.reshape(1, 1, -1, SLOTS_A_DAY))
    found_ms = np.select([watched > 1, watched.sum(axis=0) > 1], [usual_durations_ms(days), of_any_kind_ms], np.nan)
    found_ms[np.isnan(found_ms)] = overall_ms
    usual: Records = usual_of(days, found_ms)[0, calendar.kinds, calendar.quarters]
    # The log's first and last slot may be seen only in part. Their own trips then stand for the usual number.
    unknown = np.isnan(usual["trips"])
    own_trips = np.bincount(periods, minlength=len(usual)) * SLOT_MS / (calendar.ends_ms - calendar.starts_ms)
    usual["trips"][unknown] = own_trips[unknown]
    usual["most"][unknown], usual["fewest"][unknown] = 2 * len(periods), 0
    return usual


def _slow_spans(verdicts: Records) -> list[slice]:
    """The passes from one that raised the slow tally from 0, to the last that left it full before it was 0 again."""
    rises = np.flatnonzero(verdicts["before"] == 0)
    fulls = np.flatnonzero((verdicts["after"] == 1) & (verdicts["before"] > 0))
    last_full = dict(zip(rises[np.searchsorted(rises, fulls, "right") - 1].tolist(), fulls.tolist(), strict=True))
    return [slice(first, last + 1) for first, last in last_full.items()]


def _seconds(passes: Records) -> tuple[int, int]:
    """When the first one started and the last one finished."""
    return int(passes["start_ms"][0]) // 1000, int(passes["end_ms"].max()) // 1000


def _slow_period(passes: Records, usual_ms: Floats) -> SlowPeriod:
    start_s, end_s = _seconds(passes)
    return {
        "start": format_time(1000 * start_s),
        "end": format_time(1000 * end_s),
        "trips": len(passes),
        "duration_s": round(float(np.median(passes["duration_ms"])) / 1000, 1),
        "usual_duration_s": round(float(np.median(usual_ms)) / 1000, 1),
    }


def _profile(durations_ms: Ints, hours: Ints) -> list[ProfileHour]:
    """`hours` count on through the kinds of day."""
    trips = np.bincount(hours).tolist()
    medians_ms = medians(hours, durations_ms, len(trips)).tolist()
    return [
        {"day": DAY_KINDS[hour // 24], "hour": hour % 24, "trips": count, "duration_s": round(median_ms / 1000, 1)}
        for hour, (count, median_ms) in enumerate(zip(trips, medians_ms, strict=True))
        if count
    ]


def _slowest_hour(profile: list[ProfileHour]) -> str | None:
    hours = [hour for hour in profile if hour["trips"] >= LATEST_TRIPS]
    slowest = max(hours, key=lambda hour: hour["duration_s"], default=None)
    return f"{slowest['day']} {slowest['hour']:02}:00" if slowest else None
