"""Delimited text to columns.

Polars reads the wanted columns straight from the bytes. Only text with an empty row or an odd quote in
it is read again in full, and only text with a stray quote is read line by line.

The header is the first line whose names will do, with whichever separator. That is why no sniffer is used: both
`csv.Sniffer` and DuckDB's are misled by a title above the header, and DuckDB drops every row after a stray quote.
"""

import csv
from collections.abc import Callable, Iterator, Sequence
from typing import IO, NamedTuple

import polars as pl

from stream_miner.config.inputs import MAX_COLUMNS
from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.read.files.rows import LINE, MAX_LINE_BYTES
from stream_miner.read.files.sources import decoded
from stream_miner.read.table import REASON

SEPARATORS = {"\t": "tabs", ";": "semicolons", "|": "bars", ",": "commas", " ": "spaces"}
BLOCK_BYTES = 16 << 20
HEAD_LINES = 50

_SURPLUS = "stream-miner surplus"
_MAX_CELLS = 20_000_000
_LINES_A_VALUE = 100


class Dialect(NamedTuple):
    separator: str
    columns: tuple[str, ...]


class Header[Verdict](NamedTuple):
    dialect: Dialect
    line: int
    verdict: Verdict


def read_csv(file: IO[bytes], check_header: Callable[[list[str]], object]) -> pl.DataFrame:
    """A whole file, with every value as text, and the `LINE` of each row. Empty rows are left out."""
    text = decoded(file, "utf-8-sig").read()
    dialect, line, _ = find_header(head_lines(text), check_header)
    body = "".join(text.split("\n", line)[line:])
    return pl.concat(parse_rows(body, dialect, line + 1, dialect.columns))


def text_blocks(text: IO[str]) -> Iterator[str]:
    """Whole lines, about `BLOCK_BYTES` at a time. Where it can, a block ends outside quotes."""
    while block := text.read(BLOCK_BYTES):
        ending = [_rest_of_line(text)] if len(block) == BLOCK_BYTES else []
        if ending and '"' in block:
            quotes, size = block.count('"') + ending[0].count('"'), 0
            while quotes % 2 and len(ending) <= _LINES_A_VALUE and size < MAX_LINE_BYTES:
                ending.append(_rest_of_line(text))
                quotes, size = quotes + ending[-1].count('"'), size + len(ending[-1])
        yield "".join([block, *ending])


def _rest_of_line(text: IO[str]) -> str:
    line = text.readline(MAX_LINE_BYTES)
    if len(line) == MAX_LINE_BYTES:
        raise InputError(f"a line is longer than {MAX_LINE_BYTES >> 20} MiB; if this is not CSV, set `input.format`")
    return line


def head_lines(text: str) -> list[str]:
    if "\0" in text[:100]:
        raise InputError('this is not UTF-8 text; save it as UTF-8, or set `input.encoding`, such as "utf-16"')
    return [line[:100_000] for line in text[:1_000_000].split("\n", HEAD_LINES)[:HEAD_LINES]]


def split(line: str, separator: str) -> list[str]:
    return [value.strip() for value in next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])]


def find_header[Verdict](lines: list[str], check_header: Callable[[list[str]], Verdict]) -> Header[Verdict]:
    """The first line for which `check_header` raises no error, with whichever separator."""
    problems = []
    for number, line in enumerate(lines, 1):
        present = sorted((mark for mark in SEPARATORS if mark in line and mark != " "), key=line.count, reverse=True)
        for separator in present or [" ", ","]:
            columns = [name or f"column {place + 1}" for place, name in enumerate(split(line, separator))]
            if len(columns) > MAX_COLUMNS:
                raise InputError(f"line {number} has {len(columns):,} columns, and the limit is {MAX_COLUMNS:,}")
            try:
                verdict = check_header(columns)
            except InputError as error:
                # A header has more words among its values than either a title or a row has.
                words = sum(name[0].isalpha() and not name.startswith("column ") for name in columns)
                problems.append((separator != " ", words, -number, f"line {number}: {error}"))
                continue
            return Header(Dialect(separator, distinct(columns)), number, verdict)
    raise InputError(max(problems)[-1] if any(map(str.strip, lines)) else "the file is empty")


def distinct(columns: Sequence[str]) -> tuple[str, ...]:
    """
    >>> distinct(["a", "b", "a"])
    ('a', 'b', 'a 3')
    """
    names: dict[str, None] = {}
    for place, name in enumerate(columns, 1):
        while name in names:
            name = f"{name} {place}"
        names[name] = None
    return tuple(names)


def parse_rows(
    body: str, dialect: Dialect, first_line: int, wanted: Sequence[str], numeric: Sequence[str] = ()
) -> Iterator[pl.DataFrame]:
    """The `wanted` columns, `LINE` and `REASON`. Values are text, but those of a `numeric` column may be floats."""
    body = body if body.endswith("\n") else body + "\n"
    lines, columns = body.count("\n"), [*dialect.columns, _SURPLUS]
    if lines * len(columns) > _MAX_CELLS:  # short lines under a wide header would fill the memory with nulls
        middle = body.rfind("\n", 0, len(body) // 2) + 1 or body.index("\n") + 1
        yield from parse_rows(body[:middle], dialect, first_line, wanted, numeric)
        yield from parse_rows(body[middle:], dialect, first_line + body.count("\n", 0, middle), wanted, numeric)
        return
    # Polars treats the start of its input specially, so the body is put under a header of plain names.
    data = (dialect.separator.join(f"c{place}" for place in range(len(columns))) + "\n" + body).encode()
    table = _read(data, dialect, [*wanted, _SURPLUS], numeric)
    if table is None and numeric:
        table = _read(data, dialect, [*wanted, _SURPLUS], ())
    if table is not None and len(table) == lines and not _has_blank_row(table):
        table = table.with_row_index(LINE, first_line)
    else:
        table = _read_forgivingly(data, body, dialect, first_line)
    if '"' in body and any(f'{mark} "' in body for mark in (dialect.separator, "\n")):
        # To polars, a quote that follows a space is part of the value.
        table = table.with_columns(pl.col(pl.String).str.replace(r'^ +"(.*)" *$', "$1"))
    yield table.select(LINE, *map(_exactly, wanted), (~_is_blank(_SURPLUS) * int(Reason.malformed)).alias(REASON))


def _exactly(name: str) -> pl.Expr:
    """`pl.col` would take a name such as "*" for a pattern."""
    return pl.selectors.matches(f"^{pl.escape_regex(name)}$").as_expr()


def _is_blank(name: str) -> pl.Expr:
    return _exactly(name).str.strip_chars().fill_null("") == ""


def _has_blank_row(table: pl.DataFrame) -> bool:
    rows = table
    for column in sorted(table.get_columns(), key=lambda column: column.dtype == pl.String):
        values = rows[column.name]
        blank = values.str.strip_chars().fill_null("") == "" if values.dtype == pl.String else values.is_null()
        if not blank.any():
            return False
        rows = rows.filter(blank)
    return True


def _read(data: bytes, dialect: Dialect, wanted: Sequence[str], numeric: Sequence[str]) -> pl.DataFrame | None:
    """None if quotes do not pair up, or a `numeric` column has something else."""
    columns = [*dialect.columns, _SURPLUS]
    places = sorted(map(columns.index, wanted))
    try:
        table = pl.read_csv(
            data,
            separator=dialect.separator,
            schema={f"c{place}": pl.Float64 if name in numeric else pl.String for place, name in enumerate(columns)},
            columns=places,
            truncate_ragged_lines=True,
        )
    except pl.exceptions.ComputeError:
        return None
    table.columns = [columns[place] for place in places]
    return table


def _read_forgivingly(data: bytes, body: str, dialect: Dialect, first_line: int) -> pl.DataFrame:
    columns = [*dialect.columns, _SURPLUS]
    table = _read(data, dialect, columns, ())
    lines = body.count("\n")
    values = pl.col(pl.String)
    line = first_line + pl.int_range(pl.len())
    if table is not None and len(table) != lines:  # some values have several lines
        breaks = pl.sum_horizontal(values.str.count_matches("\n", literal=True).fill_null(0))
        separators = values.str.count_matches(dialect.separator, literal=True)
        swallowed = pl.any_horizontal(values.str.contains("\n") & (separators >= len(columns) - 2)).any()
        rows_swallowed, extra_lines = table.select(swallowed.alias("a"), breaks.sum().alias("b")).row(0)
        if rows_swallowed or len(table) + extra_lines != lines:
            table = None
        else:
            line += breaks.cum_sum() - breaks
    if table is None:  # a stray quote: only a reading line by line keeps the other rows
        rows = list(_rows(body, dialect.separator, len(columns)))
        table = pl.DataFrame(rows, dict.fromkeys(columns, pl.String), orient="row")
    table = table.with_columns(line.alias(LINE)).filter(pl.any_horizontal(values.is_not_null()))
    return table.filter(pl.any_horizontal(values.str.strip_chars().fill_null("") != ""))


def _rows(body: str, separator: str, width: int) -> Iterator[list[str | None]]:
    for line in body.split("\n"):
        values: list[str | None]
        try:
            values = list(split(line, separator) if '"' in line else line.split(separator, width))
        except csv.Error:
            values = ["unreadable"] * width
        yield (values + [None] * width)[:width]
