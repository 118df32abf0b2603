"""Polars frames and series, and any others that narwhals reads, as pandas or NumPy data.

They have no index, so a frame gives its times in a column. Data that is already pandas, NumPy or
plain Python passes through unchanged.
"""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from .._core.arrays import Floats

_TIME_TYPES = (nw.Date, nw.Datetime, nw.Duration)


def _foreign(data: Any) -> Any:
    """The narwhals form of another library's frame or series; None for anything else."""
    if isinstance(data, np.ndarray | pd.Series | pd.DataFrame):
        return None
    wrapped = nw.from_native(data, allow_series=True, pass_through=True)
    if isinstance(wrapped, nw.LazyFrame):
        raise TypeError("a lazy frame has no values yet; call collect() on it first")
    return wrapped if isinstance(wrapped, nw.Series | nw.DataFrame) else None


def _column(series: Any) -> pd.Series:
    # pandas would hold decimals, and booleans with a null among them, as Python objects.
    as_objects = series.dtype == nw.Decimal or (series.dtype == nw.Boolean and series.null_count())
    return (series.cast(nw.Float64) if as_objects else series).to_pandas()


def _time_column(name: str, frame: Any) -> str | None:
    if "ds" in frame.columns:
        return "ds"
    dated = [column for column, dtype in frame.schema.items() if dtype in _TIME_TYPES]
    if len(dated) > 1:
        raise ValueError(f"{name} has several columns of times, {dated}; keep only one")
    return dated[0] if dated else None


def pandas_frame(data: Any) -> Any:
    """A frame with its columns as they are, as a long frame needs."""
    if not isinstance(frame := _foreign(data), nw.DataFrame):
        return data
    return pd.DataFrame({column.name: _column(column) for column in frame.iter_columns()})


def timed_frame(name: str, data: Any) -> Any:
    """A frame with its column of times, if it has one, as the index."""
    if not isinstance(frame := _foreign(data), nw.DataFrame):
        return data
    times = _time_column(name, frame)
    return pandas_frame(data) if times is None else pandas_frame(data).set_index(times)


def pandas_y(y: Any) -> Any:
    """A series as a Series by time or, if it has no times, as an array."""
    if (given := _foreign(y)) is None:
        return y
    if isinstance(given, nw.Series):
        return _column(given).to_numpy()
    frame = timed_frame("y", y)
    if frame.shape[1] != 1:
        raise ValueError(
            "y must have one column of values and at most one of times (dates, or a column named "
            f"'ds'), but has {given.columns}; select those, and pass drivers as exog"
        )
    values = frame.iloc[:, 0]
    return values if len(given.columns) > 1 else values.to_numpy()


def pandas_exog(exog: Any) -> Any:
    """Drivers as a DataFrame by time or, if they have no times, as arrays by name."""
    if isinstance(exog, dict):  # of columns
        return {name: pandas_y(column) for name, column in exog.items()}
    if (given := _foreign(exog)) is None:
        return exog
    if isinstance(given, nw.Series):
        return {given.name or 0: _column(given).array}
    frame = timed_frame("exog", exog)
    if frame.shape[1] < len(given.columns):
        return frame
    return {name: column.array for name, column in frame.items()}


def float_values(data: Any) -> Floats:
    """Any data as floats, by position. A frame of times and values gives the values."""
    frame = _foreign(data)
    if isinstance(frame, nw.DataFrame) and _time_column("a frame", frame):
        data = timed_frame("a frame", data).squeeze(axis=1)
    return np.asarray(data, float)
