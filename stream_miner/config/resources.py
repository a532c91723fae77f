"""What a configuration names, once it has been read: its layers and its cubes."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from stream_miner.config.cubes import CubeSettings


@dataclass(frozen=True, eq=False)
class Layer:
    """Valid shapely geometries in WGS 84 degrees, with distinct ids."""

    ids: list[str]
    geometries: Any
    attributes: dict[str, list[Any]]


class Cube(NamedTuple):
    settings: CubeSettings
    facts: dict[str, list[Any]]
    """By column: text for levels, and numbers for measures."""


@dataclass(frozen=True, eq=False)
class Resources:
    zone: ZoneInfo
    layers: dict[str, Layer] = field(default_factory=dict)
    cubes: dict[str, Cube] = field(default_factory=dict)
    _built: dict[Hashable, Any] = field(default_factory=dict)

    def once[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """Something that is costly to build from these, such as an index. All who give the same `key` share it."""
        if key not in self._built:
            self._built[key] = build()
        built: T = self._built[key]
        return built
