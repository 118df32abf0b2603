"""Forecast errors. Percent errors are fractions, and a non-finite forecast gives inf."""

from collections.abc import Callable
from functools import partial
from typing import Any, Protocol, runtime_checkable

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Floats
from .interchange import float_values
from .rows import Rows

Metric = str | Callable[[Floats, Any], float]


@runtime_checkable
class Predictive(Protocol):
    """A predictive distribution for each of some rows, such as a `Mixture`."""

    def crps(self, actual: ArrayLike) -> Floats:
        """Each row's continuous ranked probability score."""

    def log_density(self, values: ArrayLike) -> Floats:
        """The logarithm of each row's density at its value."""


def _known(actual: ArrayLike) -> Floats:
    truth = float_values(actual)
    if not np.isfinite(truth).all():
        raise ValueError("the actual values include a missing or infinite one")
    return truth


def _misses(actual: ArrayLike, predicted: ArrayLike) -> Floats:
    truth, forecast = float_values(actual), float_values(predicted)
    if truth.shape != forecast.shape or not truth.size:
        raise ValueError(
            f"actual and predicted need one non-empty shape, not {truth.shape} and {forecast.shape}"
        )
    return np.where(np.isfinite(forecast), np.abs(_known(truth) - forecast), np.inf)


def _percent_misses(actual: ArrayLike, predicted: ArrayLike) -> Floats:
    if not np.all(float_values(actual)):
        raise ValueError(
            "percent errors are undefined where the series is zero; use 'mae' or 'mase'"
        )
    return _misses(actual, predicted) / np.abs(float_values(actual))


def mae(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean absolute error.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: The error, in the series' units.

    >>> import deap_tsforecast as tsf
    >>> tsf.metrics.mae([1, 2], [2, 5])
    2.0
    """
    return float(_misses(actual, predicted).mean())


def mse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean squared error.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: The error, in the square of the series' units.
    """
    with np.errstate(over="ignore"):
        return float(np.square(_misses(actual, predicted)).mean())


def rmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Root mean squared error.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: The error, in the series' units.
    """
    return mse(actual, predicted) ** 0.5


def nmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean squared error over the variance of `actual` (Kim & Zhang, equations 3 and 4).

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: 0 for perfect forecasts, and 1 for always forecasting the mean of `actual`.

    >>> import deap_tsforecast as tsf
    >>> tsf.metrics.nmse([1, 3], [2, 2])
    1.0
    """
    truth = float_values(actual)
    error, variance = mse(truth, predicted), float(np.var(truth))
    if variance == 0 or np.ptp(truth) == 0:
        raise ValueError("NMSE is undefined when the actual values are constant; use 'rmse'")
    return error / variance


def mape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean absolute percent error.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: The error as a fraction: 0.1 is 10%. An actual value of zero is refused.
    """
    return float(_percent_misses(actual, predicted).mean())


def worst_ape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The largest absolute percent error: Novobilski & Kamangar's WAPE.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: The error as a fraction: 0.1 is 10%. An actual value of zero is refused.
    """
    return float(_percent_misses(actual, predicted).max())


def smape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Symmetric MAPE, from 0 to 2. Forecasting a zero exactly counts as no error.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :returns: The mean of each absolute error over the mean size of its value and forecast.
    """
    misses = _misses(actual, predicted)
    if np.isinf(misses).any():
        return np.inf
    sizes = np.abs(float_values(actual)) + np.abs(float_values(predicted))
    return float(np.mean(2 * misses / np.where(sizes > 0, sizes, 1)))


def naive_error(training: ArrayLike, season_length: int = 1) -> float:
    """The mean absolute error of the seasonal naive forecast, which repeats the last cycle.

    :param training: The series; pairs with a missing value are left out.
    :param season_length: How many steps back the forecast looks.
    :returns: The error, or NaN if there is no pair of values.
    """
    values = float_values(training)
    changes = np.abs(values[season_length:] - values[:-season_length])
    changes = changes[np.isfinite(changes)]
    return float(changes.mean()) if changes.size else np.nan


def mase(
    actual: ArrayLike, predicted: ArrayLike, training: ArrayLike, season_length: int = 1
) -> float:
    """Mean absolute error over that of the seasonal naive forecast on `training`.

    This is the mean absolute scaled error of Hyndman & Koehler (2006).

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :param training: The series that the forecasts were made from.
    :param season_length: How many steps back the naive forecast looks.
    :returns: Below 1 if the forecasts miss by less than the naive one did.

    >>> import deap_tsforecast as tsf
    >>> tsf.metrics.mase([8, 10], [7, 9], training=[0, 2, 4, 6])
    0.5
    """
    scale = naive_error(training, checks.whole("season_length", season_length))
    if not scale > 0:
        raise ValueError("MASE is undefined when the training values never change; use 'mae'")
    return mae(actual, predicted) / scale


def direction(actual: ArrayLike, predicted: ArrayLike, last: ArrayLike) -> float:
    """The share of forecasts that move from `last` the way the series does: up, down or not.

    :param actual: The observed values.
    :param predicted: Their forecasts, in the same shape.
    :param last: The latest known value when each forecast was made.
    :returns: A share from 0 to 1. Higher is better.
    """
    finite = np.isfinite(_misses(actual, predicted))
    moves = [np.sign(float_values(values) - float_values(last)) for values in (actual, predicted)]
    return float(np.mean(finite & (moves[0] == moves[1])))


def _mean_score(scores: Floats) -> float:
    if not scores.size:
        raise ValueError("there is no actual value to score")
    return np.inf if np.isnan(scores).any() else float(scores.mean())


def crps(actual: ArrayLike, predicted: Predictive | ArrayLike) -> float:
    """The mean continuous ranked probability score of predictive distributions.

    It is the mean distance from a draw to the actual value, less half that between two draws
    (Gneiting & Raftery 2007). For a point forecast, which is one draw, it is the absolute error.

    :param actual: The observed values.
    :param predicted: What `model.mixture(rows)` gives; or a line of draws for each value, as
        `Forecaster.sample_paths` gives.
    :returns: The score, in the series' units. Lower is better.

    >>> import deap_tsforecast as tsf
    >>> tsf.metrics.crps([1], [[0, 1]])
    0.25
    """
    truth = _known(actual)
    if isinstance(predicted, Predictive):
        return _mean_score(predicted.crps(truth))
    draws = float_values(predicted)
    draws = draws[:, None] if draws.ndim == 1 else draws
    if draws.ndim != 2 or truth.shape != draws.shape[:1] or not draws.size:
        raise ValueError(
            f"predicted needs a line of draws for each actual value, not the shape {draws.shape} "
            f"for {truth.shape}"
        )
    if not np.isfinite(draws).all():
        return np.inf
    gaps, count = np.sort(draws - truth[:, None]), draws.shape[1]
    half_distance = gaps @ (2 * np.arange(count) + 1 - count) / count**2
    return _mean_score(np.abs(gaps).mean(axis=1) - half_distance)


def log_score(actual: ArrayLike, predicted: Predictive) -> float:
    """The mean negative logarithm of predictive densities at the actual values.

    :param actual: The observed values.
    :param predicted: What `model.mixture(rows)` gives.
    :returns: The score, in nats. Lower is better, and it may be negative.
    """
    if not isinstance(predicted, Predictive):
        raise ValueError("the log score needs a density, such as model.mixture(rows) gives")
    return _mean_score(-predicted.log_density(_known(actual)))


def distribution_score(metric: Metric) -> str | None:
    """The name of a metric that scores whole distributions; None for one of point forecasts."""
    names = (name for name, own in _OF_DISTRIBUTIONS.items() if metric in (name, own))
    return next(names, None)


_OF_DISTRIBUTIONS: dict[str, Callable[..., float]] = {"crps": crps, "log_score": log_score}
_PLAIN = {metric.__name__: metric for metric in (nmse, mse, rmse, mae, mape, worst_ape, smape)}


def _wrong_direction(actual: Floats, predicted: Floats, last: Floats) -> float:
    return 1 - direction(actual, predicted, last)


def _guarded(metric: Callable[..., Any], actual: Floats, predicted: Floats) -> float:
    if not np.isfinite(predicted).all():
        return np.inf
    with np.errstate(all="ignore"):
        error = float(metric(actual, predicted))
    return np.inf if np.isnan(error) else error


def score_function(metric: Metric, rows: Rows) -> Callable[[Any], float]:
    """`error_function`, which also takes "crps" and "log_score", and then scores distributions."""
    name = distribution_score(metric)
    return partial(_OF_DISTRIBUTIONS[name], rows.target) if name else error_function(metric, rows)


def error_function(metric: Metric, rows: Rows) -> Callable[[Floats], float]:
    """Make the function that scores forecasts of some rows.

    :param metric: The name of a metric of this module, or a function of `(actual, predicted)`.
    :param rows: The cases whose targets are forecast.
    :returns: A function from forecasts to their error. Lower is better, so "direction" gives the
        share of wrong moves.
    """
    function: Callable[..., Any]
    if name := distribution_score(metric):
        raise ValueError(f"{name!r} scores distributions, which only networks give")
    if callable(metric):
        function = metric
    elif metric == "mase":
        function = partial(mase, training=rows.history.values[: rows.origins.max() + 2])
    elif metric == "direction":
        function = partial(_wrong_direction, last=rows.last)
    else:
        checks.one_of("metric", metric, [*_PLAIN, "mase", "direction", *_OF_DISTRIBUTIONS])
        function = _PLAIN[metric]
    error = partial(_guarded, function, rows.target)
    error(rows.last)  # A metric that cannot score this series says so before the search.
    return error
