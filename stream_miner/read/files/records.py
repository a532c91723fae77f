"""JSON objects to columns. A nested field is a column named by its dotted path."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from stream_miner.read.messages.fields import FieldPath, Fields, json_text
from stream_miner.read.names import candidates, find

type Record = dict[str, Any]

MAX_DEPTH = 8
"""How far down points, and their fields, are looked for."""


def paths_in(record: Record, parent: FieldPath = ()) -> Iterator[FieldPath]:
    for name, value in record.items():
        if type(value) is not dict:
            yield (*parent, name)
        elif len(parent) < MAX_DEPTH:
            yield from paths_in(value, (*parent, name))


def transposed(table: Record, lat: str) -> Iterator[Record] | None:
    """The rows, if the latitude is a column. A plain value is the same in every row.

    >>> list(transposed({"id": "a", "lat": [1, 2], "tags": []}, "lat"))
    [{'id': 'a', 'lat': 1}, {'id': 'a', 'lat': 2}]
    """
    model = table[lat]
    if type(model) not in (list, dict) or (type(model) is dict and not all(map(str.isdecimal, model))):
        return None
    shared = {name: value for name, value in table.items() if type(value) not in (list, dict)}
    columns = {
        name: values if type(values) is list else list(map(values.get, model))
        for name, values in table.items()
        if type(values) is type(model) and len(values) == len(model)
    }
    return (shared | dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def paths_of(records: list[Record], named: Iterable[str]) -> dict[str, FieldPath]:
    """By name. One record of each shape is looked into; a path that the settings name need only begin right."""
    shapes = dict(zip(map(tuple, records), records, strict=True))
    paths = {".".join(path): path for record in shapes.values() for path in paths_in(record)}
    fields = {name for shape in shapes for name in shape}
    for dotted in named:
        head, *steps = dotted.split(".")
        if steps and dotted not in paths and (parent := find(fields, head)):
            paths[dotted] = (parent, *steps)
    return paths


def table_of(
    records: list[Record], paths: dict[str, FieldPath], needed: list[str], guessed: dict[str, str]
) -> pl.DataFrame:
    """`guessed` has the role of each field that was found by its usual name. A record may use another such name."""
    fields, columns = Fields(records, list), []
    for name in needed:
        values = fields.at(paths[name])
        for other in candidates(paths, guessed[name]) if name in guessed and None in values else ():
            rows = zip(records, values, fields.at(paths[other]), strict=True)
            values = [own if own is not None or name in record else spare for record, own, spare in rows]
        columns.append(_column(values).alias(name))
    return pl.DataFrame(columns)


def _column(values: list[Any]) -> pl.Series:
    types = set(map(type, values)) - {type(None)}
    if types <= {str}:
        return pl.Series(values, dtype=pl.String)
    if types == {float}:
        return pl.Series(values, dtype=pl.Float64)
    return pl.Series([json_text(value) or None for value in values], dtype=pl.String)
