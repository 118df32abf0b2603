"""A user's series and drivers, placed on their timeline."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from ..series.rows import History
from ..series.table import driver_names
from ..series.timeline import SPARSEST, Timeline, time_index
from .settings import MAX_HORIZON, MAX_SEASON, Settings

_SMALLEST, _LARGEST = 1e-100, 1e100  # so that squares, and their sums, keep their precision


def _numbers(name: str, data: Any) -> Floats:
    values = checks.numeric_series(name, data)
    if (np.abs(values) > _LARGEST).any():
        raise ValueError(f"{name} has values beyond {_LARGEST:g}; rescale it")
    return values


def is_indexed(data: Any) -> bool:
    """Whether data carries its own times."""
    parts = data.values() if isinstance(data, Mapping) else [data]
    return any(isinstance(part, pd.Series | pd.DataFrame) for part in parts)


def _sorted(name: str, data: Any) -> Any:
    data = data.set_axis(time_index(data.index))
    if data.index.has_duplicates:
        raise ValueError(f"{name} has the time {data.index[data.index.duplicated()][0]} twice")
    return data if data.index.is_monotonic_increasing else data.sort_index()


def as_series(y: Any) -> pd.Series:
    """Any one-dimensional data as floats in time order."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    values = _numbers("y", y)
    if not values.size:
        raise ValueError("y is empty")
    return _sorted("y", pd.Series(values, y.index if isinstance(y, pd.Series) else None))


def _driver_frame(exog: Any, index: pd.Index, expected: Sequence[str]) -> pd.DataFrame:
    """Drivers by time: their own index if they are pandas, or else `index`.

    Columns with no names are the `expected` ones, if there are as many.
    """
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
    return _sorted("exog", frame.set_axis(driver_names(frame), axis=1))


def _placed(old: Floats, steps: Ints, new: Floats) -> Floats:
    """`old` with the known values of `new` written at `steps`, made longer if need be."""
    merged = np.full(max(len(old), steps.max(initial=-1) + 1), np.nan)
    merged[: len(old)] = old
    known = ~np.isnan(new) & (steps >= 0)
    merged[steps[known]] = new[known]
    return merged


def _fill_rules(period: int) -> list[dict[int, int]]:
    """The last value; the last season's; and the last value plus last season's change."""
    return [{1: 1}] if period == 1 else [{1: 1}, {period: 1}, {1: 1, period: 1, period + 1: -1}]


@dataclass(frozen=True, eq=False)
class Observed:
    """Values from step `first` of a timeline on, with NaN for what is missing.

    Drivers start there too, and may run further. `fill` picks one of `_fill_rules`.
    """

    timeline: Timeline
    values: Floats
    drivers: Mapping[str, Floats]
    known_ahead: Sequence[str]
    period: int
    long_period: float
    first: int = 0
    fill: int = 0

    @classmethod
    def of(
        cls, y: Any, exog: Any, settings: Settings, timeline: Timeline | None = None
    ) -> "Observed":
        """Check a user's data, and learn its timeline unless one is given."""
        series = as_series(y)
        timeline = timeline or Timeline.infer(series.index)
        period, long_period = timeline.seasons()
        if settings.season_length is not None:
            period, long_period = (
                settings.season_length,
                long_period if period == settings.season_length else 1,
            )
        if 0 < series.abs().max() < _SMALLEST:
            raise ValueError(f"y's values are all below {_SMALLEST:g}; rescale it")
        period = period if period <= MAX_SEASON else 1
        blank = cls(timeline, np.empty(0), {}, settings.known_ahead, period, long_period)
        observed = blank.reading(series, exog, y)
        for name in settings.known_ahead:
            if name not in observed.drivers:
                raise ValueError(f"known_ahead names {name!r}, which is not a column of exog")
        return observed.until(len(observed.values))

    def reading(self, series: pd.Series, exog: Any, given: Any) -> "Observed":
        """Other data on the same timeline, from its first known value on."""
        start = series.first_valid_index()
        if start is None:
            raise ValueError("y has no values: all of them are missing")
        first = int(self.timeline.steps(series.index)[series.index.get_loc(start)])
        drivers = {name: np.empty(0) for name in self.drivers}
        blank = replace(self, values=np.empty(0), drivers=drivers, first=first)
        return blank.merged(series, exog, given.index if is_indexed(given) else series.index)

    def merged(
        self,
        series: pd.Series | None,
        exog: Any,
        exog_index: pd.Index,
        names: Sequence[str] | None = None,
    ) -> "Observed":
        """With more values, and more of the drivers `names`. A new series takes every driver.

        Bare arrays of drivers are at the times `exog_index`.
        """
        values, drivers = self.values, dict(self.drivers)
        if series is not None:
            steps = self.timeline.steps(series.index) - self.first
            if steps[-1] < 0:
                raise ValueError(f"y ends at {series.index[-1]}, before the series starts")
            if steps[-1] > SPARSEST * (len(values) + len(series)) + 1000:
                raise ValueError(f"the time {series.index[-1]} is too far beyond the others")
            values = _placed(values, steps, series.to_numpy())
        names = list(drivers) if names is None else names
        if exog is not None and len(frame := _driver_frame(exog, exog_index, names)):
            if names and frame.columns.intersection(names).empty:
                raise ValueError(f"exog has none of the drivers {list(names)}: {list(frame)}")
            try:
                steps = self.timeline.steps(frame.index) - self.first
            except ValueError as error:
                raise ValueError(f"in exog, {error}") from None
            near = steps < len(values) + MAX_HORIZON
            for name in [name for name in frame if name in names or not names]:
                column = _numbers(f"exog column {name!r}", frame[name])[near]
                drivers[name] = _placed(drivers.get(name, np.empty(0)), steps[near], column)
                if np.isnan(drivers[name][: len(values)]).all():
                    raise ValueError(f"exog column {name!r} has no value at any of y's times")
        return replace(self, values=values, drivers=drivers)

    def until(self, stop: int) -> "Observed":
        """What is known once `stop` values are in, with the way to fill gaps learned from them."""
        values = self.values[:stop]
        drivers = {n: x if n in self.known_ahead else x[:stop] for n, x in self.drivers.items()}
        misses, reach = [], self.period + 1
        for rule in _fill_rules(self.period) if stop > 2 * reach else ():
            guess = sum(
                sign * values[reach - lag : len(values) - lag] for lag, sign in rule.items()
            )
            miss = np.abs(values[reach:] - guess)
            misses.append(float(np.nanmean(miss)) if np.isfinite(miss).any() else np.inf)
        return replace(self, values=values, drivers=drivers, fill=int(np.argmin(misses or [0])))

    @cached_property
    def length(self) -> int:
        """The number of steps up to the last known value."""
        return len(self.values) - int(np.argmax(~np.isnan(self.values[::-1])))

    def late_drivers(self) -> list[str]:
        """The drivers with no value in the series' first half. They would leave too few cases."""
        half = self.length // 2 + 1
        return [name for name, column in self.drivers.items() if np.isnan(column[:half]).all()]

    def without(self, names: Sequence[str]) -> "Observed":
        """The series without some of its drivers."""
        return replace(self, drivers={n: x for n, x in self.drivers.items() if n not in names})

    @cached_property
    def filled(self) -> Floats:
        """The values with each gap filled from earlier values only, within their range."""
        values, gaps = self.values.copy(), np.flatnonzero(np.isnan(self.values))
        if gaps.size:
            rule = _fill_rules(self.period)[self.fill]
            lows, highs = np.fmin.accumulate(values), np.fmax.accumulate(values)
            for at in gaps.tolist():
                own = rule if at >= max(rule) else {1: 1}
                guess = sum(sign * values[at - lag] for lag, sign in own.items())
                values[at] = min(max(guess, lows[at]), highs[at])
        return values

    def history(self, ahead: int = 0) -> History:
        """The filled series with `ahead` unknown steps after it. Drivers are carried forward."""
        total = len(self.values) + ahead
        drivers = {}
        for name, column in self.drivers.items():
            padded = np.append(column[:total], np.full(max(0, total - len(column)), np.nan))
            drivers[name] = pd.Series(padded).ffill().to_numpy()
        values = np.append(self.filled, np.full(ahead, np.nan))
        return History(values, drivers, clocks=np.array([self.first]))

    def actual(self, origins: Ints, horizon: int) -> Floats:
        """The values that followed each origin; NaN where they are missing or not yet known."""
        padded = np.append(self.values, np.full(horizon, np.nan))
        return padded[origins[:, None] + np.arange(1, horizon + 1)]

    def times(self, start: int, stop: int) -> pd.Index:
        """The times of the positions from `start` up to `stop`."""
        return self.timeline.times(self.first + start, self.first + stop)

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Observed":
        """Rebuild from `to_dict`."""
        values, period = _numbers("the series", data["values"]), data["period"]
        if not values.size or np.isnan(values[0]):
            raise ValueError("the series does not start with a value")
        checks.whole("period", period, 1, MAX_SEASON)
        observed = cls(
            Timeline(**data["timeline"]),
            values,
            {name: _numbers(name, x) for name, x in data["drivers"].items()},
            tuple(data["known_ahead"]),
            period,
            checks.number("long_period", data["long_period"]),
            checks.whole("first", data["first"], 0, 10**8),
            checks.whole("fill", data["fill"], 0, len(_fill_rules(period)) - 1),
        )
        for name in observed.known_ahead:
            checks.one_of("a driver that is known ahead", name, observed.drivers)
        if observed.times(len(values) - 1, len(values)).hasnans:
            raise ValueError("the series has no first time")
        return observed
