"""From settings to a plan: reads the files that they name, and has each miner check itself against them.

So a mistake shows at start-up, and the engine needs no I/O.
"""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import PrivateAttr

from stream_miner.config import Config
from stream_miner.config.resources import Cube, Resources
from stream_miner.errors import InputError
from stream_miner.miners.registry import family_of
from stream_miner.settings import ConfigSource, read_settings


class Plan(Config):
    """Settings, together with the layers and cubes that they name."""

    _resources: Resources = PrivateAttr()

    @property
    def resources(self) -> Resources:
        return self._resources


def load_config(source: ConfigSource = None) -> Plan:
    """`source` is a TOML file, the tables of one, or nothing for the defaults."""
    if isinstance(source, Plan):
        return source
    config = read_settings(source)
    plan = Plan.model_construct(config.model_fields_set, **dict(config))
    plan._file = config._file
    with _named(str(source) if isinstance(source, Path | str) else "configuration"):
        _register_functions(config)
        plan._resources = _read_resources(config)
        for name, miner in config.miners.items():
            with _named(f"miners.{name}"):
                family_of(miner.kind).prepare(miner, plan.resources)
    return plan


def _register_functions(config: Config) -> None:
    if config.functions:
        with _named(f"functions: {config.functions}"):
            if not (config.folder / config.functions).is_file():
                raise InputError("no such file")
            runpy.run_path(str(config.folder / config.functions))


def _read_resources(config: Config) -> Resources:
    """The readers are slow to import, and most configurations need neither."""
    resources = Resources(config.zone)
    of_polygons = {layer for miner in config.miners.values() for layer in miner.polygon_layers}
    for name, layer in config.layers.items():
        from stream_miner.read.layers import read_layer

        with _named(f"layers.{name}: {layer.path}"):
            resources.layers[name] = read_layer(config.folder / layer.path, layer, polygons_only=name in of_polygons)
    for name, cube in config.cubes.items():
        from stream_miner.read.facts import read_facts

        with _named(f"cubes.{name}: {cube.path}"):
            resources.cubes[name] = Cube(cube, read_facts(config.folder / cube.path, cube))
    return resources


@contextmanager
def _named(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
