"""Forecasting one series."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, Self

import pandas as pd
from deap import tools

from .._core import checks
from ..models.average import ModelAverage
from ..models.intervals import Levels
from ..models.model import Model
from ..series.memory import with_errors
from ..series.observed import Observed
from . import explaining, report
from .backtest import Backtest, run_backtest
from .continuing import started_from, updated
from .estimator import Estimator
from .fitted import Fitted, warn_of_gaps
from .fitting import cleaned, fit_series, with_only
from .recordings import recordings, together


class Forecaster(Estimator):
    """Evolves models of one series, weighs them against simple ones, and forecasts with intervals.

    :param season_length: The steps in a cycle, or 1 for none; or a list, for several seasons. By
        default they are found from the times and the values.
    :param lags: The lags that linear and evolved members may read: a count, or a list.
    :param exog_lags: The same for drivers, or a dict of them by driver. Lag 0 is the target's own
        time. By default they are screened out to 48 steps or two seasons.
    :param family: "formula" or "network": what to evolve.
    :param toolbox: A function from a table to a DEAP toolbox, in place of `family`.
    :param known_ahead: The drivers whose future values you will give.
    :param holidays: The region whose public holidays the series follows: "US", "AU-VIC".
    :param horizon: The steps ahead that members are trained and weighed for. On a long series it
        adds an ARMA model, analogues, and a formula that is fitted to its own free runs.
    :param population: The individuals in a run.
    :param generations: Shared among the stages of the search; by default from the series' length.
    :param runs: The number of independent runs.
    :param average: Whether several members may share the weight. If not, one formula forecasts.
    :param simple_members: Whether baselines and linear models compete with the evolved ones.
    :param early_exit: Whether to skip the full search where it is unlikely to beat a linear model.
    :param max_time: Seconds for the searches of one fit. A fit that reaches it is not repeatable.
    :param seed: Decides the fit. The global `random` state is left as it was.
    :param workers: The processes that share the runs. Results do not depend on it.
    :param progress: Whether to show a progress bar.
    :param recipe: The tuned numbers.

    >>> import deap_tsforecast as tsf
    >>> fibonacci = [1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144, 233, 377, 610]
    >>> forecaster = tsf.Forecaster().fit(fibonacci)
    >>> forecaster.formula()
    'y[t-1] + y[t-2]'
    >>> forecaster.predict(2)["forecast"].round().tolist()
    [987.0, 1597.0]
    """

    logbooks_: tuple[tools.Logbook, ...] = ()  # of the last searches that `fit` ran

    @property
    def _fitted(self) -> Fitted:
        return self.series_[None]

    @property
    def model_(self) -> ModelAverage:
        """The members and their weights, as a `Model` of the series in its own units."""
        return self._fitted.current_model

    @property
    def mixture_(self) -> Model | None:
        """The networks that intervals and sample paths are drawn from, if there are any."""
        return self._fitted.current_mixture

    @property
    def y_(self) -> pd.Series:
        """The series so far, on its regular timeline."""
        return self._fitted.observed.series()

    def _restore(self, extras: dict[str, Any]) -> None:
        if list(self._series) != [None]:
            raise ValueError("it does not hold exactly one series")

    def _observed(self, y: Any, exog: Any) -> dict[Hashable, Observed]:
        return {None: self.settings.observed(y, exog)}

    def fit(self, y: Any, exog: Any = None) -> Self:
        """Fit to a series.

        :param y: A Series, an array or a list, with NaN for what is missing. A list or a dict of
            them is several recordings of one system, the last of which `predict` continues.
        :param exog: A column for each driver. pandas objects go by time, and arrays by position.
            Several recordings take a list or a dict of such tables.
        """
        series = recordings(y, exog, self.settings)
        warn_of_gaps(series)
        observed = together([*series.values()], self.recipe)
        with self._searcher() as searcher:
            self._series = {None: fit_series(cleaned(observed, searcher.settings), searcher)}
        self.logbooks_ = tuple(searcher.logbooks)
        return self

    def _start(self, y: Any, exog: Any) -> tuple[Fitted, Any]:
        """What a forecast starts from, and the future drivers that it does not hold yet."""
        return (self._fitted, exog) if y is None else (started_from(self._fitted, y, exog), None)

    def predict(
        self, h: int, level: Levels = None, exog: Any = None, *, y: Any = None
    ) -> pd.DataFrame:
        """Forecast the steps after the series' end.

        :param h: The number of steps.
        :param level: The share of values that an interval should hold, in percent; or several.
        :param exog: The future of the `known_ahead` drivers, unless `fit` or `update` gave it.
            With `y`, it holds every driver at the times of `y` too.
        :param y: Another history to start from. Nothing is refitted, and nothing is kept.
        :returns: By time: `forecast`, then `lo-L` and `hi-L` for each level L.
        """
        fitted, exog = self._start(y, exog)
        return pd.DataFrame(fitted.forecast(h, level, exog), fitted.future_times(h))

    def sample_paths(
        self, h: int, n: int = 1000, exog: Any = None, seed: int = 0, *, y: Any = None
    ) -> pd.DataFrame:
        """Simulate futures whose quantiles are the intervals'.

        :param h: The number of steps.
        :param n: The number of futures.
        :param exog: As in `predict`.
        :param seed: Decides the draws.
        :param y: As in `predict`.
        :returns: One column a future, by time.
        """
        fitted, exog = self._start(y, exog)
        paths = fitted.paths(h, n, exog, checks.whole("seed", seed, 0))
        return pd.DataFrame(paths.T, fitted.future_times(h))

    def explain(self, h: int, exog: Any = None) -> pd.DataFrame:
        """Split the forecast into named parts, in the series' units.

        :param h: The number of steps.
        :param exog: As in `predict`.
        :returns: By time: `level`, then each season, each driver and `holidays`, as far as the
            model has them. Each row adds up to the forecast.
        """
        return explaining.explain(self._fitted, h, exog)

    def response(self, driver: str, points: int = 50) -> pd.Series:
        """Trace a driver's response curve: its mean effect when it is held at each value.

        :param driver: The column's name.
        :param points: How many values, evenly spread over its range.
        :returns: The change in y from that at its median, or at a text column's commonest value.
        """
        return explaining.response(self._fitted, driver, points)

    def one_step(self, y: Any, exog: Any = None) -> pd.Series:
        """Forecast each value of a series from those before it, with no refit.

        :param y: The series. Bare values start where the training series did.
        :param exog: Its drivers.
        :returns: The forecasts, on the index of `y`; NaN before there is enough history.
        """
        return self._fitted.one_step(y, exog)[0]

    def update(self, y: Any, exog: Any = None) -> Self:
        """Add observations without evolving again. New outliers and breaks are taken into account.

        :param y: Bare values follow the last one. A Series goes by its index, so it may revise.
        :param exog: The drivers at those times, and any of their future.
        """
        self._series = {None: updated(self._fitted, y, exog)}
        return self

    def restart(self, y: Any, exog: Any = None) -> Self:
        """Put another history in place of the series, as `predict(y=...)` does for one forecast.

        :param y: The history. Nothing is refitted.
        :param exog: Its drivers, and any of their future.
        """
        self._series = {None: started_from(self._fitted, y, exog)}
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
        """Forecast the end of a series from several origins, beside simple baselines.

        This forecaster only lends its settings, and is not changed.

        :param y: The series.
        :param h: The steps in a window.
        :param windows: The number of windows. The last ends with the series.
        :param step: The steps between their starts; `h` by default.
        :param refit: Whether to fit before each window, rather than only before the first.
        :param level: As in `predict`.
        :param exog: The series' drivers.
        """

        def fit(known: dict[Hashable, Observed]) -> dict[Hashable, Fitted]:
            with self._searcher() as searcher:
                return {None: fit_series(cleaned(known[None], searcher.settings), searcher)}

        warn_of_gaps(series := self._observed(y, exog))
        result = run_backtest(fit, series, h, windows, step, refit, level)
        return replace(result, forecasts=result.forecasts.drop(columns="unique_id"))

    def summary(self) -> str:
        """The main formula and its symbols, its error, the members, and any fallback."""
        return report.summary(self._fitted)

    def importance(self) -> pd.Series:
        """Each input's or effect's share of how far one-step forecasts move when it is shuffled."""
        return explaining.importance(self._fitted)

    def formula(self) -> str:
        """The heaviest member, as text for people. If it is the only one, it is the forecast."""
        return report.main_formula(self._fitted)

    def front(self) -> pd.DataFrame:
        """The single formulas that could forecast the series, the smallest first.

        :returns: A row for each: its `kind`, its `size` in nodes, its `held-out error` and its
            `formula`. The error is the mean absolute one, a step ahead, of the formula as it was
            fitted before the last part of the series. The index is what `pick` takes.
        """
        return report.front(self._fitted)

    def pick(self, row: int) -> Self:
        """Forecast with one formula alone from now on, with intervals from its own errors.

        :param row: Its index in `front()`.
        """
        if not (rows := report.by_size(self._fitted)):
            raise ValueError("this model was saved without a front; fit it again")
        chosen = rows[checks.whole("row", row, 0, len(rows) - 1)]
        self._series = {None: with_only(self._fitted, chosen, self.settings)}
        return self

    def to_text(self) -> str:
        """The whole one-step model as exact text, with its transforms and weights."""
        return report.exported(self._fitted).to_text()

    def to_sympy(self) -> Any:
        """The whole one-step model in SymPy. `inputs` gives its symbols' values."""
        return report.exported(self._fitted).to_sympy()

    def to_latex(self, digits: int = 4) -> str:
        """The whole one-step model in LaTeX.

        :param digits: The significant figures of each number.
        """
        return report.exported(self._fitted).to_latex(digits)

    def inputs(self, y: Any, exog: Any = None, labels: bool = False) -> pd.DataFrame:
        """The value of each symbol of `to_sympy` at each time of `y`.

        :param y: The series. Its outliers and breaks are taken out, as in `one_step`.
        :param exog: Its drivers.
        :param labels: Whether to spell the columns as `to_text` does.
        """
        forecasts, rows = self._fitted.one_step(y, exog)
        features = sorted(report.exported(self._fitted).inputs, key=lambda feature: feature.name)
        for member in self._fitted.model.models:  # at most one reads its past errors
            rows = with_errors(rows, member.inputs, member.predict)
        columns = {own.label if labels else own.name: rows.column(own) for own in features}
        return pd.DataFrame(columns, forecasts.index)
