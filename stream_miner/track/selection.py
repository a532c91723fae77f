"""A miner's `where` and `split_by`: which fixes it sees, and in which split.

A *run* is a stretch of a trip in which neither the split nor the `where` verdict changes. No line joins two runs,
so none is drawn across fixes that the miner does not see. Where the input names no trips, each run is a trip.
A named trip is one trip in each split, which starts at its first fix there and has its runs as pieces.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records
from stream_miner.config.miners import Condition, MinerSettings, Range
from stream_miner.jit.decorators import kernel, leaf
from stream_miner.model.points import NEVER_MS, NO_FIXES, NO_TRIP, Fixes, Points
from stream_miner.model.texts import TextColumn, text_keys
from stream_miner.track.trips import LONGEST_PAUSE_MS, trip_key

RUN = np.dtype(
    [(name, "i8") for name in ("object", "time_ms", "trip", "choice", "start_ms", "trip_start_ms", "is_named")]
)
"""An object has its current run last. Before that, on a named trip, is the latest run of each other choice."""

_LEFT_OUT = 1


def newest_by_split(fixes: Fixes, settings: MinerSettings) -> dict[str, int]:
    """The splits that the miner's fixes are in ("" where there is no value), with the time of the latest of each."""
    is_seen = passes(fixes.points, settings.where)
    splits = fixes.points.attribute(settings.split_by or "")[is_seen].compact()
    newest_ms = np.full(len(splits.values), NEVER_MS)
    np.maximum.at(newest_ms, splits.codes, fixes.points.time_ms[is_seen])
    return dict(zip(splits.values.tolist(), newest_ms.tolist(), strict=True))


def select(
    runs: Records, fixes: Fixes, settings: MinerSettings, wanted: Collection[str], oldest_ms: int
) -> tuple[Records, dict[str, Fixes]]:
    """The new runs, and the fixes of each `wanted` split."""
    if not settings.attributes:
        return runs, {"": fixes}
    points = fixes.points
    splits = points.attribute(settings.split_by or "")
    choices = splits.keys
    choices[~(passes(points, settings.where) & np.isin(choices, text_keys(wanted)))] = _LEFT_OUT
    fixes = replace(fixes, rows=fixes.rows.copy())
    most_earlier = settings.max_splits + 2  # with the points that have no value, and those that are left out
    runs, follows_unseen = _cut_runs(runs, fixes.rows, choices, ~points.trip.is_blank, oldest_ms, most_earlier)
    order = np.flatnonzero(choices != _LEFT_OUT)
    order = order[np.argsort(choices[order], kind="stable")]
    parts = np.split(order, np.flatnonzero(np.diff(choices[order])) + 1) if len(order) else []
    chosen = dict.fromkeys(wanted, replace(NO_FIXES, held=fixes.held))
    for rows in parts:
        chosen[splits[int(rows[0])]] = replace(fixes[rows], held=fixes.held, follows_unseen=follows_unseen[rows])
    return runs, chosen


def passes(points: Points, where: Mapping[str, Condition]) -> Flags:
    """Which points match every condition of a filter."""
    matches_all = np.ones(len(points), np.bool_)
    for name, wanted in where.items():
        matches_all &= _matches(points.attribute(name), wanted)
    return matches_all


def _matches(column: TextColumn, wanted: list[bool | float | str | Range]) -> Flags:
    column = column.compact()
    return np.array([any(_is(text, option) for option in wanted) for text in column.values], np.bool_)[column.codes]


def _is(text: str, option: bool | float | str | Range) -> bool:
    if isinstance(option, str):
        return text == option
    if isinstance(option, bool):
        return text.lower() == str(option).lower()
    try:
        number = float(text)
    except ValueError:
        return False
    return option.min <= number <= option.max if isinstance(option, Range) else number == option


@kernel
def _cut_runs(
    old: Records, rows: Records, choices: Ints, is_named: Flags, oldest_ms: int, most_earlier: int
) -> tuple[Records, Flags]:
    """Merge the objects' runs with their rows, all sorted by object. Rewrites the rows' trips.

    Also returns which rows follow a fix of another choice.
    """
    follows_unseen = np.zeros(len(rows), np.bool_)
    runs = np.empty(len(old) + len(rows), RUN)
    known = row = count = 0
    while known < len(old) or row < len(rows):
        is_known = row == len(rows) or (known < len(old) and old[known]["object"] <= rows[row]["object"])
        owner = old[known]["object"] if is_known else rows[row]["object"]
        first = count
        while known < len(old) and old[known]["object"] == owner:
            runs[count] = old[known]
            known += 1
            count += 1
        while row < len(rows) and rows[row]["object"] == owner:
            fix = rows[row]
            follows_unseen[row] = count > first and runs[count - 1]["choice"] != choices[row]
            if count == first or runs[count - 1]["trip"] != fix["trip"] or follows_unseen[row]:
                earlier = min(count - first, most_earlier) if is_named[row] else 0
                count = _start_run(runs, first, count - earlier, count, fix, choices[row])
            run = runs[count - 1]
            run["time_ms"] = fix["time_ms"]
            run["is_named"] = is_named[row]
            if fix["trip"] != NO_TRIP:
                fix["trip"], fix["trip_start_ms"] = trip_key(owner, run["start_ms"]), run["trip_start_ms"]
            row += 1
        pause_ms = LONGEST_PAUSE_MS if runs[count - 1]["is_named"] else 0
        if runs[count - 1]["time_ms"] < oldest_ms - pause_ms:
            count = first
    return runs[:count].copy(), follows_unseen


@leaf
def _start_run(runs: Records, first: int, oldest: int, stop: int, fix: Record, choice: int) -> int:
    """Add a run to an object's, which are `runs[first:stop]`, and return their new end.

    Of the earlier ones, those from `oldest` on are kept if they are of the same trip and another choice.
    """
    kept = first
    trip_start_ms = fix["time_ms"]
    for earlier in range(oldest, stop):
        if runs[earlier]["time_ms"] < fix["trip_start_ms"]:
            continue
        if runs[earlier]["choice"] == choice:
            trip_start_ms = runs[earlier]["trip_start_ms"]
        else:
            runs[kept] = runs[earlier]
            kept += 1
    run = runs[kept]
    run["object"], run["trip"] = fix["object"], fix["trip"]
    run["choice"] = choice
    run["start_ms"], run["trip_start_ms"] = fix["time_ms"], trip_start_ms
    return kept + 1
