"""The settings of an encounter miner."""

from typing import Any, Literal

from pydantic import Field, field_validator

from stream_miner.config.miners import Condition, MinerSettings
from stream_miner.config.section import Section, key
from stream_miner.config.units import Distance, Duration, Speed

_LONGEST_MS = 3660 * 86_400_000


class AwayFrom(Section):
    layer: str
    distance_m: Distance = Field(alias="distance", le=100_000)


class EncounterSettings(MinerSettings):
    kind: Literal["encounter"]
    distance_m: Distance = key("distance", "200m", ge=1, le=100_000)
    min_duration_ms: Duration = key("min_duration", "10min", le=_LONGEST_MS)
    max_gap_ms: Duration = key("max_gap", "5min", le=_LONGEST_MS)
    max_speed_mps: Speed | None = key("max_speed", None, gt=0)
    away_from: AwayFrom | None = None
    between: tuple[dict[str, Condition], dict[str, Condition]] | None = None
    max_crowd: int = Field(30, ge=1, le=1000)

    @property
    def attributes(self) -> set[str]:
        return super().attributes | {name for party in self.between or () for name in party}

    @property
    def layers(self) -> dict[str, list[str]]:
        return {"away_from": [self.away_from.layer]} if self.away_from else {}

    @property
    def definition(self) -> str:
        """The settings that decide when two objects are meeting."""
        return self.model_dump_json(include={"distance_m", "max_gap_ms", "max_speed_mps", "away_from", "between"})

    @field_validator("away_from", mode="before")
    @classmethod
    def _is_a_table(cls, given: Any) -> Any:
        if not isinstance(given, dict | AwayFrom | None):
            raise ValueError('needs a layer and a distance, such as { layer = "ports", distance = "1km" }')
        return given

    @field_validator("between", mode="before")
    @classmethod
    def _is_two_filters(cls, given: Any) -> Any:
        is_pair = isinstance(given, list | tuple) and len(given) == 2
        if given is not None and not (is_pair and all(isinstance(party, dict) for party in given)):
            raise ValueError('needs two filters, such as [{ type = "tug" }, { type = "tanker" }]; {} is any object')
        return given
