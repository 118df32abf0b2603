"""Putting values and drivers at their steps on a timeline."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from .._core.arrays import Floats, Ints
from .coercion import as_numbers, driver_frame, time_index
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
