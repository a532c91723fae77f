"""GeoLife's `.plt` files: a trip each, under six lines of preamble, in UTC."""

from pathlib import PurePath

from stream_miner.read.files.csv import Dialect
from stream_miner.read.files.rows import Layout
from stream_miner.read.files.sources import Source

DIALECT = Dialect(",", ("lat", "lon", "reserved", "altitude_ft", "days", "date", "time"))
LAYOUT = Layout("GeoLife", timezone="UTC")
PREAMBLE_LINES = 6


def is_geolife(text: str) -> bool:
    return text.startswith("Geolife trajectory")


def owner_and_trip(source: Source) -> dict[str, str]:
    """The data set keeps each person's trips in `Data/PERSON/Trajectory/`. A file elsewhere is its own object."""
    path = PurePath(source.name)
    in_data_set = path.parent.name.lower() == "trajectory" and path.parent.parent.name
    return {"id": in_data_set or source.label, "trip": path.stem}
