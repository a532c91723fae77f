"""Members: the objects, or the trips, that groups and sequences count."""

from typing import Literal

import numpy as np

from stream_miner.arrays import Ints, Records, plain
from stream_miner.model.points import NO_TRIP, Fixes
from stream_miner.model.texts import Texts
from stream_miner.model.window import format_time
from stream_miner.track.trips import trip_keys

type MemberKind = Literal["object", "trip"]


def member_keys(rows: Records, kind: MemberKind) -> Ints:
    """The member of each `FIX` row, or `NO_TRIP`. The pieces of a named trip are one member."""
    objects = plain(rows["object"])
    if kind == "object":
        return objects
    return np.where(rows["trip"] == NO_TRIP, NO_TRIP, trip_keys(objects, plain(rows["trip_start_ms"])))


def with_members(fixes: Fixes, kind: MemberKind, oldest_ms: int) -> Fixes:
    """The fixes from `oldest_ms` on that belong to a member. A parked object is on no trip."""
    wanted = (fixes.points.time_ms >= oldest_ms) & (fixes.rows[kind] != NO_TRIP)
    return fixes if wanted.all() else fixes[np.flatnonzero(wanted)]


def member_names(fixes: Fixes, rows: Ints, kind: MemberKind) -> Texts:
    """An object's id; or for a trip, its object's id, "@" and its start."""
    ids = fixes.points.id[rows].texts
    if kind == "object":
        return ids
    starts_ms = fixes.rows["trip_start_ms"][rows].tolist()
    return np.array([f"{name}@{format_time(start_ms)}" for name, start_ms in zip(ids, starts_ms, strict=True)], object)
