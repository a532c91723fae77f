"""Which fields of a JSON object are read. That follows from the names of its own fields, never from its batch."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from stream_miner.arrays import Ints
from stream_miner.config.inputs import InputSettings
from stream_miner.errors import InputError
from stream_miner.model.reasons import Reason
from stream_miner.read.messages import limits
from stream_miner.read.messages.batch import Json
from stream_miner.read.messages.fields import SPEED, Fields, Path, Preset, Values
from stream_miner.read.messages.limits import Refusal
from stream_miner.read.names import Names, find, resolve

_OPTIONAL_ROLES = ("valid", "device_time")
_MAX_REMEMBERED, _MAX_REMEMBERED_CHARACTERS = 1000, 5000


class Columns(NamedTuple):
    roles: dict[str, Values]
    attributes: dict[str, Values]


class Layout(NamedTuple):
    """The path of each role and attribute."""

    roles: tuple[tuple[str, Path], ...]
    attributes: tuple[tuple[str, Path], ...]


class Layouts:
    def __init__(
        self, settings: InputSettings, attributes: Sequence[str], presets: dict[str, Preset], name: str | None
    ) -> None:
        self._settings = settings
        self._attributes = attributes
        self._presets = presets
        self._preset = presets.get(name or "")
        self._named: dict[str, str] = {role: path for role in Names._fields if (path := getattr(settings, role))}
        self._known: dict[tuple[str, ...], Layout | Preset | Refusal] = {}

    def group(self, objects: list[Json]) -> dict[Layout | Preset | Refusal, Ints]:
        """The rows that are read in each way."""
        if not objects:
            return {}
        first = list(objects[0])
        if set(map(len, objects)) == {len(first)} and list(chain.from_iterable(objects)) == first * len(objects):
            return {self._layout(tuple(first)): np.arange(len(objects))}
        names = list(map(tuple, objects))
        codes: dict[Layout | Preset | Refusal, int] = {}
        code_of = {own: codes.setdefault(self._layout(own), len(codes)) for own in set(names)}
        coded = np.fromiter(map(code_of.__getitem__, names), np.int64, len(names))
        groups = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
        return dict(zip(codes, groups, strict=True))

    def read(self, layout: Layout | Preset, fields: Fields) -> Columns:
        if isinstance(layout, Layout):
            return Columns(*({name: fields.at(path) for name, path in paths} for paths in layout))

        def anywhere(name: str) -> Values:
            return fields.first_of(name, *(f"{base}.{name}" for base in layout.bases))

        return Columns(
            layout.roles(fields) | {role: anywhere(path) for role, path in self._named.items()},
            {name: layout.speeds_kmh(fields) if name == SPEED else anywhere(name) for name in self._attributes},
        )

    def _layout(self, names: tuple[str, ...]) -> Layout | Preset | Refusal:
        if len(names) > limits.MAX_FIELDS:
            return limits.TOO_MANY_FIELDS
        if (layout := self._known.get(names)) is None:
            layout = self._preset if self._preset and self._preset.recognises(names) else self._resolve(names)
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            if sum(map(len, names)) <= _MAX_REMEMBERED_CHARACTERS:
                self._known[names] = layout
        return layout

    def _resolve(self, names: tuple[str, ...]) -> Layout | Refusal:
        paths: dict[str, Path] = {name: (name,) for name in names}
        for dotted in (*self._named.values(), *self._attributes):
            head, *steps = dotted.split(".")
            if steps and dotted not in names and (parent := find(names, head)):  # a field's own name may have dots
                paths[dotted] = (parent, *steps)
        settings = self._settings
        if settings.trip and not find(paths, settings.trip):  # a message may leave its trip out
            settings = settings.model_copy(update={"trip": None})
        try:
            found = resolve(paths, settings)
        except InputError as error:
            return Refusal(Reason.malformed, self._cure(names, str(error)))
        roles = {role: getattr(found, role) for role in Names._fields}
        roles |= {role: find(names, role) for role in _OPTIONAL_ROLES}
        return Layout(
            tuple((role, paths[name]) for role, name in roles.items() if name),
            tuple((wanted, paths[name]) for wanted in self._attributes if (name := find(paths, wanted))),
        )

    def _cure(self, names: tuple[str, ...], problem: str) -> str:
        for name, preset in self._presets.items():
            if preset.recognises(names):
                return f'this looks like another format; set `input.format = "{name}"`'
        return problem.replace("column", "field").replace("; set", "; add it, or set")
