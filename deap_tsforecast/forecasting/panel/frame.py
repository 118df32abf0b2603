"""Long frames: `unique_id`, `ds`, `y` and any drivers."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...series.categories import with_flags
from ...series.coercion import as_series
from ...series.frequency import infer_timeline
from ...series.interchange import pandas_frame
from ...series.observed import Observed
from ...series.timeline import Timeline
from ..settings import Settings

_FEW_TIMES = 10


def split_frame(
    frame: Any, columns: tuple[str, ...] = ("unique_id", "ds", "y"), drivers: Sequence[str] = ()
) -> Iterator[tuple[Hashable, pd.DataFrame]]:
    """Each series' rows by time, in order of first appearance.

    Text becomes flags here, so that all series have the same: those among `drivers`, if given.
    """
    if not isinstance(frame := pandas_frame(frame), pd.DataFrame):
        raise TypeError(f"a panel must be a DataFrame, not {type(frame).__name__}")
    if missing := [name for name in columns if name not in frame]:
        raise ValueError(f"the frame lacks the columns {missing}; it has {list(frame.columns)}")
    if frame.columns.has_duplicates:
        raise ValueError(f"the frame has two columns with the same name: {list(frame.columns)}")
    if frame.empty or frame["unique_id"].isna().any():
        raise ValueError("the frame is empty" if frame.empty else "unique_id has a missing value")
    if len(twice := frame[frame.duplicated(["unique_id", "ds"]) & frame["ds"].notna()]):
        key, time = twice["unique_id"].tolist()[0], twice["ds"].iloc[0]
        raise ValueError(f"series {key!r} has the time {time} twice")
    by_time = frame.drop(columns="unique_id").set_index("ds")
    if len(others := by_time.columns.drop("y", errors="ignore")):
        flagged = with_flags(by_time[others].reset_index(drop=True), drivers)
        by_time = pd.concat([by_time.drop(columns=others), flagged.set_axis(by_time.index)], axis=1)
    codes, keys = pd.factorize(frame["unique_id"])
    order = np.argsort(codes, kind="stable")
    for key, positions in zip(
        keys.tolist(), np.split(order, np.bincount(codes).cumsum()[:-1]), strict=True
    ):
        yield key, by_time.take(positions)


def drivers_of(rows: pd.DataFrame) -> pd.DataFrame | None:
    """The columns other than `y`, if there are any."""
    return rows.drop(columns="y") if rows.shape[1] > 1 else None


def observed_y(rows: pd.DataFrame) -> pd.Series:
    """`y`, less any last rows that only carry future drivers."""
    y = as_series(rows["y"])
    return y.loc[: y.last_valid_index()] if rows.shape[1] > 1 else y


def _timeline(index: pd.Index, usual: Timeline | None) -> Timeline:
    """A series' own grid, or the panel's usual one if its times are too few to show their own."""
    if usual is None:
        return infer_timeline(index)
    try:
        moved = usual.starting_at(index[0])
        span = moved.steps(index)[-1] + 1
    except ValueError:
        return infer_timeline(index)
    gapless = span == len(index) and usual.kind not in ("months", "weeks")
    if gapless or len(index) < 3 or (len(index) < _FEW_TIMES and span < 2 * len(index) - 1):
        return moved
    try:
        return infer_timeline(index)
    except ValueError:
        return moved


def read_panel(
    parts: Mapping[Hashable, pd.DataFrame], settings: Settings, usual: Timeline | None = None
) -> tuple[dict[Hashable, Observed], dict[Hashable, str]]:
    """The usable series, and what is wrong with each of the others."""
    series, failures = {}, {}
    for key in sorted(parts, key=lambda own: -len(parts[own])):
        try:
            y = observed_y(parts[key])
            series[key] = settings.observed(y, drivers_of(parts[key]), _timeline(y.index, usual))
            usual = usual or series[key].timeline
        except ValueError as error:
            failures[key] = str(error)
    return {key: series[key] for key in parts if key in series}, failures
