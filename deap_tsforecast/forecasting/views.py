"""A series under one preparation: its table of cases, and its linear model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..data.arrays import Floats
from ..data.features import DriverLag, Feature, Fourier, Lag
from ..data.model import Model
from ..data.rows import History, Rows
from ..data.table import LagTable
from .linear import LinearFit, curved_inputs, fit_linear, has_season, trend_of
from .observed import Observed
from .preparation import Preparation, Prepared
from .recursion import rollout

_LINEAR_ROWS = 20_000
_MARGIN = 0.25  # of the training range, on each side


def candidate_inputs(observed: Observed, lags: Sequence[int] | None) -> list[Feature]:
    """The inputs worth trying on a series of this length."""
    count, period, longer = observed.length, observed.period, observed.long_period
    if lags is None:
        lags = list(range(1, max(2, min(24, count // 6)) + 1))
        cycles = [period, 2 * period, *([round(longer)] if longer < 200 else [])]
        lags += [lag for own in cycles if 1 < own <= count // 3 for lag in (own, own + 1)]
    inputs: list[Feature] = [Lag(lag) for lag in sorted(set(lags))]
    for name in observed.drivers:
        first = 0 if name in observed.known_ahead else 1
        inputs += [DriverLag(name, lag) for lag in range(first, max(1, min(6, count // 15)) + 1)]
    if 2 < longer <= count / 2:
        inputs += [Fourier(longer, k, wave) for k in (1, 2) for wave in ("sin", "cos")]
    return inputs


@dataclass(frozen=True, eq=False)
class View:
    """`observed` under a preparation, with the `inputs` that its models may read."""

    observed: Observed
    preparation: Preparation
    inputs: Sequence[Feature]

    def on(self, observed: Observed) -> "View":
        """The same view of a longer series."""
        return View(observed, self.preparation.again(observed.history()), self.inputs)

    @cached_property
    def history(self) -> History:
        """The prepared series."""
        return self.preparation.apply(self.observed.history())

    def table(self, inputs: Sequence[Feature], most: int, digits: int | None = None) -> LagTable:
        """Up to `most` cases. Those that touch a filled value go, unless too few would be left.

        Rounding to `digits` makes the table, and so the search, the same in any units.
        """
        history = self.history
        if digits is not None:
            drivers = {name: column.round(digits) for name, column in history.drivers.items()}
            history = replace(history, values=history.values.round(digits), drivers=drivers)
        gaps = np.append(0, np.isnan(self.observed.values).cumsum())
        reach = max(own.reach for own in inputs) + (self.preparation.trend == "difference")
        origins = np.arange(reach - 1, len(history.values) - 1)
        whole = origins[gaps[origins + 2] == gaps[origins + 1 - reach]]
        targeted = origins[gaps[origins + 2] == gaps[origins + 1]]
        origins = whole if len(whole) >= min(2000, 0.7 * len(targeted)) else targeted
        if len(origins) > most:
            origins = np.sort(np.random.default_rng(0).choice(origins, most, replace=False))
        return LagTable.from_rows(Rows(history, origins), inputs)

    @cached_property
    def linear_table(self) -> LagTable:
        """The cases of the linear model."""
        return self.table(self.inputs, _LINEAR_ROWS)

    @cached_property
    def linear(self) -> LinearFit:
        """The sparse linear autoregression."""
        return fit_linear(self.linear_table, intercept=self.preparation.trend != "difference")

    def search_inputs(self, lags_given: bool) -> list[Feature]:
        """The latest lags, the drivers, and whatever else shows a linear or curved effect."""
        recent = max(2, min(8, self.observed.length // 25))
        shown = {*self.linear.features, *curved_inputs(self.linear_table, self.linear.residuals)}

        def wanted(own: Feature) -> bool:
            if isinstance(own, Lag):
                return lags_given or own.lag <= recent
            return isinstance(own, DriverLag) and own.lag <= 2

        return [own for own in self.inputs if own in shown or wanted(own)]

    @cached_property
    def bounds(self) -> tuple[float, float]:
        """The range that an evolved model's forecasts of z are kept in."""
        low, high = np.nanmin(self.history.values), np.nanmax(self.history.values)
        return float(low - _MARGIN * (high - low)), float(high + _MARGIN * (high - low))

    def is_stable(self, model: Model, steps: int) -> bool:
        """Whether rollouts from across the series stay near its range, with no bounds to help."""
        origins = self.linear_table.origins
        origins = origins[:: math.ceil(len(origins) / 100)]
        paths = rollout(model, self.history, origins, steps)
        low, high = self.bounds
        inside = np.abs(paths - (low + high) / 2) <= high - low
        return bool(inside.all(axis=1).mean() >= 0.95)

    def deviance(self, residuals: Floats, table: LagTable) -> float:
        """Minus twice the Gaussian log-likelihood a case, in the series' own units."""
        raw, own = self.observed.filled[table.origins + 1], self.preparation
        slopes = {"none": 1.0, "sqrt": 0.5 / np.sqrt(np.abs(raw) / own.unit + 0.5)}.get(own.power)
        slopes = 1 / (1 + np.abs(raw) / own.unit) if slopes is None else slopes
        stretch = np.mean(np.log(slopes / own.unit / own.scale))
        return math.log(np.mean(residuals**2) + 1e-30) - 2 * float(stretch)

    def prepared(self, model: Model, bounded: bool = True) -> Prepared:
        """A model of z as a model of the series."""
        return Prepared(model, self.preparation, self.bounds if bounded else None)


def views_of(observed: Observed, lags: Sequence[int] | None) -> list[View]:
    """The preparations worth trying: the tested one for each power, then the plain level."""
    history, inputs = observed.history(), candidate_inputs(observed, lags)
    low, high = history.values.min(), history.values.max()
    powers = ("none", "sqrt", "log") if low >= 0 and high > 2 * low else ("none",)
    preparations = []
    for power in powers:
        recent = Preparation.learn(history, power, "none", 1).apply(history).values[-_LINEAR_ROWS:]
        period = observed.period if has_season(recent, observed.period) else 1
        if period > 1:
            adjusted = Preparation.learn(history, power, "none", period).apply(history)
            recent = adjusted.values[-_LINEAR_ROWS:]
        preparations.append(Preparation.learn(history, power, trend_of(recent), period))
    if preparations[0].trend != "none":
        period = len(preparations[0].season) or 1
        preparations.append(Preparation.learn(history, "none", "none", period))
    return [View(observed, preparation, inputs) for preparation in preparations]
