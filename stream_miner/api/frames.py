"""Other libraries' tables as a source. None of those libraries is imported unless the table is one of its own."""

import sys
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.model.points import Points
from stream_miner.read.logs import read_frame
from stream_miner.read.tally import Tally
from stream_miner.run.sources import Source

_LAT, _LON, _OBJECT, _TRIP, _TIME = "point latitude", "point longitude", "object id", "trajectory id", "index time"
"""The columns that are added, under names that are unlikely to be taken."""


class TableSource(Source):
    def __init__(self, table: Any) -> None:
        self._table = table

    def read(self, config: Config, tally: Tally) -> Points:
        return read_frame(*_as_polars(self._table, config), tally)


def _as_polars(table: Any, config: Config) -> tuple[pl.DataFrame, Config]:
    """With a configuration that names the columns which came from the table's geometry, index or trajectories."""
    if isinstance(table, pl.DataFrame | pl.LazyFrame):
        return table.lazy().collect(), config
    if hasattr(table, "to_point_gdf"):
        return _from_trajectories(getattr(table, "trajectories", [table]), config)
    if _is(table, "geopandas", "GeoDataFrame"):
        return _from_geopandas(table, config)
    if _is(table, "pandas", "DataFrame"):
        return _from_pandas(table, config)
    if hasattr(table, "__arrow_c_stream__") or hasattr(table, "__arrow_c_array__"):
        return _from_arrow(table, config)
    raise TypeError(
        f"expected a path, a list of paths, or a table of pandas, polars, GeoPandas, Arrow or MovingPandas; "
        f"got {type(table).__name__}"
    )


def _is(table: Any, module: str, kind: str) -> bool:
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], kind))


def _with_input(config: Config, **settings: str | None) -> Config:
    return config.model_copy(update={"input": config.input.model_copy(update=settings)})


def _unless_named(config: Config, **columns: str) -> Config:
    return _with_input(config, **{role: name for role, name in columns.items() if not getattr(config.input, role)})


def _from_trajectories(trajectories: list[Any], config: Config) -> tuple[pl.DataFrame, Config]:
    """Each trajectory is a trip: of its `obj_id`, or of an object of its own."""
    import pandas

    if not trajectories:
        raise InputError("there is no usable point: the collection has no trajectories")
    tables = [
        # MovingPandas keeps wall-clock times, and their zone apart.
        each.to_point_gdf(return_orig_tz=True).assign(
            **{_OBJECT: str(each.id if each.obj_id is None else each.obj_id), _TRIP: str(each.id)}
        )
        for each in trajectories
    ]
    joined = pandas.concat(tables).rename_axis(config.input.time or _TIME)
    return _from_geopandas(joined, _unless_named(config, id=_OBJECT, trip=_TRIP, time=_TIME))


def _from_geopandas(table: Any, config: Config) -> tuple[pl.DataFrame, Config]:
    """The geometry says where a row is, unless `[input]` names columns. A row that is no point is rejected."""
    import pandas
    import shapely

    plain = pandas.DataFrame(table).drop(columns=table.columns[table.dtypes == "geometry"])
    if table.active_geometry_name is None or (config.input.lat and config.input.lon):
        return _from_pandas(plain, config)
    shapes = table.geometry.to_numpy()
    shapes = np.where(shapely.is_empty(shapes), None, shapes)
    x, y = shapely.get_x(shapes), shapely.get_y(shapes)
    if len(shapes) and np.isnan(x).all():
        raise InputError("the geometry has no points; give each fix a row with a Point and a time")
    if table.crs is not None:
        from pyproj import Transformer

        x, y = Transformer.from_crs(table.crs, "EPSG:4326", always_xy=True).transform(x, y)
        config = _with_input(config, crs=None)
    return _from_pandas(plain.assign(**{_LAT: y, _LON: x}), _with_input(config, lat=_LAT, lon=_LON))


def _from_pandas(table: Any, config: Config) -> tuple[pl.DataFrame, Config]:
    """A level of the index is a column too, if it has a name or holds times."""
    if not table.columns.is_unique:
        raise InputError(f"two columns are named {table.columns[table.columns.duplicated()][0]!r}; drop one")
    columns = {str(name): values for name, values in table.items()}
    for level, name in enumerate(table.index.names):
        values = table.index.get_level_values(level)
        if name is not None:
            columns.setdefault(str(name), values)
        elif values.dtype.kind == "M":
            columns.setdefault("time", values)
    return pl.DataFrame({name: _series(values) for name, values in columns.items()}), config


def _series(values: Any) -> pl.Series:
    import pyarrow

    with suppress(pyarrow.ArrowException, OverflowError, pl.exceptions.PolarsError):
        array = pyarrow.array(values, from_pandas=True)
        if not isinstance(array.type, pyarrow.BaseExtensionType):
            return pl.Series(array)
    # Values of several types, as in a dirty log, or of one that polars lacks, such as UUID.
    return pl.Series(list(map(str, values)), dtype=pl.String).set(pl.Series(np.asarray(values.isna())), None)


def _from_arrow(table: Any, config: Config) -> tuple[pl.DataFrame, Config]:
    import pyarrow

    try:
        table = pyarrow.table(table)
    except pyarrow.ArrowInvalid as error:
        raise TypeError(f"this {type(table).__name__} is not a table: {error}") from None
    kinds = [(field.metadata or {}).get(b"ARROW:extension:name", b"") for field in table.schema]
    if not any(kind.startswith(b"geoarrow.") for kind in kinds):
        return pl.DataFrame(table), config
    return _from_geopandas(geopandas().GeoDataFrame.from_arrow(table), config)  # which knows its encodings and CRS


def geopandas() -> Any:
    try:
        import geopandas
    except ModuleNotFoundError:
        raise InputError("this needs GeoPandas; run `pip install '.[geopandas]'`") from None
    return geopandas
