"""One record for each object, carried from slide to slide in an array sorted by `object`."""

import numpy as np

from stream_miner.arrays import Records
from stream_miner.jit.decorators import kernel


@kernel
def records_of(table: Records, rows: Records) -> Records:
    """A record for each object in `rows` (sorted by object): its own, or else zeros with its key."""
    found = np.zeros(len(rows), table.dtype)
    count = known = 0
    for row in range(len(rows)):
        owner = rows[row]["object"]
        if row and rows[row - 1]["object"] == owner:
            continue
        while known < len(table) and table[known]["object"] < owner:
            known += 1
        if known < len(table) and table[known]["object"] == owner:
            found[count] = table[known]
        found[count]["object"] = owner
        count += 1
    return found[:count]


@kernel
def updated(table: Records, changed: Records, oldest_ms: int) -> Records:
    """`table` with the `changed` records, and without those whose `time_ms` is before `oldest_ms`."""
    merged = np.empty(len(table) + len(changed), table.dtype)
    count = old = new = 0
    while old < len(table) or new < len(changed):
        if new == len(changed) or (old < len(table) and table[old]["object"] < changed[new]["object"]):
            merged[count] = table[old]
            old += 1
        else:
            merged[count] = changed[new]
            old += old < len(table) and table[old]["object"] == changed[new]["object"]
            new += 1
        count += merged[count]["time_ms"] >= oldest_ms
    return merged[:count]
