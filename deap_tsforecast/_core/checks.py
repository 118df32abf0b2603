"""Argument checks whose errors name the argument."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .arrays import Floats


def whole(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    """Return `value` if it is an integer in the closed range."""
    if (
        isinstance(value, bool)
        or not isinstance(value, Integral)
        or not least <= int(value) <= most
    ):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,}"
        raise ValueError(f"{name} must be a whole number {limits}, not {value!r}")
    return int(value)


def number(name: str, value: Any, least: float = 0.0, most: float = math.inf) -> float:
    """Return `value` if it is a finite number in the closed range."""
    if not (isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most):
        limits = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        raise ValueError(f"{name} must be a number {limits}, not {value!r}")
    return float(value)


def one_of(name: str, value: Any, choices: Collection[Any]) -> None:
    """Refuse a `value` that is not among `choices`."""
    if value not in tuple(choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")


def numeric_series(name: str, data: Any) -> Floats:
    """Return a float copy of one-dimensional data, with NaN for what is missing."""
    if not hasattr(getattr(data, "dtype", None), "kind"):
        data = np.asarray(data)  # a list, or a Polars series
    if np.ndim(data) != 1:
        raise ValueError(f"{name} must be one-dimensional, but has shape {np.shape(data)}")
    dtype = data.dtype
    if dtype.kind in "mMc":
        raise ValueError(f"{name} must be numeric, but holds {dtype} values")
    try:
        if hasattr(data, "to_numpy"):
            data = data.to_numpy(dtype=float, na_value=np.nan)
        values: Floats = np.ma.array(data, dtype=float, copy=True).filled(np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be numeric: {error}") from None
    infinite = np.flatnonzero(np.isinf(values))
    if infinite.size:
        raise ValueError(f"{name} has an infinite value at position {infinite[0]}")
    return values
