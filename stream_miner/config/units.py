"""Quantities as the configuration spells them: "90s", "1.5km", "300km/h", "2.5%"."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer, PlainValidator

MS_IN_UNIT = {"ms": 1, "s": 1000, "min": 60_000, "h": 3_600_000, "d": 86_400_000}
_METRES = {"m": 1, "km": 1000, "ft": 0.3048, "mi": 1609.344, "nmi": 1852}
_METRES_A_SECOND = {"m/s": 1, "km/h": 1 / 3.6, "mph": 0.44704, "kn": 1852 / 3600}
_QUANTITY = re.compile(r"\s*(\d{1,12}(?:\.\d{1,12})?)\s*([a-z/%]*)\s*")


def _quantity(value: object, units: dict[str, float] | dict[str, int], example: str) -> float:
    found = _QUANTITY.fullmatch(str(value))
    if not found or found[2] not in units:
        raise ValueError(f'{value!r} needs a number and a unit ({", ".join(units)}), such as "{example}"')
    return float(found[1]) * units[found[2]]


def parse_duration_ms(value: object) -> int:
    """
    >>> parse_duration_ms("1.5min")
    90000
    """
    return round(_quantity(value, MS_IN_UNIT, "5min"))


def parse_distance_m(value: object) -> float:
    """
    >>> parse_distance_m("1.5km")
    1500.0
    """
    return _quantity(value, _METRES, "50m")


def parse_speed_mps(value: object) -> float:
    """
    >>> parse_speed_mps("36km/h")
    10.0
    """
    return _quantity(value, _METRES_A_SECOND, "300km/h")


@dataclass(frozen=True)
class Threshold:
    """A count, or a share of a total. A share is rounded up and is never less than 2.

    >>> Threshold.parse("2.5%").of(7079), Threshold.parse("2.5%").of(10), Threshold.parse(5).of(7079)
    (177, 2, 5)
    """

    count: int = 0
    share: Fraction = Fraction(0)

    @classmethod
    def parse(cls, value: object) -> Threshold:
        found = _QUANTITY.fullmatch(str(value))
        if found and found[2] == "%" and 0 < Fraction(found[1]) <= 100:
            return cls(share=Fraction(found[1]) / 100)
        if found and not found[2] and found[1].isdigit() and int(found[1]) > 0:
            return cls(count=int(found[1]))
        raise ValueError(f'{value!r} must be a whole number from 1 up, or a share such as "2.5%"')

    def of(self, total: int) -> int:
        return self.count or max(2, math.ceil(self.share * total))

    def __str__(self) -> str:
        return str(self.count) if self.count else f"{float(self.share * 100):g}%"


def parse_share(value: object) -> Fraction:
    """
    >>> parse_share("12.5%")
    Fraction(1, 8)
    """
    found = _QUANTITY.fullmatch(str(value))
    if not found or found[2] != "%" or Fraction(found[1]) >= 100:
        raise ValueError(f'{value!r} must be a share from "0%" to below "100%"')
    return Fraction(found[1]) / 100


Share = Annotated[Fraction, PlainValidator(parse_share), PlainSerializer(lambda share: f"{float(100 * share):g}%")]
Duration = Annotated[int, BeforeValidator(parse_duration_ms)]
Distance = Annotated[float, BeforeValidator(parse_distance_m)]
Speed = Annotated[float, BeforeValidator(parse_speed_mps)]
CountOrShare = Annotated[Threshold, PlainValidator(Threshold.parse), PlainSerializer(str)]
