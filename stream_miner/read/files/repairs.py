"""What a log's values need before they are checked, and the signs that they are being misread."""

import re
from collections.abc import Callable

import numpy as np
import polars as pl

from stream_miner.arrays import Floats
from stream_miner.config.inputs import FILE_NAME
from stream_miner.errors import InputError
from stream_miner.read.files.rows import HEMISPHERES, LINE
from stream_miner.read.names import Names, candidates, find, plain
from stream_miner.read.table import numbers, texts_of

STEP_ORIGIN_MS = 946_684_800_000
"""A log with no clock begins on 1 January 2000."""

_IF_SECONDS = 'if they are seconds, set `input.time_format = "unix"`'
_SOUTH_OR_WEST = re.compile(r"[(\[]\s*(?:°|deg\w*)?\s*(?:[SW]|south|west)\s*[)\]]", re.IGNORECASE)
_CLOCK = r"^\d\d?[:.h]\d\d"
_ROUNDED = r"^\d[.,]\d{1,8}E\+\d\d$"


def sample_of(values: pl.Series) -> pl.Series:
    """Up to a few hundred values from all over a column, with no nulls."""
    values = values.drop_nulls()
    return values.gather_every(len(values) // 200 + 1)


def with_dates(times: pl.Series, dates: pl.Series) -> pl.Series | None:
    """A column of dates joined to one of times of day. None if the times are whole already."""
    sample = texts_of(sample_of(times))
    sample = sample.filter(sample != "")
    compact = r"^([01]\d|2[0-3])([0-5]\d)([0-5]\d)(\.\d+)?$"
    if _mostly(sample.str.contains(_CLOCK) & ~sample.str.contains(r"^\d\d?\.\d\d\.\d{2,4}\s+\d")):
        clocks = texts_of(times)
    elif _mostly(sample.str.contains(r"^\d{1,6}(\.\d+)?$")):
        if not (times.dtype == pl.String and sample.str.contains(compact).all()):
            raise InputError(
                f"{times.name!r} has numbers such as {sample[0]!r} beside the dates; write them as 08:00:15, "
                f"or {_IF_SECONDS}"
            )
        clocks = texts_of(times).str.replace(compact, "$1:$2:$3$4")
    else:
        return None
    days = texts_of(dates).str.replace(r"[ T]00:00(:00(\.0+)?)?$", "")
    return (days + " " + clocks).alias(times.name)


def _mostly(flags: pl.Series) -> bool:
    return 2 * flags.sum() > len(flags)


def signed(table: pl.DataFrame, name: str, role: str) -> Floats:
    """A coordinate, made negative where its name or another column gives its hemisphere as south or west."""
    values = numbers(table[name])
    if _SOUTH_OR_WEST.search(name):
        values = -np.abs(values)
    for column in filter(None, (find(table.columns, usual) for usual in HEMISPHERES[role])):
        negative = texts_of(table[column]).str.to_uppercase().is_in(["S", "W"]).to_numpy()
        values = np.where(negative, -np.abs(values), values)
    return values


def without_mmsi_zero(ids: pl.Series) -> pl.Series:
    """Transponders that were never set up all send 0."""
    return ids.set(ids.cast(pl.Float64, strict=False).eq_missing(0), None) if plain(ids.name) == "mmsi" else ids


def better_id(table: pl.DataFrame, names: Names) -> str | None:
    """For an id that differs in every row: the trip, if the id only numbers the rows of trips."""
    others = [name for name in candidates(table.columns, "id") if name != names.id]
    ids = table[names.id]
    if ids.dtype.is_nested() or ids.head(100_000).n_unique() < min(len(ids), 100_000) or ids.n_unique() < len(ids):
        return None
    counts = ids.cast(pl.String, strict=False).cast(pl.Int64, strict=False)
    numbers_rows = not counts.null_count() and counts.is_sorted()
    for other in others:
        given = texts_of(table[other])
        given = given.filter(given != "")
        if given.n_unique() < len(given):
            if other == names.trip and numbers_rows:
                return other
            raise InputError(f'{names.id!r} differs in every row; set `input.id = "{other}"` if that is the object')
    # Unlike a snapshot of a numbered fleet, whose times are all alike or in no order.
    if numbers_rows and len(ids) >= 50 and names.time in table.columns and _mostly(_rises(table[names.time])):
        raise InputError(
            f'{names.id!r} seems to number the rows; set `input.id` to the object\'s column, or to "{FILE_NAME}"'
        )
    return None


def _rises(times: pl.Series) -> pl.Series:
    """For each run of five rows."""
    texts = texts_of(times.head(1000))
    return (texts > texts.shift()).cast(pl.Int8).rolling_sum(4) == 4


def refuse_rounded(values: pl.Series) -> None:
    if values.dtype == pl.String and _mostly((sample := sample_of(values)).str.contains(_ROUNDED)):
        example = sample.filter(sample.str.contains(_ROUNDED))[0]
        raise InputError(
            f"{values.name!r} has {example!r}: a spreadsheet has rounded it; export it again with that column as text"
        )


def refuse_days(times: pl.Series) -> None:
    """Numbers that would pass for Unix times in 1970, but look like dates."""
    sample = sample_of(times)
    if not (sample.dtype == pl.String or sample.dtype.is_numeric()):
        return
    values = numbers(sample)
    values = values[np.isfinite(values)]
    if 2 * len(values) <= len(sample):
        return
    if ((values > 32_874) & (values < 73_051)).all() and (values % 1).any():  # 1990 to 2099
        raise InputError(
            f"{times.name!r} has numbers such as {values[0]:.5f}; if they are a spreadsheet's days, set "
            f'`input.time_format = "spreadsheet"`, and {_IF_SECONDS}'
        )
    if ((values > 1990_00_00) & (values < 2100_00_00) & (values // 100 % 100 <= 12) & (values % 100 <= 31)).all():
        raise InputError(f"{times.name!r} has dates such as {values[0]:.0f} with no time of day; {_IF_SECONDS}")
    digits = texts_of(sample)
    if (
        digits.str.contains(r"^[0-3]\d{11}$").all()
        and not digits.str.to_datetime("%y%m%d%H%M%S", strict=False).has_nulls()
    ):
        raise InputError(
            f'{times.name!r} has numbers such as {digits[0]}; set `input.time_format` to "%y%m%d%H%M%S" or the like, '
            'or to "unix"'
        )


def refuse_other_header(table: pl.DataFrame, names: Names, place: Callable[[int], str]) -> None:
    """Files that were joined end to end repeat their header. That is harmless only if the columns stay the same."""
    for role, written in (("lat", table[names.lat]), ("lon", table[names.lon])):
        for row in written.str.contains(r"^\W*\pL").arg_true()[:1000] if written.dtype == pl.String else ():
            if any(candidates([written[row]], other) for other in {"id", "time", "lat", "lon"} - {role}):
                where = place(table[LINE][row])
                raise InputError(f"{where} is a header with its columns in another order; keep the files apart")


class PositionSigns:
    """Counts, over a whole log, the positions which show that its columns are not what they are taken for."""

    def __init__(self) -> None:
        self._given = self._swapped = self._proper = self._metres = 0

    def check(self, lat: Floats, lon: Floats, names: Names) -> None:
        step = len(lat) // 10_000 + 1  # only shares matter
        lat, lon = np.abs(lat[::step]), np.abs(lon[::step])
        self._given += step * int(np.count_nonzero((lat > 0) | (lon > 0)))
        self._proper += step * int(np.count_nonzero((lon > 90) & (lon <= 180) & (lat <= 90)))
        self._swapped += step * int(np.count_nonzero((lat > 90) & (lat <= 180) & (lon <= 90)))
        self._metres += step * int(np.count_nonzero((lat > 360) | (lon > 360)))
        # A fleet that straddles 90° east or west shows a swap in only some of its rows.
        many = self._swapped >= 20 and 10 * self._swapped > self._given and not self._proper
        if many or 2 * self._swapped > self._given:
            raise InputError(
                f'latitude and longitude look swapped; set `input.lat = "{names.lon}"` and `input.lon = "{names.lat}"`'
            )
        if 2 * self._metres > self._given:
            raise InputError(
                f"{names.lat!r} and {names.lon!r} look like metres, not degrees; "
                'set `input.crs` to their CRS, such as "EPSG:3763"'
            )


def refuse_degrees(y: Floats, x: Floats, crs_name: str) -> None:
    given = np.isfinite(x + y) & (x != 0)
    if given.any() and (np.maximum(np.abs(x), np.abs(y))[given] <= 180).all():
        raise InputError(f"the positions look like degrees, which {crs_name} does not use; correct `input.crs`")
