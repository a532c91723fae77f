"""The corridors that trips have followed in a live feed: their latest passes, tallies, and what they have learned.

A corridor is watched from its first pass until it has had none for 30 days. Each slot is summed up as it ends, and at
local midnight the day joins the last seven of its kind. A silence is learned as time with no trips, for a feed may be
empty every night. Trips that have halted are not learned from.
"""

from bisect import bisect_right
from collections.abc import Mapping
from zoneinfo import ZoneInfo

import numpy as np

from stream_miner.arrays import Floats, Ints, Records, plain
from stream_miner.miners.corridors.halts import has_halted
from stream_miner.miners.corridors.passes import PASS
from stream_miner.miners.corridors.properties import DAY_KINDS
from stream_miner.miners.corridors.silences import SILENT_AFTER_MS, silence_edges_ms
from stream_miner.miners.corridors.slots import QUARTER_MS, SLOT_MS, SLOTS_A_DAY, slot_at
from stream_miner.miners.corridors.tallies import LATEST_TRIPS, TALLY, VERDICT, Periods, Ratios, judge, judge_under_way
from stream_miner.miners.corridors.usual import USUAL, summaries, unwatched, usual_durations_ms, usual_of
from stream_miner.model.window import Window, slide_end_ms
from stream_miner.track.clock import DAY_MS

DAYS_OF_A_KIND = 7
FORGET_AFTER_MS = 30 * DAY_MS

_WATCHED = np.dtype([("corridor", "i8"), ("first_ms", "i8"), ("last_ms", "i8"), ("last_seen_ms", "i8")])
"""When its first and its last pass were counted, and when the last one finished."""
_RECENT = np.dtype([(name, "i8") for name in ("corridor", "time_ms", "duration_ms", "halted_ms")] + [("change", "f8")])
_AT_ONCE = 256
"""Corridors whose usual figures are worked out together. It bounds the memory that this takes."""


def _blank_rows(count: int) -> dict[str, Records]:
    """The arrays that have a row for each watched corridor, in order of their numbers."""
    return {
        "watched": np.zeros(count, _WATCHED),
        "tallies": np.zeros(count, TALLY),
        "latest_ms": np.full((count, LATEST_TRIPS), np.nan),
        "today": unwatched(count, SLOTS_A_DAY),
        "days": unwatched(count, len(DAY_KINDS), DAYS_OF_A_KIND, SLOTS_A_DAY),
    }


class Watch:
    def __init__(self, ratios: Ratios, zone: ZoneInfo, carry: Mapping[str, Records]) -> None:
        """In `carry`, a corridor that is no longer there has the number -1."""
        self._ratios = ratios
        self._zone = zone
        self._rows = {name: carry.get(name, blank) for name, blank in _blank_rows(0).items()}
        self._recent = carry.get("recent", np.empty(0, _RECENT))
        """The passes of the window and of the slot that is under way."""
        self._now_ms = int(carry["now_ms"][0]) if carry else 0
        self._heard_ms = int(carry["heard_ms"][0]) if carry else 0
        self._usual = np.empty((len(self.corridors), len(DAY_KINDS), 2 * SLOTS_A_DAY), USUAL)
        self._keep(self.corridors >= 0)
        self._learn()

    @property
    def corridors(self) -> Ints:
        return self._rows["watched"]["corridor"]

    @property
    def tallies(self) -> Records:
        return self._rows["tallies"]

    @property
    def last_seen_ms(self) -> Ints:
        return self._rows["watched"]["last_seen_ms"]

    def carry(self) -> dict[str, Records]:
        times = {"now_ms": np.array([self._now_ms]), "heard_ms": np.array([self._heard_ms])}
        return {**self._rows, "recent": self._recent, **times}

    def advance(self, passes: Records, under_way: Records, fix_times_ms: Ints, window: Window) -> None:
        """Go on to the window's end. A pass or a fix that came late counts from the start of this slide."""
        edges_ms = silence_edges_ms(np.maximum(fix_times_ms, self._now_ms), self._heard_ms).tolist()
        self._heard_ms = edges_ms[-1] - SILENT_AFTER_MS
        passes["time_ms"] = np.maximum(passes["time_ms"], self._now_ms)
        passes = passes.take(np.lexsort([passes[name] for name in ("duration_ms", "start_ms", "time_ms")]))
        times_ms = plain(passes["time_ms"])
        taken = 0
        while self._now_ms < window.end_ms:
            if not len(self.corridors):
                if taken == len(passes):
                    break
                self._now_ms = int(times_ms[taken])
            edge = bisect_right(edges_ms, self._now_ms)
            end_ms = min(slide_end_ms(self._now_ms, QUARTER_MS), window.end_ms, *edges_ms[edge : edge + 1])
            stop = int(np.searchsorted(times_ms, end_ms))
            self._go_through(passes[taken:stop], end_ms, is_silent=edge % 2 == 1)
            taken = stop
        self._now_ms = window.end_ms
        self._recent = self._recent.compress(
            self._recent["time_ms"] >= min(window.start_ms, window.end_ms // SLOT_MS * SLOT_MS)
        )
        if len(self.corridors):
            under_way = under_way.take(np.argsort(under_way["corridor"], kind="stable"))
            owners = np.minimum(self._rows_of(under_way), len(self.corridors) - 1)
            is_watched = self.corridors[owners] == under_way["corridor"]
            usual = self._usual_at(self._now_ms - 1)
            judge_under_way(self.tallies, under_way[is_watched], owners[is_watched], usual, self._ratios, self._now_ms)

    def trips_since(self, start_ms: int) -> Ints:
        rows = self._rows_of(self._recent)[self._recent["time_ms"] >= start_ms]
        return np.bincount(rows, minlength=len(self.corridors))

    def latest_durations_ms(self) -> Floats:
        ordered_ms = np.sort(self._rows["latest_ms"], axis=1)
        sizes = np.count_nonzero(~np.isnan(ordered_ms), axis=1)
        rows = np.arange(len(sizes))
        return np.asarray(ordered_ms[rows, (sizes - 1) // 2] + ordered_ms[rows, sizes // 2]) / 2

    def usual_durations_ms(self) -> Floats:
        usual = self._usual_at(self._now_ms - 1)
        return np.where(np.isnan(usual["trips"]), np.nan, usual["duration_ms"])

    def usual_trips(self, window: Window) -> Floats:
        shares: dict[tuple[int, int], float] = {}
        for start_ms in range(window.start_ms // SLOT_MS * SLOT_MS, window.end_ms, SLOT_MS):
            _, kind, number = slot_at(start_ms, self._zone)
            inside_ms = min(start_ms + SLOT_MS, window.end_ms) - max(start_ms, window.start_ms)
            shares[kind, 2 * number] = shares.get((kind, 2 * number), 0.0) + inside_ms / SLOT_MS
        kinds, quarters = zip(*shares, strict=True)
        return np.asarray((self._usual["trips"][:, kinds, quarters] * list(shares.values())).sum(axis=1))

    def _rows_of(self, records: Records) -> Ints:
        return np.searchsorted(self.corridors, records["corridor"])

    def _usual_at(self, time_ms: int) -> Records:
        slot = slot_at(time_ms, self._zone)
        return self._usual[:, slot.kind, 2 * slot.number + time_ms // QUARTER_MS % 2].copy()

    def _go_through(self, passes: Records, end_ms: int, *, is_silent: bool) -> None:
        """From now to a time in the same quarter of an hour."""
        if self._now_ms % SLOT_MS == 0:
            self._turn_day()
        passes = passes.take(np.argsort(passes["corridor"], kind="stable")) if len(passes) else np.empty(0, PASS)
        owners = self._note(passes) if len(passes) else np.empty(0, np.int64)
        usual = self._usual_at(self._now_ms).reshape(-1, 1)
        periods = Periods(np.array([self._now_ms]), np.array([end_ms]), np.array([is_silent]), usual)
        judge(self.tallies, passes, owners, periods, self._ratios, np.empty(len(passes), VERDICT))
        self._now_ms = end_ms
        if end_ms % SLOT_MS == 0:
            self._sum_up_slot()

    def _note(self, passes: Records) -> Ints:
        """Take in passes that are in order of corridor and time. Returns their corridors' rows."""
        corridors, firsts, counts = np.unique(passes["corridor"], return_index=True, return_counts=True)
        is_new = np.searchsorted(self.corridors, corridors) == np.searchsorted(self.corridors, corridors, "right")
        if is_new.any():
            self._add(passes[firsts[is_new]])
        rows = np.searchsorted(self.corridors, corridors)
        watched, latest_ms = self._rows["watched"], self._rows["latest_ms"]
        lasts = firsts + counts - 1
        watched["last_ms"][rows] = passes["time_ms"][lasts]
        watched["last_seen_ms"][rows] = np.maximum(
            watched["last_seen_ms"][rows], np.maximum.reduceat(passes["end_ms"], firsts)
        )
        durations_ms = passes["duration_ms"].astype(float)
        before_ms = np.concatenate(([np.nan], durations_ms[:-1]))
        before_ms[firsts] = latest_ms[rows, 0]
        # A row of `latest_ms` has the newest first, so its old values move on by the number of new ones.
        old_places = np.arange(LATEST_TRIPS) - counts[:, None]
        new_ms = durations_ms[np.maximum(lasts[:, None] - np.arange(LATEST_TRIPS), 0)]
        latest_ms[rows] = np.where(old_places < 0, new_ms, latest_ms[rows[:, None], np.maximum(old_places, 0)])

        recent = np.empty(len(passes), _RECENT)
        for name in ("corridor", "time_ms", "duration_ms", "halted_ms"):
            recent[name] = passes[name]
        recent["change"] = np.abs(np.log(durations_ms / before_ms))
        self._recent = np.concatenate((self._recent, recent), dtype=_RECENT)
        return np.repeat(rows, counts)

    def _add(self, first_passes: Records) -> None:
        new = _blank_rows(len(first_passes))
        new["watched"]["corridor"] = first_passes["corridor"]
        new["watched"]["first_ms"] = first_passes["time_ms"]
        places = self._rows_of(first_passes)
        self._rows = {name: np.insert(old, places, new[name], axis=0) for name, old in self._rows.items()}
        unknown = np.full((len(places), *self._usual.shape[1:]), np.nan, USUAL)
        self._usual = np.insert(self._usual, places, unknown, axis=0)

    def _keep(self, wanted: Records) -> None:
        self._recent = self._recent[np.isin(self._recent["corridor"], self.corridors[wanted])]
        self._rows = {name: rows[wanted] for name, rows in self._rows.items()}
        self._usual = self._usual[wanted]

    def _sum_up_slot(self) -> None:
        start_ms = self._now_ms - SLOT_MS
        own = self._recent[(self._recent["time_ms"] >= start_ms) & ~has_halted(self._recent)]
        found = summaries(self._rows_of(own), own["duration_ms"], own["change"], len(self.corridors))
        is_whole = self._rows["watched"]["first_ms"] <= start_ms
        self._rows["today"][is_whole, slot_at(start_ms, self._zone).number] = found[is_whole]

    def _turn_day(self) -> None:
        """At the start of a slot, if it is the first of a day."""
        ended = slot_at(self._now_ms - 1, self._zone)
        if ended.day == slot_at(self._now_ms, self._zone).day:
            return
        days = self._rows["days"][:, ended.kind]
        days[:, 1:] = days[:, :-1]
        days[:, 0] = self._rows["today"]
        self._rows["today"] = unwatched(len(days), SLOTS_A_DAY)
        self._keep(self._rows["watched"]["last_ms"] >= self._now_ms - FORGET_AFTER_MS)
        self._learn()

    def _learn(self) -> None:
        for first in range(0, len(self.corridors), _AT_ONCE):
            days = self._rows["days"][first : first + _AT_ONCE]
            self._usual[first : first + _AT_ONCE] = usual_of(days, usual_durations_ms(days))
