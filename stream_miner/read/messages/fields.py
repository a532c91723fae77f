"""The values that a batch of JSON objects has at a dotted path."""

import struct
from collections.abc import Callable, Collection, Sequence
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from stream_miner.arrays import Floats
from stream_miner.read.messages.batch import Json
from stream_miner.read.messages.limits import Refusal

type Values = list[Any]
"""One raw value for each object, with None where it has none."""

type FieldPath = tuple[str, ...]


class Fields:
    """Each step of a path is taken once for the batch, however many paths share it.

    >>> fields = Fields([{"at": {"xy": [3, 4]}}, {"at": {"xy": "34"}}, {}], lambda: [])
    >>> fields["at.xy.1"], fields["at.xy.-1"]
    ([4, None, None], [4, None, None])
    """

    def __init__(self, objects: list[Json], keys: Callable[[], Sequence[bytes | None]]) -> None:
        self.objects = objects
        self.record_keys = keys
        self._found: dict[FieldPath, Values] = {(): objects}

    def __getitem__(self, dotted: str) -> Values:
        return self.at(tuple(dotted.split(".")))

    def at(self, path: FieldPath) -> Values:
        if path not in self._found:
            parents, step = self.at(path[:-1]), path[-1]
            try:
                self._found[path] = list(map(dict.get, parents, repeat(step)))
            except TypeError:  # not every parent is an object
                index = int(step) if step.removeprefix("-").isdecimal() else None
                self._found[path] = [_child(parent, step, index) for parent in parents]
        return self._found[path]

    def first_of(self, *paths: str) -> Values:
        """For each object, the value at the first of these paths where it has one."""
        values = self[paths[0]]
        for path in paths[1:]:
            if None in values:
                values = [other if own is None else own for own, other in zip(values, self[path], strict=True)]
        return values


def _child(parent: Any, name: str, index: int | None) -> Any:
    if type(parent) is dict:
        return parent.get(name)
    if type(parent) is list and index is not None and -len(parent) <= index < len(parent):
        return parent[index]
    return None


def json_text(value: Any) -> str:
    """
    >>> [json_text(value) for value in (" 007 ", 7, 7.0, True, None, [7])]
    ['007', '7', '7', 'true', '', '']
    """
    if value is None or type(value) in (dict, list):
        return ""
    return value.strip() if type(value) is str else str(value).lower().removesuffix(".0")


def floats(numbers: Values) -> Floats:
    """`struct` takes a third of the time that numpy does."""
    array = np.empty(len(numbers))
    struct.pack_into(f"{len(numbers)}d", array.data, 0, *numbers)
    return array


class Preset(NamedTuple):
    """A JSON format that is known by name."""

    recognises: Callable[[Collection[str]], bool]
    """From the names of an object's own fields."""
    refusals: Callable[[Fields], dict[int, Refusal]]
    """For the objects that are not points."""
    roles: Callable[[Fields], dict[str, Values]]
    """`id`, `time`, `lat` and `lon`, and any of `trip`, `valid` and `device_time`."""
    speeds_kmh: Callable[[Fields], Values]
    bases: tuple[str, ...] = ()
    """Where an attribute is looked for, when its name is not a whole path."""


def speed_kmh(speed: Any, kmh_in_unit: float) -> float | None:
    """Devices say that they do not know with a negative speed.

    >>> speed_kmh(10, KMH_IN_KNOT), speed_kmh(-1, 1)
    (18.52, None)
    """
    return round(speed * kmh_in_unit, 2) if type(speed) in (int, float) and 0 <= speed < 1e6 else None


SPEED = "speed_kmh"
"""The attribute in which every preset gives the speed, whatever unit the format has."""
KMH_IN_KNOT, KMH_IN_METRE_A_SECOND = 1.852, 3.6
