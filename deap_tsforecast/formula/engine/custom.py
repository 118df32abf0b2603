"""Users' primitives: compiled where numba agrees with Python, and run by NumPy otherwise."""

import itertools
import math
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from ..._core.arrays import Floats
from .pointers import KERNEL, view

Function = Callable[..., Any]

# Zeros, signs and overflow are where protected primitives take their other branch.
_PROBES = (0.0, 1.0, -2.5, 0.3, 800.0, math.inf, math.nan)

# The warning filters belong to the whole process, so threads take turns to change them.
_FILTERS = threading.RLock()


def _probes(arity: int) -> Floats:
    if arity <= 4:
        return np.array(list(itertools.product(_PROBES, repeat=arity))).T.copy()
    return np.random.default_rng(0).choice([*_PROBES, *_PROBES[:5] * arity], (arity, 2500))


@contextmanager
def _quietly() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _guarded(function: Function, *values: Any) -> Any:
    try:
        result = function(*values)
    except (ArithmeticError, ValueError):
        return math.nan
    return math.nan if isinstance(result, complex) else result


def _by_row(function: Function, *arguments: Any) -> Any:
    if not any(isinstance(argument, np.ndarray) for argument in arguments):
        return _guarded(function, *arguments)
    # Python's own floats, because NumPy's do not raise ZeroDivisionError.
    columns = [
        argument.tolist() if isinstance(argument, np.ndarray) else itertools.repeat(argument)
        for argument in arguments
    ]
    return np.array(list(map(partial(_guarded, function), *columns)))


def _on_copies(function: Function, *arguments: Any) -> Any:
    """For a function that needs arrays, and may write to them: constants become columns too."""
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    result = function(*(np.full(shape or 1, argument) for argument in arguments))
    return result if shape else np.ravel(result)[0].item()


def _mended(function: Function, *arguments: Any) -> Any:
    """One NumPy call. Rows that come out non-finite are redone, so that its guards can act."""
    if not any(isinstance(argument, np.ndarray) for argument in arguments):
        return _guarded(function, *map(_plain, arguments))
    try:
        result = function(*(a.copy() if isinstance(a, np.ndarray) else a for a in arguments))
    except (TypeError, ValueError, ArithmeticError):
        return _by_row(function, *arguments)
    if isinstance(result, np.ndarray) and result.dtype.kind == "f":
        bad = np.flatnonzero(~np.isfinite(result))
        if len(bad):
            rows = (a[bad] if isinstance(a, np.ndarray) else a for a in arguments)
            result[bad] = _by_row(function, *rows)
    return result


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _agrees(result: Any, function: Function, probes: Floats) -> bool:
    expected = np.asarray(_by_row(function, *probes), float)
    same = np.isclose(result, expected, rtol=1e-9, atol=1e-12)
    return bool(np.all(same | ~(np.isfinite(expected) | np.isfinite(result))))


def _run_kernel(built: Any, *arguments: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    columns, result = [np.full(shape, a, float) for a in arguments], np.empty(shape)
    addresses = np.array([column.ctypes.data for column in columns])
    pointer = addresses.ctypes.data_as(built.ctypes.argtypes[1])
    built.ctypes(result.ctypes.data, pointer, result.size)
    return result[()]


@cache
def _reader(arity: int) -> Function:
    """A compiled function that reads one row of `arity` operands into a tuple."""
    if not arity:
        return numba.njit(lambda operands, row: ())
    earlier = _reader(arity - 1)
    return numba.njit(
        lambda operands, row: (*earlier(operands, row), view(operands[arity - 1], row + 1)[row])
    )


@cache
def kernel(function: Function, arity: int) -> Any:
    """A compiled loop over `function`, or None if numba cannot compile it or changes its result."""
    source = getattr(function, "py_func", function)
    read, probes = _reader(arity), _probes(arity)

    def loop(out: int, operands: Any, count: int) -> None:
        result = view(out, count)
        for row in range(count):
            values = read(operands, row)
            try:
                result[row] = scalar(*values)
            except Exception:
                result[row] = math.nan

    with _quietly():
        try:
            is_python = hasattr(source, "__code__")
            jit = numba.njit(error_model="numpy", boundscheck=True)
            scalar = jit(source) if is_python else source
            built = numba.cfunc(KERNEL, error_model="numpy")(loop)
            return built if _agrees(_run_kernel(built, *probes), function, probes) else None
        except Exception:  # numba reports what it cannot compile with many unrelated types
            return None


@cache
def on_columns(function: Function, arity: int) -> Function:
    """`function` for whole columns: one NumPy call if that gives its results, else one a row."""
    probes = _probes(arity)

    def works(way: Function) -> bool:
        try:
            way(function, *probes)
        except Exception:  # floats may not be its type, so the real arguments decide
            return False
        return True

    with _quietly():
        if not works(_by_row):
            return partial(_on_copies if works(_on_copies) else _mended, function)
        agrees = works(_mended) and _agrees(_mended(function, *probes), function, probes)
    return partial(_mended if agrees else _by_row, function)


def call(function: Function, *arguments: Any) -> Any:
    """`function` on columns and constants, with the results that the machine would give."""
    result = on_columns(function, len(arguments))(*arguments)
    # Where Python raises, as for exp(800), a kernel gives inf, and the formula may recover.
    if np.asarray(result).dtype.kind == "f" and np.isnan(result).any():
        built = kernel(function, len(arguments))
        if built is not None and all(np.asarray(a).dtype.kind in "fib" for a in arguments):
            return _run_kernel(built, *arguments)
    return result
