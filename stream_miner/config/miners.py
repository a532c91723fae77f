"""The `[miners.NAME]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, StrictBool, model_validator

from stream_miner.config.section import Section, key
from stream_miner.config.units import CountOrShare, Distance, Duration


class Range(Section):
    """Numbers from `min` to `max`, both included."""

    min: float = float("-inf")
    max: float = float("inf")


def _listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Condition = Annotated[list[StrictBool | float | str | Range], BeforeValidator(_listed), Field(min_length=1)]


class MinerSettings(Section):
    """Keys that every kind of miner takes."""

    window_ms: Duration | None = key("window", None)
    where: dict[str, Condition] = Field(default_factory=dict)
    split_by: str | None = None
    max_patterns: int = Field(10_000, ge=1)

    @property
    def attributes(self) -> set[str]:
        """The attributes of a point that this miner reads."""
        return {*self.where, *([self.split_by] if self.split_by else [])}


class RouteSettings(MinerSettings):
    kind: Literal["route"]
    tolerance_m: Distance = key("tolerance", "50m", ge=1, le=100_000)
    min_support: CountOrShare = key("min_support", "2.5%")
    match: Literal["path", "points"] = "path"
    min_length_m: Distance = key("min_length", "300m")
    min_step_m: Distance = key("min_step", "10m")
    merge_setting_m: Distance | None = key("merge", None)

    @property
    def merge_m(self) -> float:
        return 2 * self.tolerance_m if self.merge_setting_m is None else self.merge_setting_m

    @model_validator(mode="after")
    def _merge_is_local(self) -> Self:
        if self.merge_m > 200_000:
            raise ValueError("merge must be at most 200km")
        return self


AnyMinerSettings = RouteSettings
