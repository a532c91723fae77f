"""The families of miners, by kind."""

from collections.abc import Iterable
from typing import Any, NoReturn, TypedDict

from stream_miner.config.miners import SETTINGS_OF_KIND, MinerSettings
from stream_miner.miners.corridors.family import Corridors
from stream_miner.miners.encounters.family import Encounters
from stream_miner.miners.family import Family, Setup
from stream_miner.miners.groups.family import Groups
from stream_miner.miners.routes.family import Routes
from stream_miner.miners.sequences.family import Sequences
from stream_miner.model.events import Event


class _Supported(TypedDict):
    support: int


class _Unknown(Family[MinerSettings]):
    """A later release may have left patterns of a kind that this one lacks. They can still be listed and ended."""

    settings = MinerSettings
    properties = _Supported

    def new_miner(self, settings: MinerSettings, setup: Setup) -> NoReturn:
        raise LookupError(f"no family has registered the kind {settings.kind!r}")


_UNKNOWN = _Unknown()
_FAMILIES: dict[str, Family[Any]] = {}


def register(family: Family[Any]) -> None:
    for kind in family.kinds:
        _FAMILIES[kind] = family
        SETTINGS_OF_KIND[kind] = family.settings


def family_of(kind: str) -> Family[Any]:
    return _FAMILIES.get(kind, _UNKNOWN)


def families() -> list[Family[Any]]:
    return list(dict.fromkeys(_FAMILIES.values()))


register(Routes())
register(Groups())
register(Sequences())
register(Corridors())
register(Encounters())


def best_first(events: Iterable[Event]) -> list[Event]:
    """The patterns among the events, by miner and then in their family's order."""

    def rank(event: Event) -> tuple[str, tuple[float, ...]]:
        pattern = event["properties"]
        return pattern["miner"], family_of(pattern["kind"]).order(pattern)

    return sorted((event for event in events if event["properties"]["event"] != "slide"), key=rank)
