"""Delimited text with a header."""

import csv
import io
from collections.abc import Callable, Iterator
from typing import IO

import polars as pl

from stream_miner.errors import InputError
from stream_miner.inputs.table import REASON
from stream_miner.tracks.reasons import Reason

LINE = "stream-miner line"
_SEPARATORS = ",;\t|"
_HEAD_LINES = 20


def read_csv(file: IO[bytes], check_header: Callable[[list[str]], object]) -> pl.DataFrame:
    """Every value as text, with the `LINE` of each row. Empty rows are left out."""
    text = io.TextIOWrapper(file, encoding="utf-8-sig", errors="backslashreplace").read()
    separator, columns, header_line, body = _split_header(text, check_header)
    spare = [*columns, "stream-miner surplus"]
    table = _read_whole(body, separator, spare)
    if table is None:  # a stray quote: only a reading line by line keeps the other rows
        table = pl.DataFrame(list(_rows(body, separator, len(spare))), dict.fromkeys(spare, pl.String), orient="row")
    surplus = pl.col(spare[-1]).str.strip_chars().fill_null("") != ""
    return (
        table.with_row_index(LINE, header_line + 1)
        .filter(pl.any_horizontal(pl.col(spare).str.strip_chars().fill_null("") != ""))
        .with_columns(pl.when(surplus).then(int(Reason.malformed)).otherwise(0).alias(REASON))
        .drop(spare[-1])
    )


def _read_whole(body: str, separator: str, columns: list[str]) -> pl.DataFrame | None:
    """None if quotes do not pair up, or if a pair of them has swallowed whole rows."""
    try:
        table = pl.read_csv(
            body.encode(),
            has_header=False,
            separator=separator,
            schema=dict.fromkeys(columns, pl.String),
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
            raise_if_empty=False,
        )
    except pl.exceptions.ComputeError:
        return None
    if len(table) < body.count("\n"):
        values = pl.col(columns).str
        swallowed = values.contains("\n") & (values.count_matches(separator, literal=True) >= len(columns) - 2)
        return None if table.select(pl.any_horizontal(swallowed).any()).item() else table
    return table


def _split_header(text: str, check_header: Callable[[list[str]], object]) -> tuple[str, list[str], int, str]:
    """The header is the first line for which `check_header` raises no error, with whichever separator."""
    if "\0" in text[:100]:
        raise InputError("this is not UTF-8 text; save it as UTF-8")
    start, problems = 0, []
    for number, line in enumerate(text[:1_000_000].split("\n")[:_HEAD_LINES], 1):
        start += len(line) + 1
        separator = max(_SEPARATORS, key=line.count)
        columns = [name.strip() for name in next(csv.reader([line[:100_000]], delimiter=separator), [])]
        columns = [name or f"column {place + 1}" for place, name in enumerate(columns)]
        try:
            check_header(columns)
        except InputError as error:
            problems.append((len(columns), -number, f"line {number}: {error}"))
            continue
        columns = [name if name not in columns[:place] else f"{name} {place + 1}" for place, name in enumerate(columns)]
        return separator, columns, number, text[start:]
    raise InputError(max(problems)[2] if text.strip() else "the file is empty")


def _rows(body: str, separator: str, width: int) -> Iterator[list[str | None]]:
    for line in body.split("\n"):
        try:
            values: list[str | None] = list(next(csv.reader([line], delimiter=separator), []))
        except csv.Error:
            values = ["unreadable"] * width
        yield (values + [None] * width)[:width]
