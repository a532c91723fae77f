"""Which of the user's columns or fields is the id, the time, the latitude, the longitude and the trip."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError

# Each string is a tier of names, the likeliest first. Two columns in one tier are an error, never a guess.
_TIERS = {
    "id": (
        "id",
        "objectid vehicleid vehicle deviceid device taxiid mmsi userid uid imei icao24 individuallocalidentifier",
        "unitid assetid trackerid entityid busid truckid carid shipid vesselid driverid animalid personid user",
        "trackid trajectoryid trajid tripid trip",
    ),
    "time": (
        "time",
        "timestamp datetime basedatetime fixtime timeutc ts t",
        "timestamputc datetimeutc utctime utc gpstime timestampms unixtime epoch recordedat",
        "date",
    ),
    "lat": ("lat", "latitude", "locationlat latitudedeg latdeg gpslat gpslatitude", "y northing"),
    "lon": (
        "lon",
        "longitude lng long",
        "locationlong locationlon locationlng longitudedeg londeg gpslon gpslng gpslongitude",
        "x easting",
    ),
    "trip": ("trip", "tripid", "trackid trajectoryid trajid"),
    "date": ("date", "day gpsdate dateutc utcdate"),
}
_USUAL = {role: [frozenset(tier.split()) for tier in tiers] for role, tiers in _TIERS.items()}


class Names(NamedTuple):
    id: str = "id"
    time: str = "time"
    lat: str = "lat"
    lon: str = "lon"
    trip: str | None = "trip"


@lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def plain(name: str) -> str:
    """
    >>> plain("# Vehicle_ID")
    'vehicleid'
    """
    return _plain(name) if len(name) < 100 else _plain.__wrapped__(name)


def find(columns: Iterable[str], wanted: str) -> str | None:
    """The column with this name, exactly or else in another case or spacing."""
    columns = list(columns)
    if wanted in columns:
        return wanted
    sought = plain(wanted)
    return next((name for name in columns if plain(name) == sought), None) if sought else None


def resolve(columns: Iterable[str], settings: InputSettings) -> Names:
    """
    >>> resolve(["MMSI", "BaseDateTime", "LON", "LAT"], InputSettings())
    Names(id='MMSI', time='BaseDateTime', lat='LAT', lon='LON', trip=None)
    """
    columns = list(columns)
    found = {role: column_for(columns, role, getattr(settings, role)) for role in Names._fields}
    if found["trip"] == found["id"] and not settings.trip:
        found["trip"] = None
    return Names(**found)  # type: ignore[arg-type]


def candidates(columns: Iterable[str], role: str) -> list[str]:
    """The columns with any usual name for the role, the likeliest first."""
    columns = list(columns)
    return [name for tier in _USUAL[role] for name in columns if plain(name) in tier]


def column_for(columns: list[str], role: str, chosen: str | None) -> str | None:
    if chosen:
        if name := find(columns, chosen):
            return name
        raise InputError(f"there is no column {chosen!r}, which `input.{role}` names; the columns are {_list(columns)}")
    for spell in (plain, _without_unit):
        for tier in _USUAL[role]:
            matches = [name for name in columns if spell(name) in tier]
            if len(matches) > 1:
                raise InputError(f"the {role} could be {matches[0]!r} or {matches[1]!r}; set `input.{role}` to one")
            if matches:
                return matches[0]
        if role in ("trip", "date"):
            return None
    choices = f" to one of {known}" if (known := _list(columns)) else ""
    raise InputError(f"no column is the {role}; set `input.{role}`{choices}")


def _without_unit(name: str) -> str:
    """
    >>> _without_unit("Latitude (WGS 84)")
    'latitude'
    """
    return plain(re.split(r"[(\[]", name, maxsplit=1)[0])


def _list(columns: list[str]) -> str:
    return ", ".join(repr(name[:40]) for name in columns[:30] if not name.startswith("stream-miner "))
