"""Which of the user's columns or fields is the id, the time, the latitude, the longitude and the trip."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError

# The standard name comes first and wins outright. Among the others of one tier there is no guessing.
_USUAL = {
    "id": (
        ("id",),
        ("objectid", "vehicleid", "vehicle", "deviceid", "device", "taxiid", "mmsi", "userid", "uid", "imei", "icao24"),
        ("trackid", "trajectoryid", "trajid", "tripid", "trip"),
    ),
    "time": (("time",), ("timestamp", "datetime", "basedatetime", "fixtime", "timeutc", "ts", "t"), ("date",)),
    "lat": (("lat",), ("latitude",), ("y",)),
    "lon": (("lon",), ("longitude", "lng", "long"), ("x",)),
    "trip": (("trip",), ("tripid",), ("trackid", "trajectoryid", "trajid")),
}


class Names(NamedTuple):
    id: str = "id"
    time: str = "time"
    lat: str = "lat"
    lon: str = "lon"
    trip: str | None = "trip"


def plain(name: str) -> str:
    """
    >>> plain("# Vehicle_ID")
    'vehicleid'
    """
    return re.sub(r"[\W_]", "", name.lower())


def find(columns: Iterable[str], wanted: str) -> str | None:
    """The column with this name, exactly or else in another case or spacing."""
    columns = list(columns)
    return wanted if wanted in columns else next((name for name in columns if plain(name) == plain(wanted)), None)


def resolve(columns: Iterable[str], settings: InputSettings) -> Names:
    """
    >>> resolve(["MMSI", "BaseDateTime", "LON", "LAT"], InputSettings())
    Names(id='MMSI', time='BaseDateTime', lat='LAT', lon='LON', trip=None)
    """
    columns = list(columns)
    found = {role: column_for(columns, role, getattr(settings, role)) for role in _USUAL}
    if found["trip"] == found["id"] and not settings.trip:
        found["trip"] = None
    return Names(**found)  # type: ignore[arg-type]


def other_ids(columns: list[str], names: Names) -> list[str]:
    """The columns that name an object, besides the one that was chosen."""
    return [name for name in columns if plain(name) in _USUAL["id"][1] and name != names.id]


def column_for(columns: list[str], role: str, chosen: str | None) -> str | None:
    listed = ", ".join(repr(name[:40]) for name in columns[:30])
    if chosen:
        if name := find(columns, chosen):
            return name
        raise InputError(f"there is no column {chosen!r}, which `input.{role}` names; the columns are {listed}")
    for tier in _USUAL[role]:
        matches = [name for name in columns if plain(name) in tier]
        if len(matches) > 1:
            raise InputError(f"the {role} could be {matches[0]!r} or {matches[1]!r}; set `input.{role}` to one")
        if matches:
            return matches[0]
    if role == "trip":
        return None
    if sum(name.lstrip("-").replace(".", "", 1).isdecimal() for name in columns) >= 2:
        raise InputError("there is no header; add a first line such as id,time,lat,lon")
    raise InputError(f"no column is the {role}; set `input.{role}` to one of {listed}")
