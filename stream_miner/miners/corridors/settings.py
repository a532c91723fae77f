"""The settings of a corridor miner."""

from typing import Literal

from pydantic import Field

from stream_miner.config.miners import MinerSettings
from stream_miner.config.section import key
from stream_miner.config.units import Distance


class CorridorSettings(MinerSettings):
    kind: Literal["corridor"]
    lines: str
    tolerance_m: Distance = key("tolerance", "50m", ge=1, le=100_000)
    min_step_m: Distance = key("min_step", "10m")
    slow_ratio: float = Field(1.4, gt=1, le=100)
    busy_ratio: float = Field(1.5, gt=1, le=100)
    quiet_ratio: float = Field(0.6, ge=0, lt=1)

    @property
    def layers(self) -> dict[str, list[str]]:
        return {"lines": [self.lines]}
