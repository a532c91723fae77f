"""CSV. Patterns have their geometry in a WKT column, and other features leave it out."""

import csv

import shapely

from stream_miner.model.events import Event
from stream_miner.write.files import FileSink
from stream_miner.write.tables import Table, flat


class CsvSink(FileSink):
    def write(self, features: list[Event]) -> None:
        table = Table(features, self.columns)
        columns = dict(table.columns)
        if self.columns is None:
            columns["WKT"] = shapely.to_wkt(table.shapes, rounding_precision=-1)
        with self.partial.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(columns)
            writer.writerows(map(_as_cell, row) for row in zip(*columns.values(), strict=True))


def _as_cell(value: object) -> object:
    """Text that a spreadsheet would take for a formula gets an apostrophe in front."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else flat(value)
