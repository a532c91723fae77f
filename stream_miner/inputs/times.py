"""Times as people write them, to Unix milliseconds."""

import polars as pl

_LATEST_MS = 253_370_764_800_000  # the year 9999, which leaves room for a window's end to be printed
_LOCAL_FORMATS = ("%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M")


def parse_times(values: pl.Series, timezone: str, ids: pl.Series, received_ms: pl.Series | None) -> pl.Series:
    """Unix milliseconds, or null. `ids` and `received_ms` settle the hour that a clock change repeats."""
    if values.dtype.is_numeric():
        times = _unix(values)
    elif isinstance(values.dtype, pl.Datetime):
        times = values.dt.epoch("ms") if values.dtype.time_zone else _localise(values, timezone, ids, received_ms)
    else:
        times = _parse_texts(values.cast(pl.String, strict=False), timezone, ids, received_ms)
    return times.set(~times.is_between(0, _LATEST_MS).fill_null(True), None)


def _unix(values: pl.Series) -> pl.Series:
    """The size says the unit: 1e11 is the year 5138 in seconds and 1973 in milliseconds.

    >>> _unix(pl.Series([1372665615.25, 1372665615250, 1372665615250000, float("nan")])).to_list()
    [1372665615250, 1372665615250, 1372665615250, None]
    """
    value = pl.lit(values.cast(pl.Float64))
    in_ms = (
        pl.when(value < 1e11).then(value * 1e3).when(value < 1e14).then(value).when(value < 1e17).then(value / 1e3)
    ).otherwise(value / 1e6)
    # Cut to a millisecond as the text formats are, but not because of a float's last bit.
    return pl.select((in_ms + 0.0005).floor().cast(pl.Int64, strict=False)).to_series()


def _parse_texts(texts: pl.Series, timezone: str, ids: pl.Series, received_ms: pl.Series | None) -> pl.Series:
    """Try each spelling on what is still unread, beginning with the one that the first value has."""

    def with_offset(rest: pl.Series) -> pl.Series:
        return _strptime(rest, "%+").dt.epoch("ms")

    def with_short_offset(rest: pl.Series) -> pl.Series:
        return _strptime(_isoformat(rest), "%Y-%m-%dT%H:%M:%S%.f%#z").dt.epoch("ms")

    def as_number(rest: pl.Series) -> pl.Series:
        return _unix(rest.str.strip_chars().cast(pl.Float64, strict=False))

    def as_local(rest: pl.Series) -> pl.Series:
        rest = _isoformat(rest)
        local = _strptime(rest, _LOCAL_FORMATS[0])
        if local.null_count() > rest.null_count():
            local = local.fill_null(_strptime(rest, _LOCAL_FORMATS[1]))
        return _localise(local, timezone, ids, received_ms)

    first = texts.drop_nulls().head(1).to_list() or [""]
    spellings = [with_offset, as_local, as_number, with_short_offset]
    if ":" not in first[0]:
        spellings.insert(0, spellings.pop(2))
    elif len(first[0]) == len("2013-07-01T08:00:15"):
        spellings.insert(0, spellings.pop(1))
    times = spellings[0](texts)
    for spelling in spellings[1:]:
        if times.null_count() == texts.null_count():
            break
        times = times.fill_null(spelling(texts.set(times.is_not_null(), None)))
    return times


def _isoformat(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.replace(" ", "T", literal=True).str.replace_all("/", "-", literal=True)


def _strptime(texts: pl.Series, spelling: str) -> pl.Series:
    return texts.str.to_datetime(spelling, time_unit="ms", strict=False, cache=False)


def _localise(local: pl.Series, timezone: str, ids: pl.Series, received_ms: pl.Series | None) -> pl.Series:
    """Wall-clock times in a zone. A time that the zone skips is null."""
    if timezone == "UTC":
        return local.dt.epoch("ms")
    early = local.dt.replace_time_zone(timezone, ambiguous="earliest", non_existent="null").dt.epoch("ms")
    late = local.dt.replace_time_zone(timezone, ambiguous="latest", non_existent="null").dt.epoch("ms")
    repeated = (early != late).fill_null(False)
    if not repeated.any():
        return early
    rows = pl.DataFrame({"id": ids, "early": early, "late": late, "repeated": repeated})
    time, ambiguous = pl.col("early"), pl.col("repeated")
    # In a log, the second pass through the hour begins where an object's times step against its order.
    direction = pl.when(time.diff().sign().sum() < 0).then(-1).otherwise(1)
    stepped = (ambiguous & ambiguous.shift() & (time.diff() * direction < 0)).fill_null(False)
    rows = rows.with_columns(direction=direction.over("id"), stepped=stepped.over("id"), day=time // 86_400_000 // 30)
    steps = pl.col("stepped").cum_sum().over("id", "day")
    second = (
        pl.when(pl.col("direction") > 0).then(steps > 0).otherwise(steps < pl.col("stepped").sum().over("id", "day"))
    )
    if received_ms is not None:  # a live point was sent just now
        age_ms = pl.lit(received_ms) - pl.col("late")
        second = pl.when(age_ms.abs() < 5_400_000).then(age_ms > -300_000).otherwise(second)
    return rows.select(pl.when(ambiguous & second).then("late").otherwise("early")).to_series()
