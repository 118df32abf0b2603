"""Raw memory access for compiled code.

A view made from an address has no reference count, so making one for each instruction is free,
and a function called by address can be chosen at run time without spoiling numba's disk cache.
"""

from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from ..._core.arrays import Floats
from ..._core.compiling import inner

KERNEL = numba.void(numba.int64, numba.types.CPointer(numba.int64), numba.int64)


@intrinsic
def _pointer(typing_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return numba.types.CPointer(numba.float64)(numba.int64), generate


@intrinsic
def call_kernel(typing_context: Any, kernel: Any, out: Any, operands: Any, count: Any) -> Any:
    """Call the `KERNEL` at an address; `operands` is the address of its operands' addresses."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        function = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 3)
        builder.call(builder.inttoptr(arguments[0], function.as_pointer()), arguments[1:])
        return context.get_dummy_value()

    return numba.void(*[numba.int64] * 4), generate


@inner
def view(address: int, count: int) -> Floats:
    """The `count` floats at `address`. The caller keeps their owner alive."""
    return numba.carray(_pointer(address), count)


@inner
def aligned(memory: Floats) -> int:
    """The first cache-line boundary in `memory`, which must have 8 floats to spare."""
    return (np.int64(memory.ctypes.data) + 63) // 64 * 64  # type: ignore[return-value]
