"""Members: the objects, the trips, or the objects' local days, that groups and sequences count."""

from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from stream_miner.arrays import Ints, Records, plain
from stream_miner.miners.local_time import local_days
from stream_miner.model.points import NO_TRIP, Fixes
from stream_miner.model.texts import Texts
from stream_miner.model.window import format_time
from stream_miner.track.trips import trip_keys

type MemberKind = Literal["object", "trip", "day"]


def member_keys(rows: Records, kind: MemberKind, zone: ZoneInfo | None = None) -> Ints:
    """The member of each `FIX` row, or `NO_TRIP`. The pieces of a named trip are one member. Days need a `zone`."""
    objects = plain(rows["object"])
    if kind == "object":
        return objects
    if kind == "day":
        return day_keys(objects, _days(rows["time_ms"], zone))
    return np.where(rows["trip"] == NO_TRIP, NO_TRIP, trip_keys(objects, plain(rows["trip_start_ms"])))


def day_keys(objects: Ints, days: Ints) -> Ints:
    return trip_keys(plain(objects), plain(days))


def with_members(fixes: Fixes, kind: MemberKind, oldest_ms: int) -> Fixes:
    """The fixes from `oldest_ms` on that belong to a member. A parked object is on no trip."""
    wanted = fixes.points.time_ms >= oldest_ms
    if kind == "trip":
        wanted &= fixes.rows["trip"] != NO_TRIP
    return fixes if wanted.all() else fixes[np.flatnonzero(wanted)]


def member_names(fixes: Fixes, rows: Ints, kind: MemberKind, zone: ZoneInfo | None = None) -> Texts:
    """An object's id. For a trip or a day, its object's id, "@" and its start or its date."""
    ids = fixes.points.id[rows].texts
    if kind == "object":
        return ids
    if kind == "day":
        return day_names(ids, _days(fixes.points.time_ms[rows], zone))
    starts_ms = fixes.rows["trip_start_ms"][rows].tolist()
    return np.array([f"{name}@{format_time(start_ms)}" for name, start_ms in zip(ids, starts_ms, strict=True)], object)


def day_names(ids: Texts, days: Ints) -> Texts:
    """
    >>> day_names(np.array(["ann"], object), np.array([19_723])).tolist()
    ['ann@2024-01-01']
    """
    dates = days.astype("datetime64[D]").tolist()
    return np.array([f"{name}@{date}" for name, date in zip(ids, dates, strict=True)], object)


def _days(time_ms: Ints, zone: ZoneInfo | None) -> Ints:
    assert zone is not None
    return local_days(time_ms, zone)
