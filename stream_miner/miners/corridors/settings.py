"""The settings of a corridor miner."""

from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, ValidatorFunctionWrapHandler, WrapValidator

from stream_miner.config.miners import MinerSettings
from stream_miner.config.section import key
from stream_miner.config.units import Distance


def _or_say(cure: str) -> WrapValidator:
    """One message for every way in which a value can be wrong."""

    def validate(value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(cure) from None

    return WrapValidator(validate)


_LayerName = Annotated[
    str, Field(min_length=1), _or_say('name one layer of lines, such as "roads" for a table [layers.roads]')
]
_Multiple = Annotated[
    float, Field(gt=1, le=100), _or_say("write a number over 1 and up to 100, such as 1.4 for 40% more than usual")
]
_Fraction = Annotated[
    float, Field(ge=0, lt=1), _or_say("write a number from 0 to under 1, such as 0.6 for 60% of the usual trips")
]


class CorridorSettings(MinerSettings):
    kind: Literal["corridor"]
    lines: _LayerName = ""
    """It must be given. The default is there to be refused with an example."""
    tolerance_m: Distance = key("tolerance", "50m", ge=1, le=100_000)
    min_step_m: Distance = key("min_step", "10m")
    slow_ratio: _Multiple = 1.4
    busy_ratio: _Multiple = 1.5
    quiet_ratio: _Fraction = 0.6

    @property
    def layers(self) -> dict[str, list[str]]:
        return {"lines": [self.lines]}
