"""GPX tracks. Each track is an object, named after the file, and each segment is a trip.

GDAL's driver is not used because it hides bad points: it reads lat="41,5" as 41 and lat="abc" as 0, and drops a point
with no latitude. Here each is read as written, or rejected with its line number.
"""

from collections.abc import Iterator
from xml.parsers import expat

import polars as pl

from stream_miner.errors import InputError
from stream_miner.read.files.rows import LINE, MAX_LINE_BYTES, ROWS_A_TABLE, Layout, Reading, Rows
from stream_miner.read.files.sources import NotALogError, Source

MAX_DEPTH = 100

_NAMES = {"id": "id", "time": "time", "lat": "lat", "lon": "lon", "trip": "trip"}
_POINT_FIELDS = ("time", "ele", "speed", "course", "hdop", "sat", "fix")
_TRACK_FIELDS = ("name", "type")
_BLOCK_BYTES = 1 << 20
_LONGEST_TEXT = 1000


def read_gpx(source: Source, reading: Reading) -> Iterator[Rows]:
    tracks = _Tracks(source.label)
    columns = ["id", "trip", "lat", "lon", *_POINT_FIELDS, *_TRACK_FIELDS]
    names = dict(_NAMES)
    if reading.settings.interval_ms:
        columns.remove(names.pop("time"))
    layout = Layout("GPX", names, "UTC", crs="EPSG:4326")
    schema = {LINE: pl.Int64(), **dict.fromkeys(columns, pl.String())}
    fed, found = 0, False
    while True:
        block = source.file.read(_BLOCK_BYTES)
        try:
            tracks.parser.Parse(block, not block)
        except (expat.ExpatError, LookupError, ValueError) as error:  # the last two are for its declared encoding
            raise error if isinstance(error, InputError) else InputError(f"this is not valid XML: {error}") from None
        fed += len(block)
        if fed - tracks.parser.CurrentByteIndex > MAX_LINE_BYTES:
            raise InputError(f"an XML tag is longer than {MAX_LINE_BYTES >> 20} MiB")
        if len(tracks.points) >= ROWS_A_TABLE or (tracks.points and not block):
            table, tracks.points, found = pl.from_dicts(tracks.points, schema), [], True
            yield Rows(source.name, table, layout, lambda line: f"{source.name} line {line}")
        if not block:
            break
    if not found:
        raise NotALogError("it has no track points; GPX waypoints and routes are not movement")


class _Tracks:
    def __init__(self, label: str) -> None:
        self.points: list[dict[str, str | int | None]] = []
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartDoctypeDeclHandler = self._refuse_doctype
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._start, self._end
        self.parser.CharacterDataHandler = self._add_text
        self._label, self._tracks, self._segments = label, 0, 0
        self._path: list[str] = []
        self._text = ""
        self._track: dict[str, str | int | None] = {}
        self._point: dict[str, str | int | None] = {}

    def _refuse_doctype(self, *declaration: object) -> None:
        """Entities can be declared nowhere else, so none is ever expanded or fetched."""
        raise InputError("it has a DOCTYPE, which GPX never needs; remove that")

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        name, self._text = tag.rpartition(":")[2].lower(), ""
        if not self._path and name != "gpx":
            raise NotALogError(f"this is XML with <{tag[:40]}> at its root, not GPX; save it as GPX or CSV")
        self._path.append(name)
        if len(self._path) > MAX_DEPTH:
            raise InputError(f"its elements are nested over {MAX_DEPTH} deep")
        if name == "trk":
            self._tracks, self._segments = self._tracks + 1, 0
            self._track = {"id": self._label if self._tracks == 1 else f"{self._label}/{self._tracks}"}
        elif name == "trkseg":
            self._segments += 1
            self._track["trip"] = str(self._segments)
        elif name == "trkpt":
            position = {axis: attributes.get(axis) for axis in ("lat", "lon")}
            self._point = {**self._track, **position, LINE: self.parser.CurrentLineNumber}

    def _add_text(self, text: str) -> None:
        self._text = (self._text + text)[:_LONGEST_TEXT]

    def _end(self, tag: str) -> None:
        name = self._path.pop()
        parent = self._path[-1] if self._path else ""
        if name == "trkpt":
            self.points.append(self._point)
        elif parent == "trkpt" and name in _POINT_FIELDS:
            self._point[name] = self._text
        elif parent == "trk" and name in _TRACK_FIELDS:
            self._track[name] = self._text
