"""The `[cubes.NAME]` tables: a fact table, and what its columns mean."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from stream_miner.config.section import Section


class CubeSettings(Section):
    path: Path
    measures: dict[str, str] = Field(default_factory=dict)
    """Each measure's column."""
    dimensions: dict[str, Annotated[dict[str, str], Field(min_length=1)]] = Field(min_length=1)
    """Each dimension's levels and their columns, from the top of the hierarchy down."""
    keys: dict[str, str] = Field(default_factory=dict)
    """For a layer: the attribute that holds its members' names, if that is not its id."""
