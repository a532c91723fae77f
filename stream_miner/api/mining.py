"""`mine`, `replay` and `trips`, on a table or on logs."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

from stream_miner.api.frames import TableSource
from stream_miner.api.results import Patterns, Replay, Trips
from stream_miner.api.tables import RowCollector
from stream_miner.plan import load_config
from stream_miner.run.core import Run
from stream_miner.run.sources import LogSource, Source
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


def mine(data: Data, config: ConfigSource = None, *, supporters: bool = False) -> Patterns:
    """The patterns of a table or of logs, as one window. `config` is a TOML file, its tables, or a `Config`.

    With `supporters`, the result also has a row for each pattern and each trip, object or day that makes it up.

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
    if not supporters:
        return Patterns(Run(_source(data), load_config(config)))
    from stream_miner.write.supporters import SupporterSink

    rows = RowCollector()
    return Patterns(Run(_source(data), load_config(config), [SupporterSink(rows)]), rows)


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
    return Replay(Run(_source(data), load_config(config)))


def trips(data: Data, config: ConfigSource = None) -> Trips:
    """The cleaned trips of a table or of logs, a row each.

    >>> import polars as pl
    >>> import stream_miner
    >>> bus = pl.DataFrame({"id": "a", "time": [1_700_000_000, 1_700_000_030], "lon": [-8.61, -8.605], "lat": 41.15})
    >>> (trip,) = stream_miner.trips(bus)
    >>> trip["properties"]["trip"], trip["properties"]["length_m"]
    ('a@2023-11-14T22:13:20Z', 419.7)
    """
    rows = RowCollector()
    return Trips(Run(_source(data), load_config(config), [rows]), rows)


def _source(data: Data) -> Source:
    logs: Sequence[Any] = data if isinstance(data, list | tuple) else [data]
    are_paths = all(isinstance(log, str | os.PathLike) for log in logs)
    return LogSource(list(map(Path, logs))) if are_paths else TableSource(data)
