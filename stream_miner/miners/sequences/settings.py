"""The settings of a sequence miner."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from stream_miner.config.miners import MinerSettings, listed
from stream_miner.config.section import key
from stream_miner.config.tessellation import SpaceSpec
from stream_miner.config.units import CountOrShare, Distance, Duration

DISCOVER = "discover"
_STILL_WITHIN = "100m"
_LONG_WEEKEND = "4d"
_KEYS_OF_STAYS = {"min_stay_ms", "leave_after_ms", "still_within_m", "max_silence_ms"}


class SequenceSettings(MinerSettings):
    kind: Literal["sequence"]
    places: Annotated[list[str], BeforeValidator(listed), Field(min_length=1)]
    visit: Literal["stay", "trip_ends", "pass"] = "stay"
    min_stay_ms: Duration = key("min_stay", "5min", le=2**50)
    leave_after_ms: Duration = key("leave_after", "2min", le=2**50)
    still_within_m: Annotated[Distance, Field(ge=1, le=100_000)] | Literal["any"] = key("still_within", "any")
    max_silence_ms: Annotated[Duration, Field(gt=0, le=2**50)] | None = key("max_silence", None)
    """None is `trips.gap`."""
    radius_m: Distance = key("radius", "50m", ge=1, le=100_000)
    """After `still_within`, which can be its default, so that a mistake in that is reported under its own name."""
    member: Literal["object", "trip", "day"]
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
        return {"places": [] if self.cells or self.discovers else self.places}

    @property
    def discovers(self) -> bool:
        return self.places == [DISCOVER]

    @property
    def still_m(self) -> float | None:
        """How far a stay may stray from its first fix, if it needs stillness."""
        return None if self.visit != "stay" or self.still_within_m == "any" else float(self.still_within_m)

    @property
    def cells(self) -> SpaceSpec | None:
        return SpaceSpec.parse(self.places[0]) if ":" in self.places[0] else None

    @field_validator("max_gap", mode="before")
    @classmethod
    def _is_no_time(cls, given: Any) -> Any:
        if isinstance(given, str) and given != "any" and not given.isdigit():
            raise ValueError(
                'counts the stops that may be skipped: a whole number, or "any". For a time, set `max_leg`'
            )
        return given

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_visit_and_places(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        places = listed(given.get("places"))
        is_stay = given.get("visit", "stay") == "stay"
        defaults = {"member": "object" if is_stay else "trip"}
        if is_stay and any(place == DISCOVER or ":" in str(place) for place in places):
            defaults["still_within"] = _STILL_WITHIN
        if places == [DISCOVER]:
            still_within = given.get("still_within", "any")
            defaults["radius"] = _STILL_WITHIN if still_within == "any" else still_within
            defaults |= {"max_silence": _LONG_WEEKEND} if is_stay else {}
        return defaults | given

    @model_validator(mode="after")
    def _keys_suit_the_visit(self) -> Self:
        stands_alone = self.cells or DISCOVER in self.places
        if (stands_alone and len(self.places) > 1) or (self.cells and self.cells.kind not in ("h3", "grid")):
            raise ValueError(
                '`places` is a list of layers, or one kind of cells such as "h3:8" or "grid:500m", or "discover"'
            )
        if self.visit != "stay" and _KEYS_OF_STAYS & self.model_fields_set:
            raise ValueError('`min_stay`, `leave_after`, `still_within` and `max_silence` apply only to visit = "stay"')
        if self.discovers and self.visit == "pass":
            raise ValueError('places are discovered from stays or trip ends; visit = "pass" needs a layer or cells')
        if self.discovers and self.visit == "stay" and self.still_m is None:
            raise ValueError('with places = "discover", `still_within` must be a distance')
        return self
