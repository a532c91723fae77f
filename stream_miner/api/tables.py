"""Trips, supporters and episodes in Python: the rows that the commands write, in memory."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, overload

from stream_miner.api.frames import geopandas
from stream_miner.model.events import Event
from stream_miner.write.sink import Sink, opened

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

    from stream_miner.write.tables import Table


class Rows:
    """Each row is a GeoJSON Feature as a dict. DuckDB, polars and pyarrow read it as a table, with geometry as WKB.

    It is no `Sequence`, which polars would take for a list of dicts.
    """

    def __init__(self, table: Table) -> None:
        self._table = table

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Event]:
        from stream_miner.write.tables import features_of

        return features_of(self._table)

    @overload
    def __getitem__(self, index: int) -> Event: ...

    @overload
    def __getitem__(self, index: slice) -> list[Event]: ...

    def __getitem__(self, index: int | slice) -> Event | list[Event]:
        if isinstance(index, slice):
            return list(Rows(self._table[index]))
        return next(iter(Rows(self._table.slice(range(len(self))[index], 1))))

    def __repr__(self) -> str:
        return f"<Rows: {len(self):,} with {', '.join(self._table.column_names)}>"

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any:
        return self._table.__arrow_c_stream__(requested_schema)

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        return {"type": "FeatureCollection", "features": list(self)}

    def to_geopandas(self) -> GeoDataFrame:
        """In WGS 84. Integers are nullable, and lists are lists."""
        frame = geopandas().GeoDataFrame
        import pandas
        import pyarrow as pa

        from stream_miner.write.tables import shapes_in

        nullable = {pa.int64(): pandas.Int64Dtype(), pa.bool_(): pandas.BooleanDtype()}
        table = self._table.drop_columns("geometry").to_pandas(types_mapper=nullable.get)
        for field in self._table.schema:
            if pa.types.is_list(field.type):
                table[field.name] = pandas.Series(self._table[field.name].to_pylist(), dtype=object)
        return frame(table, geometry=shapes_in(self._table), crs="EPSG:4326")


class RowCollector(Sink):
    """Keeps rows in the order in which a file would have them."""

    def __init__(self) -> None:
        self._layers: dict[str, list[Table]] = {}

    def take_rows(self, rows: Table, layer: str = "") -> None:
        self._layers.setdefault(layer, []).append(rows)

    def table(self) -> Table:
        from stream_miner.write.tables import joined

        return joined([rows for _, own in sorted(self._layers.items()) for rows in own])


def episodes(events: Iterable[Event]) -> Rows:
    """A row for each episode among the events of a `replay`, or of `subscribe` with `from_beginning`.

    The events are read to their end, one at a time.
    """
    from stream_miner.write.episodes import EpisodeSink

    collector = RowCollector()
    sink = EpisodeSink(collector)
    with opened([sink]):
        sink.take(events)
    return Rows(collector.table())
