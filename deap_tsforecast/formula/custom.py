"""Users' primitives: compiled where numba agrees with Python, and run by NumPy otherwise."""

import itertools
import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.cpython.unsafe.tuple import tuple_setitem

from ..data.arrays import Floats
from .pointers import KERNEL, view

Function = Callable[..., Any]

# Zeros and signs are where protected primitives take their other branch.
_PROBES = (0.0, 1.0, -2.5, 0.3, 800.0)


def _probes(arity: int) -> Floats:
    cases = itertools.islice(itertools.product(_PROBES, repeat=arity), 625)
    return np.array(
        [np.roll(case, turn) for turn, case in enumerate(cases)] + [[0.0] * arity]
    ).T.copy()


def _one_at_a_time(function: Function) -> Function:
    def guarded(*values: Any) -> Any:
        try:
            result = function(*values)
        except (ArithmeticError, ValueError):
            return math.nan
        return math.nan if isinstance(result, complex) else result

    def elementwise(*arguments: Any) -> Any:
        if not any(isinstance(argument, np.ndarray) for argument in arguments):
            return guarded(*arguments)
        # Python's own floats, because NumPy's do not raise ZeroDivisionError.
        columns = [
            argument.tolist() if isinstance(argument, np.ndarray) else itertools.repeat(argument)
            for argument in arguments
        ]
        return np.array(list(map(guarded, *columns)))

    return elementwise


def _agrees(result: Any, function: Function, probes: Floats) -> bool:
    expected = np.asarray(_one_at_a_time(function)(*probes), float)
    same = np.isclose(result, expected, rtol=1e-9, atol=1e-12)
    return bool(np.all(same | ~(np.isfinite(expected) | np.isfinite(result))))


@cache
def kernel(function: Function, arity: int) -> Any:
    """A compiled loop over `function`, or None if numba cannot compile it or changes its result."""
    source = getattr(function, "py_func", function)
    zeros, probes = (0.0,) * arity, _probes(arity)

    def loop(out: int, operands: Any, count: int) -> None:
        result = view(out, count)
        for row in range(count):
            values = zeros
            for at in range(arity):
                values = tuple_setitem(values, at, view(operands[at], count)[row])
            result[row] = scalar(*values)

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            is_python = hasattr(source, "__code__")
            scalar = numba.njit(error_model="numpy")(source) if is_python else source
            built = numba.cfunc(KERNEL, error_model="numpy")(loop)
            result = np.full(probes.shape[1], np.nan)
            addresses = np.array([line.ctypes.data for line in probes])
            pointer = addresses.ctypes.data_as(built.ctypes.argtypes[1])
            built.ctypes(result.ctypes.data, pointer, len(result))
            return built if _agrees(result, function, probes) else None
        except Exception:  # numba reports what it cannot compile with many unrelated types
            return None


@cache
def on_columns(function: Function, arity: int) -> Function:
    """`function` for whole columns: one NumPy call if that gives its results, else one a row."""
    slow, probes = _one_at_a_time(function), _probes(arity)
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        try:
            if not _agrees(function(*probes.copy()), function, probes):
                return slow
        except Exception:  # floats may not be its type, so the real arguments decide
            pass

    def apply(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except (TypeError, ValueError, ArithmeticError):
            return slow(*arguments)

    return apply
