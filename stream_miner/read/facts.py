"""A cube's fact table, as CSV or Parquet."""

from pathlib import Path
from typing import Any

import polars as pl

from stream_miner.config.cubes import CubeSettings
from stream_miner.config.layers import as_text
from stream_miner.errors import InputError
from stream_miner.read.files.csv import read_csv
from stream_miner.read.names import find
from stream_miner.read.table import REASON


def read_facts(path: Path, cube: CubeSettings) -> dict[str, list[Any]]:
    levels = [column for dimension in cube.dimensions.values() for column in dimension.values()]

    def check_header(columns: list[str]) -> None:
        for name in [*levels, *cube.measures.values()]:
            if not find(columns, name):
                raise InputError(f"there is no column {name!r}; the columns are {', '.join(columns)[:500]}")

    try:
        with path.open("rb") as file:
            table = pl.read_parquet(file) if path.suffix.lower() == ".parquet" else read_csv(file, check_header)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"cannot be read: {error}") from None
    check_header(table.columns)
    if REASON in table.columns and table[REASON].max():
        raise InputError(f"row {table[REASON].arg_max()} after the first has too many values")
    facts: dict[str, list[Any]] = {name: list(map(as_text, table[str(find(table.columns, name))])) for name in levels}
    for name in cube.measures.values():
        texts = table[str(find(table.columns, name))].cast(pl.String).str.strip_chars().replace("", None)
        values = texts.cast(pl.Float64, strict=False)
        for bad in texts.filter(values.is_null() & texts.is_not_null())[:1]:
            raise InputError(f"{name!r} has {bad!r}; write numbers with a decimal point and no thousands separator")
        facts[name] = values.fill_nan(None).fill_null(0).to_list()
    return facts
