"""A user's series and drivers, placed on their timeline."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from .._core import checks
from .._core.arrays import Floats, Ints
from .alignment import placed, placed_drivers
from .categories import columns_of, drivers_named
from .coercion import as_numbers, as_series, is_indexed, time_index
from .dates import Holiday
from .epochs import Epochs
from .frequency import infer_timeline
from .interchange import pandas_exog, pandas_y
from .rows import History
from .timeline import MAX_HORIZON, MAX_SEASON, SPARSEST, Timeline

_SMALLEST = 1e-100  # so that squares, and their sums, keep their precision


SeasonLength = int | Sequence[float] | None


def _periods(lengths: SeasonLength, usual: tuple[int, float]) -> tuple[int, float]:
    """The steps in the main cycle and in a longer one. Of a list, the main one is the shortest."""
    if isinstance(lengths, Sequence):
        period = next((int(own) for own in sorted(lengths) if own % 1 == 0 and own > 1), 1)
        return period, next((own for own in sorted(lengths) if own > period), 1)
    return usual if lengths in (None, usual[0]) else (checks.whole("season_length", lengths), 1)


@dataclass(frozen=True, eq=False)
class Observed:
    """Values from step `first` of a timeline on, with NaN for what is missing.

    Drivers start there too, and may run further. `fill` picks one of `_fill_rules`.
    A series that came as bare values is not `dated`. Models also learn from the `earlier`
    recordings of the same system.
    """

    timeline: Timeline
    values: Floats
    drivers: Mapping[str, Floats]
    known_ahead: Sequence[str]
    period: int
    long_period: float
    first: int = 0
    fill: int = 0
    dated: bool = True
    earlier: Sequence["Observed"] = ()
    holidays: str | None = None

    @classmethod
    def of(
        cls,
        y: Any,
        exog: Any = None,
        season_length: SeasonLength = None,
        known_ahead: Sequence[str] = (),
        timeline: Timeline | None = None,
        holidays: str | None = None,
    ) -> "Observed":
        """Check a user's data, and place it on its timeline.

        :param y: An array, a list or a Series.
        :param exog: Drivers: pandas objects by time, or arrays with a row for each of `y`.
        :param season_length: The steps in a cycle, or in several; by default, the timeline's.
        :param known_ahead: The drivers whose future values may be read.
        :param timeline: The grid of times; by default it is inferred from the index.
        :param holidays: The region whose holidays it follows.
        :returns: The series from its first known value on.
        """
        series = as_series(y := pandas_y(y))
        timeline = timeline or infer_timeline(series.index)
        period, long_period = _periods(season_length, timeline.seasons())
        if holidays and not (is_indexed(y) and timeline.has_days):
            raise ValueError("holidays needs a series whose times are dates, at most a week apart")
        if 0 < series.abs().max() < _SMALLEST:
            raise ValueError(f"y's values are all below {_SMALLEST:g}; rescale it")
        period = period if period <= MAX_SEASON else 1
        blank = cls(timeline, np.empty(0), {}, tuple(known_ahead), period, long_period)
        observed = replace(blank, dated=is_indexed(y), holidays=holidays).reading(series, exog, y)
        known = drivers_named(known_ahead, observed.drivers)
        return replace(observed, known_ahead=known).until(len(observed.values))

    @classmethod
    def with_future(cls, y: Any, exog: Any) -> "Observed":
        """`of`, for drivers that are known as far ahead as they are given."""
        if exog is None:
            return cls.of(y)
        y, exog = pandas_y(y), pandas_exog(exog)
        observed = cls.of(y)
        times, end = y.index if is_indexed(y) else pd.RangeIndex(len(y)), len(observed.values)
        further = 0 if is_indexed(exog) else max(0, len(pd.DataFrame(exog)) - len(times))
        times = time_index(times).append(observed.times(end, end + further)) if further else times
        observed = observed.merged(None, exog, times)
        return replace(observed, known_ahead=tuple(observed.drivers))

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
        values = self.values
        if series is not None:
            steps = self.timeline.steps(series.index) - self.first
            if steps[-1] < 0:
                raise ValueError(f"y ends at {series.index[-1]}, before the series starts")
            if steps[-1] > SPARSEST * (len(values) + len(series)) + 1000:
                raise ValueError(f"the time {series.index[-1]} is too far beyond the others")
            values = placed(values, steps, series.to_numpy())
        names = list(self.drivers) if names is None else names
        span = range(self.first, self.first + len(values) + MAX_HORIZON)
        drivers = placed_drivers(self.drivers, exog, exog_index, self.timeline, span, names)
        for name, column in drivers.items():
            if column is not self.drivers.get(name) and np.isnan(column[: len(values)]).all():
                raise ValueError(f"exog column {name!r} has no value at any of y's times")
        return replace(self, values=values, drivers=drivers)

    @property
    def _fill_rules(self) -> list[dict[int, int]]:
        """The last value; then for each season, its last value, and the latest plus its change."""
        lags = [int(own) for own in (self.period, self.long_period) if own > 1 and own % 1 == 0]
        return [{1: 1}, *(own for lag in lags for own in ({lag: 1}, {1: 1, lag: 1, lag + 1: -1}))]

    @property
    def columns(self) -> dict[str, list[str]]:
        """The columns that the user gave, each with the drivers that stand for it."""
        return columns_of(self.drivers)

    def until(self, stop: int) -> "Observed":
        """What is known once `stop` values are in, with the way to fill gaps learned from them."""
        values = self.values[:stop]
        drivers = {n: x if n in self.known_ahead else x[:stop] for n, x in self.drivers.items()}
        rules = [own for own in self._fill_rules if len(values) > 2 * max(self.period + 1, *own)]
        misses, reach = [], max(map(max, rules), default=0)
        for rule in rules:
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

    def require(self, names: Iterable[str], start: int, stop: int) -> None:
        """Refuse drivers that lack a value at some position from `start` up to `stop`."""
        for name in sorted(names):
            known = np.isfinite(np.append(self.drivers.get(name, [])[start:stop], np.nan))
            if (count := int(known.argmin())) < stop - start:
                time = self.times(start + count, start + count + 1)[0]
                raise ValueError(f"driver {name!r} is needed at {time}; give it in exog")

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
            rule = self._fill_rules[self.fill]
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
        epochs = Epochs.of(self.timeline if self.dated else None)
        return History(values, drivers, clocks=np.array([self.first]), epochs=epochs)

    def origins(self, reach: int) -> Ints:
        """The origins of one-step cases. Those that read a filled value go, if enough are left."""
        gaps = np.append(0, np.isnan(self.values).cumsum())
        origins = np.arange(reach - 1, len(self.values) - 1)
        whole = origins[gaps[origins + 2] == gaps[origins + 1 - reach]]
        targeted = origins[gaps[origins + 2] == gaps[origins + 1]]
        return whole if len(whole) >= min(2000, 0.7 * len(targeted)) else targeted

    def pooled(self) -> History:
        """The histories of the earlier recordings and of this one, end to end."""
        return History.join([own.history() for own in (*self.earlier, self)])

    def pooled_origins(self, reach: int) -> Ints:
        """The `origins` of all those recordings, as positions in `pooled`."""
        parts = (*self.earlier, self)
        starts = np.cumsum([0, *(len(own.values) for own in self.earlier)])
        return np.concatenate(
            [own.origins(reach) + at for own, at in zip(parts, starts, strict=True)]
        )

    def latest_origins(self, most: int) -> Ints:
        """The latest origins that have two cycles, or half the series, behind them."""
        count = self.length
        first = min(max(3, 2 * self.period), count // 2) if count > 2 else 0
        return np.arange(max(first, count - 1 - most), count - 1)

    def actual(self, origins: Ints, horizon: int) -> Floats:
        """The values that followed each origin; NaN where they are missing or not yet known."""
        padded = np.append(self.values, np.full(horizon, np.nan))
        return padded[origins[:, None] + np.arange(1, horizon + 1)]

    def times(self, start: int, stop: int) -> pd.Index:
        """The times of the positions from `start` up to `stop`."""
        return self.timeline.times(self.first + start, self.first + stop)

    def series(self) -> pd.Series:
        """A copy of the values, by time."""
        return pd.Series(self.values, self.times(0, len(self.values)), name="y", copy=True)

    def to_dict(self) -> dict[str, Any]:
        """Plain data."""
        return asdict(self)

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Observed":
        """Rebuild from `to_dict`."""
        values, period = as_numbers("the series", data["values"]), data["period"]
        if not values.size or np.isnan(values[0]):
            raise ValueError("the series does not start with a value")
        checks.whole("period", period, 1, MAX_SEASON)
        observed = cls(
            Timeline(**data["timeline"]),
            values,
            {name: as_numbers(name, x) for name, x in data["drivers"].items()},
            tuple(data["known_ahead"]),
            period,
            checks.number("long_period", data["long_period"]),
            checks.whole("first", data["first"], 0, 10**8),
            data["fill"],
            bool(data.get("dated", True)),
            tuple(cls.from_dict(own | {"earlier": ()}) for own in data.get("earlier", ())),
            data.get("holidays") and Holiday(data["holidays"]).region,
        )
        checks.whole("fill", observed.fill, 0, len(observed._fill_rules) - 1)
        for name in observed.known_ahead:
            checks.one_of("a driver that is known ahead", name, observed.drivers)
        if observed.times(len(values) - 1, len(values)).hasnans:
            raise ValueError("the series has no first time")
        return observed
