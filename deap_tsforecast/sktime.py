"""`Forecaster` as an sktime estimator. It needs the `sktime` extra."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from ._core import checks
from ._core.arrays import Ints
from .forecasting.forecaster import Forecaster
from .models.recipe import Recipe
from .series.coercion import time_index
from .series.timeline import MAX_STEPS

try:
    from sktime.forecasting.base import BaseForecaster
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        f"{error}; install it with: pip install 'deap_tsforecast[sktime]'", name=error.name
    ) from None


def _merged(old: Any, new: Any) -> Any:
    if old is None or new is None:
        return old
    return new.combine_first(old)


class EvolvedForecaster(BaseForecaster):
    """Evolved formulas or Bayesian networks, averaged with simple models.

    Parameters
    ----------
    season_length : int or list, optional
        Steps in a cycle, or in several. By default they are found.
    holidays : str, optional
        The region whose public holidays the series follows, such as "US".
    lags : int or list of int, optional
        The lags to try.
    exog_lags : int, list of int or dict, optional
        The lags of the columns of ``X`` to try. By default they are screened.
    family : {"formula", "network"}, default="formula"
        What to evolve.
    toolbox : callable, optional
        Makes a DEAP toolbox from a ``LagTable``, in place of ``family``.
    known_ahead : list of str, optional
        The columns of ``X`` whose future values ``predict`` will get. By default, all.
    horizon : int, optional
        How many steps ahead the members are judged.
    population, generations, runs : int, optional
        The size of the search. The defaults are ``Forecaster``'s.
    average : bool, default=True
        Whether several members may share the weight. If not, one formula forecasts.
    simple_members : bool, default=True
        Whether smoothing and linear models join the average.
    early_exit : bool, default=True
        Whether to skip the full search where it is unlikely to beat a linear model.
    recipe : deap_tsforecast.Recipe, optional
        The tuned numbers.
    max_time : float, optional
        Seconds that a fit may search.
    seed : int, default=0
        The same seed gives the same forecast, unless ``max_time`` ends the search.
    workers : int, default=1
        Processes to search on.

    Attributes
    ----------
    forecaster_ : deap_tsforecast.Forecaster
        The fitted model, with its ``summary`` and ``formula``.

    Examples
    --------
    >>> from sktime.datasets import load_airline
    >>> from deap_tsforecast.sktime import EvolvedForecaster
    >>> forecaster = EvolvedForecaster(population=20, runs=1).fit(load_airline())
    >>> forecaster.predict(fh=[1, 2, 3]).shape
    (3,)
    """

    _tags: ClassVar[dict[str, Any]] = {
        "authors": "deap_tsforecast developers",
        "maintainers": "deap_tsforecast developers",
        "y_inner_mtype": "pd.Series",
        "X_inner_mtype": "pd.DataFrame",
        "requires-fh-in-fit": False,
        "capability:exogenous": True,
        "capability:categorical_in_X": True,
        "capability:non_contiguous_X": False,
        "capability:missing_values": True,
        "capability:insample": True,
        "capability:pred_int": True,
        "capability:pred_int:insample": False,
        "capability:update": True,
    }

    def __init__(
        self,
        season_length: int | Sequence[float] | None = None,
        lags: int | Sequence[int] | None = None,
        family: str = "formula",
        toolbox: Any = None,
        known_ahead: Sequence[str] | None = None,
        horizon: int | None = None,
        population: int | None = None,
        generations: int | None = None,
        runs: int | None = None,
        simple_members: bool = True,
        max_time: float | None = None,
        seed: int = 0,
        workers: int = 1,
        exog_lags: Any = None,
        early_exit: bool = True,
        recipe: Recipe | None = None,
        average: bool = True,
        holidays: str | None = None,
    ) -> None:
        self.season_length = season_length
        self.lags = lags
        self.family = family
        self.toolbox = toolbox
        self.known_ahead = known_ahead
        self.horizon = horizon
        self.population = population
        self.generations = generations
        self.runs = runs
        self.simple_members = simple_members
        self.max_time = max_time
        self.seed = seed
        self.workers = workers
        self.average = average
        self.holidays = holidays
        self.exog_lags = exog_lags
        self.early_exit = early_exit
        self.recipe = recipe
        super().__init__()

    def _fit(self, y: pd.Series, X: pd.DataFrame | None, fh: Any) -> Self:
        self._seen_y, self._seen_X = y.copy(), None if X is None else X.rename(columns=str)
        settings = {k: v for k, v in self.get_params(deep=False).items() if v is not None}
        if X is not None:
            settings.setdefault("known_ahead", [*map(str, X)])
        self.forecaster_ = Forecaster(**settings).fit(y, self._seen_X)
        return self

    def _update(
        self, y: pd.Series, X: pd.DataFrame | None = None, update_params: bool = True
    ) -> Self:
        X = None if X is None else X.rename(columns=str)
        all_y, all_X = _merged(self._seen_y, y), _merged(self._seen_X, X)
        if update_params:
            # sktime's present is the end of `y`, even if later values were seen before.
            return self._fit(all_y.loc[: y.index[-1]], all_X, None)
        self.forecaster_.update(y, X)
        self._seen_y, self._seen_X = all_y, all_X
        return self

    def _position(self, times: pd.Index) -> Ints:
        """Where times lie in the fitted series, whose first value is at 0."""
        observed = self.forecaster_.series_[None].observed
        return observed.timeline.steps(time_index(times)) - observed.first

    def _horizon(self, fh: Any) -> tuple[Ints, pd.Index]:
        """The steps from the cutoff that `fh` asks for, and their times.

        sktime's own conversions take an integer index to count in ones, whatever its step.
        """
        wanted, now = fh.to_pandas(), int(self._position(self.cutoff)[0])
        if not fh.is_relative or wanted.dtype.kind == "m":
            times = fh.to_absolute_index(self.cutoff)
            return self._position(times) - now, times
        steps = wanted.to_numpy(np.int64)
        checks.whole("the furthest step of fh", np.abs(steps).max(), 0, MAX_STEPS)
        observed = self.forecaster_.series_[None].observed
        times = observed.times(now + int(steps[0]), now + int(steps[-1]) + 1)
        return steps, times[steps - steps[0]].rename(self.cutoff.name)

    def _ahead(self, steps: Ints, X: Any, levels: Sequence[float] = ()) -> pd.DataFrame:
        """`Forecaster.predict`'s columns at some positive steps from the cutoff."""
        fitted, stop = self.forecaster_.series_[None], int(self._position(self.cutoff)[0]) + 1
        if stop < len(fitted.observed.values):
            fitted = fitted.following(fitted.observed.until(stop))
        wanted = X is not None and self.forecaster_.settings.known_ahead
        exog = X.rename(columns=str) if wanted else None
        return pd.DataFrame(fitted.forecast(int(steps.max()), levels, exog)).iloc[steps - 1]

    def _predict(self, fh: Any, X: pd.DataFrame | None) -> pd.Series:
        steps, times = self._horizon(fh)
        values, future = np.empty(len(steps)), steps > 0
        if future.any():
            values[future] = self._ahead(steps[future], X)["forecast"]
        if not future.all():
            one_step = self.forecaster_.one_step(self.forecaster_.y_, self._seen_X)
            positions = self._position(self.cutoff) + steps[~future]
            values[~future] = one_step.reset_index(drop=True).reindex(positions)
        return pd.Series(values, times, name=self._seen_y.name)

    def predict_residuals(self, y: Any = None, X: Any = None) -> Any:
        """The values less their forecasts, as in sktime's `BaseForecaster`."""
        # After a relative horizon, sktime would ask for y's times by their distance in ones.
        stored = self._fh
        self._fh: Any = stored if isinstance(y, np.ndarray) else None
        try:
            return super().predict_residuals(y, X)
        finally:
            self._fh = stored

    def _check_fh(self, fh: Any, pred_int: bool = False) -> Any:
        # sktime's test for in-sample intervals fails on dates with gaps or a custom frequency.
        return super()._check_fh(fh)

    def _predict_quantiles(
        self, fh: Any, X: pd.DataFrame | None, alpha: list[float]
    ) -> pd.DataFrame:
        # A quantile is one end of a central interval. The narrowest of those covers 1%.
        levels = [min(max(abs(200 * own - 100), 1), 99.9999) for own in alpha]
        steps, times = self._horizon(fh)
        if steps[0] <= 0:
            raise NotImplementedError(
                f"{type(self).__name__} can not perform in-sample prediction of intervals"
            )
        table = self._ahead(steps, X, levels)
        names = [
            "forecast" if own == 0.5 else f"{'lo' if own < 0.5 else 'hi'}-{level:g}"
            for own, level in zip(alpha, levels, strict=True)
        ]
        columns = self._get_columns(method="predict_quantiles", alpha=alpha)
        return pd.DataFrame(table[names].to_numpy(), times, columns)

    @classmethod
    def get_test_params(cls, parameter_set: str = "default") -> list[dict[str, Any]]:
        """Small searches, for sktime's `check_estimator`."""
        small = {"population": 6, "generations": 1, "runs": 1, "horizon": 2}
        return [small, small | {"family": "network", "season_length": 1, "seed": 1}]
