"""One log's tables to valid points. `check_table` judges each row; this adds what only the whole log can settle."""

from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import polars as pl

from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.model.reasons import Reason
from stream_miner.read.files import repairs
from stream_miner.read.files.date_order import DateOrder, has_day_and_month
from stream_miner.read.files.geometry import Projection
from stream_miner.read.files.rows import LINE, STEP, Reading, Rows
from stream_miner.read.files.scratch import Scratch
from stream_miner.read.names import Names, column_for, plain
from stream_miner.read.table import REASON, check_table, numbers, texts_of
from stream_miner.read.tally import Tally
from stream_miner.read.times import LONGEST_TIME, SET_THE_ORDER, near_repeated_hour, spelling_of

_WGS_84 = ("EPSG:4326", "urn:ogc:def:crs:OGC:1.3:CRS84")
_NO_TABLE = pl.DataFrame()


class LogChecker:
    """`take` each table in the file's order, then `finish`."""

    def __init__(self, first: Rows, reading: Reading, tally: Tally, scratch: Scratch) -> None:
        self.log, self._layout = first.log, first.layout
        self._reading, self._tally, self._scratch = reading, tally, scratch
        crs = reading.settings.crs or first.layout.crs
        self._projection = Projection(crs) if crs and crs not in _WGS_84 else None
        self._signs = repairs.PositionSigns()
        self.order = DateOrder()
        self.names: Names | None = None
        self._id: str | None = None
        self._date: str | None = None
        self._steps: Counter[str] = Counter()
        self._undated: list[tuple[Rows, Names, Callable[[], pl.DataFrame]]] = []
        """The tables that wait to learn which number is the month."""
        self._repeated: list[tuple[Rows, Names]] = []
        """The rows near a clock change. Their order says which hour is meant, so they are read together."""
        self._missing: set[str] | None = None
        self._described = False

    @property
    def in_doubt(self) -> bool:
        """Whether nothing in the log so far says which number is the month, and it matters."""
        return bool(self.order.doubtful and not (self.order.proven or self._layout.date_order))

    def take(self, rows: Rows) -> Iterator[Points]:
        table = rows.layout.expand(rows.table) if rows.layout.expand else rows.table
        if not len(table):
            return
        names = self._choose_names(table, rows.longest_file)
        repairs.refuse_other_header(table, names, rows.place)
        table = self._with_times(self._with_degrees(table, names), names)
        table = table.with_columns(repairs.without_mmsi_zero(table[names.id]))
        if not self._reading.settings.time_format and has_day_and_month(repairs.sample_of(table[names.time])):
            self.order.learn(table[names.time])
        if self.in_doubt:
            self._undated.append((rows._replace(table=_NO_TABLE), names, self._scratch.park(table)))
        else:
            yield from self._check_undated(None)
            yield self._check(rows._replace(table=table), names, None)

    def finish(self, date_order: str | None = None) -> Iterator[Points]:
        """`date_order` is what other logs like this one have shown."""
        if self.in_doubt and not date_order:
            example = str(self.order.doubtful)[:LONGEST_TIME]
            raise InputError(f"nothing says which is the day and which the month in {example!r}; {SET_THE_ORDER}")
        yield from self._check_undated(date_order)
        if self._repeated:
            table = pl.concat([rows.table for rows, _ in self._repeated], how="diagonal_relaxed")
            rows, names = self._repeated[-1]
            yield self._check(rows._replace(table=table), names, date_order, last=True)
        for name in sorted(self._missing or ()):
            raise missing_attribute(name)

    def _choose_names(self, table: pl.DataFrame, longest_file: range | None) -> Names:
        settings, columns = self._reading.settings, [name for name in table.columns if name not in (LINE, REASON)]
        names = self._reading.names(columns, self._layout)
        if self.names is None:
            if not (settings.id or "id" in self._layout.names):
                lines = longest_file  # row numbers repeat from file to file
                one_file = table.filter(pl.col(LINE).is_between(lines.start, lines.stop - 1)) if lines else table
                self._id = repairs.better_id(one_file, names)
            repairs.refuse_rounded(table[names.id])
        if self._id:
            names = names._replace(id=self._id, trip=None)
        if len({names.time, names.lat, names.lon, names.id}) < 4:
            raise InputError("one column is read as two of id, time, lat and lon; set each of them in `[input]`")
        self.names = names
        return names

    def _with_degrees(self, table: pl.DataFrame, names: Names) -> pl.DataFrame:
        """Values that are no number are kept beside the table, to be quoted."""
        lat, lon = repairs.signed(table, names.lat, "lat"), repairs.signed(table, names.lon, "lon")
        if self._projection and self._projection.projected:
            repairs.refuse_degrees(lat, lon, self._projection.name)
        else:
            self._signs.check(lat, lon, names)
        if self._projection:
            lat, lon = self._projection.to_degrees(lat, lon)
        written = [table[name].alias(_as_written(name)) for name in (names.lat, names.lon)]
        return table.with_columns(*written, pl.Series(names.lat, lat), pl.Series(names.lon, lon))

    def _with_times(self, table: pl.DataFrame, names: Names) -> pl.DataFrame:
        settings = self._reading.settings
        if settings.interval_ms:
            steps = self._count_steps(table, names) if names.time == STEP else numbers(table[names.time])
            times_ms = repairs.STEP_ORIGIN_MS + pl.Series(names.time, steps) * settings.interval_ms
            return table.with_columns(times_ms.cast(pl.Int64, strict=False).cast(pl.Datetime("ms", "UTC")))
        times, date = table[names.time], column_for(table.columns, "date", settings.date)
        if isinstance(times.dtype, pl.Categorical | pl.Enum):
            times = times.cast(pl.String)
        if settings.time_format in ("unix", "spreadsheet") or date == names.time:
            date = None
        if date and (joined := repairs.with_dates(times, table[date])) is not None:
            times, self._date = joined, date
        if not self._described:
            repairs.refuse_rounded(times)
            if not settings.time_format:
                repairs.refuse_days(times)
        return table.with_columns(times)

    def _count_steps(self, table: pl.DataFrame, names: Names) -> np.ndarray:
        """How many rows of its object came before each row."""
        ids = texts_of(table[names.id]).alias("id")
        within = ids.to_frame().select(pl.int_range(pl.len()).over("id")).to_series()
        counts = dict(ids.value_counts().iter_rows())
        before = ids.replace_strict({name: self._steps[name] for name in counts}, return_dtype=pl.Int64)
        self._steps.update(counts)
        return (before + within).to_numpy()

    def _check_undated(self, date_order: str | None) -> Iterator[Points]:
        undated, self._undated = self._undated, []
        for rows, names, table in undated:
            yield self._check(rows._replace(table=table()), names, date_order)

    def _config(self, names: Names, date_order: str | None) -> Config:
        """The configuration, with what the log itself has settled."""
        config, settings = self._reading.config, self._reading.settings
        shown = self.order.proven or self._layout.date_order or date_order
        time_format = settings.time_format or shown or self.order.harmless
        in_utc = "UTC" if any(mark in plain(names.time) for mark in ("utc", "gmt")) else None
        return config.model_copy(
            update={
                "timezone": self._layout.timezone or in_utc or config.timezone,
                "input": settings.model_copy(update={"time_format": time_format}),
            }
        )

    def _check(self, rows: Rows, names: Names, date_order: str | None, last: bool = False) -> Points:
        table, config = rows.table, self._config(names, date_order)
        points, reasons = check_table(table, names, config)
        if not self._described:
            self._described = True
            self._tally.columns.add(self._describe(table[names.time], names, config))
        if len(points):
            absent = set(config.attributes) - set(points.attributes)
            self._missing = absent if self._missing is None else self._missing & absent
        if (
            config.timezone != "UTC"
            and not last
            and (near := near_repeated_hour(points.time_ms, config.timezone)).any()
        ):
            self._repeated.append((rows._replace(table=table.filter(reasons == 0).filter(near)), names))
            points = points[~near]
        quoted = {Reason.bad_time: [names.time], Reason.bad_position: [*map(_as_written, (names.lat, names.lon))]}

        def where(row: int) -> str:
            values = [_quote(table[name], row) for name in quoted.get(reasons[row], [])]
            return ", ".join([rows.place(table[LINE][row]), *values])

        self._tally.rows += len(points) + int(np.count_nonzero(reasons))
        self._tally.reject(reasons, where)
        return points

    def _describe(self, times: pl.Series, names: Names, config: Config) -> str:
        roles = {**names._asdict(), "date": self._date}
        parts = [", ".join(f"{role} {name!r}" for role, name in roles.items() if name and name != STEP)]
        parts += [self._layout.format, _describe_times(times, config)]
        if self._projection:
            parts.append(f"positions in {self._projection.name}")
        return "; ".join(parts)


def missing_attribute(name: str) -> InputError:
    return InputError(f"no point has the attribute {name!r}, which a miner's settings name")


def _as_written(name: str) -> str:
    return f"stream-miner {name}"


def _quote(values: pl.Series, row: int) -> str:
    """A time that is out of range has no Python value, so its number stands for it."""
    value = (values.to_physical() if values.dtype.is_temporal() else values)[row]
    return "empty" if value is None else repr(value)[:50]


def _describe_times(times: pl.Series, config: Config) -> str:
    time_format, zone = config.input.time_format, f" in {config.timezone}"
    if config.input.interval_ms:
        return f"a fix every {config.input.interval_ms / 1000:g} s"
    if isinstance(times.dtype, pl.Datetime):
        return "timestamps" + ("" if times.dtype.time_zone else zone)
    if time_format == "spreadsheet":
        return "a spreadsheet's days" + zone
    if time_format and "%" in time_format:
        return f"times as {time_format}"
    sample = texts_of(repairs.sample_of(times))
    if spelling := next(filter(None, (spelling_of(text, time_format) for text in sample)), None):
        return f"times as {spelling.pattern}" + (zone if spelling.local else "")
    return "compact times" + zone if sample.str.contains(r"^(199|20\d)\d{9}(\d\d)?$").any() else "Unix times"
