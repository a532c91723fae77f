"""The `[input]` table: how logs and messages are read."""

import io
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from stream_miner.config.section import Section, key
from stream_miner.config.units import Duration

LogFormat = Literal[
    "csv",
    "ndjson",
    "parquet",
    "geojson",
    "mf-json",
    "gpx",
    "porto",
    "tdrive",
    "geolife",
    "marinecadastre",
    "danish-ais",
]
MessageFormat = Literal["json", "traccar", "owntracks", "hfp", "gtfs-rt", "nmea"]

NAMED_TIME_FORMATS = ("day-first", "month-first", "spreadsheet", "unix")
MAX_COLUMNS = 1000

FILE_NAME = "$file"
"""As `id` or `trip`, this stands for the name of the file."""


def _known_time_format(spelling: str) -> str:
    if spelling not in NAMED_TIME_FORMATS:
        import polars as pl

        problem = f'{spelling!r} is not {", ".join(NAMED_TIME_FORMATS)} or a pattern such as "%d/%m/%Y %H:%M:%S"'
        try:
            pl.Series(["?"]).str.to_datetime(spelling, strict=False)
        except pl.exceptions.PolarsError:
            raise ValueError(problem) from None
        if "%" not in spelling:
            raise ValueError(problem)
    return spelling


def _known_crs(name: str) -> str:
    from pyproj import CRS
    from pyproj.exceptions import CRSError

    try:
        CRS(name)
    except CRSError:
        raise ValueError(f'{name!r} is not a coordinate reference system, such as "EPSG:3763"') from None
    return name


def _known_encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise ValueError(f'{name!r} is not a text encoding, such as "cp1252" or "utf-16"') from None
    return name


class InputSettings(Section):
    format: Literal[LogFormat, MessageFormat] | None = None
    id: str | None = None
    time: str | None = None
    lat: str | None = None
    lon: str | None = None
    trip: str | None = None
    time_format: Annotated[str, AfterValidator(_known_time_format)] | None = None

    # The rest apply to logs alone: `replay --to-kafka` publishes their points with whole times, in degrees.
    date: str | None = None
    columns: tuple[str, ...] | None = Field(None, min_length=1, max_length=MAX_COLUMNS)
    crs: Annotated[str, AfterValidator(_known_crs)] | None = None
    interval_ms: Duration | None = key("interval", None, gt=0, le=86_400_000)
    encoding: Annotated[str, AfterValidator(_known_encoding)] = "utf-8-sig"
