"""The layout of the Porto taxi data: a trip a row, with point k of `POLYLINE` at `TIMESTAMP` + 15 k s."""

import polars as pl

from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.read.files.rows import Layout
from stream_miner.read.names import find
from stream_miner.read.table import REASON

_INTERVAL_S = 15
PORTO_COLUMNS = ("POLYLINE", "TIMESTAMP", "TAXI_ID", "TRIP_ID")


def _explode_trips(table: pl.DataFrame) -> pl.DataFrame:
    """A row for each point. A trip with no points stays as one rejected row."""
    polyline, start, taxi, trip = (find(table.columns, name) for name in PORTO_COLUMNS)
    if not (polyline and start and taxi and trip):
        raise InputError(f"the Porto layout needs the columns {', '.join(PORTO_COLUMNS)}")
    if isinstance(table.schema[polyline], pl.List):  # as Parquet can hold it
        pair = pl.format("[{}]", pl.element().cast(pl.List(pl.String)).list.join(","))
        table = table.with_columns(pl.format("[{}]", pl.col(polyline).list.eval(pair).list.join(",")).alias(polyline))
    text = pl.col(polyline).cast(pl.String).str.replace_all(r"\s", "")
    given = pl.col(REASON) if REASON in table.columns else pl.lit(0)
    reason = pl.when(text == "[]").then(int(Reason.empty_trip)).when(text.str.ends_with("]]")).then(given)
    pairs = text.str.strip_chars("[]").str.split("],[")
    table = table.with_columns(
        reason.otherwise(int(Reason.malformed)).alias(REASON), pairs.fill_null([""]).alias(polyline)
    ).with_columns(pl.int_ranges(pl.col(polyline).list.len()).alias("point number"))
    position = pl.col(polyline).str.splitn(",", 2).struct
    start_s = pl.col(start).cast(pl.String).str.strip_chars().cast(pl.Float64, strict=False)
    return (
        table.explode(polyline, "point number")
        .with_columns(
            (start_s + _INTERVAL_S * pl.col("point number")).alias(start),
            position.field("field_0").alias("POLYLINE[0]"),
            position.field("field_1").alias("POLYLINE[1]"),
        )
        .drop(polyline)
    )


PORTO = Layout(
    "Porto taxi trips",
    {"id": "TAXI_ID", "time": "TIMESTAMP", "lat": "POLYLINE[1]", "lon": "POLYLINE[0]", "trip": "TRIP_ID"},
    expand=_explode_trips,
)
