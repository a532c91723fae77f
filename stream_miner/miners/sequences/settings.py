"""The settings of a sequence miner."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from stream_miner.config.miners import MinerSettings, listed
from stream_miner.config.section import key
from stream_miner.config.tessellation import SpaceSpec
from stream_miner.config.units import CountOrShare, Distance, Duration


class SequenceSettings(MinerSettings):
    kind: Literal["sequence"]
    places: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
    radius_m: Distance = key("radius", "50m", ge=1, le=100_000)
    visit: Literal["stay", "trip_ends", "pass"] = "stay"
    min_stay_ms: Duration = key("min_stay", "5min", le=2**50)
    leave_after_ms: Duration = key("leave_after", "2min", le=2**50)
    member: Literal["object", "trip"]
    repeats: bool = False
    level: str = "ID"
    max_gap: Annotated[int, Field(ge=0, le=10**9)] | Literal["any"] = 0
    max_leg_ms: Annotated[Duration, Field(le=2**50)] | None = key("max_leg", None)
    max_stops: int = Field(10, ge=1, le=100)
    min_support: CountOrShare = key("min_support", 5)
    short_distance_m: Distance = key("short_distance", "1km")
    query: str | None = None

    @property
    def layers(self) -> dict[str, list[str]]:
        return {"places": [] if self.cells else self.places}

    @property
    def cells(self) -> SpaceSpec | None:
        return SpaceSpec.parse(self.places[0]) if ":" in self.places[0] else None

    @model_validator(mode="before")
    @classmethod
    def _member_of_the_visit(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        return {"member": "object" if given.get("visit", "stay") == "stay" else "trip", **given}

    @model_validator(mode="after")
    def _keys_suit_the_visit(self) -> Self:
        if self.cells and (len(self.places) > 1 or self.cells.kind not in ("h3", "grid")):
            raise ValueError('`places` is a list of layers, or one kind of cells such as "h3:8" or "grid:500m"')
        if self.visit != "stay" and {"min_stay_ms", "leave_after_ms"} & self.model_fields_set:
            raise ValueError('`min_stay` and `leave_after` apply only to visit = "stay"')
        return self
