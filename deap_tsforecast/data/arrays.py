"""Array types, and the one way this package compiles a function."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Bits = NDArray[np.uint64]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compile with IEEE semantics: division by zero and overflow give inf or NaN."""
    return numba.njit(cache=True, error_model="numpy")(function)


def compiled_sum(function: _Function) -> _Function:
    """Compile a reduction, which vectorises only if it may reorder its additions."""
    return numba.njit(cache=True, error_model="numpy", fastmath={"reassoc", "contract"})(function)
