"""Forecasting one series."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from deap import tools

from .._core import checks
from ..evolution.averaging import ModelAverage
from ..series.observed import Observed
from . import report
from .backtest import Backtest, run_backtest
from .choosing import fit_series
from .estimator import Estimator
from .fitted import Fitted, Levels, warn_of_gaps


class Forecaster(Estimator):
    """Weighs simple members and evolved ones on a series. `Settings` lists the keywords.

    `logbooks_` holds the logs of the last searches that `fit` ran, if it ran any.
    """

    logbooks_: tuple[tools.Logbook, ...] = ()

    @property
    def _fitted(self) -> Fitted:
        return self.series_[None]

    @property
    def model_(self) -> ModelAverage:
        """The members and their weights, as a `Model` of the series in its own units."""
        return self._fitted.model

    @property
    def y_(self) -> pd.Series:
        """The series so far, on its regular timeline."""
        observed = self._fitted.observed
        return pd.Series(
            observed.values, observed.times(0, len(observed.values)), name="y", copy=True
        )

    def _restore(self, extras: dict[str, Any]) -> None:
        if list(self._series) != [None]:
            raise ValueError("it does not hold exactly one series")

    def fit(self, y: Any, exog: Any = None) -> Self:
        """Fit to a Series, array or list. `exog` has a column for each driver."""
        observed = Observed.of(y, exog, self.settings.season_length, self.settings.known_ahead)
        warn_of_gaps({None: observed})
        with self._searcher() as searcher:
            self._series = {None: fit_series(observed, searcher)}
        self.logbooks_ = tuple(searcher.logbooks)
        return self

    def predict(self, h: int, level: Levels = None, exog: Any = None) -> pd.DataFrame:
        """The next `h` steps by time: `forecast`, then `lo-L` and `hi-L` for each level L.

        `exog` gives the drivers that are `known_ahead`, unless `fit` or `update` already has.
        """
        return pd.DataFrame(self._fitted.forecast(h, level, exog), self._fitted.future_times(h))

    def sample_paths(self, h: int, n: int = 1000, exog: Any = None, seed: int = 0) -> pd.DataFrame:
        """`n` simulated futures, one a column. Their quantiles are the intervals'."""
        paths = self._fitted.paths(h, n, exog, checks.whole("seed", seed, 0))
        return pd.DataFrame(paths.T, self._fitted.future_times(h))

    def one_step(self, y: Any, exog: Any = None) -> pd.Series:
        """The forecast of each value of `y` from those before it; NaN before enough history."""
        rows, index = self._fitted.rows(y, exog)
        return pd.Series(self._fitted.one_step(rows), index, name="forecast")

    def update(self, y: Any, exog: Any = None) -> Self:
        """Add observations without evolving again. Bare values follow the last one."""
        self._series = {None: self._fitted.updated(y, exog)}
        return self

    def backtest(
        self,
        y: Any,
        h: int = 1,
        windows: int = 5,
        step: int | None = None,
        refit: bool = False,
        level: Levels = None,
        exog: Any = None,
    ) -> Backtest:
        """Forecast the last `windows` stretches of `h` steps, `step` (default `h`) apart.

        A model is fitted before the first window, or with `refit` before each. This forecaster
        only lends its settings, and is not changed.
        """

        def fit(known: dict[Hashable, Observed]) -> dict[Hashable, Fitted]:
            with self._searcher() as searcher:
                return {None: fit_series(known[None], searcher)}

        series: dict[Hashable, Observed] = {
            None: Observed.of(y, exog, self.settings.season_length, self.settings.known_ahead)
        }
        warn_of_gaps(series)
        result = run_backtest(fit, series, h, windows, step, refit, level)
        return replace(result, forecasts=result.forecasts.drop(columns="unique_id"))

    def summary(self) -> str:
        """The members and weights, the inputs' importance, the skill, and any fallback."""
        return report.summary(self._fitted)

    def importance(self) -> pd.Series:
        """Each input's share of how far one-step forecasts move when it is shuffled."""
        return report.importance(self._fitted)

    def formula(self) -> str:
        """The heaviest member, as text for people."""
        return str(self.model_.models[self.model_.weights.argmax()])

    def to_text(self) -> str:
        """The whole one-step model as exact text, with its transforms and weights."""
        return report.exported(self._fitted).to_text()

    def to_sympy(self) -> Any:
        """The whole one-step model in SymPy. `inputs` gives its symbols' values."""
        return report.exported(self._fitted).to_sympy()

    def to_latex(self, digits: int = 4) -> str:
        """The whole one-step model in LaTeX."""
        return report.exported(self._fitted).to_latex(digits)

    def inputs(self, y: Any, exog: Any = None, labels: bool = False) -> pd.DataFrame:
        """The value of each symbol of `to_sympy` at each time of `y`.

        With `labels`, the columns are spelled as in `to_text`.
        """
        rows, index = self._fitted.rows(y, exog)
        features = sorted(report.exported(self._fitted).inputs, key=lambda feature: feature.name)
        columns = {own.label if labels else own.name: rows.column(own) for own in features}
        return pd.DataFrame(columns, index)
