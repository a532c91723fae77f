"""`mine` and `replay`, on a table or on logs."""

import os
from collections.abc import Generator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Protocol

from stream_miner.api.frames import as_polars
from stream_miner.api.results import Patterns, Replay
from stream_miner.config import Config
from stream_miner.engine.logs import mine_points, replay_log, replay_points
from stream_miner.model.events import Event
from stream_miner.model.points import Points
from stream_miner.model.slides import MinedSlide
from stream_miner.plan import load_config
from stream_miner.read.logs import count_cleaned, open_logs, read_frame, read_logs
from stream_miner.read.tally import Tally
from stream_miner.settings import ConfigSource


class _ArrowTable(Protocol):
    """The tables of pandas, GeoPandas, polars, pyarrow and DuckDB all have this method."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


class _LazyTable(Protocol):
    def collect(self) -> _ArrowTable: ...


class _Trajectories(Protocol):
    def to_point_gdf(self) -> Any: ...


type Log = str | os.PathLike[str]
type Data = Log | Sequence[Log] | _ArrowTable | _LazyTable | _Trajectories


def mine(data: Data, config: ConfigSource = None) -> Patterns:
    """The patterns of a table or of logs, as one window. `config` is a TOML file, its tables, or a `Config`.

    >>> import polars as pl
    >>> import stream_miner
    >>> buses = pl.DataFrame(
    ...     [(bus, 1_700_000_000 + 10 * step, 41.15, -8.61 + step / 1000) for bus in "abc" for step in range(9)],
    ...     schema=["id", "time", "lat", "lon"],
    ...     orient="row",
    ... )
    >>> patterns = stream_miner.mine(buses, {"miners": {"busy": {"kind": "route", "min_support": 3}}})
    >>> patterns
    <Patterns: 1 found; 27 rows, 27 accepted, 0 rejected>
    >>> patterns[0]["geometry"]["type"], patterns[0]["properties"]["support"]
    ('LineString', 3)
    """
    loaded, tally = load_config(config), Tally()
    paths = _paths(data)
    points = _table_points(data, loaded, tally) if paths is None else read_logs(paths, loaded, tally)
    return Patterns(_counted(mine_points(points, loaded), tally), tally)


def replay(data: Data, config: ConfigSource = None) -> Replay:
    """The events of a window that slides through a table or logs, which a worker would also publish.

    >>> import polars as pl
    >>> import stream_miner
    >>> bus = pl.DataFrame({"time": [1_700_000_000, 1_700_000_030], "lon": [-8.61, -8.605], "lat": 41.15})
    >>> buses = bus.join(pl.DataFrame({"id": ["a", "b"]}), how="cross")
    >>> events = stream_miner.replay(buses, {"miners": {"busy": {"kind": "route", "min_support": 2}}})
    >>> [event["properties"]["event"] for event in events]
    ['appeared', 'slide']
    >>> events.accepted, events.rejected
    (4, {})
    """
    loaded, tally = load_config(config), Tally()
    paths, files = _paths(data), ExitStack()
    if paths is None:
        slides = replay_points(_table_points(data, loaded, tally), loaded)
    else:  # read here and not at the first event, so that a bad log raises where it is named
        slides = replay_log(files.enter_context(open_logs(paths, loaded, tally)), loaded)

    def events() -> Generator[Event]:
        with files:
            for slide in slides:
                yield from _counted(slide, tally)

    return Replay(events(), tally)


def _paths(data: Data) -> list[Path] | None:
    logs: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    return list(map(Path, logs)) if all(isinstance(log, str | os.PathLike) for log in logs) else None


def _table_points(table: Data, config: Config, tally: Tally) -> Points:
    return read_frame(*as_polars(table, config), tally)


def _counted(slide: MinedSlide, tally: Tally) -> list[Event]:
    count_cleaned(tally, slide.accepted, slide.rejected, slide.reasons)
    return slide.events
