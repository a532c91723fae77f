"""Logs of delimited text. A large file is read in blocks, and small files of one form are parsed together."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_miner.config.inputs import FILE_NAME, MAX_COLUMNS
from stream_miner.errors import InputError
from stream_miner.read.files import csv, geolife, tdrive
from stream_miner.read.files.csv import SEPARATORS, Dialect, distinct, find_header, head_lines, parse_rows, split
from stream_miner.read.files.layouts import layout_of
from stream_miner.read.files.rows import LINE, Layout, Reading, Rows
from stream_miner.read.files.sources import NotALogError, Source, blaming
from stream_miner.read.names import candidates, plain
from stream_miner.read.times import spelling_of

_NUMBER = re.compile(r"[-+]?\d+(?:[.,]\d+)?")
_PART_OF_A_TIME = re.compile(r"\d{9,}(?:[.,]\d+)?|\d\d?:\d\d.*")


class _Form(NamedTuple):
    dialect: Dialect
    layout: Layout
    skipped_lines: int


class _Piece(NamedTuple):
    """Whole lines of one file, and the values that they all share."""

    name: str
    first_line: int
    body: str
    shared: dict[str, str]


class DelimitedReader:
    """Call `flush` after the last file."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._form: _Form | None = None
        self._first_line = ""
        self._pieces: list[_Piece] = []
        self._size = 0

    def read(self, source: Source) -> Iterator[Rows]:
        blocks = csv.text_blocks(source.text(self._reading.settings.encoding))
        first = next(blocks, "")
        if not first or first.isspace():
            raise NotALogError("the file is empty")
        form, whole = self._form_of(first), len(first) < csv.BLOCK_BYTES
        if not whole or self._size + len(first) > csv.BLOCK_BYTES or form != self._form:
            yield from self.flush()
        self._form, self._first_line = form, first[: first.find("\n") + 1]
        shared = geolife.owner_and_trip(source) if form.layout is geolife.LAYOUT else {}
        if self._reading.uses_file_name:
            shared[FILE_NAME] = source.label
        line = form.skipped_lines + 1
        for body in chain(first.split("\n", form.skipped_lines)[form.skipped_lines :], blocks):
            self._pieces.append(_Piece(source.name, line, body if body.endswith("\n") else body + "\n", shared))
            self._size += len(body)
            if not whole:
                yield from self.flush()
                line += body.count("\n")

    def flush(self) -> Iterator[Rows]:
        pieces, self._pieces, self._size = self._pieces, [], 0
        if not (pieces and self._form):
            return
        dialect, layout, _ = self._form
        starts, longest = [0], None
        if len(pieces) > 1:
            starts = list(accumulate((piece.body.count("\n") for piece in pieces), initial=0))
            longest = max(map(range, starts[:-1], starts[1:], strict=True), key=len)

        def place(line: int) -> str:
            number = bisect_right(starts, line) - 1
            return f"{pieces[number].name} line {pieces[number].first_line + line - starts[number]}"

        log = pieces[0].name + (f" and {len(pieces) - 1:,} more" if len(pieces) > 1 else "")
        with blaming(log):
            columns = [*dialect.columns, *pieces[0].shared]
            wanted = [name for name in self._reading.needed(columns, layout) if name in dialect.columns]
            numeric: list[str] = []
            if not layout.expand:
                names = self._reading.names(columns, layout)
                numeric = [names.lat, names.lon]
            for table in parse_rows("".join(piece.body for piece in pieces), dialect, 0, wanted, numeric):
                for name in pieces[0].shared:
                    owners = np.searchsorted(starts, table[LINE].to_numpy(), "right") - 1
                    table = table.with_columns(pl.Series(name, [piece.shared[name] for piece in pieces]).gather(owners))
                yield Rows(log, table, layout, place, longest)

    def _form_of(self, text: str) -> _Form:
        settings, last = self._reading.settings, self._form
        if settings.format == "geolife" or geolife.is_geolife(text):
            return _Form(geolife.DIALECT, geolife.LAYOUT, geolife.PREAMBLE_LINES)
        if settings.columns:
            return self._given_form(head_lines(text), settings.columns)
        follows_tdrive = last and last.layout is tdrive.LAYOUT and tdrive.has_tdrive_shape(text)
        if settings.format == "tdrive" or follows_tdrive or tdrive.is_tdrive(text):
            return _Form(tdrive.DIALECT, tdrive.LAYOUT, 0)
        if last and last.skipped_lines == 1 and self._first_line and text.startswith(self._first_line):
            return last
        lines = head_lines(text)
        try:
            dialect, line, _ = find_header(lines, self._check_header)
        except InputError as error:
            raise _better_error(lines, error) from None
        return _Form(dialect, self._layout(dialect), line)

    def _given_form(self, lines: list[str], given: tuple[str, ...]) -> _Form:
        """With no header. One that repeats the given names is passed over."""
        columns = distinct([name or f"column {place}" for place, name in enumerate(given, 1)])
        self._check_header(list(columns))
        for number, line in enumerate(lines):
            for separator in SEPARATORS:
                values = split(line, separator) if separator in line else []
                if len(values) >= len(columns) and not any(values[len(columns) :]) and any(values):
                    dialect = Dialect(separator, columns)
                    is_header = list(map(plain, values[: len(given)])) == list(map(plain, given))
                    return _Form(dialect, self._layout(dialect), number + 1 if is_header else 0)
        raise InputError(f"`input.columns` names {len(columns)} columns, but none of the first lines has that many")

    def _check_header(self, columns: list[str]) -> None:
        layout = layout_of(dict.fromkeys(columns, pl.String()), "CSV", self._reading.settings)
        self._reading.needed(columns, layout)

    def _layout(self, dialect: Dialect) -> Layout:
        layout = layout_of(dict.fromkeys(dialect.columns, pl.String()), "CSV", self._reading.settings)
        return replace(layout, format=f"{layout.format} with {SEPARATORS[dialect.separator]}")


def _better_error(lines: list[str], error: InputError) -> InputError:
    """Tells apart a log with no header, a log with a wrong one, and a file that is no log."""
    rows = [max((split(line, mark) for mark in SEPARATORS if mark != " "), key=len) for line in lines]
    values = [value for row in rows for value in row]
    if max(map(len, rows)) > MAX_COLUMNS:
        return error
    timed = any(_PART_OF_A_TIME.fullmatch(value) or spelling_of(value, None) for value in values)
    if candidates(values, "lat") or candidates(values, "lon"):
        return error if timed or candidates(values, "time") else NotALogError(str(error))  # such as a table of places
    numeric = [sum(bool(_NUMBER.fullmatch(value)) for value in row) >= 2 for row in rows]
    if numeric[max(range(len(rows)), key=lambda number: len(rows[number]))]:
        return InputError('there is no header; set `input.columns`, such as ["id", "time", "lat", "lon"]')
    return error if timed and any(numeric) else NotALogError(str(error))
