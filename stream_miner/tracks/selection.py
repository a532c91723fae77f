"""A miner's `where` and `split_by`: which fixes it sees, and in which split."""

import numpy as np

from stream_miner.config.miners import MinerSettings, Range
from stream_miner.kernels import Flags, Ints, Records, leaf
from stream_miner.tracks.latest import records_of, updated
from stream_miner.tracks.points import NO_TRIP, Fixes
from stream_miner.tracks.texts import TextColumn
from stream_miner.tracks.trips import trip_key

RUN = np.dtype([("object", "i8"), ("time_ms", "i8"), ("trip", "i8"), ("choice", "i8"), ("start_ms", "i8")])
"""An object's current run: the part of a trip since its split or its `where` verdict last changed."""

_LEFT_OUT = 1


def select(runs: Records, fixes: Fixes, settings: MinerSettings, oldest_ms: int) -> tuple[Records, dict[str, Fixes]]:
    """The new runs, and the fixes of each split ("" where there is no value).

    Each run is a trip of its own, so that no line is drawn across fixes that the miner does not see.
    """
    if not settings.attributes:
        return runs, {"": fixes}
    points = fixes.points
    splits = points.attribute(settings.split_by or "")
    choices = splits.keys
    for name, wanted in settings.where.items():
        choices[~_matches(points.attribute(name), wanted)] = _LEFT_OUT
    fixes = Fixes(points, fixes.rows.copy())
    changed = records_of(runs, fixes.rows)
    _cut_runs(changed, fixes.rows, choices)
    order = np.argsort(choices, kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(choices[order])) + 1) if len(order) else []
    chosen = {splits[int(rows[0])]: fixes[rows] for rows in parts if choices[rows[0]] != _LEFT_OUT}
    return updated(runs, changed, oldest_ms), chosen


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


@leaf
def _cut_runs(runs: Records, rows: Records, choices: Ints) -> None:
    at = 0
    for row in range(len(rows)):
        fix = rows[row]
        at += fix["object"] != runs[at]["object"]
        run = runs[at]
        if run["trip"] != fix["trip"] or run["choice"] != choices[row]:
            run["trip"], run["choice"], run["start_ms"] = fix["trip"], choices[row], fix["time_ms"]
        run["time_ms"] = fix["time_ms"]
        if fix["trip"] != NO_TRIP:
            fix["trip"], fix["trip_start_ms"] = trip_key(fix["object"], run["start_ms"]), run["start_ms"]
