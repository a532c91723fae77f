"""The families of miners, by kind."""

from collections.abc import Iterable
from typing import Any

from stream_miner.config.miners import SETTINGS_OF_KIND
from stream_miner.miners.family import Family
from stream_miner.miners.groups.family import Groups
from stream_miner.miners.routes.family import Routes
from stream_miner.miners.sequences.family import Sequences
from stream_miner.model.events import Event

_FAMILIES: dict[str, Family[Any]] = {}


def register(family: Family[Any]) -> None:
    for kind in family.kinds:
        _FAMILIES[kind] = family
        SETTINGS_OF_KIND[kind] = family.settings


def family_of(kind: str) -> Family[Any]:
    return _FAMILIES[kind]


register(Routes())
register(Groups())
register(Sequences())


def best_first(events: Iterable[Event]) -> list[Event]:
    """The patterns among the events, by miner and then by how busy or large they are. Routes' branches come last."""

    def rank(event: Event) -> tuple[str, bool, int, int, int]:
        pattern = event["properties"]
        weight = pattern.get("peak_support", pattern.get("member_count", 0))
        return pattern["miner"], bool(pattern.get("branch_of")), -weight, pattern.get("rank") or 0, -pattern["support"]

    return sorted((event for event in events if event["properties"]["event"] != "slide"), key=rank)
