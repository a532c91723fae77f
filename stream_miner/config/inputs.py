"""The `[input]` table: how logs and messages are read."""

from typing import Literal

from stream_miner.config.section import Section

LogFormat = Literal["csv", "ndjson", "parquet", "porto"]
MessageFormat = Literal["json", "traccar", "owntracks", "hfp", "gtfs-rt", "nmea"]


class InputSettings(Section):
    format: LogFormat | MessageFormat | None = None
    id: str | None = None
    time: str | None = None
    lat: str | None = None
    lon: str | None = None
    trip: str | None = None
