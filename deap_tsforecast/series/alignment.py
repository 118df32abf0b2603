"""Putting values and drivers at their steps on a timeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from .categories import with_flags
from .coercion import NotTimesError, as_numbers, driver_frame, in_time_order, is_indexed, time_index
from .epochs import Epochs
from .frequency import infer_timeline
from .interchange import pandas_exog, pandas_y
from .rows import History
from .timeline import Timeline


def placed(old: Floats, steps: Ints, new: Floats) -> Floats:
    """`old` with the known values of `new` written at `steps`, made longer if need be."""
    merged = np.full(max(len(old), steps.max(initial=-1) + 1), np.nan)
    merged[: len(old)] = old
    known = ~np.isnan(new) & (steps >= 0)
    merged[steps[known]] = new[known]
    return merged


def _rows_on(timeline: Timeline, times: pd.Index, preferred: pd.Index) -> tuple[Any, Ints]:
    """The rows of a driver that stand for a step, and those steps.

    A driver may have more times than the series, such as weekends. One that mostly misses the
    series' times is refused.
    """
    steps, distances = timeline.locate(times)
    usable = np.isfinite(distances)
    if usable.all() and (steps[1:] > steps[:-1]).all():
        return slice(None), steps
    order = np.lexsort((distances, ~times.isin(time_index(preferred))))
    order = order[usable[order]]
    found, firsts = np.unique(steps[order], return_index=True)
    if 2 * len(found) <= len(np.unique(steps)):
        raise timeline.mismatch(times)
    return order[firsts], found


def placed_drivers(
    old: Mapping[str, Floats],
    exog: Any,
    index: pd.Index,
    timeline: Timeline,
    span: range,
    names: Sequence[str] = (),
) -> dict[str, Floats]:
    """Drivers by step, with NaN where they have no value.

    :param old: The values known so far, which `exog` adds to and overwrites.
    :param exog: A table of drivers, or None. pandas objects are placed by their own index.
    :param index: The series' times, one for each row of an `exog` that has no index.
    :param timeline: The series' timeline.
    :param span: The steps to keep. Each driver's array starts at the first.
    :param names: The drivers to take; by default, all.
    :returns: An array for each driver, up to its last step in `span`.
    """
    drivers = dict(old)
    if exog is None or not len(frame := driver_frame(exog, index, names)):
        return drivers
    frame = with_flags(frame, names)
    if names and frame.columns.intersection(names).empty:
        raise ValueError(f"exog has none of the drivers {list(names)}: {list(frame)}")
    try:
        rows, steps = _rows_on(timeline, frame.index, index)
    except ValueError as error:
        raise ValueError(f"in exog, {error}") from None
    near = steps < span.stop
    for name in [name for name in frame if name in names or not names]:
        column = as_numbers(f"exog column {name!r}", frame[name])[rows][near]
        drivers[name] = placed(old.get(name, np.empty(0)), steps[near] - span.start, column)
    return drivers


def _times_of(y: Any) -> pd.Index | None:
    """The times of a Series, or None if all that is known of its rows is their order."""
    if not isinstance(y, pd.Series) or len(y) < 2:
        return None
    try:
        times = time_index(y.index)
    except NotTimesError:
        return None
    # Numbers that start again from 0 are the row numbers of frames that were joined.
    return None if times.dtype.kind == "i" and (times == 0).sum() > 1 else times


def _by_row(exog: Any, y: Any) -> pd.DataFrame:
    """Drivers for a series with no times: matched by label if both have labels."""
    frame = pd.DataFrame(exog)
    if isinstance(y, pd.Series) and is_indexed(exog):
        if not (frame.index.is_unique or frame.index.equals(y.index)):
            raise ValueError("exog repeats an index value, so it cannot be aligned with y")
        frame = frame.reindex(y.index)
    if len(frame) != len(y):
        raise ValueError(f"exog has {len(frame)} rows, but y has {len(y)}")
    return frame.reset_index(drop=True)


def arranged(y: Any, exog: Any) -> tuple[History, Ints, pd.Index]:
    """A series on its timeline, the steps at which it has a row, and those rows' labels."""
    y, exog = pandas_y(y), pandas_exog(exog)
    values, times = checks.numeric_series("y", y), _times_of(y)
    labels = y.index if isinstance(y, pd.Series) else pd.RangeIndex(len(values))
    epochs = Epochs.of(None)
    if times is None:
        times, exog = pd.RangeIndex(len(values)), None if exog is None else _by_row(exog, y)
        timeline, steps = Timeline("integer", 0, 1), np.arange(len(values))
    else:
        rows = in_time_order("y", pd.Series(np.arange(len(values)), times))
        if not times.is_monotonic_increasing:
            if times.dtype.kind == "i" and 0 <= times.min() < 2 * len(times):
                raise ValueError(
                    "y's index is small whole numbers out of order; if they are times, call "
                    "sort_index(), and if they are old row numbers, reset_index(drop=True)"
                )
            values, labels = values[rows.to_numpy()], labels[rows.to_numpy()]
        timeline = infer_timeline(rows.index)
        steps, epochs = timeline.steps(rows.index), Epochs.of(timeline)
        values = values if steps[-1] < len(steps) else placed(np.empty(0), steps, values)
    drivers = placed_drivers({}, exog, times, timeline, range(len(values)))
    if drivers and all(np.isnan(own).all() for own in drivers.values()):
        raise ValueError("exog has no value at any of y's times")
    blank = np.full(len(values), np.nan)
    drivers = {name: np.append(own, blank[len(own) :]) for name, own in drivers.items()}
    return History(values, drivers, epochs=epochs), steps, labels
