"""JSON logs: one document, or one on each line. Either may hold a point, an array, a wrapper or features."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import orjson
import polars as pl

from stream_miner.config.inputs import MAX_COLUMNS
from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.read.files.geojson import crs_of, feature_records, is_feature, lines_without_times
from stream_miner.read.files.geometry import GEOMETRY_NAMES
from stream_miner.read.files.records import MAX_DEPTH, Record, paths_in, paths_of, table_of, transposed
from stream_miner.read.files.rows import LINE, MAX_LINE_BYTES, ROWS_A_TABLE, Layout, Reading, Rows
from stream_miner.read.files.sources import NotALogError, Source
from stream_miner.read.messages.fields import FieldPath
from stream_miner.read.names import Names, candidates, find
from stream_miner.read.table import REASON

MAX_DOCUMENT_BYTES = 256 << 20
MAX_DOCUMENT_VALUES = 20_000_000
"""Parsed, a value takes far more memory than its two or three bytes."""

_FIELDS_A_TABLE, _BYTES_A_TABLE = 2_000_000, 32 << 20

_LINE_SUFFIXES = (".ndjson", ".jsonl", ".geojsonl", ".geojsons")
_RECORD_SEPARATOR = "\x1e"
_STRING_OR_NAN = re.compile(r'("(?:[^"\\]++|\\.)*+"?)|NaN|-?Infinity', re.S)

type _Item = tuple[int, Record | Reason]
"""A line's number, or a record's in a document; and the record, or why there is none."""


def read_json(source: Source, reading: Reading) -> Iterator[Rows]:
    text, finder = source.text(reading.settings.encoding), _Finder(source.label, reading)
    lines = iter(lambda: text.readline(MAX_LINE_BYTES + 1), "")
    head = list(islice(lines, 2))
    head += islice(lines, 20 if sum(map(len, head)) < MAX_LINE_BYTES // 100 else 0)
    called_lines = reading.settings.format == "ndjson" or source.suffix in _LINE_SUFFIXES
    if _is_a_document_a_line(head) or (called_lines and "".join(head[:1]).strip() not in ("[", "{")):
        container, unit = "NDJSON", "line"
        items: Iterator[_Item] = finder.in_lines(chain(head, lines))
    else:
        container, unit = "JSON", "point"
        items = enumerate(finder.in_value(_document("".join(head) + text.read(MAX_DOCUMENT_BYTES))), 1)
    chosen = {role: name for role in Names._fields if (name := getattr(reading.settings, role))}
    paths: dict[str, FieldPath] = {}
    while batch := _next_batch(items, finder):
        layout, first = finder.layout(container), not paths
        records = [record if isinstance(record, dict) else {} for _, record in batch]
        paths |= paths_of(records, [*chosen.values(), *reading.config.attributes])
        if not paths:
            raise lines_without_times() if finder.format else NotALogError(f"{unit} {batch[0][0]} is not a JSON point")
        if len(paths) > MAX_COLUMNS:
            raise InputError(f"its points have more than {MAX_COLUMNS:,} different fields")
        try:
            names, needed = reading.names(list(paths), layout), reading.needed(list(paths), layout)
        except InputError as error:
            if finder.format and GEOMETRY_NAMES["lat"] not in paths:
                raise lines_without_times() from None
            is_log = not first or finder.format or finder.has_position(paths)
            raise (InputError if is_log else NotALogError)(str(error).replace("column", "field")) from None
        guessed = {name: role for role, name in names._asdict().items() if role not in (*chosen, *layout.names)}
        reasons = [record if isinstance(record, Reason) else 0 for _, record in batch]
        table = table_of(records, paths, needed, guessed).with_columns(
            pl.Series(LINE, [number for number, _ in batch]), pl.Series(REASON, reasons, pl.Int64)
        )
        yield Rows(source.name, table, layout, lambda number: f"{source.name} {unit} {number}")


def _next_batch(items: Iterator[_Item], finder: _Finder) -> list[_Item]:
    """Shorter where records are wide or long, so that it takes a bounded memory."""
    batch, fields, limit_bytes = [], 0, finder.read_bytes + _BYTES_A_TABLE
    for item in islice(items, ROWS_A_TABLE):
        batch.append(item)
        fields += len(item[1]) if isinstance(item[1], dict) else 0
        if fields > _FIELDS_A_TABLE or finder.read_bytes > limit_bytes:
            break
    return batch


def _is_a_document_a_line(head: list[str]) -> bool:
    """A document's first line is never whole, and few of its others are, for they end in commas."""
    whole = [type(_parsed(line)) in (dict, list) for line in head if not line.isspace()]
    return len(whole) > 1 and (whole[0] or 2 * sum(whole) > len(whole) or whole == [False, True])


def _loads(text: str) -> Any:
    """Python's own `json` writes a missing number as NaN, which JSON does not have."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if not text.startswith(("NaN", "Infinity"), error.pos):
            raise
    return orjson.loads(_STRING_OR_NAN.sub(lambda found: found[1] or "null", text))


def _parsed(line: str) -> Any:
    try:
        return _loads(line.lstrip(_RECORD_SEPARATOR))
    except orjson.JSONDecodeError:
        return None


def _document(text: str) -> Any:
    if len(text) > MAX_DOCUMENT_BYTES or sum(map(text.count, ",[{")) > MAX_DOCUMENT_VALUES:
        limits = f"{MAX_DOCUMENT_BYTES >> 20} MiB and {MAX_DOCUMENT_VALUES:,} values"
        raise InputError(f"a JSON document may have {limits}; save it as NDJSON, with a point on each line")
    if text.startswith("{\n") and "\n}\n{\n" in text:  # indented objects one after another, as jq prints them
        text = "[" + text.replace("\n}\n{\n", "\n},\n{\n") + "]"
    try:
        return _loads(text)
    except orjson.JSONDecodeError as error:
        raise InputError(f"line {error.lineno} is not valid JSON: {error.msg}") from None


class _Finder:
    """Finds the records in JSON values, and notes the format and CRS that it meets on the way."""

    def __init__(self, label: str, reading: Reading) -> None:
        self._label, self._settings = label, reading.settings
        self.format: str | None = None
        self._crs: str | None = None
        self.read_bytes = 0
        self._features = 0
        self._points: dict[tuple[str, ...], bool] = {}

    def layout(self, container: str) -> Layout:
        return Layout(self.format, GEOMETRY_NAMES, crs=self._crs) if self.format else Layout(container)

    def has_position(self, fields: Iterable[str]) -> bool:
        if lat := self._settings.lat:
            fields = list(fields)
            return bool(find(fields, lat) or find(fields, lat.rpartition(".")[0]))
        return bool(candidates([name.rpartition(".")[2] for name in fields], "lat"))

    def in_lines(self, lines: Iterator[str]) -> Iterator[_Item]:
        for number, line in enumerate(lines, 1):
            if len(line) > MAX_LINE_BYTES:
                while not line.endswith("\n") and (line := next(lines, "")):
                    pass
                yield number, Reason.too_large
            elif not line.isspace():
                self.read_bytes += len(line)
                for record in self.in_value(_parsed(line)):
                    yield number, record

    def in_value(self, value: Any, depth: int = 0, inherited: Record | None = None) -> Iterator[Record | Reason]:
        if type(value) is list and depth < MAX_DEPTH:
            for item in value:
                yield from self.in_value(item, depth + 1, inherited)
        elif type(value) is not dict:
            yield Reason.malformed
        elif len(value) > MAX_COLUMNS:
            yield Reason.too_large
        elif value.get("type") == "FeatureCollection" and value.get("features") == []:
            return
        elif is_feature(value):
            yield from self._in_feature(value)
        elif (records := self._by_column(value) if depth == 0 else None) is not None:
            yield from records
        elif self._is_point(value) or not (inner := self._wrapped(value, depth)):
            yield {**inherited, **value} if inherited else value
        else:
            self._note_crs(value)
            # A wrapper's fields count only if `[input]` names them: its `id` may well be a request's.
            named = filter(None, (find(value, name) for name in (self._settings.id, self._settings.trip) if name))
            inherited = {**(inherited or {}), **{name: value[name] for name in named}}
            for array in inner:
                yield from self.in_value(array, depth + 1, inherited)

    def _by_column(self, value: Record) -> Iterator[Record] | None:
        """A table that is stored a column at a time, as pandas writes one by default."""
        if not self._is_point(value) or not {list, dict}.intersection(map(type, value.values())):
            return None
        lat = find(value, self._settings.lat) if self._settings.lat else next(iter(candidates(value, "lat")), None)
        return transposed(value, lat) if lat else None

    def _is_point(self, value: Record) -> bool:
        fields = tuple(value)
        if fields not in self._points:
            if len(self._points) > MAX_COLUMNS:
                self._points.clear()
            self._points[fields] = self.has_position(fields)
        return self._points[fields]

    def _wrapped(self, value: Record, depth: int) -> list[list[Any]]:
        """The arrays under an object that hold points or features. Others, such as a list of links, are left."""
        found = []
        for inner in value.values() if depth < MAX_DEPTH else ():
            if type(inner) is dict:
                found += self._wrapped(inner, depth + 1)
            elif type(inner) is list and any(self._holds_points(item, depth + 1) for item in inner[:10]):
                found.append(inner)
        return found

    def _holds_points(self, value: Any, depth: int) -> bool:
        if type(value) is not dict:
            return False
        return (
            is_feature(value) or self.has_position(map(".".join, paths_in(value))) or bool(self._wrapped(value, depth))
        )

    def _in_feature(self, feature: Record) -> Iterator[Record | Reason]:
        self._features += 1
        self.format = "MF-JSON" if "temporalGeometry" in feature else self.format or "GeoJSON"
        self._note_crs(feature)
        label = self._label if self._features == 1 else f"{self._label}/{self._features}"
        for record in feature_records(feature, label, self._settings):
            yield record or Reason.malformed

    def _note_crs(self, value: Record) -> None:
        if crs := crs_of(value):
            if self._crs not in (None, crs):
                raise InputError(f"it has two CRSs, {self._crs!r} and {crs!r}; save it with one")
            self._crs = crs
