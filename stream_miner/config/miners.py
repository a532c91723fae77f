"""The `[miners.NAME]` tables: the keys that all kinds share. Each family adds its own."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SerializeAsAny, StrictBool

from stream_miner.config.section import Section, key
from stream_miner.config.units import Duration


class Range(Section):
    """Numbers from `min` to `max`, both included."""

    min: float = float("-inf")
    max: float = float("inf")


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


Condition = Annotated[list[StrictBool | float | str | Range], BeforeValidator(listed), Field(min_length=1)]


class MinerSettings(Section):
    """Keys that every kind of miner takes."""

    kind: str
    window_ms: Duration | None = key("window", None)
    where: dict[str, Condition] = Field(default_factory=dict)
    split_by: str | None = None
    max_splits: int = Field(1000, ge=1, le=100_000)
    max_patterns: int = Field(10_000, ge=1, le=10_000_000)

    @property
    def attributes(self) -> set[str]:
        """The attributes of a point that this miner reads."""
        return {*self.where, *([self.split_by] if self.split_by else [])}

    @property
    def layers(self) -> dict[str, list[str]]:
        """The layers that this miner reads, by the key that names them."""
        return {}

    @property
    def polygon_layers(self) -> list[str]:
        """Those of them that may hold only polygons."""
        return []


SETTINGS_OF_KIND: dict[str, type[MinerSettings]] = {}
"""Registering a family fills this in."""


def _of_its_kind(table: Any) -> MinerSettings:
    if isinstance(table, MinerSettings):
        return table
    kind = table.get("kind") if isinstance(table, dict) else None
    if not isinstance(kind, str) or kind not in SETTINGS_OF_KIND:
        *others, last = map(repr, SETTINGS_OF_KIND)
        raise ValueError(f"`kind` must be {', '.join(others)} or {last}")
    return SETTINGS_OF_KIND[kind].model_validate(table)


AnyMinerSettings = Annotated[SerializeAsAny[MinerSettings], BeforeValidator(_of_its_kind)]
