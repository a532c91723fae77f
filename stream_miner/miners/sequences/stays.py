"""Finds the stays in each object's fixes.

1. A stay starts at the first fix after the last stay's end. A later fix is *inside* if it is within `still_within`
   of that first one. With `still_within = "any"` a stay starts only in a place, and a fix is inside if it is there too.
2. Fixes outside do not end it until one is `leave_after` later than its last fix inside. So jitter is one stay.
3. A silence longer than `trips.gap` ends it, unless it is at most `max_silence` and has a fix inside on each side.
4. A receiver that wakes up takes a while to find itself. So if the fix after such a silence is outside, but within
   `WAKING_M`, the stay lasted until that fix.
5. A stay is a stop once it has lasted `min_stay`. Its *centre* is its mean position until then, in which each fix
   inside counts for the time until the next. Later fixes do not move it, so a stop never changes its place.
"""

from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Record, Records
from stream_miner.jit.decorators import inline, kernel
from stream_miner.model.geodesy import XYZ, distance_m

STOP = np.dtype([(name, "i8") for name in ("object", "trip", "place", "ts_ms", "tf_ms")])
"""`trip` is the key of the whole trip, whichever piece the stop is on."""

STOP_WITH_POSITION = np.dtype(
    [*STOP.descr, *XYZ, *((f"{name}_{axis}", "f4") for name in ("centre", "latest") for axis in "xyz")]
)
"""The position is its first fix. Its centre and its latest fix inside are in metres from there."""

NO_PLACE = 0
UNPLACED = -(2**63)
"""The place of a stop that is yet to be worked out from its centre."""

WAKING_M = 500.0


class StayRules(NamedTuple):
    min_stay_ms: int
    leave_after_ms: int
    gap_ms: int
    max_silence_ms: int
    silent_ms: int
    """An object whose last fix is older than this is silent now."""
    forget_ms: int


@kernel
def find_stays(rows: Records, rules: StayRules, still_m: float | None) -> tuple[Records, Records]:
    """The stops, and the rows to read again in front of the next fixes. With `still_m`, the rows have positions."""
    stops = np.empty_like(rows)
    still_open = np.empty_like(rows)
    found = carried = first = 0
    while first < len(rows):
        if still_m is None and rows[first]["place"] == NO_PLACE:
            first += 1
            continue
        stops[found] = rows[first]
        stay = stops[found]
        inside = first
        at = first + 1
        ended = False
        while at < len(rows) and rows[at]["object"] == stay["object"] and not ended:
            fix = rows[at]
            if still_m is None:
                is_inside = is_near = fix["place"] == stay["place"]
            else:
                away_m = distance_m(fix, stay)
                is_inside = away_m <= still_m
                is_near = is_inside or away_m <= WAKING_M
            silence_ms = fix["ts_ms"] - rows[at - 1]["tf_ms"]
            if silence_ms > rules.gap_ms:
                goes_on = is_near and inside == at - 1 and silence_ms <= rules.max_silence_ms
                ended = not (goes_on and is_inside)
            else:
                goes_on = is_inside
                ended = not is_inside and fix["ts_ms"] - stay["tf_ms"] > rules.leave_after_ms
            if goes_on:
                if still_m is not None:  # noqa: SIM102 (numba drops this branch only if the test stands alone)
                    if stay["tf_ms"] - stay["ts_ms"] < rules.min_stay_ms:
                        _move_centre(stay, fix)
                stay["tf_ms"] = fix["tf_ms"]
                inside = at
            at += 1
        # Once the object is silent, the fixes after the stay get their turn. A stay with none after it stays
        # open for as long as a later fix could continue it.
        if not ended and (inside == at - 1 or rows[at - 1]["tf_ms"] >= rules.silent_ms):
            if rows[at - 1]["tf_ms"] >= rules.forget_ms:
                still_open[carried] = stay
                for later in range(inside + 1, at):
                    still_open[carried + later - inside] = rows[later]
                carried += at - inside
            inside = at - 1
        found += stay["tf_ms"] - stay["ts_ms"] >= rules.min_stay_ms
        first = inside + 1
    return stops[:found].copy(), still_open[:carried].copy()


@inline
def _move_centre(stay: Record, fix: Record) -> None:
    """The stay's latest fix has held until this one."""
    share = (fix["ts_ms"] - stay["tf_ms"]) / (fix["ts_ms"] - stay["ts_ms"])
    stay["centre_x"] += share * (stay["latest_x"] - stay["centre_x"])
    stay["centre_y"] += share * (stay["latest_y"] - stay["centre_y"])
    stay["centre_z"] += share * (stay["latest_z"] - stay["centre_z"])
    stay["latest_x"] = fix["x"] - stay["x"]
    stay["latest_y"] = fix["y"] - stay["y"]
    stay["latest_z"] = fix["z"] - stay["z"]
