"""Log files to points in time order."""

import bz2
import gzip
import io
import lzma
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl
import zstandard

from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.inputs.csv import LINE, read_csv
from stream_miner.inputs.messages import MessageDecoder
from stream_miner.inputs.names import other_ids, resolve
from stream_miner.inputs.porto import explode_trips, is_porto
from stream_miner.inputs.table import check_table, numbers
from stream_miner.inputs.tally import Tally
from stream_miner.kernels import Ints
from stream_miner.tracks.clock import DAY_MS, STRAY_MS
from stream_miner.tracks.points import Points
from stream_miner.tracks.reasons import Reason
from stream_miner.tracks.window import format_time

_OPENERS: dict[str, Callable[..., Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path, mode: io.BufferedReader(zstandard.open(path, mode)),
}
_FORMATS = {".ndjson": "ndjson", ".jsonl": "ndjson", ".json": "ndjson", ".parquet": "parquet", ".pq": "parquet"}
_UNREADABLE = (EOFError, zlib.error, lzma.LZMAError, zstandard.ZstdError, pl.exceptions.PolarsError)
_LINES_A_BATCH = 100_000


class Log:
    """Valid points in time order. There is at least one."""

    def __init__(self, points: Points) -> None:
        self._points = points
        self.count, self.first_ms, self.last_ms = len(points), int(points.time_ms[0]), int(points.time_ms[-1])

    def batches(self) -> Iterator[Points]:
        yield self._points


@contextmanager
def open_logs(
    paths: Iterable[Path],
    config: Config,
    tally: Tally,
    progress: Callable[[int, int], None] | None = None,
    *,
    keep_attributes: bool = False,
) -> Iterator[Log]:
    yield Log(read_logs(paths, config, tally))


def log_files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (sorted(path.rglob("*.*")) if path.is_dir() else [path])]


def read_frame(frame: pl.DataFrame, config: Config, tally: Tally, *, keep_attributes: bool = False) -> Points:
    points = in_time_order(_check_rows(frame, "parquet", Path("table"), config, tally), tally)
    tally.objects = len(points.id.compact().values)
    return points


def read_logs(paths: Iterable[Path], config: Config, tally: Tally, *, keep_attributes: bool = False) -> Points:
    """The valid points of all the logs, in time order. There is at least one."""
    parts = []
    for path in log_files(paths):
        try:
            parts.append(_read_log(path, config, tally))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except (OSError, *_UNREADABLE) as error:
            raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from None
    points = in_time_order(Points.join(parts), tally)
    tally.objects = len(points.id.compact().values)
    return points


def in_time_order(points: Points, tally: Tally) -> Points:
    """Sort, and reject the points whose dates cannot be right."""
    points = points[np.argsort(points.time_ms, kind="stable")]
    times_ms = points.time_ms
    reasons = np.zeros(len(points), np.int64)
    bounds = [0, *(np.flatnonzero(np.diff(times_ms) > STRAY_MS) + 1).tolist(), len(points)]
    lone = [slice(a, b) for a, b in pairwise(bounds) if b > a and times_ms[a] == times_ms[b - 1]]
    if len(lone) < len(bounds) - 1:
        for stray in lone:
            reasons[stray] = Reason.stray_time
    reasons[times_ms > time.time() * 1000 + DAY_MS] = Reason.future
    tally.reject(reasons, partial(_describe_point, points))
    if reasons.all():
        causes = [tally.explain(reason) for reason, _ in tally.rejected.most_common(1)]
        raise InputError(f"there is no usable point: {causes[0] if causes else 'the log is empty'}")
    return points[reasons == 0] if reasons.any() else points


def count_cleaned(tally: Tally, accepted: int, rejected: Points, reasons: Ints) -> None:
    """Add what cleaning made of some points."""
    tally.accepted += accepted
    tally.reject(reasons, partial(_describe_point, rejected))


def _describe_point(points: Points, row: int) -> str:
    return f"{points.id[row]!r} at {format_time(int(points.time_ms[row]))}"


def _read_log(path: Path, config: Config, tally: Tally) -> Points:
    opener = _OPENERS.get(path.suffix.lower())
    layout = config.input.format or _FORMATS.get((path.with_suffix("") if opener else path).suffix.lower(), "csv")
    with (opener or open)(path, "rb") as file:
        if layout == "ndjson":
            points = Points.join(list(_read_ndjson(file, path, config, tally)))
        else:
            if layout == "parquet":
                table = pl.read_parquet(file.read())
            else:
                table = read_csv(file, lambda columns: is_porto(columns) or resolve(columns, config.input))
            points = _check_rows(table, layout, path, config, tally)
    for name in config.attributes if len(points) else ():
        if name not in points.attributes:
            raise InputError(f"no point has the attribute {name!r}, which a miner's settings name")
    return points


def _check_rows(table: pl.DataFrame, layout: str, path: Path, config: Config, tally: Tally) -> Points:
    place = "line" if LINE in table.columns else "row"
    if LINE not in table.columns:
        table = table.with_row_index(LINE, 1)
    if layout == "porto" or is_porto(table.columns):
        table, names = explode_trips(table)
    else:
        names = resolve(table.columns, config.input)
    points, reasons = check_table(table, names, config)
    if 2 * np.count_nonzero(reasons == Reason.bad_position) > len(table):
        _explain_positions(table, names.lat, names.lon)
    for other in [] if config.input.id else other_ids(table.columns, names):
        if table[names.id].n_unique() == len(table) > table[other].n_unique():
            raise InputError(f'{names.id!r} differs in every row; set `input.id = "{other}"` if that is the object')
    tally.columns.add(", ".join(f"{role} {name!r}" for role, name in names._asdict().items() if name))
    tally.rows += len(table)
    shown = {Reason.bad_time: [names.time], Reason.bad_position: [names.lat, names.lon]}

    def where(row: int) -> str:
        values = [repr(table[name][row])[:50] for name in shown.get(reasons[row], [])]
        return ", ".join([f"{path} {place} {table[LINE][row]}", *values])

    tally.reject(reasons, where)
    return points


def _explain_positions(table: pl.DataFrame, lat_name: str, lon_name: str) -> None:
    lat, lon = np.abs(numbers(table[lat_name])), np.abs(numbers(table[lon_name]))
    if np.mean((lat > 90) & (lat <= 180) & (lon <= 90)) > 0.5:
        raise InputError(
            f'latitude and longitude look swapped; set `input.lat = "{lon_name}"` and `input.lon = "{lat_name}"`'
        )
    if np.mean((lat > 360) | (lon > 360)) > 0.5:
        raise InputError(f"{lat_name!r} and {lon_name!r} look like metres; convert them to WGS 84 degrees")


def _read_ndjson(file: IO[bytes], path: Path, config: Config, tally: Tally) -> Iterator[Points]:
    decoder = MessageDecoder(config)
    numbered = enumerate(io.TextIOWrapper(file, encoding="utf-8-sig", errors="surrogateescape"), 1)
    while batch := list(islice(numbered, _LINES_A_BATCH)):
        batch = [(number, line) for number, line in batch if not line.isspace()]
        points, _, rejections = decoder.decode([line for _, line in batch])
        tally.rows += len(points) + len(rejections)
        places = [f"{path} line {batch[bad.message][0]} {bad.detail}".rstrip() for bad in rejections]
        tally.reject(np.array([bad.reason for bad in rejections], np.int64), places.__getitem__)
        yield points
