"""What every reader of a log yields: raw rows, and what their format says about them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from stream_miner.config import Config
from stream_miner.config.inputs import FILE_NAME, InputSettings
from stream_miner.read.names import Names, candidates, column_for, find, plain, resolve

LINE = "stream-miner line"
"""The column by which a row's place in its file is found."""

STEP = "stream-miner step"
"""With `input.interval` and no column that counts the fixes, this stands for the time."""

ROWS_A_TABLE = 100_000
"""For the readers that make a Python object of each row."""

MAX_LINE_BYTES = 16 << 20

HEMISPHERES = {"lat": ("ns", "latdir", "lathemisphere"), "lon": ("ew", "londir", "lonhemisphere")}
_STEP_NAMES = ("index", "step", "seq", "sequence", "frame")


@dataclass(frozen=True)
class Layout:
    format: str
    """As the summary names it."""
    names: Mapping[str, str] = field(default_factory=dict)
    """The column for each role that `[input]` leaves open."""
    timezone: str | None = None
    """Where the format fixes it, whatever `timezone` says."""
    date_order: str | None = None
    """For dates that do not show it themselves."""
    crs: Any = None
    expand: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Makes a row for each point, with a column for each coordinate."""


class Rows(NamedTuple):
    log: str
    """The file's name. Consecutive tables of one log are read alike."""
    table: pl.DataFrame
    layout: Layout
    place: Callable[[int], str]
    """From a value of `LINE`, such as "a.csv line 7"."""
    longest_file: range | None = None
    """If the table is of several files, the values of `LINE` in the longest."""


class Reading(NamedTuple):
    """The configuration as a reader needs it: which of a file's columns to parse, and the role of each."""

    config: Config

    @property
    def settings(self) -> InputSettings:
        return self.config.input

    @property
    def uses_file_name(self) -> bool:
        return FILE_NAME in (self.settings.id, self.settings.trip)

    def names(self, columns: list[str], layout: Layout) -> Names:
        settings = self.settings
        chosen = {role: name for role, name in layout.names.items() if not getattr(settings, role)}
        if self.uses_file_name and FILE_NAME not in columns:
            columns = [*columns, FILE_NAME]
        if settings.interval_ms and not (settings.time or "time" in chosen or candidates(columns, "time")):
            columns = [*columns, STEP]
            chosen["time"] = next(name for name in columns if name == STEP or plain(name) in _STEP_NAMES)
        return resolve(columns, settings.model_copy(update=chosen) if chosen else settings)

    def needed(self, columns: list[str], layout: Layout) -> list[str]:
        """The columns worth parsing. Raises an error if they will not make points."""
        if layout.expand:
            return columns
        names = self.names(columns, layout)
        others = ("valid", "device_time", *HEMISPHERES["lat"], *HEMISPHERES["lon"], *self.config.attributes)
        needed = {*names, *candidates(columns, "id"), *(find(columns, name) for name in others)}
        needed.add(column_for(columns, "date", self.settings.date))
        return [name for name in columns if name in needed]


def numbered_rows(log: str, table: pl.DataFrame, layout: Layout, first: int = 1) -> Rows:
    return Rows(log, table.with_row_index(LINE), layout, lambda row: f"{log} row {first + row}")
