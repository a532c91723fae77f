"""The settings of a route miner."""

from typing import Literal, Self

from pydantic import model_validator

from stream_miner.config.miners import MinerSettings
from stream_miner.config.section import key
from stream_miner.config.units import CountOrShare, Distance, Share

FEWEST_TRIPS = 5
"""With slack, a share comes to at least this many."""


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
