"""The settings of a group miner."""

from typing import Any, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from stream_miner.config.miners import MinerSettings
from stream_miner.config.section import Section, key
from stream_miner.config.tessellation import Bins, Space
from stream_miner.config.units import CountOrShare, Duration, Speed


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
    member: Literal["object", "trip", "day"] = "object"
    between_fixes: bool = True
    min_members: CountOrShare
    min_tiles: int = Field(5, ge=1, le=10**9)
    min_places: int = Field(3, ge=1, le=10**9)
    min_bins: int = Field(3, ge=1, le=10**9)
    active_within_ms: Duration = key("active_within", "10min", le=3660 * 86_400_000)
    max_gap_ms: Duration = key("max_gap", "3min", le=3660 * 86_400_000)
    min_speed_mps: Speed = key("min_speed", "2km/h")
    chain: bool = False

    @property
    def gap_bins(self) -> int:
        """How many missing bins a convoy bridges. Unless `max_gap` is set, they are no longer than `active_within`."""
        if self.kind != "convoy" or self.time is None:
            return 0
        is_set = "max_gap_ms" in self.model_fields_set
        return (self.max_gap_ms if is_set else min(self.max_gap_ms, self.active_within_ms)) // self.time.size_ms

    @property
    def has_episodes(self) -> bool:
        return self.kind == "convoy" and self.max_gap_ms > 0 and self.time is not None and not self.time.period_ms

    @property
    def attributes(self) -> set[str]:
        return super().attributes | {item if isinstance(item, str) else item.name for item in self.features}

    @property
    def layers(self) -> dict[str, list[str]]:
        return {"space": self.polygon_layers}

    @property
    def polygon_layers(self) -> list[str]:
        return [self.space.layer] if self.space.layer else []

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
            "`chain` and `min_speed` apply only to `near`": not near and {"chain", "min_speed_mps"} & given,
            "`active_within` applies only to a convoy with absolute bins": "active_within_ms" in given
            and not (absolute and self.kind == "convoy"),
            "`max_gap` applies only to a convoy": "max_gap_ms" in given and self.kind != "convoy",
            "the day or week has fewer bins than `min_bins`": self.time
            and 0 < self.time.period_ms < self.min_bins * self.time.size_ms,
            "at most four `features` can be numeric": sum(not isinstance(item, str) for item in self.features) > 4,
        }
        for message, wrong in problems.items():
            if wrong:
                raise ValueError(message)
        return self
