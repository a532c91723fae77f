"""How `space` and `time` are spelled: "h3:8", "grid:500m", "layer:parishes", "near:200m"; "5min", "daily:4h"."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator

from stream_miner.config.units import parse_distance_m, parse_duration_ms

_PERIODS_MS = {"": 0, "daily": 86_400_000, "weekly": 7 * 86_400_000}


@dataclass(frozen=True)
class SpaceSpec:
    kind: str
    size: float = 0.0
    """Metres, or the H3 resolution."""
    layer: str = ""

    @classmethod
    def parse(cls, value: object) -> SpaceSpec:
        kind, _, rest = str(value).partition(":")
        if kind == "h3" and rest.isdecimal() and int(rest) <= 13:
            return cls(kind, int(rest))
        if kind in ("grid", "near") and 5 <= parse_distance_m(rest) <= 1_000_000:
            return cls(kind, parse_distance_m(rest))
        if kind == "layer" and rest:
            return cls(kind, layer=rest)
        raise ValueError(f'{value!r} must be "h3:0" to "h3:13", "layer:NAME", or "grid:" or "near:" with 5m to 1000km')


@dataclass(frozen=True)
class BinSpec:
    size_ms: int
    period_ms: int = 0
    """0 for absolute bins; else a day or a week, after which they wrap round."""

    @classmethod
    def parse(cls, value: object) -> BinSpec:
        period, _, size = str(value).rpartition(":")
        if period not in _PERIODS_MS:
            raise ValueError(f'{value!r} must be like "5min", "daily:4h" or "weekly:1h"')
        size_ms = parse_duration_ms(size)
        if not 1000 <= size_ms <= 3660 * 86_400_000 or size_ms % 1000 or _PERIODS_MS[period] % size_ms:
            raise ValueError(f"{value!r}: a bin is a whole number of seconds, and must divide its day or week")
        return cls(size_ms, _PERIODS_MS[period])


Space = Annotated[SpaceSpec, PlainValidator(SpaceSpec.parse), PlainSerializer(repr)]
Bins = Annotated[BinSpec, PlainValidator(BinSpec.parse), PlainSerializer(repr)]
