"""The `[miners.NAME]` tables."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, PrivateAttr, StrictBool, model_validator

from stream_miner.config.section import Section, key
from stream_miner.config.tessellation import Bins, Space, SpaceSpec
from stream_miner.config.units import CountOrShare, Distance, Duration, Share, Speed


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
    max_splits: int = Field(1000, ge=1, le=100_000)
    max_patterns: int = Field(10_000, ge=1, le=10_000_000)

    @property
    def attributes(self) -> set[str]:
        """The attributes of a point that this miner reads."""
        return {*self.where, *([self.split_by] if self.split_by else [])}


class RouteSettings(MinerSettings):
    kind: Literal["route"]
    tolerance_m: Distance = key("tolerance", "50m", ge=1, le=100_000)
    min_support: CountOrShare = key("min_support", "2.5%")
    slack: Share = key("slack", "40%")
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


class NumericFeature(Section):
    name: str
    edges: list[FiniteFloat] = Field(min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _edges_rise(self) -> Self:
        if sorted(set(self.edges)) != self.edges:
            raise ValueError("edges must rise")
        return self


class GroupSettings(MinerSettings):
    kind: Literal["colocation", "flow", "swarm", "convoy"]
    space: Space
    time: Bins | None = None
    features: list[str | NumericFeature] = Field(default_factory=list)
    member: Literal["object", "trip"] = "object"
    between_fixes: bool = True
    min_members: CountOrShare
    min_tiles: int = Field(5, ge=1, le=10**9)
    min_places: int = Field(3, ge=1, le=10**9)
    min_bins: int = Field(3, ge=1, le=10**9)
    active_within_ms: Duration = key("active_within", "10min", le=3660 * 86_400_000)
    min_speed_ms: Speed = key("min_speed", "2km/h")
    chain: bool = False

    @property
    def attributes(self) -> set[str]:
        return super().attributes | {item if isinstance(item, str) else item.name for item in self.features}

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_kind(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        timed = given.get("kind") in ("swarm", "convoy")
        given = {**({"space": "near:200m", "time": "1min"} if timed else {"space": "h3:8"}), **given}
        return {"min_members": 2 if str(given["space"]).startswith("near") else "1%", **given}

    @model_validator(mode="after")
    def _keys_suit_the_kind(self) -> Self:
        near, timed, given = self.space.kind == "near", self.kind in ("swarm", "convoy"), self.model_fields_set
        absolute = self.time is not None and not self.time.period_ms
        problems = {
            f"a {self.kind} has no `time` or `min_bins`; use a swarm or a convoy": not timed
            and {"time", "min_bins"} & given,
            "`near` needs a swarm or a convoy, with absolute bins and `between_fixes`": near
            and not (absolute and self.between_fixes),
            "`min_places` does not apply to `near`": near and "min_places" in given,
            "`chain` and `min_speed` apply only to `near`": not near and {"chain", "min_speed_ms"} & given,
            "`active_within` applies only to a convoy with absolute bins": "active_within_ms" in given
            and not (absolute and self.kind == "convoy"),
            "the day or week has fewer bins than `min_bins`": self.time
            and 0 < self.time.period_ms < self.min_bins * self.time.size_ms,
            "at most four `features` can be numeric": sum(not isinstance(item, str) for item in self.features) > 4,
        }
        for message, wrong in problems.items():
            if wrong:
                raise ValueError(message)
        return self


class SequenceSettings(MinerSettings):
    kind: Literal["sequence"]
    places: Annotated[list[str], BeforeValidator(_listed), Field(min_length=1)]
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

    _compiled: Any = PrivateAttr(None)

    @property
    def compiled(self) -> Any:
        """The `Query`, with its places. `load_config` makes it."""
        return self._compiled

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


AnyMinerSettings = Annotated[RouteSettings | GroupSettings | SequenceSettings, Field(discriminator="kind")]
