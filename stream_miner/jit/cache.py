"""Where compiled kernels are kept.

Numba checks a cached kernel only against the date of its own file, yet a kernel's machine code includes every
kernel that it calls and every constant that it reads, and a new install changes dates. So each file here is named
after a stamp and after the kernel's signature. The stamp covers the text of the kernel's module, of each module
that this one imports, directly or not, and the compiler's version. There is no index, which two workers could
write at once.
"""

import hashlib
import os
import pickle
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
from numba.core.runtime import rtsys
from numba.core.serialize import dumps

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"\n *(?:from|import) (stream_miner[\w.]*)(?: import (\([^)]*\)|.*))?")
"""A module, and the names that are taken from it. Parsing the sources would slow every command's start."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def keep_compiled(compiled: Any, function: Callable[..., Any]) -> None:
    """Numba chooses the folder: `NUMBA_CACHE_DIR`, or beside the source, or else the user's own cache."""
    with suppress(RuntimeError):  # none of them can be written to
        compiled.enable_caching()
        source = Path(function.__code__.co_filename)
        name = f"{source.stem}.{function.__name__}.{sys.implementation.cache_tag}"
        compiled._cache._cache_file = _Files(Path(compiled._cache.cache_path), name, _stamp(source))
        compiled._cache.load_overload = partial(_load, compiled._cache)


def _load(kept: Any, signature: Any, context: Any) -> Any:
    """Numba would first import all that it needs to compile, which is a fifth of a short command's time."""
    rtsys.initialize(context)
    return kept._load_overload(signature, context)


@cache
def _stamp(source: Path) -> str:
    digest = hashlib.sha256(f"{numba.__version__} {llvmlite.__version__} {np.__version__}".encode())
    for path in sorted(visible_sources(source)):
        digest.update(_text(path).encode())
    return digest.hexdigest()[:16]


def visible_sources(source: Path) -> set[Path]:
    """A module's file, and those of the package's modules that it imports, directly or not."""
    found, waiting = {source}, [source]
    while waiting:
        new = _imported_by(waiting.pop()) - found
        found |= new
        waiting += new
    return found


@cache
def _imported_by(source: Path) -> set[Path]:
    files = set()
    for module, names in _IMPORT.findall("\n" + _text(source)):
        path = _ROOT.joinpath(*module.split("."))
        if path.is_dir():  # a name that is taken from a package may be a module too
            files.add(path / "__init__.py")
            for name in re.findall(r"\w+", names):
                files |= {path / f"{name}.py", path / name / "__init__.py"}
        else:
            files.add(path.with_suffix(".py"))
    return set(filter(Path.is_file, files))


@cache
def _text(source: Path) -> str:
    return source.read_text(encoding="utf-8")


class _Files:
    """In place of numba's `IndexDataCacheFile`. A file is a checksum and a pickle.

    Damage inside the machine code would pass unpickling, and then crash the process or change its results.
    """

    def __init__(self, folder: Path, name: str, stamp: str) -> None:
        self._folder = folder
        self._name = name
        self._stamp = stamp

    def load(self, key: Any) -> Any:
        """None, which makes numba compile the kernel, unless the file is whole."""
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        checksum, pickled = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        return pickle.loads(pickled) if hashlib.sha256(pickled).digest() == checksum else None

    def save(self, key: Any, data: Any) -> None:
        """A full disk costs the next run a compilation, and does not stop this one."""
        pickled = dumps(data)
        unfinished = self._path(key).with_suffix(f".{os.getpid()}")
        with suppress(OSError):
            for old in self._folder.glob(f"{self._name}.*.nbc"):
                if self._stamp not in old.name:
                    old.unlink(missing_ok=True)
            try:
                unfinished.write_bytes(hashlib.sha256(pickled).digest() + pickled)
                unfinished.replace(self._path(key))
            finally:
                unfinished.unlink(missing_ok=True)

    def _path(self, key: Any) -> Path:
        """The key has the argument types and the kind of processor."""
        signature = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return self._folder / f"{self._name}.{self._stamp}.{signature}.nbc"
