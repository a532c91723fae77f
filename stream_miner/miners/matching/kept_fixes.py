"""The fixes that `min_step` keeps: from the start of a trip, each that is far enough from the last one kept."""

import numpy as np

from stream_miner.arrays import Ints, Records
from stream_miner.jit.decorators import kernel
from stream_miner.model.geodesy import XYZ, distance_m
from stream_miner.model.points import NO_TRIP

KEPT = np.dtype([("object", "i8"), ("time_ms", "i8"), ("trip", "i8"), *XYZ])
"""An object's last kept position, and the time of its last fix, kept or not."""


@kernel
def thin(lasts: Records, rows: Records, min_step_m: float, oldest_ms: int) -> Ints:
    """The kept rows from `oldest_ms` on. `lasts` has a record for each object, and is brought up to date."""
    kept = np.empty(len(rows), np.int64)
    count = at = 0
    for row in range(len(rows)):
        fix = rows[row]
        at += fix["object"] != lasts[at]["object"]
        last = lasts[at]
        last["time_ms"] = fix["time_ms"]
        if fix["trip"] != NO_TRIP and (fix["trip"] != last["trip"] or distance_m(last, fix) >= min_step_m):
            last["trip"] = fix["trip"]
            last["x"], last["y"], last["z"] = fix["x"], fix["y"], fix["z"]
            kept[count] = row
            count += fix["time_ms"] >= oldest_ms
    return kept[:count]
