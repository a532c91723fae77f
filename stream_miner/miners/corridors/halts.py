"""Tells a vehicle in a queue from one that has parked.

Where the input names no trips, a trip ends once its object has stood for `trips.gap`. That is a *halt*, and a pass goes
on through it. The object has parked after all, and has no pass, if a trip that set out later finished before it moved
on, or if the pass takes over three hours.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Flags, Ints, Records
from stream_miner.jit.decorators import leaf
from stream_miner.model.geodesy import XYZ, distance_m
from stream_miner.model.points import FOREVER_MS, NEVER_MS, NO_TRIP, Fixes
from stream_miner.track.latest import records_of, updated
from stream_miner.track.trips import POSITION_ERROR_M, TIME_ERROR_MS

LAST_FIX = np.dtype([(name, "i8") for name in ("object", "time_ms", "trip", "joined_trip", "is_unnamed")] + [*XYZ])

HALT = [("halted_ms", "i8"), ("overtaken_ms", "i8")]
"""Fields of an attempt or a pass: when it last stood in a halt, or `NEVER_MS`; and when a trip that set out later first
finished, or a time that never comes.
"""

_LONGEST_HALTED_PASS_MS = 3 * 3_600_000
_CORRIDOR_SPAN_MS = 1 << 44
"""Over 500 years, so that one number can sort by corridor and then by time."""


class Breaks(NamedTuple):
    """A longer silence or a faster step ends a trip for good."""

    gap_ms: int
    max_speed_mps: float


def joined_at_halts(lasts: Records, fixes: Fixes, breaks: Breaks, oldest_ms: int) -> tuple[Records, Records, Flags]:
    """The new `LAST_FIX` records, the rows with one `trip` on both sides of a halt, and which follow a halted fix."""
    rows, own = fixes.rows.copy(), records_of(lasts, fixes.rows)
    follows_unseen = np.zeros(len(rows), np.bool_) if fixes.follows_unseen is None else fixes.follows_unseen
    follows_halt = np.zeros(len(rows), np.bool_)
    _join(own, rows, fixes.points.trip.is_blank, follows_unseen, breaks, follows_halt)
    return updated(lasts, own, oldest_ms), rows, follows_halt


def note_overtaking(passes: Records, *others: Records) -> None:
    """Bring `overtaken_ms` up to date in some new passes, and in the attempts that they may have overtaken."""
    offsets_ms = passes["corridor"] * _CORRIDOR_SPAN_MS
    starts_ms = offsets_ms + passes["start_ms"]
    order = np.argsort(starts_ms)
    finishes_ms = np.append((offsets_ms + passes["time_ms"])[order], FOREVER_MS * 3)
    first_finishes_ms = np.minimum.accumulate(finishes_ms[::-1])[::-1]
    for records in (passes, *others):
        own_ms = records["corridor"] * _CORRIDOR_SPAN_MS
        later = np.searchsorted(starts_ms[order], own_ms + records["start_ms"], "right")
        records["overtaken_ms"] = np.minimum(records["overtaken_ms"], first_finishes_ms[later] - own_ms)


def has_halted(records: Records) -> Flags:
    return np.asarray(records["halted_ms"] > NEVER_MS)


def has_parked(records: Records, heard_ms: Ints) -> Flags:
    is_too_long = heard_ms - records["start_ms"] > _LONGEST_HALTED_PASS_MS
    return np.asarray((records["overtaken_ms"] <= records["halted_ms"]) | (has_halted(records) & is_too_long))


@leaf
def _join(
    lasts: Records, rows: Records, is_unnamed: Flags, follows_unseen: Flags, breaks: Breaks, follows_halt: Flags
) -> None:
    at = 0
    for row in range(len(rows)):
        fix = rows[row]
        at += fix["object"] != lasts[at]["object"]
        last = lasts[at]
        if fix["trip"] == NO_TRIP or fix["trip"] != last["trip"]:
            silence_ms = fix["time_ms"] - last["time_ms"]
            reach_m = breaks.max_speed_mps * (silence_ms + 2 * TIME_ERROR_MS) / 1000 + 2 * POSITION_ERROR_M
            is_unbroken = silence_ms <= breaks.gap_ms and distance_m(last, fix) <= reach_m and not follows_unseen[row]
            if is_unbroken and is_unnamed[row] and last["is_unnamed"] and last["joined_trip"] != NO_TRIP:
                follows_halt[row] = True
            else:
                last["joined_trip"] = fix["trip"]
        last["trip"] = fix["trip"]
        last["time_ms"] = fix["time_ms"]
        last["is_unnamed"] = is_unnamed[row]
        last["x"], last["y"], last["z"] = fix["x"], fix["y"], fix["z"]
        fix["trip"] = last["joined_trip"]
