"""A user's series and drivers as floats in time order."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats
from .interchange import pandas_exog

_LARGEST = 1e100  # so that squares, and their sums, keep their precision
_UTC_OFFSET = re.compile(r":[\d.]+ ?(Z|[+-][\d:]+)$")


class NotTimesError(ValueError):
    """An index holds labels of some other kind than times."""


def time_index(index: pd.Index) -> pd.Index:
    """An index as integers, dates, periods or durations."""
    if isinstance(index, pd.MultiIndex):
        raise NotTimesError("the index has several levels; for many series, use PanelForecaster")
    if isinstance(index, pd.CategoricalIndex) or index.dtype == object:
        index = pd.Index(index.tolist(), tupleize_cols=False)
    if index.hasnans:
        time_index(index.dropna())  # labels with one missing are still not times
        raise ValueError("a time is missing")
    if isinstance(index, pd.DatetimeIndex | pd.PeriodIndex):
        return index
    if isinstance(index, pd.TimedeltaIndex):
        return index.as_unit("ns")
    if (
        index.empty
        or index.dtype.kind in "iu"
        or (index.dtype.kind == "f" and not (index % 1).any())
    ):
        return index.astype(np.int64)
    if index.dtype.kind == "M":  # Arrow's time stamps and dates
        return pd.DatetimeIndex(index)
    if index.inferred_type in ("date", "datetime", "string"):
        # Only UTC can hold times with several offsets, as on the two sides of a clock change.
        several = bool(_UTC_OFFSET.search(str(index[0]))) and (
            index.astype(str).str.extract(_UTC_OFFSET, expand=False).nunique() > 1
        )
        with suppress(ValueError):
            return pd.DatetimeIndex(pd.to_datetime(index, format="ISO8601", utc=several))
    raise NotTimesError(
        f"times must be integers, dates, periods or ISO 8601 text, not like {index[0]!r}; "
        "convert them with pandas.to_datetime"
    )


def as_numbers(name: str, data: Any) -> Floats:
    """One-dimensional data as floats of a size that can be squared."""
    values = checks.numeric_series(name, data)
    if (np.abs(values) > _LARGEST).any():
        raise ValueError(f"{name} has values beyond {_LARGEST:g}; rescale it")
    return values


def is_indexed(data: Any) -> bool:
    """Whether data carries its own times."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return any(isinstance(part, pd.Series | pd.DataFrame) for part in parts)


def in_time_order(name: str, data: Any) -> Any:
    """A Series or DataFrame on its sorted `time_index`."""
    data = data.set_axis(time_index(data.index))
    if data.index.has_duplicates:
        raise ValueError(f"{name} has the time {data.index[data.index.duplicated()][0]} twice")
    return data if data.index.is_monotonic_increasing else data.sort_index()


def as_series(y: Any) -> pd.Series:
    """Any one-dimensional data as floats in time order."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    values = as_numbers("y", y)
    if not values.size:
        raise ValueError("y is empty")
    return in_time_order("y", pd.Series(values, y.index if isinstance(y, pd.Series) else None))


def driver_names(frame: pd.DataFrame) -> list[str]:
    """The names of exogenous columns, as distinct texts."""
    names = [name if isinstance(name, str) else f"x{name}" for name in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError(f"exog has two columns with the same name: {names}")
    return names


def driver_frame(exog: Any, index: pd.Index, expected: Sequence[str]) -> pd.DataFrame:
    """Drivers by time: their own index if they are pandas, or else `index`.

    Columns with no names are the `expected` ones, if there are as many.
    """
    exog = pandas_exog(exog)
    try:
        frame = pd.DataFrame(exog)
    except (TypeError, ValueError) as error:
        raise ValueError(f"exog must be a table with a column for each driver: {error}") from None
    if frame.columns.tolist() == list(range(len(expected))):
        frame = frame.set_axis(list(expected), axis=1)
    if not is_indexed(exog):
        if len(frame) != len(index):
            raise ValueError(f"exog has {len(frame)} rows, but {len(index)} are needed")
        frame = frame.set_axis(index)
    return in_time_order("exog", frame.set_axis(driver_names(frame), axis=1))
