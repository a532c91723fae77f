"""All that the rest of the product knows about a family of miners.

Settings are read by commands that never mine. So a family's own `family` module imports its miner, and with it numba,
only inside the methods that need it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, NamedTuple, get_args

from stream_miner.config.miners import MinerSettings
from stream_miner.config.resources import Resources

if TYPE_CHECKING:
    from stream_miner.arrays import Records
    from stream_miner.miners.interface import Miner


class Setup(NamedTuple):
    """What a new miner is told, besides its own settings."""

    resources: Resources
    gap_ms: int
    slide_ms: int
    live: bool
    """False for a whole log, whose end is no present moment."""
    carry: Mapping[str, Records]
    """What `Miner.carry` gave, or nothing for a fresh start."""


class Family[Settings: MinerSettings](ABC):
    settings: type[Settings]
    """Its `kind` field is a `Literal` of the family's kinds."""

    @property
    def kinds(self) -> tuple[str, ...]:
        return get_args(self.settings.model_fields["kind"].annotation)

    def prepare(self, settings: Settings, resources: Resources) -> None:  # noqa: B027 (most have nothing to do)
        """At start-up: build what its miners share, with `resources.once`. Raises `InputError` for a mistake."""

    @abstractmethod
    def new_miner(self, settings: Settings, setup: Setup) -> Miner:
        """The miner of one lane."""
