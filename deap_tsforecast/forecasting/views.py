"""A series under one preparation: its table of cases, and its linear model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from .._core.arrays import Floats
from ..models.model import Model
from ..series.features import DriverLag, Feature, Fourier, Lag
from ..series.observed import Observed
from ..series.rows import History, Rows
from ..series.stationarity import has_season, trend_of
from ..series.table import LagTable
from .linear import LinearFit, curved_inputs, fit_linear
from .preparation import Preparation, Prepared
from .recursion import rollout, steps_ahead

_LINEAR_ROWS = 20_000
_STABLE_STEPS = 12
_MARGIN = 0.05  # of the training range, on each side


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
        return replace(
            self, observed=observed, preparation=self.preparation.again(observed.history())
        )

    def holds_on(self, observed: Observed) -> bool:
        """Whether a longer series has kept to the level or line that this view assumes."""
        own = self.preparation
        if observed.drivers or own.trend == "difference" or self.linear.exact:
            return True
        # The test must now fail by a clear margin: it has little power on short series.
        again = _tested(observed.history(), own.power, len(own.season) or 1, slack=1.0)
        return again.trend != "difference"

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
        # Undoing a power stretches the top of the range, and any margin with it.
        stretch = {"none": 1, "sqrt": 2, "log": 4}[self.preparation.power]
        margin = _MARGIN * (high - low)
        return float(low - margin), float(high + margin / stretch)

    def is_stable(self, model: Model) -> bool:
        """Whether rollouts from across the series stay with it.

        One that has lost the phase but keeps to the series' values misses by twice their variance.
        """
        history, origins = self.history, self.linear_table.with_features(model.inputs).origins
        origins = origins[:: math.ceil(len(origins) / 100)]
        as_it_is = Preparation(drivers=dict.fromkeys(history.drivers, (0, 1)))
        bounded, drivers = Prepared(model, as_it_is, self.bounds), history.drivers
        paths = rollout(bounded, history, origins, _STABLE_STEPS, known_ahead=drivers)
        actual = steps_ahead(history, origins, _STABLE_STEPS).target.reshape(paths.shape)
        squares = np.where(np.isnan(actual), 0, np.square(paths - actual))
        return bool(squares[:, _STABLE_STEPS // 2 :].mean() <= 3 * np.nanvar(history.values))

    def deviance(self, residuals: Floats, table: LagTable) -> float:
        """Minus twice the Gaussian log-likelihood a case, in the series' own units."""
        raw, own = self.observed.filled[table.origins + 1], self.preparation
        sizes = np.abs(raw) / own.unit
        slopes = {"none": np.ones(1), "sqrt": 0.5 / np.sqrt(sizes + 0.5), "log": 1 / (1 + sizes)}
        stretch = np.mean(np.log(slopes[own.power] / own.unit / own.scale))
        return math.log(np.mean(residuals**2) + 1e-30) - 2 * float(stretch)

    def prepared(self, model: Model, bounded: bool = True) -> Prepared:
        """A model of z as a model of the series."""
        return Prepared(model, self.preparation, self.bounds if bounded else None)


def _tested(history: History, power: str, period: int, slack: float = 0.0) -> Preparation:
    """The preparation under a power that the tests for a season and a unit root lead to."""

    def adjusted(own_period: int) -> Floats:
        return (
            Preparation.learn(history, power, "none", own_period)
            .apply(history)
            .values[-_LINEAR_ROWS:]
        )

    period = period if has_season(adjusted(1), period) else 1
    return Preparation.learn(history, power, trend_of(adjusted(period), slack), period)


def views_of(observed: Observed, lags: Sequence[int] | None) -> list[View]:
    """The tested preparation for each power, the first with none; and perhaps the plain level."""
    history, inputs = observed.history(), candidate_inputs(observed, lags)
    low, high = history.values.min(), history.values.max()
    powers = ("none", "sqrt", "log") if low >= 0 and high > 2 * low else ("none",)
    views = [View(observed, _tested(history, power, observed.period), inputs) for power in powers]
    first = views[0].preparation
    if first.trend != "none":
        # A wandering series seems to revert to its mean in any one sample. Only drivers or an
        # exact rule are reason to believe it.
        level = View(
            observed,
            Preparation.learn(history, "none", "none", len(first.season) or 1),
            inputs,
        )
        if observed.drivers or level.linear.exact:
            views.append(level)
    return views
