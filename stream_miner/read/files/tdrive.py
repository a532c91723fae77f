"""T-Drive's taxis: a file each, with no header, and the longitude before the latitude."""

import re

from stream_miner.read.files.csv import Dialect
from stream_miner.read.files.rows import Layout

DIALECT = Dialect(",", ("id", "time", "lon", "lat"))
LAYOUT = Layout("T-Drive")

_ROW = re.compile(r"\d+,\d{4}-\d\d-\d\d \d\d:\d\d:\d\d,(-?\d+(?:\.\d+)?),(-?\d+(?:\.\d+)?)$", re.M | re.A)


def has_tdrive_shape(text: str) -> bool:
    return bool(_ROW.match(text))


def is_tdrive(text: str) -> bool:
    """Other files have this shape too, so some row must show by its values which one is the longitude."""
    rows = _ROW.finditer(text, 0, 100_000) if has_tdrive_shape(text) else ()
    return any(100 < float(row[1]) < 135 and 15 < float(row[2]) < 55 for row in rows)
