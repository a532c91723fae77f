"""All that the rest of the product knows about a family of miners.

Settings are read by commands that never mine. So a family's own `family` module imports its miner, and with it numba,
only inside the methods that need it.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from stream_miner.config.miners import MinerSettings
from stream_miner.config.resources import Resources
from stream_miner.config.tessellation import SpaceSpec
from stream_miner.miners.advice import Advice
from stream_miner.miners.look import Look
from stream_miner.model.events import Event
from stream_miner.model.patterns import Json, Supporter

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
    max_speed_mps: float = float("inf")
    """A faster step is a jump."""


class Family[Settings: MinerSettings](ABC):
    """A family must give `settings`, `properties` and `new_miner`. All the rest has defaults."""

    settings: type[Settings]
    """Its `kind` field is a `Literal` of the family's kinds."""
    properties: type
    """A TypedDict of what its miners say about a pattern. It must have `support`."""
    has_share = False
    """Whether its miners give `Changes.total`, from which each event gets a `share`."""
    references: Sequence[str] = ()
    """The properties in which a miner gives another pattern's key. Events have that pattern's id there."""
    redraws = False
    """Whether a change of geometry has the reason `redrawn`."""
    columns: Sequence[str] = ()
    """The properties that come first in a table, after those that every kind has."""
    phase: str | None = None
    """A property whose every change starts a new episode, for patterns that stand for good."""
    peak: str | None = None
    """The property whose highest value is an episode's peak. By default it is the look's weight."""
    keeps_memory = False
    """Whether its miners `recall` their memory even when their settings have changed, and judge it themselves."""
    noun = "pattern"
    """What the summary of a run counts."""
    look = Look()

    @property
    def kinds(self) -> tuple[str, ...]:
        return get_args(self.settings.model_fields["kind"].annotation)

    def prepare(self, settings: Settings, resources: Resources) -> None:  # noqa: B027 (most have nothing to do)
        """At start-up: build what its miners share, with `resources.once`. Raises `InputError` for a mistake."""

    @abstractmethod
    def new_miner(self, settings: Settings, setup: Setup) -> Miner:
        """The miner of one lane."""

    def has_learned(self, miner: Any) -> bool:
        """Whether a live miner's `carry` holds what must outlast its window. Its lane is then kept while it is idle."""
        return False

    def is_same(self, before: Mapping[str, Any], now: Mapping[str, Any]) -> bool:
        """Whether a pattern's properties are so alike that no event is due."""
        return before == now

    def supporters(self, miner: Any, key: str, pattern: Json) -> Sequence[Supporter]:
        """Those of a pattern that one of its miners has just found in a whole log."""
        return ()

    def order(self, pattern: Json) -> tuple[float, ...]:
        """A key that sorts one miner's patterns, the best first."""
        return -pattern[self.look.weight], -pattern["support"]

    def advice(self, settings: Settings) -> Advice:
        return Advice()

    def remark(self, standing: Sequence[Json]) -> str:
        """Words that follow the count of a miner's patterns in the summary of a run."""
        return ""

    def details(self, event: Event) -> str:
        """The last column of a pattern's row on a terminal."""
        own = [(name, event["properties"].get(name)) for name in self.properties.__annotations__ if name != "support"]
        return ", ".join(f"{name} {value}" for name, value in own if isinstance(value, str | int | float))

    def for_map(self, pattern: Json, settings: Settings | None, resources: Resources) -> Json:
        """Its properties less any bulk, and with any more that its look needs.

        There are no `settings` for a file of events that another configuration made.
        """
        return pattern

    def landmarks(self, settings: Settings) -> Sequence[str]:
        """The layers whose places the map names."""
        return ()

    def tiled_space(self, settings: Settings) -> SpaceSpec | None:
        """If its patterns have `tiles` in cells, the space of those cells. It then has attractiveness."""
        return None
