"""A hint to the processor that a kernel will soon read a row."""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic, overload

from stream_miner.arrays import Records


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
