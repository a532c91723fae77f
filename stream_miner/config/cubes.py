"""The `[cubes.NAME]` tables: a fact table, and what its columns mean."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, PrivateAttr

from stream_miner.config.section import Section


class CubeSettings(Section):
    path: Path
    measures: dict[str, str] = Field(default_factory=dict)
    """Each measure's column."""
    dimensions: dict[str, Annotated[dict[str, str], Field(min_length=1)]] = Field(min_length=1)
    """Each dimension's levels and their columns, from the top of the hierarchy down."""
    keys: dict[str, str] = Field(default_factory=dict)
    """For a layer: the attribute that holds its members' names, if that is not its id."""

    _facts: dict[str, list[Any]] = PrivateAttr(default_factory=dict)

    @property
    def facts(self) -> dict[str, list[Any]]:
        """By column: text for levels, and numbers for measures. `load_config` reads them."""
        return self._facts
