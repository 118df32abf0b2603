"""Forecast errors. Percent errors are fractions, and a non-finite forecast gives inf."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._core import checks
from .._core.arrays import Floats
from .rows import Rows

Metric = str | Callable[[Floats, Floats], float]


def _misses(actual: ArrayLike, predicted: ArrayLike) -> Floats:
    truth, forecast = np.asarray(actual, float), np.asarray(predicted, float)
    if truth.shape != forecast.shape or not truth.size:
        raise ValueError(
            f"actual and predicted need one non-empty shape, not {truth.shape} and {forecast.shape}"
        )
    if not np.isfinite(truth).all():
        raise ValueError("the actual values include a missing or infinite one")
    return np.where(np.isfinite(forecast), np.abs(truth - forecast), np.inf)


def _percent_misses(actual: ArrayLike, predicted: ArrayLike) -> Floats:
    if not np.all(np.asarray(actual)):
        raise ValueError(
            "percent errors are undefined where the series is zero; use 'mae' or 'mase'"
        )
    return _misses(actual, predicted) / np.abs(np.asarray(actual))


def mae(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean absolute error."""
    return float(_misses(actual, predicted).mean())


def mse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean squared error."""
    with np.errstate(over="ignore"):
        return float(np.square(_misses(actual, predicted)).mean())


def rmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Root mean squared error."""
    return mse(actual, predicted) ** 0.5


def nmse(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean squared error over the variance of `actual` (Kim & Zhang, equations 3 and 4)."""
    truth = np.asarray(actual, float)
    error, variance = mse(truth, predicted), float(np.var(truth))
    if variance == 0 or np.ptp(truth) == 0:
        raise ValueError("NMSE is undefined when the actual values are constant; use 'rmse'")
    return error / variance


def mape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Mean absolute percent error."""
    return float(_percent_misses(actual, predicted).mean())


def worst_ape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """The largest absolute percent error: Novobilski & Kamangar's WAPE."""
    return float(_percent_misses(actual, predicted).max())


def smape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """Symmetric MAPE, from 0 to 2. Forecasting a zero exactly counts as no error."""
    misses = _misses(actual, predicted)
    if np.isinf(misses).any():
        return np.inf
    sizes = np.abs(np.asarray(actual)) + np.abs(np.asarray(predicted))
    return float(np.mean(2 * misses / np.where(sizes > 0, sizes, 1)))


def naive_error(training: ArrayLike, season_length: int = 1) -> float:
    """The mean absolute error of the seasonal naive forecast; NaN if there is no pair of values."""
    values = np.asarray(training, float)
    changes = np.abs(values[season_length:] - values[:-season_length])
    changes = changes[np.isfinite(changes)]
    return float(changes.mean()) if changes.size else np.nan


def mase(
    actual: ArrayLike, predicted: ArrayLike, training: ArrayLike, season_length: int = 1
) -> float:
    """Mean absolute error over that of the seasonal naive forecast on `training`."""
    scale = naive_error(training, checks.whole("season_length", season_length))
    if not scale > 0:
        raise ValueError("MASE is undefined when the training values never change; use 'mae'")
    return mae(actual, predicted) / scale


def direction(actual: ArrayLike, predicted: ArrayLike, last: ArrayLike) -> float:
    """The share of forecasts that move from `last` the way the series does: up, down or not."""
    finite = np.isfinite(_misses(actual, predicted))
    moves = [np.sign(np.asarray(values) - np.asarray(last)) for values in (actual, predicted)]
    return float(np.mean(finite & (moves[0] == moves[1])))


_PLAIN = {metric.__name__: metric for metric in (nmse, mse, rmse, mae, mape, worst_ape, smape)}


def _wrong_direction(actual: Floats, predicted: Floats, last: Floats) -> float:
    return 1 - direction(actual, predicted, last)


def _guarded(metric: Callable[..., Any], actual: Floats, predicted: Floats) -> float:
    if not np.isfinite(predicted).all():
        return np.inf
    with np.errstate(all="ignore"):
        error = float(metric(actual, predicted))
    return np.inf if np.isnan(error) else error


def error_function(metric: Metric, rows: Rows) -> Callable[[Floats], float]:
    """The error of predictions for `rows`, by name or by `metric(actual, predicted)`.

    Lower is better, so "direction" is the share of wrong moves.
    """
    function: Callable[..., Any]
    if callable(metric):
        function = metric
    elif metric == "mase":
        function = partial(mase, training=rows.history.values[: rows.origins.max() + 2])
    elif metric == "direction":
        function = partial(_wrong_direction, last=rows.last)
    else:
        checks.one_of("metric", metric, [*_PLAIN, "mase", "direction"])
        function = _PLAIN[metric]
    error = partial(_guarded, function, rows.target)
    error(rows.last)  # A metric that cannot score this series says so before the search.
    return error
