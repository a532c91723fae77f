"""Quantities and tables as a configuration spells them."""

import math
import os
from collections.abc import Mapping
from pathlib import Path

import tomlkit
from tomlkit.items import AbstractTable, Item, Table

from stream_miner.config.units import MS_IN_UNIT
from stream_miner.model.patterns import Json

_DURATIONS_MS = dict(reversed(MS_IN_UNIT.items()))


def duration(time_ms: int) -> str:
    """
    >>> duration(7_200_000), duration(90_000), duration(0)
    ('2h', '90s', '0s')
    """
    unit = next(unit for unit, size_ms in _DURATIONS_MS.items() if time_ms % size_ms == 0) if time_ms else "s"
    return f"{time_ms // _DURATIONS_MS[unit]}{unit}"


def rough_duration(time_ms: float) -> str:
    """
    >>> rough_duration(100), rough_duration(15_000), rough_duration(243_000)
    ('100ms', '15s', '4.0min')
    """
    unit = next(
        (unit for unit, size_ms in _DURATIONS_MS.items() if time_ms >= (1 if unit == "s" else 2) * size_ms), "ms"
    )
    count = time_ms / _DURATIONS_MS[unit]
    return f"{count:.{int(count < 10 and count % 1 > 0)}f}{unit}"


def distance(length_m: float) -> str:
    """
    >>> distance(300.0), distance(1500), distance(2.5)
    ('300m', '1.5km', '2.5m')
    """
    return f"{round(length_m / 1000, 3):g}km" if length_m >= 1000 else f"{round(length_m, 1):g}m"


def speed(speed_mps: float) -> str:
    """
    >>> speed(10)
    '36km/h'
    """
    return f"{3.6 * speed_mps:.0f}km/h"


def counted(count: int, noun: str) -> str:
    """
    >>> counted(1, "trip"), counted(1200, "trip")
    ('1 trip', '1,200 trips')
    """
    return f"{count:,} {noun}{'s' * (count != 1)}"


def rounded_up(value: float) -> float:
    """To 1, 1.5, 2, 3 or 5 times a power of ten.

    >>> rounded_up(50), rounded_up(120), rounded_up(731)
    (50.0, 150.0, 1000.0)
    """
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * step for step in (1, 1.5, 2, 3, 5, 10) if power * step >= value)


def relative_path(path: Path, folder: Path) -> str:
    """How a configuration in `folder` names a file: from there if they are neighbours, else in full."""
    relative = Path(os.path.relpath(path.resolve(), folder.resolve()))
    return (path.resolve() if relative.parts[:2] == ("..", "..") else relative).as_posix()


def as_toml(tables: Json, notes: Mapping[str, str] | None = None) -> str:
    """`notes` are comments, by the dotted name of a table or key.

    >>> print(as_toml({"name": 'a"b', "miners": {"r.1": {"min_support": 5}}}, {"miners.r.1.min_support": "trips"}))
    name = "a\\"b"
    <BLANKLINE>
    [miners."r.1"]
    min_support = 5  # trips
    <BLANKLINE>
    """
    document = tomlkit.item(tables)
    _add_notes(document, "", notes or {})
    # tomlkit leaves some characters bare that a terminal would act on, such as one that reverses the text.
    return "".join(c if c.isprintable() or c == "\n" else f"\\U{ord(c):08x}" for c in document.as_string())


def _add_notes(table: AbstractTable, prefix: str, notes: Mapping[str, str]) -> None:
    for key in table:
        item = table.item(key)
        if isinstance(item, Item) and (note := notes.get(prefix + key)):
            item.comment(note).trivia.comment_ws = "  "
        if isinstance(item, Table):
            _add_notes(item, f"{prefix}{key}.", notes)
