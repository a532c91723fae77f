"""A corridor's state, from three *tallies* of the evidence in its latest trips. Each is a one-sided CUSUM.

A tally runs from 0 to 1. Its state begins when it reaches 1 and lasts until it is back at 0, and meanwhile its limit
is halfway back to the usual. So a state does not flap.

- **Slow.** A trip is *late* if it takes `slow_ratio` times the usual, and 1.5 spreads more than the usual. It scores a
  point for each spread by which it is late or early, one at most, and 3.5 points fill the tally. A late trip that one
  on time has overtaken stopped for reasons of its own, and scores nothing.
- **Busy** adds up the trips beyond `busy_ratio` times the usual number, and **quiet** those that are missing from
  `quiet_ratio` times that number. A jam holds trips back and then lets them go at once, so both wait while it is slow.
- A trip that has **halted** may be in a queue only where trips usually get through at that time. Elsewhere it has
  parked, and is no evidence.
- The trips that are missing in a **silence** are added to quiet only when it ends. If they would half fill the tally,
  it was an outage, and they are not added. Busy and quiet then also wait for the time that a trip takes, because those
  that were on the line are lost or finish all at once.
"""

import math
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records
from stream_miner.jit.decorators import inline, leaf
from stream_miner.miners.corridors.properties import STATES
from stream_miner.miners.corridors.slots import SLOT_MS
from stream_miner.model.points import NEVER_MS

LEARNING, NORMAL, SLOW, BUSY, QUIET = range(len(STATES))
LATEST_TRIPS = 5

TALLY = np.dtype(
    [(name, "f8") for name in ("slow", "busy", "quiet", "quiet_in_silence")]
    + [(name, "i8") for name in ("is_slow", "is_busy", "is_quiet", "state", "on_time_from_ms", "active_ms", "overdue")]
    + [("counts_from_ms", "i8")]
)
"""`on_time_from_ms` is the latest start of a trip that was on time. `active_ms` is when one last finished or was
overdue. `counts_from_ms` is when busy and quiet go on after the last outage.
"""

VERDICT = np.dtype([("before", "f8"), ("after", "f8")])
"""The slow tally on either side of a pass."""

_FULL_POINTS = 3.5
_LATE_SPREADS = 1.5
_FEWEST_EXTRA_TRIPS, _FEWEST_MISSING_TRIPS = 12.0, 8.0
_OUTAGE_LEVEL = 0.5
_FEWEST_TRIPS_TO_QUEUE = 3.0
"""A halted trip that finishes was in a queue only if a slot at about that time can have so many."""
_STALE_MS = 3_600_000
"""After so long with no trip, a corridor is neither slow nor busy."""


class Ratios(NamedTuple):
    slow: float
    busy: float
    quiet: float


class Periods(NamedTuple):
    """Stretches of time that are each within one quarter of an hour, and silent throughout or not at all, in order."""

    starts_ms: Ints
    ends_ms: Ints
    is_silent: Flags
    usual: Records
    """By tally and period."""


@leaf
def judge(tallies: Records, passes: Records, owners: Ints, periods: Periods, ratios: Ratios, verdicts: Records) -> None:
    """Take the tallies through the periods. `passes` are in order of `owners`, their rows of `tallies`, and time."""
    at = 0
    for owner in range(len(tallies)):
        tally = tallies[owner]
        for period in range(len(periods.starts_ms)):
            usual = periods.usual[owner, period]
            now_ms, end_ms = periods.starts_ms[period], periods.ends_ms[period]
            is_silent = periods.is_silent[period]
            if not is_silent:
                _end_silence(tally, usual, now_ms)
            while at < len(passes) and owners[at] == owner and passes[at]["time_ms"] < end_ms:
                _wait(tally, usual, ratios, now_ms, passes[at]["time_ms"], is_silent)
                now_ms = passes[at]["time_ms"]
                verdicts[at]["before"] = tally["slow"]
                _count(tally, usual, ratios, passes[at])
                verdicts[at]["after"] = tally["slow"]
                at += 1
            _wait(tally, usual, ratios, now_ms, end_ms, is_silent)


@leaf
def judge_under_way(
    tallies: Records, attempts: Records, owners: Ints, usual: Records, ratios: Ratios, now_ms: int
) -> None:
    """Trips that are late already can fill the slow tally, so a road that none gets through is slow and not quiet.

    Short of that they leave it as it is, for each will score when it finishes. `attempts` are in order of `owners`.
    """
    at = 0
    for owner in range(len(tallies)):
        tally = tallies[owner]
        tally["overdue"] = 0
        points = 0.0
        while at < len(attempts) and owners[at] == owner:
            attempt = attempts[at]
            at += 1
            if attempt["halted_ms"] > NEVER_MS and usual[owner]["fewest"] == 0:
                continue
            if _is_known(usual[owner]) and attempt["start_ms"] > tally["on_time_from_ms"]:
                score = _score(tally, usual[owner], ratios, max(attempt["heard_ms"] - attempt["start_ms"], 1))
                tally["overdue"] += score > 0
                points += max(score, 0.0)
        if tally["overdue"]:
            tally["active_ms"] = now_ms
            if tally["slow"] + points / _FULL_POINTS >= 1:
                tally["slow"] = 1.0
                _settle(tally, usual[owner])


@inline
def _is_known(usual: Record) -> bool:
    return not math.isnan(usual["trips"] + usual["duration_ms"])


@inline
def _score(tally: Record, usual: Record, ratios: Ratios, duration_ms: int) -> float:
    margin = max(math.log(ratios.slow), _LATE_SPREADS * usual["spread"])
    if tally["is_slow"]:
        margin /= 2
    spreads: float = (math.log(duration_ms / usual["slower_ms"]) - margin) / usual["spread"]
    return min(max(spreads, -1.0), 1.0)


@inline
def _full_counts(usual: Record) -> tuple[float, float]:
    """The trips that fill the busy and the quiet tally. Heavy traffic comes in bursts, so it needs more."""
    return max(_FEWEST_EXTRA_TRIPS, usual["most"] / 4), max(_FEWEST_MISSING_TRIPS, usual["fewest"] / 8)


@inline
def _end_silence(tally: Record, usual: Record, now_ms: int) -> None:
    if tally["quiet_in_silence"] < _OUTAGE_LEVEL:
        tally["quiet"] += tally["quiet_in_silence"]
    elif _is_known(usual):
        tally["counts_from_ms"] = now_ms + int(usual["slower_ms"])
    tally["quiet_in_silence"] = 0.0


@leaf
def _wait(tally: Record, usual: Record, ratios: Ratios, from_ms: int, to_ms: int, is_silent: bool) -> None:
    slots = max(to_ms - max(from_ms, tally["counts_from_ms"]), 0) / SLOT_MS
    full_busy, full_quiet = _full_counts(usual)
    busy_ratio = (ratios.busy + 1) / 2 if tally["is_busy"] else ratios.busy
    quiet_ratio = (ratios.quiet + 1) / 2 if tally["is_quiet"] else ratios.quiet
    tally["busy"] -= busy_ratio * usual["most"] * slots / full_busy
    missing = quiet_ratio * usual["fewest"] * slots / full_quiet
    if is_silent:
        tally["quiet_in_silence"] += missing
    else:
        tally["quiet"] += missing
    if to_ms - tally["active_ms"] > _STALE_MS:
        tally["slow"] = tally["busy"] = 0.0
    _settle(tally, usual)


@inline
def _count(tally: Record, usual: Record, ratios: Ratios, finished: Record) -> None:
    tally["active_ms"] = finished["time_ms"]
    if not _is_known(usual) or (finished["halted_ms"] > NEVER_MS and usual["most"] < _FEWEST_TRIPS_TO_QUEUE):
        return
    score = _score(tally, usual, ratios, finished["duration_ms"])
    if score <= 0:
        tally["on_time_from_ms"] = max(tally["on_time_from_ms"], finished["start_ms"])
    if score <= 0 or finished["start_ms"] > tally["on_time_from_ms"]:
        tally["slow"] += score / _FULL_POINTS
    full_busy, full_quiet = _full_counts(usual)
    if finished["time_ms"] >= tally["counts_from_ms"]:
        tally["busy"] += 1 / full_busy
    tally["quiet"] -= 1 / full_quiet
    _settle(tally, usual)


@inline
def _latched(level: float, is_on: int) -> tuple[float, int]:
    return min(max(level, 0.0), 1.0), 1 if level >= 1 else 0 if level <= 0 else is_on


@leaf
def _settle(tally: Record, usual: Record) -> None:
    is_known = _is_known(usual)
    tally["slow"], tally["is_slow"] = _latched(tally["slow"] if is_known else 0.0, tally["is_slow"])
    counts = is_known and not tally["is_slow"]
    tally["busy"], tally["is_busy"] = _latched(tally["busy"] if counts else 0.0, tally["is_busy"])
    can_be_quiet = counts and usual["fewest"] > 0
    tally["quiet"], tally["is_quiet"] = _latched(tally["quiet"] if can_be_quiet else 0.0, tally["is_quiet"])
    if not can_be_quiet:
        tally["quiet_in_silence"] = 0.0
    if not is_known:
        tally["state"] = LEARNING
    else:
        tally["state"] = (
            SLOW if tally["is_slow"] else BUSY if tally["is_busy"] else QUIET if tally["is_quiet"] else NORMAL
        )
