"""Reads what a configuration names, and compiles its queries, so that mistakes show at start-up."""

import runpy
from collections.abc import Iterator
from contextlib import contextmanager

from stream_miner.config.miners import GroupSettings, SequenceSettings
from stream_miner.config.settings import Config
from stream_miner.errors import InputError


def load_resources(config: Config) -> None:
    """The imports are heavy, and most configurations need none of them."""
    folder = config.folder
    if config.functions:
        with _named(f"functions: {config.functions}"):
            if not (folder / config.functions).is_file():
                raise InputError("no such file")
            runpy.run_path(str(folder / config.functions))
    as_cells = {miner.space.layer for miner in config.miners.values() if isinstance(miner, GroupSettings)}
    for name, layer in config.layers.items():
        from stream_miner.inputs.layers import read_layer

        with _named(f"layers.{name}: {layer.path}"):
            layer._content = read_layer(folder / layer.path, layer, polygons_only=name in as_cells)
    for name, cube in config.cubes.items():
        from stream_miner.inputs.facts import read_facts

        with _named(f"cubes.{name}: {cube.path}"):
            cube._facts = read_facts(folder / cube.path, cube)
    for name, miner in config.miners.items():
        if isinstance(miner, SequenceSettings):
            from stream_miner.query import compile_query

            with _named(f"miners.{name}"):
                miner._compiled = compile_query(miner.query, miner, config)


@contextmanager
def _named(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{key}: {error}") from None
