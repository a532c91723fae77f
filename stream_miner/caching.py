"""Where compiled kernels are kept.

Numba checks a cached kernel only against the date of its own file, yet a kernel's machine code includes every
kernel that it calls, and a new install changes dates. So each file here is named after the text of the sources
that the kernel may call, and after its signature. There is no index, which two workers could write at once.
"""

import hashlib
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_KERNELS_IMPORT = b"\nfrom stream_miner.kernels import"


def keep_compiled(compiled: Any, function: Callable[..., Any]) -> None:
    """Numba chooses the folder: `NUMBA_CACHE_DIR`, or beside the source, or else the user's own cache."""
    with suppress(RuntimeError):  # none of them can be written to
        compiled.enable_caching()
        source = Path(function.__code__.co_filename)
        name = f"{source.stem}.{function.__name__}.{sys.implementation.cache_tag}"
        compiled._cache._cache_file = _Files(Path(compiled._cache.cache_path), name, _stamp(source.parent))
        compiled._cache.load_overload = partial(_load, compiled._cache)


def _load(kept: Any, signature: Any, context: Any) -> Any:
    """Numba would first import all that it needs to compile, which is a fifth of a short command's time."""
    rtsys.initialize(context)
    return kept._load_overload(signature, context)


@cache
def _stamp(folder: Path) -> str:
    """Kernels call kernels of their own folder, of `tracks` and of the package's top level."""
    package = Path(__file__).parent
    digest = hashlib.sha256(numba.__version__.encode())
    for path in sorted({*folder.glob("*.py"), *package.glob("*.py"), *package.glob("tracks/*.py")}):
        source = path.read_bytes()
        if _KERNELS_IMPORT in source or path.name == "kernels.py":
            digest.update(source)
    return digest.hexdigest()[:16]


class _Files:
    """In place of numba's `IndexDataCacheFile`."""

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder = folder
        self._name = name
        self._stamp = stamp

    def load(self, key: Any) -> Any:
        try:
            return pickle.loads(self._path(key).read_bytes())
        except FileNotFoundError:
            return None

    def save(self, key: Any, data: Any) -> None:
        for old in self._folder.glob(f"{self._name}.*.nbc"):
            if self._stamp not in old.name:
                old.unlink(missing_ok=True)
        unfinished = self._path(key).with_suffix(f".{os.getpid()}")
        unfinished.write_bytes(dumps(data))
        unfinished.replace(self._path(key))

    def _path(self, key: Any) -> Path:
        """The key has the argument types and the kind of processor."""
        signature = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{self._stamp}.{signature}.nbc"


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """Processor time spent on compiling. A kernel's time includes that of those it calls."""

    seconds, _depth = 0.0, 0

    def on_start(self, _: Any) -> None:
        self.seconds -= 0 if self._depth else time.thread_time()
        self._depth += 1

    def on_end(self, _: Any) -> None:
        self._depth -= 1
        self.seconds += 0 if self._depth else time.thread_time()


_COMPILING = _Stopwatch()
event.register("numba:compile", _COMPILING)


def working_time_s() -> float:
    """The process's processor time, less what it has spent on compiling."""
    return time.process_time() - _COMPILING.seconds
