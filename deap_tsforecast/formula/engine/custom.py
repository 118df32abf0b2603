"""Users' primitives: compiled where numba agrees with Python, and run by NumPy otherwise."""

import itertools
import math
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any

import numba
import numpy as np

from .pointers import KERNEL, view
from .tracing import defined, traced

Function = Callable[..., Any]
Kinds = tuple[type, ...]  # of a primitive's operands: each is float or bool

# The operands are looked up before the loop, which lets it vectorise.
_LOOP = """
def function(out, operands, count):
    {views}result = view(out, count)
    for row in range(count):
        try:
            result[row] = scalar({values})
        except Exception:
            result[row] = nan
"""

# Zeros, signs and overflow are where protected primitives take their other branch.
_PROBES = (0.0, 1.0, -2.5, 0.3, 800.0, math.inf, math.nan)

# The warning filters belong to the whole process, so threads take turns to change them.
_FILTERS = threading.RLock()


def _probes(kinds: Kinds) -> list[Any]:
    """A column of trial values for each operand."""
    arity = len(kinds)
    if arity <= 4:
        columns = np.array(list(itertools.product(_PROBES, repeat=arity))).T.copy()
    else:
        columns = np.random.default_rng(0).choice([*_PROBES, *_PROBES[:5] * arity], (arity, 2500))
    return [own > 0 if kind is bool else own for own, kind in zip(columns, kinds, strict=True)]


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


def _agrees(result: Any, expected: Any) -> bool:
    expected = np.asarray(expected, float)
    same = np.isclose(result, expected, rtol=1e-9, atol=1e-12)
    return bool(np.all(same | ~(np.isfinite(expected) | np.isfinite(result))))


def _run_kernel(built: Any, *arguments: Any) -> Any:
    shape = np.broadcast_shapes(*map(np.shape, arguments))
    columns, result = [np.full(shape, a, float) for a in arguments], np.empty(shape)
    addresses = np.array([column.ctypes.data for column in columns])
    pointer = addresses.ctypes.data_as(built.ctypes.argtypes[1])
    built.ctypes(result.ctypes.data, pointer, result.size)
    return result[()]


def _compiled_loop(scalar: Function, kinds: Kinds) -> Any:
    """A `KERNEL` that applies `scalar` to each row. The machine holds a boolean as 0 or 1."""
    views = "".join(f"a{at} = view(operands[{at}], count); " for at in range(len(kinds)))
    values = (f"a{at}[row]{' != 0' * (kind is bool)}" for at, kind in enumerate(kinds))
    source = _LOOP.format(views=views, values=", ".join(values))
    if hasattr(scalar, "__code__"):
        scalar = numba.njit(error_model="numpy", boundscheck=True)(scalar)
    loop = defined(source, {"view": view, "scalar": scalar, "nan": math.nan})
    return numba.cfunc(KERNEL, error_model="numpy")(loop)


def _in_python(function: Function, probes: Sequence[Any]) -> Any:
    try:
        return _by_row(function, *probes)
    except (TypeError, AttributeError, IndexError):
        return _on_copies(function, *probes)


@cache
def kernel(function: Function, kinds: Kinds) -> Any:
    """A compiled loop over `function`, or None if it cannot be compiled with the same results."""
    source, probes = getattr(function, "py_func", function), _probes(kinds)
    with _quietly():
        for scalar in (partial(traced, source, kinds), lambda: source):
            # What cannot be traced or compiled is reported with many unrelated types.
            with suppress(Exception):
                built = _compiled_loop(scalar(), kinds)
                if _agrees(_run_kernel(built, *probes), _in_python(function, probes)):
                    return built
    return None


def gives_booleans(function: Function, kinds: Kinds) -> bool:
    """Whether a function's results are all 0 or 1, as the machine needs of a boolean."""
    with _quietly(), suppress(Exception):
        return bool(np.isin(_in_python(function, _probes(kinds)), (0, 1)).all())
    return False


@cache
def on_columns(function: Function, arity: int) -> Function:
    """`function` for whole columns: one NumPy call if that gives its results, else one a row."""
    probes = _probes((float,) * arity)

    def works(way: Function) -> bool:
        try:
            way(function, *probes)
        except Exception:  # floats may not be its type, so the real arguments decide
            return False
        return True

    with _quietly():
        if not works(_by_row):
            return partial(_on_copies if works(_on_copies) else _mended, function)
        agrees = works(_mended) and _agrees(_mended(function, *probes), _by_row(function, *probes))
    return partial(_mended if agrees else _by_row, function)


def call(function: Function, *arguments: Any) -> Any:
    """`function` on columns and constants, with the results that the machine would give."""
    result = on_columns(function, len(arguments))(*arguments)
    # Where Python raises, as for exp(800), a kernel gives inf, and the formula may recover.
    if np.asarray(result).dtype.kind == "f" and np.isnan(result).any():
        built = kernel(function, (float,) * len(arguments))
        if built is not None and all(np.asarray(a).dtype.kind in "fib" for a in arguments):
            return _run_kernel(built, *arguments)
    return result
