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
from stream_miner.read.messages.fields import SPEED, FieldPath, Fields, Preset, Values
from stream_miner.read.messages.limits import Refusal
from stream_miner.read.names import Names, find, resolve

_OPTIONAL_ROLES = ("valid", "device_time")
_MAX_REMEMBERED, _MAX_REMEMBERED_CHARACTERS = 1000, 5000


class Columns(NamedTuple):
    roles: dict[str, Values]
    attributes: dict[str, Values]


class Choice(NamedTuple):
    """The field that is read for each role and each attribute."""

    roles: tuple[tuple[str, FieldPath], ...]
    attributes: tuple[tuple[str, FieldPath], ...]


class FieldChooser:
    def __init__(
        self, settings: InputSettings, attributes: Sequence[str], presets: dict[str, Preset], name: str | None
    ) -> None:
        self._settings = settings
        self._attributes = attributes
        self._presets = presets
        self._preset = presets.get(name or "")
        self._named: dict[str, str] = {role: path for role in Names._fields if (path := getattr(settings, role))}
        self._known: dict[tuple[str, ...], Choice | Preset | Refusal] = {}

    def group(self, objects: list[Json]) -> dict[Choice | Preset | Refusal, Ints]:
        """The rows that are read in each way."""
        if not objects:
            return {}
        first = list(objects[0])
        if set(map(len, objects)) == {len(first)} and list(chain.from_iterable(objects)) == first * len(objects):
            return {self._choose(tuple(first)): np.arange(len(objects))}
        names = list(map(tuple, objects))
        codes: dict[Choice | Preset | Refusal, int] = {}
        code_of = {own: codes.setdefault(self._choose(own), len(codes)) for own in set(names)}
        coded = np.fromiter(map(code_of.__getitem__, names), np.int64, len(names))
        groups = np.split(np.argsort(coded, kind="stable"), np.cumsum(np.bincount(coded))[:-1])
        return dict(zip(codes, groups, strict=True))

    def read(self, choice: Choice | Preset, fields: Fields) -> Columns:
        if isinstance(choice, Choice):
            return Columns(*({name: fields.at(path) for name, path in paths} for paths in choice))

        def anywhere(name: str) -> Values:
            return fields.first_of(name, *(f"{base}.{name}" for base in choice.bases))

        return Columns(
            choice.roles(fields) | {role: anywhere(path) for role, path in self._named.items()},
            {name: choice.speeds_kmh(fields) if name == SPEED else anywhere(name) for name in self._attributes},
        )

    def _choose(self, names: tuple[str, ...]) -> Choice | Preset | Refusal:
        if len(names) > limits.MAX_FIELDS:
            return limits.TOO_MANY_FIELDS
        if (choice := self._known.get(names)) is None:
            choice = self._preset if self._preset and self._preset.recognises(names) else self._resolve(names)
            if len(self._known) >= _MAX_REMEMBERED:
                self._known.clear()
            if sum(map(len, names)) <= _MAX_REMEMBERED_CHARACTERS:
                self._known[names] = choice
        return choice

    def _resolve(self, names: tuple[str, ...]) -> Choice | Refusal:
        paths: dict[str, FieldPath] = {name: (name,) for name in names}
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
        return Choice(
            tuple((role, paths[name]) for role, name in roles.items() if name),
            tuple((wanted, paths[name]) for wanted in self._attributes if (name := find(paths, wanted))),
        )

    def _cure(self, names: tuple[str, ...], problem: str) -> str:
        for name, preset in self._presets.items():
            if preset.recognises(names):
                return f'this looks like another format; set `input.format = "{name}"`'
        return problem.replace("column", "field").replace("; set", "; add it, or set")
