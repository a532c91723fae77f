"""The decorators that compile hot loops, and the array types that they share."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload, register_jitable
from numpy.typing import NDArray

from stream_miner.caching import keep_compiled

type Ints = NDArray[np.int64]
type Floats = NDArray[np.float64]
type Flags = NDArray[np.bool_]
type Words = NDArray[np.uint64]
type Records = NDArray[Any]
type Record = Any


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


def prefetch(array: Records, row: int) -> None:
    """Start to load a row into the processor's cache. Only compiled code does anything."""


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_address(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
        builder.call(function, [builder.inttoptr(arguments[0], pointer), word(0), word(3), word(1)])

    return numba.void(numba.intp), generate


@overload(prefetch, strict=False, jit_options={"_nrt": False, "forceinline": True})  # type: ignore[untyped-decorator]
def _compiled_prefetch(array: Any, row: Any) -> Any:
    return lambda array, row: _prefetch_address(np.intp(array.ctypes.data) + row * array.strides[0])


def plain(array: Records) -> Records:
    """Contiguous and writable. Numba would compile a kernel again for any other kind of array."""
    return np.require(array, requirements=["C", "W"])


def grown(array: Records, size: int) -> Records:
    """`array` itself if it has `size` rows, else a longer copy whose new rows are zero."""
    if size <= len(array):
        return array
    larger = np.zeros((max(size, 2 * len(array)), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def counted_off(counts: Ints) -> tuple[Ints, Ints]:
    """For each of `counts[row]` items of every row: its row, and its number within it.

    >>> [part.tolist() for part in counted_off(np.array([2, 0, 1]))]
    [[0, 0, 2], [0, 1, 0]]
    """
    rows = np.repeat(np.arange(len(counts)), counts)
    return rows, np.arange(len(rows)) - (np.cumsum(counts) - counts)[rows]


@inline
def widen(number: int) -> int:
    """A record's 32-bit field as the 64-bit integer that kernels take."""
    return int(np.int64(number))


@inline
def popcount(word: np.uint64) -> int:
    """The number of set bits. LLVM recognises this sequence and emits one instruction."""
    word = word - ((word >> np.uint64(1)) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + ((word >> np.uint64(2)) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return int(np.int64((word * np.uint64(0x0101010101010101)) >> np.uint64(56)))


@inline
def mix(key: int, number: int) -> int:
    """The SplitMix64 hash of a key and a number. Stored ids depend on it, so it must never change."""
    word = np.uint64(np.int64(key)) + np.uint64(np.int64(number)) * np.uint64(0x9E3779B97F4A7C15)
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64(word ^ (word >> np.uint64(31))))


@inline
def home_row(table: Ints, key: int) -> int:
    """Where `probe` starts to look."""
    return int(np.int64((np.uint64(np.int64(key)) * np.uint64(0x9E3779B97F4A7C15)) >> np.uint64(32))) & len(table) - 1


@inline
def probe(table: Ints, key: int) -> int:
    """The row of a hash table that holds `key`, or the free row where it belongs.

    A row is (key, value), and is free while its value is 0. The table's length is a power of two.
    """
    mask, row = len(table) - 1, home_row(table, key)
    while table[row, 1] != 0 and table[row, 0] != key:
        row = (row + 1) & mask
    return row


@kernel
def rehashed(table: Ints, size: int) -> Ints:
    """The entries of a `probe` table in a table of `size` rows."""
    larger = np.zeros((size, 2), np.int64)
    for old in range(len(table)):
        if table[old, 1] != 0:
            row = probe(larger, table[old, 0])
            larger[row, 0], larger[row, 1] = table[old, 0], table[old, 1]
    return larger
