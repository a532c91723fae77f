"""CSV. The geometry is in a WKT column, but for features that have `columns` of their own."""

from collections.abc import Iterable, Sequence

import polars as pl
import shapely

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink
from stream_miner.write.tables import Layer, Table, batches, joined, shapes_in, table_of, with_text_times, without_lists

_FORMULA = r"^([\s\x1c-\x1f]*[=+\-@])"
"""Text that a spreadsheet would take for a formula gets an apostrophe in front."""


class CsvSink(FileSink):
    def write(self, features: Iterable[Event]) -> None:
        self.write_layers([Layer("", table_of(list(features), self.columns))])

    def write_layers(self, layers: Sequence[Layer]) -> None:
        table = joined([layer.table for layer in layers])
        with self.partial.open("wb") as file:
            self._cells(table.slice(0, 0)).write_csv(file, line_terminator="\r\n")
            for batch in batches(table):
                self._cells(batch).write_csv(file, include_header=False, line_terminator="\r\n")

    def _cells(self, table: Table) -> pl.DataFrame:
        cells = with_text_times(without_lists(table)).with_columns(
            pl.col(pl.String).str.replace(_FORMULA, "'${1}").replace("", None),
            pl.col(pl.Boolean).cast(pl.String).str.to_titlecase(),
        )
        if self.columns is not None:
            return cells
        texts = shapely.to_wkt(shapes_in(table), rounding_precision=-1)
        return cells.with_columns(WKT=pl.Series(texts.tolist(), dtype=pl.String))
