"""The layout of the Porto taxi data: a trip a row, with point k of `POLYLINE` at `TIMESTAMP` + 15 k s."""

import polars as pl

from stream_miner.errors import InputError
from stream_miner.inputs.names import Names, find
from stream_miner.inputs.table import REASON
from stream_miner.tracks.reasons import Reason

_INTERVAL_S = 15
_COLUMNS = ("POLYLINE", "TIMESTAMP", "TAXI_ID", "TRIP_ID")


def is_porto(columns: list[str]) -> bool:
    return all(find(columns, name) for name in _COLUMNS)


def explode_trips(table: pl.DataFrame) -> tuple[pl.DataFrame, Names]:
    """A row for each point. A trip with no points stays as one rejected row."""
    polyline, start, taxi, trip = (find(table.columns, name) for name in _COLUMNS)
    if not (polyline and start and taxi and trip):
        raise InputError(f"the Porto layout needs the columns {', '.join(_COLUMNS)}")
    text = pl.col(polyline).cast(pl.String).str.replace_all(r"\s", "")
    given = pl.col(REASON) if REASON in table.columns else pl.lit(0)
    reason = pl.when(text == "[]").then(int(Reason.empty_trip)).when(text.str.ends_with("]]")).then(given)
    pairs = text.str.strip_chars("[]").str.split("],[")
    table = table.with_columns(
        reason.otherwise(int(Reason.malformed)).alias(REASON), pairs.fill_null([""]).alias(polyline)
    ).with_columns(pl.int_ranges(pl.col(polyline).list.len()).alias("point number"))
    position = pl.col(polyline).str.splitn(",", 2).struct
    start_s = pl.col(start).cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    table = table.explode(polyline, "point number").with_columns(
        (start_s + _INTERVAL_S * pl.col("point number")).alias(start),
        position.field("field_0").alias("POLYLINE[0]"),
        position.field("field_1").alias("POLYLINE[1]"),
    )
    return table, Names(taxi, start, "POLYLINE[1]", "POLYLINE[0]", trip)
