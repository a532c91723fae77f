"""The decorators that compile hot loops."""

from collections.abc import Callable
from typing import Any, cast

import numba
from numba.extending import register_jitable

from stream_miner.jit.cache import keep_compiled


def _compile[F: Callable[..., Any]](function: F, **options: Any) -> F:
    compiled = numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    if compiled is not function:  # NUMBA_DISABLE_JIT leaves the function as it is
        keep_compiled(compiled, function)
        # Left to itself, numba compiles a kernel again for each constant that another one passes to it.
        resolve = compiled.get_call_template
        compiled.get_call_template = lambda types, named: resolve(tuple(map(numba.types.unliteral, types)), named)
    return cast(F, compiled)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that may allocate arrays."""
    return _compile(function, _nrt=True)


def leaf[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that allocates nothing and returns no array.

    It skips reference counting, which otherwise costs an atomic operation for each array of each call.
    """
    return _compile(function, _nrt=False)


def inline[F: Callable[..., Any]](function: F) -> F:
    """A `leaf` that is compiled into each caller, for a step of a hot loop. From Python it is not compiled.

    Only a `leaf` may take an array from it: a `kernel` would release a reference that was never counted.
    """
    return cast(F, register_jitable(_nrt=False, forceinline=True, error_model="numpy")(function))


def vectorised[F: Callable[..., Any]](function: F) -> F:
    """A `leaf` whose floating-point steps may be reordered. Only for a filter that has a margin."""
    return _compile(function, _nrt=False, fastmath=True)
