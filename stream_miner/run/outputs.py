"""The one check of where results go, which is made before any work."""

import os
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from stat import S_ISREG

from stream_miner.config import Config
from stream_miner.errors import InputError
from stream_miner.read.sidecars import layer_files

type _Identity = Path | tuple[int, int]
"""A file's path with its links followed, or its device and inode, which its hard links share."""


def check_outputs(
    paths: Iterable[Path | None], config: Config | None, *, logs: Sequence[Path] = (), layers: Iterable[Path] = ()
) -> None:
    """None may be a file that the run reads, or another of them. Nor may standard output add to such a file.

    `logs` and `layers` are what the command line names, beside the configuration's files.
    """
    taken = set(_read_files(config, logs, layers))
    if taken.intersection(_appended_to()):
        raise InputError("standard output goes to a file that this run reads; choose another name")
    for path in filter(None, paths):
        if taken.intersection(_identities(path)):
            raise InputError(f"{path}: this is one of the logs, layers, settings or outputs; choose another name")
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(f"{path}: name a file in a folder that exists")
        if not os.access(path.parent, os.W_OK):
            raise InputError(f"{path}: name a file in a folder that you may write to")
        taken.update(_identities(path))


def _read_files(config: Config | None, logs: Sequence[Path], layers: Iterable[Path]) -> Iterator[_Identity]:
    if logs:
        # It brings polars, which `subscribe` does without.
        from stream_miner.read.files.sources import STANDARD_INPUT, log_files

        for log in log_files(logs):
            yield from [_inode(os.fstat(0))] if log == STANDARD_INPUT else _identities(log)
    if config:
        layers = [*layers, *(config.folder / layer.path for layer in config.layers.values())]
        for file in config.files:
            yield from _identities(file)
    for layer in layers:
        for file in layer_files(layer):
            yield from _identities(file)


def _appended_to() -> Iterator[_Identity]:
    """Standard output's file, unless it is empty: `replay logs/ > logs/events.ndjson` harms nothing."""
    with suppress(OSError):  # it has no descriptor
        status = os.fstat(sys.stdout.fileno())
        if S_ISREG(status.st_mode) and status.st_size:
            yield _inode(status)


def _identities(path: Path) -> Iterator[_Identity]:
    yield path.resolve()
    with suppress(OSError):  # it does not exist
        yield _inode(path.stat())


def _inode(status: os.stat_result) -> _Identity:
    return status.st_dev, status.st_ino
