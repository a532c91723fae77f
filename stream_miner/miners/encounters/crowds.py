"""Finds the objects that are in a crowd, before their pairs are listed. A marina of 1,000 boats has half a million.

An object's last fix in each minute is compared with the latest fix of every other, unless that is older than
`trips.gap`. If it could meet more than `max_crowd` of them within `distance`, its fixes of that minute are in a crowd.

The positions are put into cubes twice as wide as `distance`, so all that is near one of them is in eight cubes.
"""

import math

import numpy as np

from stream_miner.arrays import Flags, Ints, Record, Records
from stream_miner.jit.bits import mix
from stream_miner.jit.decorators import inline, kernel, leaf
from stream_miner.jit.hash_table import probe
from stream_miner.miners.encounters.records import can_meet
from stream_miner.model.geodesy import distance_m

MINUTE_MS = 60_000


def mark_crowds(rows: Records, is_new: Flags, reach_m: float, most: int, gap_ms: int) -> None:
    """Set `is_crowded` in the new `PARTY_FIX` rows. All are sorted by object and time."""
    latest, checked, owners = _checks(rows, is_new)
    if len(latest) > most + 1:
        order = np.argsort(rows["time_ms"][checked] // MINUTE_MS, kind="stable")
        cubes = np.empty((1 << (2 * len(latest)).bit_length(), 2), np.int64)
        _mark(
            rows, is_new, (latest, checked[order], owners[order]), cubes, np.empty_like(latest), (reach_m, most, gap_ms)
        )


@kernel
def _checks(rows: Records, is_new: Flags) -> tuple[Ints, Ints, Ints]:
    """Each object's last old row, or -1; its last new row of each minute; and the objects' numbers for those."""
    latest = np.empty(len(rows), np.int64)
    checked = np.empty(len(rows), np.int64)
    owners = np.empty(len(rows), np.int64)
    objects = count = 0
    for at in range(len(rows)):
        fix = rows[at]
        if at == 0 or rows[at - 1]["object"] != fix["object"]:
            latest[objects] = -1
            objects += 1
        if not is_new[at]:
            latest[objects - 1] = at
        elif at + 1 == len(rows) or not _share_a_minute(fix, rows[at + 1]):
            checked[count], owners[count] = at, objects - 1
            count += 1
    return latest[:objects], checked[:count], owners[:count]


@inline
def _share_a_minute(fix: Record, other: Record) -> bool:
    return bool(fix["object"] == other["object"] and fix["time_ms"] // MINUTE_MS == other["time_ms"] // MINUTE_MS)


@inline
def _counts(fix: Record) -> bool:
    return bool(fix["roles"] != 0 and not fix["is_fast"])


@inline
def _cube_key(fix: Record, reach_m: float, shift_m: float, corner: int) -> int:
    """Of the cube that holds a shifted position. Each of the three bits of `corner` moves it on by one."""
    x = math.floor((fix["x"] + shift_m) / (2 * reach_m)) + (corner & 1)
    y = math.floor((fix["y"] + shift_m) / (2 * reach_m)) + (corner >> 1 & 1)
    z = math.floor((fix["z"] + shift_m) / (2 * reach_m)) + (corner >> 2)
    return mix(mix(mix(0, x), y), z)


@leaf
def _mark(
    rows: Records,
    is_new: Flags,
    checks: tuple[Ints, Ints, Ints],
    cubes: Ints,
    links: Ints,
    rules: tuple[float, int, int],
) -> None:
    """The checks are in order of minute. A cube has the number, from 1, of one object in it; `links` has the next."""
    latest, checked, owners = checks
    reach_m, most, gap_ms = rules
    first = 0
    while first < len(checked):
        minute = rows[checked[first]]["time_ms"] // MINUTE_MS
        stop = first
        while stop < len(checked) and rows[checked[stop]]["time_ms"] // MINUTE_MS == minute:
            latest[owners[stop]] = checked[stop]
            stop += 1
        for slot in range(len(cubes)):
            cubes[slot, 1] = 0
        for owner in range(len(latest)):
            row = latest[owner]
            if row >= 0 and _counts(rows[row]) and rows[row]["time_ms"] >= minute * MINUTE_MS - gap_ms:
                key = _cube_key(rows[row], reach_m, 0.0, 0)
                slot = probe(cubes, key)
                links[owner] = cubes[slot, 1]
                cubes[slot, 0], cubes[slot, 1] = key, owner + 1
        for check in range(first, stop):
            row = checked[check]
            if _counts(rows[row]) and _is_crowded(rows, row, (latest, cubes, links), reach_m, most):
                while row >= 0 and is_new[row] and _share_a_minute(rows[row], rows[checked[check]]):
                    rows[row]["is_crowded"] = True
                    row -= 1
        first = stop


@inline
def _is_crowded(rows: Records, row: int, index: tuple[Ints, Ints, Ints], reach_m: float, most: int) -> bool:
    latest, cubes, links = index
    fix = rows[row]
    count = 0
    for corner in range(8):
        number = cubes[probe(cubes, _cube_key(fix, reach_m, -reach_m, corner)), 1]
        while number:
            other = rows[latest[number - 1]]
            if latest[number - 1] != row and can_meet(fix["roles"], other["roles"]):
                count += distance_m(fix, other) <= reach_m
                if count > most:
                    return True
            number = links[number - 1]
    return False
